//! What has become of the units of an order: each is unused, redeemed or returned.

use serde::{Deserialize, Serialize};

use super::OrderChange;
use crate::time::Time;
use crate::{Invalid, PlaceId, RedemptionId, UserId};

const MAX_QUANTITY: u32 = 100;

/// Checks a number of units as it was sent. Without one, it is a single unit.
pub fn quantity(sent: Option<u32>) -> Result<u32, Invalid> {
    Some(sent.unwrap_or(1))
        .filter(|units| (1..=MAX_QUANTITY).contains(units))
        .ok_or_else(|| Invalid::new("quantity", format!("must be from 1 to {MAX_QUANTITY}")))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Units {
    bought: u32,
    returned: u32,
    pub(super) returned_value: i64,
    /// All redemptions, oldest first, with those that were undone.
    pub redemptions: Vec<Redemption>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Redemption {
    /// `None` for the order's first redemption, which is identified by the order's id.
    pub id: Option<RedemptionId>,
    pub at: Time,
    pub by: UserId,
    pub units: u32,
    pub value: i64,
    /// `None` for the place that sold the voucher.
    pub branch_id: Option<PlaceId>,
    /// The place whose own account has the money, if the place that redeemed does not use that account.
    pub held_by: Option<PlaceId>,
    /// When it was undone, and by whom.
    pub undone: Option<(Time, UserId)>,
}

impl Units {
    pub(super) fn new(bought: u32) -> Self {
        Self { bought, ..Self::default() }
    }

    /// Returns the redemptions that have not been undone, oldest first.
    pub fn uses(&self) -> impl DoubleEndedIterator<Item = &Redemption> {
        self.redemptions.iter().filter(|redemption| redemption.undone.is_none())
    }

    pub fn last_used_at(&self) -> Option<Time> {
        self.uses().next_back().map(|redemption| redemption.at)
    }

    pub fn redeemed(&self) -> u32 {
        self.uses().map(|redemption| redemption.units).sum()
    }

    /// Returns how many units were neither redeemed nor returned, whether or not the order is still valid.
    pub fn unused(&self) -> u32 {
        self.bought.saturating_sub(self.returned + self.redeemed())
    }

    pub(super) fn bought(&self) -> u32 {
        self.bought
    }

    pub(super) fn redeemed_value(&self) -> i64 {
        self.uses().map(|redemption| redemption.value).sum()
    }

    pub(super) fn apply(&mut self, change: &OrderChange, at: Time) {
        match *change {
            OrderChange::OrderRedeemed { by, value, redemption_id: id, units, branch_id, held_by } => {
                self.redemptions.push(Redemption { id, at, by, units, value, branch_id, held_by, undone: None });
            }
            OrderChange::OrderRedemptionUndone { by, index, .. } => {
                let index = index.map_or(self.redemptions.len().saturating_sub(1), |index| index as usize);
                if let Some(redemption) = self.redemptions.get_mut(index) {
                    redemption.undone = Some((at, by));
                }
            }
            OrderChange::OrderUnitsReturned { units, value, .. } => {
                self.returned += units;
                self.returned_value += value;
            }
            _ => {}
        }
    }
}
