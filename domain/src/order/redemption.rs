//! The rules of using a voucher, and of voiding one that is unused.

use super::placed::{Steps, Use};
use super::{OrderChange, OrderError, OrderStatus, Placed, RefundOrigin};
use crate::time::Time;
use crate::voucher::Rights;
use crate::{Invalid, RedemptionId, RefundId, UserId};

const MAX_UNDOS: u32 = 50;

/// Staff end an unused voucher, and refund all of it but a fee.
#[derive(Clone, Copy, Debug)]
pub struct VoidRequest {
    pub by: UserId,
    /// What the place keeps.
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
    /// The voucher's value, if it is paid and still the buyer's to use. The code stops working when a whole refund is
    /// requested, so of a redemption and such a refund only one can win.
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
    /// The order's own id names its first redemption. Each later one takes `spare_id`.
    pub fn redeem(&mut self, by: UserId, present: Rights, spare_id: RedemptionId) -> Result<(), OrderError> {
        let value = self.order.unused_value()?;
        require_valid(self.order.rights.widened(present), self.now.at)?;
        let redemption_id = (self.order.undos > 0).then_some(spare_id);
        self.take(OrderChange::OrderRedeemed { by, value, redemption_id });
        Ok(())
    }

    /// An undo names its redemption, so repeating it changes nothing and never undoes a later use.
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
            // This includes what a failed refund has left owing.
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
