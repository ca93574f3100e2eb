//! How many units of a voucher may be sold, in total and to each buyer. This aggregate has the same id as the voucher.

#[cfg(test)]
mod tests;

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Invalid, OrderId, Refusal, UserId, VoucherId};

const MAX_UNITS: u32 = 1_000_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stock {
    quota: Option<Quota>,
    taken: u32,
    held: OrdMap<UserId, u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    /// Without one, only what each buyer may hold is limited.
    pub stock: Option<u32>,
    pub per_user_limit: u32,
}

impl Quota {
    /// A limit for each buyer that nobody can reach, because no stock is larger.
    pub const NO_LIMIT: u32 = MAX_UNITS;

    /// Builds a quota from two optional fields. Returns `None` if neither is given. The limit per user defaults to 1.
    pub fn optional(stock: Option<u32>, per_user_limit: Option<u32>) -> Result<Option<Self>, Invalid> {
        let asked = stock.is_some() || per_user_limit.is_some();
        asked.then(|| Self { stock, per_user_limit: per_user_limit.unwrap_or(1) }.checked()).transpose()
    }

    fn checked(self) -> Result<Self, Invalid> {
        if self.stock.is_some_and(|stock| stock > MAX_UNITS) {
            return Err(Invalid::new("stock", format!("must be from 0 to {MAX_UNITS}")));
        }
        if !(1..=MAX_UNITS).contains(&self.per_user_limit) {
            return Err(Invalid::new("per_user_limit", format!("must be from 1 to {MAX_UNITS}")));
        }
        Ok(self)
    }
}

#[derive(Clone, Debug)]
pub enum StockCommand {
    Open(Quota),
    Change {
        stock: Option<u32>,
        per_user_limit: Option<u32>,
    },
    Add {
        quantity: u32,
    },
    Reserve {
        user_id: UserId,
        order_id: OrderId,
    },
    /// This is sent only together with the event that ends the order, so a unit is released only once.
    Release {
        user_id: UserId,
        order_id: OrderId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum StockEvent {
    /// A voucher's sales began to be counted.
    StockOpened(Quota),
    /// The whole stock or the limit changed.
    StockChanged(Quota),
    /// An order took one unit.
    StockReserved { user_id: UserId, order_id: OrderId },
    /// An order ended unpaid or was refunded, and gave its unit back.
    StockReleased { user_id: UserId, order_id: OrderId },
}

domain_event!(StockEvent);

#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum StockError {
    #[error("this voucher was made without a stock or a limit, so its sales were not counted; make a new one")]
    NotCounted,
    #[error("this voucher has a stock already")]
    AlreadyExists,
    #[error("this voucher has no stock, so any number of it can be sold")]
    NoStock,
    #[error("every unit is taken")]
    SoldOut,
    #[error("you already hold as many as one person may")]
    LimitReached,
    #[error("the stock cannot be cut below what is taken, which is {0}")]
    StockBelowTaken(u32),
    #[error("this buyer holds no unit")]
    NotHeld,
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl From<StockError> for Refusal {
    fn from(error: StockError) -> Self {
        match error {
            StockError::Invalid(invalid) => invalid.into(),
            rule => Self::rule(rule),
        }
    }
}

impl Stock {
    pub fn quota(&self) -> Option<Quota> {
        self.quota
    }

    /// Returns the number of free units. `None` if the stock is unlimited.
    pub fn remaining(&self) -> Option<u32> {
        Some(self.quota?.stock?.saturating_sub(self.taken))
    }

    pub fn held_by(&self, user_id: UserId) -> u32 {
        self.held.get(&user_id).copied().unwrap_or(0)
    }

    fn reserve(&self, quota: Quota, user_id: UserId, order_id: OrderId) -> Result<StockEvent, StockError> {
        if self.held_by(user_id) >= quota.per_user_limit {
            return Err(StockError::LimitReached);
        }
        if self.taken >= quota.stock.unwrap_or(u32::MAX) {
            return Err(StockError::SoldOut);
        }
        Ok(StockEvent::StockReserved { user_id, order_id })
    }

    fn release(&self, user_id: UserId, order_id: OrderId) -> Result<StockEvent, StockError> {
        match self.held_by(user_id) {
            0 => Err(StockError::NotHeld),
            _ => Ok(StockEvent::StockReleased { user_id, order_id }),
        }
    }

    fn add(quota: Quota, quantity: u32) -> Result<StockEvent, StockError> {
        let stock = quota.stock.ok_or(StockError::NoStock)?;
        let room = MAX_UNITS.saturating_sub(stock);
        if !(1..=room).contains(&quantity) {
            return Err(Invalid::new("quantity", format!("must be from 1 to {room}")).into());
        }
        Ok(StockEvent::StockChanged(Quota { stock: Some(stock + quantity), ..quota }))
    }

    fn change(&self, old: Quota, new: Quota) -> Result<Option<StockEvent>, StockError> {
        if new.checked()?.stock.is_some_and(|stock| stock < self.taken) {
            return Err(StockError::StockBelowTaken(self.taken));
        }
        Ok((new != old).then_some(StockEvent::StockChanged(new)))
    }
}

impl Decide for Stock {
    type Id = VoucherId;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: StockCommand) -> Result<Vec<StockEvent>, StockError> {
        match (self.quota, command) {
            (None, StockCommand::Open(quota)) => Ok(vec![StockEvent::StockOpened(quota.checked()?)]),
            (None, _) => Err(StockError::NotCounted),
            (Some(_), StockCommand::Open(_)) => Err(StockError::AlreadyExists),
            (Some(quota), StockCommand::Reserve { user_id, order_id }) => {
                Ok(vec![self.reserve(quota, user_id, order_id)?])
            }
            (Some(_), StockCommand::Release { user_id, order_id }) => Ok(vec![self.release(user_id, order_id)?]),
            (Some(quota), StockCommand::Add { quantity }) => Ok(vec![Self::add(quota, quantity)?]),
            (Some(old), StockCommand::Change { stock, per_user_limit }) => {
                let per_user_limit = per_user_limit.unwrap_or(old.per_user_limit);
                Ok(Vec::from_iter(self.change(old, Quota { stock: stock.or(old.stock), per_user_limit })?))
            }
        }
    }
}

impl Aggregate for Stock {
    const TYPE: &'static str = "stock";
    type Command = StockCommand;
    type Event = StockEvent;
    type Error = StockError;
    handled_by_deciding!();

    fn apply(&mut self, event: StockEvent) {
        match event {
            StockEvent::StockOpened(quota) | StockEvent::StockChanged(quota) => self.quota = Some(quota),
            StockEvent::StockReserved { user_id, .. } => {
                self.taken += 1;
                *self.held.entry(user_id).or_default() += 1;
            }
            StockEvent::StockReleased { user_id, .. } => {
                self.taken = self.taken.saturating_sub(1);
                if let Some(held @ 2..) = self.held.remove(&user_id) {
                    self.held.insert(user_id, held - 1);
                }
            }
        }
    }
}
