//! The rules of using a voucher, and of voiding one that is unused.

use chrono::TimeDelta;

use super::placed::{Steps, Use};
use super::{OrderChange, OrderError, OrderStatus, Placed, RefundOrigin};
use crate::time::Time;
use crate::voucher::Rights;
use crate::{Invalid, RedemptionId, RefundId, UserId};

const MAX_UNDOS: u32 = 50;
/// A buyer is reminded at most this long before their voucher lapses.
pub const REMIND_WITHIN: TimeDelta = TimeDelta::days(3);

/// A request by staff to void an unused voucher, and to refund its price minus a fee.
#[derive(Clone, Copy, Debug)]
pub struct VoidRequest {
    pub by: UserId,
    /// The amount that the place keeps.
    pub fee: i64,
    pub refund_id: RefundId,
    /// The provider that the site has now.
    pub provider: &'static str,
}

fn require_valid(rights: Rights, now: Time) -> Result<(), OrderError> {
    match (rights.valid_from, rights.valid_until) {
        (Some(from), _) if now < from => Err(OrderError::NotYetValid(from)),
        (_, Some(until)) if now >= until => Err(OrderError::OutOfDate(until)),
        _ => Ok(()),
    }
}

impl Placed {
    /// Returns the voucher's value, if it is paid and the buyer may still use it. The code stops working as soon as a
    /// full refund is requested, so a redemption and a full refund cannot both succeed.
    fn unused_value(&self) -> Result<i64, OrderError> {
        let value = self.ledger.value();
        let is_refunding = self.purchase.price.amount > 0 && value <= 0;
        match (self.status, self.redeemed) {
            (OrderStatus::Redeemed, Some(Use { at, .. })) => Err(OrderError::AlreadyRedeemed(at)),
            (OrderStatus::Voided, _) => Err(OrderError::Voided),
            (OrderStatus::Paid, _) if self.ledger.is_disputed() => Err(OrderError::Disputed),
            (OrderStatus::Paid, _) if !is_refunding => Ok(value),
            (OrderStatus::Paid | OrderStatus::Refunded, _) => Err(OrderError::Refunded),
            _ => Err(OrderError::NotPaid),
        }
    }
}

impl Steps {
    /// Redeems the voucher. The first redemption is identified by the order's id, and each later one by its `spare_id`.
    pub fn redeem(&mut self, by: UserId, present: Rights, spare_id: RedemptionId) -> Result<(), OrderError> {
        let value = self.order.unused_value()?;
        require_valid(self.order.rights.widened(present), self.now.at)?;
        let redemption_id = (self.order.undos > 0).then_some(spare_id);
        self.take(OrderChange::OrderRedeemed { by, value, redemption_id });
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
        match (self.order.status, self.order.redeemed) {
            (OrderStatus::Refunded, _) => return Err(OrderError::Refunded),
            (_, None) if self.order.undos == 0 => return Err(OrderError::NotFound("redemption")),
            (_, None) => {}
            (_, Some(Use { id, at, .. })) if id != named => return Err(OrderError::RedeemedAgain(at)),
            _ if self.order.undos >= MAX_UNDOS => return Err(OrderError::TooManyUndos(MAX_UNDOS)),
            (_, Some(Use { value, .. })) => self.take(OrderChange::OrderRedemptionUndone { by, value }),
        }
        Ok(())
    }

    pub fn void(&mut self, request: VoidRequest, sale_is_on: bool) -> Result<(), OrderError> {
        let VoidRequest { by, fee, refund_id, provider } = request;
        let value = self.order.unused_value()?;
        if !(0..=value).contains(&fee) {
            let reason = format!("must be from 0 to {value}, in minor units, which is what is left of the price");
            return Err(Invalid::new("fee", reason).into());
        }
        let paid_on = self.order.paid_on.ok_or(OrderError::NotPaid)?;
        if let Some(payment_id) = self.order.ledger.paying {
            // The amount includes any money that is owed after a failed refund.
            let amount = self.order.left(payment_id)?.amount - fee;
            if amount > 0 {
                self.order.require_provider(payment_id, provider)?;
                self.request_or_resubmit(refund_id, payment_id, amount, RefundOrigin::Staff)?;
            }
        }
        self.take(OrderChange::OrderVoided { by, fee, paid_on, returns_unit: self.order.holds_unit && sale_is_on });
        Ok(())
    }
}
