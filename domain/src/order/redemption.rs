//! The rules of using a voucher, and of voiding one that is unused.

use chrono::TimeDelta;

use super::placed::Steps;
use super::{OrderChange, OrderError, OrderStatus, Placed, Redemption, RefundOrigin};
use crate::time::Time;
use crate::voucher::Rights;
use crate::{Invalid, PlaceId, RedemptionId, RefundId, UserId};

const MAX_UNDOS: u32 = 50;
/// A buyer is reminded at most this long before their voucher lapses.
pub const REMIND_WITHIN: TimeDelta = TimeDelta::days(3);

#[derive(Clone, Copy, Debug)]
pub struct RedeemRequest {
    pub by: UserId,
    pub units: u32,
    /// The place that takes the code, if that is not the place that sold the voucher.
    pub branch_id: Option<PlaceId>,
    /// The place whose own account has the money, if the place that takes the code does not use that account.
    pub held_by: Option<PlaceId>,
    /// Refuses if a unit has been redeemed already, so that a till can ask before it spends another.
    pub only_first: bool,
    /// The voucher's current rights, which may extend the order's validity.
    pub present: Rights,
    /// The first redemption is identified by the order's id, and each later one by this.
    pub spare_id: RedemptionId,
}

/// A request by staff to void an order's unused units, and to refund their price minus a fee.
#[derive(Clone, Copy, Debug)]
pub struct VoidRequest {
    pub by: UserId,
    /// The amount that the place keeps.
    pub fee: i64,
    /// The place whose own account has the money, if the place that sold the voucher does not use that account.
    pub held_by: Option<PlaceId>,
    pub refund_id: RefundId,
    /// The providers that the site can call.
    pub providers: &'static [&'static str],
}

fn require_valid(rights: Rights, now: Time) -> Result<(), OrderError> {
    match (rights.valid_from, rights.valid_until) {
        (Some(from), _) if now < from => Err(OrderError::NotYetValid(from)),
        (_, Some(until)) if now >= until => Err(OrderError::OutOfDate(until)),
        _ => Ok(()),
    }
}

impl Placed {
    /// Returns the value of the unused units, if they are paid and the buyer may still use them. The code stops working
    /// as soon as a full refund is requested, so a redemption and a full refund cannot both succeed.
    pub(super) fn unused_value(&self) -> Result<i64, OrderError> {
        let value = self.ledger.value();
        let is_refunding = self.purchase.price.amount > 0 && value <= 0;
        match (self.status, self.ledger.units.last_used_at()) {
            (OrderStatus::Redeemed, Some(at)) => Err(OrderError::AlreadyRedeemed(at)),
            (OrderStatus::Voided, _) => Err(OrderError::Voided),
            (OrderStatus::Paid, _) if self.ledger.is_disputed() => Err(OrderError::Disputed),
            (OrderStatus::Paid, _) if !is_refunding => Ok(value),
            (OrderStatus::Paid | OrderStatus::Refunded, _) => Err(OrderError::Refunded),
            _ => Err(OrderError::NotPaid),
        }
    }

    /// Returns the value of some of the unused units. It is rounded down, and the last unit gets what is left.
    pub(super) fn value_of(&self, units: u32) -> Result<i64, OrderError> {
        let value = self.unused_value()?;
        match self.ledger.units.unused() {
            unused if units > unused => Err(OrderError::TooFewUnits(unused)),
            unused => Ok(value * i64::from(units) / i64::from(unused.max(1))),
        }
    }
}

impl Steps {
    pub fn redeem(&mut self, request: RedeemRequest) -> Result<(), OrderError> {
        let RedeemRequest { by, units, branch_id, held_by, only_first, present, spare_id } = request;
        let value = self.order.value_of(units)?;
        require_valid(self.order.rights.widened(present), self.now.at)?;
        let so_far = &self.order.ledger.units;
        if let Some(at) = so_far.last_used_at().filter(|_| only_first) {
            return Err(OrderError::PartlyRedeemed(at, so_far.unused()));
        }
        let redemption_id = (!so_far.redemptions.is_empty()).then_some(spare_id);
        self.take(OrderChange::OrderRedeemed { by, value, redemption_id, units, branch_id, held_by });
        Ok(())
    }

    /// Reminds the buyer once for each end of the validity, so again after the place has extended it.
    pub fn remind_of_lapse(&mut self, present: Rights) -> Result<(), OrderError> {
        let Some(valid_until) = self.order.rights.widened(present).valid_until else { return Ok(()) };
        let is_soon = (valid_until - REMIND_WITHIN..valid_until).contains(&self.now.at);
        if is_soon && self.order.unused_value().is_ok() && self.order.reminded_of != Some(valid_until) {
            self.take(OrderChange::OrderLapsingSoon { valid_until });
        }
        Ok(())
    }

    /// Undoes the named redemption. Because the redemption is named, repeating the command changes nothing and never
    /// undoes a later redemption.
    pub fn undo_redemption(&mut self, by: UserId, named: Option<RedemptionId>) -> Result<(), OrderError> {
        if self.order.status == OrderStatus::Refunded {
            return Err(OrderError::Refunded);
        }
        let so_far = &self.order.ledger.units;
        let index =
            so_far.redemptions.iter().position(|it| it.id == named).ok_or(OrderError::NotFound("redemption"))?;
        let Redemption { value, units, branch_id, undone, .. } = so_far.redemptions[index];
        match so_far.last_used_at() {
            Some(at) if undone.is_some() && so_far.bought() == 1 => return Err(OrderError::RedeemedAgain(at)),
            _ if undone.is_some() => return Ok(()),
            _ if self.order.status == OrderStatus::Voided => return Err(OrderError::Voided),
            _ if so_far.redemptions.len() - so_far.uses().count() >= MAX_UNDOS as usize => {
                return Err(OrderError::TooManyUndos(MAX_UNDOS));
            }
            _ => {}
        }
        let index = (index + 1 < so_far.redemptions.len()).then_some(index as u32);
        self.take(OrderChange::OrderRedemptionUndone { by, value, units, branch_id, index });
        Ok(())
    }

    pub fn void(&mut self, request: VoidRequest, sale_is_on: bool) -> Result<(), OrderError> {
        let VoidRequest { by, fee, held_by, refund_id, providers } = request;
        let value = self.order.unused_value()?;
        if !(0..=value).contains(&fee) {
            let reason = format!("must be from 0 to {value}, in minor units, which is what is left of the price");
            return Err(Invalid::new("fee", reason).into());
        }
        let paid_on = self.order.paid_on.ok_or(OrderError::NotPaid)?;
        if let Some(payment_id) = self.order.ledger.paying {
            // The amount includes any money that is owed after a failed refund.
            let amount = self.order.left(payment_id)?.amount - self.order.ledger.units.redeemed_value() - fee;
            if amount > 0 {
                self.order.require_provider(payment_id, providers)?;
                self.request_or_resubmit(refund_id, payment_id, amount, RefundOrigin::Staff)?;
            }
        }
        let returns_unit = self.order.held_units > 0 && sale_is_on;
        self.take(OrderChange::OrderVoided { by, fee, paid_on, returns_unit, held_by });
        Ok(())
    }
}
