//! How many units of a voucher may be sold, in total and to each buyer, and who waits for one. This aggregate has the
//! same id as the voucher.

mod draw;
mod entries;
mod event;
#[cfg(test)]
mod tests;

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use draw::{Pick, commitment};
pub use event::{Award, StockEvent};

use self::draw::Draw;
use self::entries::WaitingList;
use crate::time::Day;
use crate::{Invalid, OrderId, Refusal, UserId, VoucherId};

const MAX_UNITS: u32 = 1_000_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stock {
    quota: Option<Quota>,
    taken: u32,
    held: OrdMap<UserId, u32>,
    round: Option<Day>,
    draw: Option<Box<Draw>>,
    waiting_list: WaitingList,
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
    /// Like `Open`, for units that a draw gives out.
    OpenDraw {
        quota: Quota,
        commitment: String,
    },
    /// Begins a round of a recurring sale, unless it or a later one has begun.
    Renew(Day),
    Reserve {
        user_id: UserId,
        order_id: OrderId,
        quantity: u32,
    },
    /// This is sent only together with the order's event that gives the units back, so a unit is released only once.
    /// `round` is the one in which the order was placed.
    Release {
        user_id: UserId,
        order_id: OrderId,
        quantity: u32,
        round: Option<Day>,
    },
    /// Enters the draw, or joins the waiting list. `is_draw_open` tells whether it is too early to hold the draw.
    Enter {
        user_id: UserId,
        is_draw_open: bool,
    },
    Withdraw(UserId),
    HoldDraw {
        seed: String,
    },
    /// Gives a free unit to the next person who waits, for an order with this id.
    AwardNext(OrderId),
}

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
    #[error("the number of units that you may still buy is only {0}")]
    #[strum(serialize = "limit_reached")]
    OverLimit(u32),
    #[error("the number of units left is only {0}")]
    #[strum(serialize = "sold_out")]
    TooFewLeft(u32),
    #[error("this voucher is given out by a draw; enter it instead")]
    DrawOnly,
    #[error("entries have closed, and the draw is about to be held")]
    EntriesClosed,
    #[error("this voucher is not sold out, so you can buy it now")]
    NotSoldOut,
    #[error("a draw or a waiting list takes at most {0} people")]
    TooManyEntries(u32),
    #[error("this draw was opened on a site with another secret, so its seed is not known here; end the sale")]
    WrongSeed,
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

    /// Returns the date on which the present round opened, if the sale has had rounds.
    pub fn round(&self) -> Option<Day> {
        self.round
    }

    fn reserve(
        &self,
        quota: Quota,
        user_id: UserId,
        order_id: OrderId,
        quantity: u32,
    ) -> Result<StockEvent, StockError> {
        if self.awaits_draw() {
            return Err(StockError::DrawOnly);
        }
        match quota.per_user_limit.saturating_sub(self.held_by(user_id)) {
            0 => return Err(StockError::LimitReached),
            allowed if quantity > allowed => return Err(StockError::OverLimit(allowed)),
            _ => {}
        }
        match quota.stock.unwrap_or(u32::MAX).saturating_sub(self.taken) {
            // A free unit belongs to the first who waits, even if it has not been handed to them yet.
            left if left == 0 || self.has_entries() => Err(StockError::SoldOut),
            left if quantity > left => Err(StockError::TooFewLeft(left)),
            _ => Ok(StockEvent::StockReserved { user_id, order_id, quantity, awarded: false, pick: None }),
        }
    }

    fn release(
        &self,
        user_id: UserId,
        order_id: OrderId,
        quantity: u32,
        round: Option<Day>,
    ) -> Result<StockEvent, StockError> {
        let of_past_round = round != self.round;
        if !of_past_round && self.held_by(user_id) < quantity {
            return Err(StockError::NotHeld);
        }
        Ok(StockEvent::StockReleased { user_id, order_id, quantity, of_past_round })
    }

    /// Ends the entry of someone whose turn has come.
    fn serve(&mut self, user_id: UserId, pick: Option<Pick>) {
        match self.draw.as_mut().zip(pick) {
            Some((draw, pick)) => draw.take(pick),
            None => self.waiting_list.leave(user_id),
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
    const SNAPSHOT_FORMAT: i32 = 2;

    fn decide(&self, command: StockCommand) -> Result<Vec<StockEvent>, StockError> {
        let event = match (self.quota, command) {
            (None, StockCommand::Open(quota)) => Some(StockEvent::StockOpened(quota.checked()?)),
            (None, StockCommand::OpenDraw { quota, commitment }) => {
                return Ok(vec![StockEvent::StockOpened(quota.checked()?), StockEvent::DrawOpened { commitment }]);
            }
            (None, StockCommand::Enter { .. }) => return Err(StockError::NotSoldOut),
            (None, StockCommand::Withdraw(_)) => None,
            (None, _) => return Err(StockError::NotCounted),
            (Some(_), StockCommand::Open(_) | StockCommand::OpenDraw { .. }) => return Err(StockError::AlreadyExists),
            (Some(_), StockCommand::Renew(round)) => {
                (Some(round) > self.round).then_some(StockEvent::StockRenewed { round })
            }
            (Some(quota), StockCommand::Reserve { user_id, order_id, quantity }) => {
                Some(self.reserve(quota, user_id, order_id, quantity)?)
            }
            (Some(_), StockCommand::Release { user_id, order_id, quantity, round }) => {
                Some(self.release(user_id, order_id, quantity, round)?)
            }
            (Some(quota), StockCommand::Add { quantity }) => Some(Self::add(quota, quantity)?),
            (Some(old), StockCommand::Change { stock, per_user_limit }) => {
                let per_user_limit = per_user_limit.unwrap_or(old.per_user_limit);
                self.change(old, Quota { stock: stock.or(old.stock), per_user_limit })?
            }
            (Some(quota), StockCommand::Enter { user_id, is_draw_open }) => self.enter(quota, user_id, is_draw_open)?,
            (Some(_), StockCommand::Withdraw(user_id)) => self.withdraw(user_id),
            (Some(_), StockCommand::HoldDraw { seed }) => self.hold_draw(seed)?,
            (Some(quota), StockCommand::AwardNext(order_id)) => self.award_next(quota, order_id),
        };
        Ok(Vec::from_iter(event))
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
            StockEvent::StockRenewed { round } => {
                *self = Self { quota: self.quota, round: Some(round), ..Self::default() }
            }
            StockEvent::StockReserved { user_id, quantity, awarded, pick, .. } => {
                self.taken += quantity;
                *self.held.entry(user_id).or_default() += quantity;
                if awarded {
                    self.serve(user_id, pick);
                }
            }
            StockEvent::StockReleased { of_past_round: true, .. } => {}
            StockEvent::StockReleased { user_id, quantity, .. } => {
                self.taken = self.taken.saturating_sub(quantity);
                if let Some(held) = self.held.remove(&user_id).filter(|held| *held > quantity) {
                    self.held.insert(user_id, held - quantity);
                }
            }
            StockEvent::DrawOpened { commitment } => self.draw = Some(Box::new(Draw::new(commitment))),
            StockEvent::DrawEntered { user_id, ticket } => {
                self.draw.iter_mut().for_each(|draw| draw.enter(user_id, ticket))
            }
            StockEvent::DrawHeld { seed, .. } => self.draw.iter_mut().for_each(|draw| draw.seed = Some(seed.clone())),
            StockEvent::WaitingListJoined { user_id } => self.waiting_list.join(user_id),
            StockEvent::EntryWithdrawn { user_id } => {
                self.draw.iter_mut().for_each(|draw| draw.withdraw(user_id));
                self.waiting_list.leave(user_id);
            }
            StockEvent::EntrySkipped { user_id, pick, .. } => self.serve(user_id, pick),
        }
    }
}
