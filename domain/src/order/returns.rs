//! Refunding an order's unused units: when someone asks, and when their validity ends.
//!
//! Returned units stop working at once and for good. If their refund fails, the money is owed.

use uuid::Uuid;

use super::placed::Steps;
use super::{OrderChange, OrderError, OrderStatus, Placed, RefundOrigin, RefundRequest};
use crate::voucher::Rights;
use crate::{Invalid, RefundId};

impl Placed {
    /// Returns how many units a request gives back. `None` if it is for an amount, or for the whole order.
    pub(super) fn units_to_return(&self, request: RefundRequest) -> Result<Option<u32>, OrderError> {
        let unused = self.ledger.units.unused();
        let is_used = self.ledger.units.redeemed() > 0;
        let is_for_money =
            request.amount.is_some() || request.payment_id.is_some_and(|id| Some(id) != self.ledger.paying);
        let includes_used = request.even_if_redeemed && request.origin == RefundOrigin::Staff;
        match request.units {
            Some(_) if is_for_money => Err(Invalid::new("quantity", "cannot go with amount or payment_id").into()),
            Some(units) => Ok((is_used || units != unused).then_some(units)),
            None if is_for_money || includes_used => Ok(None),
            None => Ok((is_used && self.status == OrderStatus::Paid).then_some(unused)),
        }
    }
}

impl Steps {
    pub(super) fn return_units(
        &mut self,
        request: RefundRequest,
        units: u32,
        sale_is_on: bool,
    ) -> Result<(), OrderError> {
        if request.origin == RefundOrigin::Buyer && !self.order.rights.refundable {
            return Err(OrderError::NotRefundable);
        }
        let value = self.order.value_of(units)?;
        self.take(OrderChange::OrderUnitsReturned {
            units,
            value,
            returns_unit: self.order.held_units > 0 && sale_is_on,
        });
        match self.order.ledger.paying {
            Some(payment_id) if value > 0 => self.send_refund(request, payment_id, value),
            _ => Ok(()),
        }
    }

    /// Returns the unused units of a partly redeemed order, if refunds have left them no value.
    pub(super) fn return_worthless_units(&mut self, sale_is_on: bool) {
        let Placed { status, ledger, held_units, .. } = &self.order;
        if *status == OrderStatus::Paid && ledger.paying.is_some() && ledger.units.redeemed() > 0 && ledger.value() <= 0
        {
            let returns_unit = *held_units > 0 && sale_is_on;
            self.take(OrderChange::OrderUnitsReturned { units: ledger.units.unused(), value: 0, returns_unit });
        }
    }

    /// Refunds the unused units if their validity has ended, and the order was bought with that promise.
    ///
    /// The refund's id derives from `base_id`, so the provider makes it only once even if a restored site asks again.
    pub fn refund_if_lapsed(&mut self, base_id: Uuid, present: Rights) -> Result<(), OrderError> {
        let Placed { rights, ledger, .. } = &self.order;
        let has_lapsed = rights.widened(present).valid_until.is_some_and(|until| self.now.at >= until);
        let is_unused = self.order.unused_value().is_ok() && ledger.shares().iter().any(|it| it.unused.is_some());
        if !(rights.refund_on_lapse && has_lapsed && is_unused) {
            return Ok(());
        }
        let request = RefundRequest {
            id: RefundId(Uuid::from_u128(base_id.as_u128() ^ ledger.refunds.len() as u128)),
            origin: RefundOrigin::Lapse,
            amount: None,
            units: None,
            payment_id: None,
            even_if_redeemed: false,
            providers: &[],
        };
        self.refund(request, false)
    }
}
