//! The rules of refunds. The confirmed refunds of a payment never add up to more than the amount received, and Plaza
//! never requests a refund that could exceed that amount.

use uuid::Uuid;

use super::RefundStatus::{Confirmed, Failed, Requested};
use super::ledger::KnownRefund;
use super::placed::Steps;
use super::{OrderChange, OrderError, OrderStatus, Placed, Refund, RefundOrigin, RefundStatusUpdate};
use crate::{Invalid, Money, PaymentId, RefundId};

const MAX_REFUNDS: usize = 100;
/// This limit is higher than `MAX_REFUNDS`, to leave room for refunds that were made directly at the provider.
const MAX_KNOWN_REFUNDS: usize = 600;

#[derive(Clone, Copy, Debug)]
pub struct RefundRequest {
    pub id: RefundId,
    pub origin: RefundOrigin,
    /// The amount to refund. `None` refunds the unused units, or with `even_if_redeemed` all that is left.
    pub amount: Option<i64>,
    /// How many unused units to refund, in place of an amount.
    pub units: Option<u32>,
    /// The payment to refund. `None` means the payment that paid the order.
    pub payment_id: Option<PaymentId>,
    pub even_if_redeemed: bool,
    /// The providers that the site can call.
    pub providers: &'static [&'static str],
}

impl Placed {
    /// Returns the amount received for a payment, minus its requested and confirmed refunds.
    pub(super) fn left(&self, payment_id: PaymentId) -> Result<Money, OrderError> {
        let received =
            self.payment(payment_id).ok_or(OrderError::NotFound("payment"))?.received.ok_or(OrderError::NotPaid)?;
        Ok(Money { amount: received.amount - self.ledger.refunded(payment_id, &[Requested, Confirmed]), ..received })
    }

    /// Only the provider that took a payment can refund it.
    pub(super) fn require_provider(&self, payment_id: PaymentId, providers: &[&str]) -> Result<(), OrderError> {
        match self.payment(payment_id) {
            Some(payment) if !providers.contains(&&*payment.provider) => {
                Err(OrderError::OtherProvider(payment.provider.clone()))
            }
            _ => Ok(()),
        }
    }
}

impl Steps {
    pub fn refund(&mut self, request: RefundRequest, sale_is_on: bool) -> Result<(), OrderError> {
        let order = &self.order;
        let RefundRequest { origin, amount, .. } = request;
        if amount.is_some_and(|amount| amount < 1) {
            return Err(
                Invalid::new("amount", "must be 1 or more, in minor units; leave it out to refund everything").into()
            );
        }
        if let Some(units) = order.units_to_return(request)? {
            return self.return_units(request, units, sale_is_on);
        }
        let payment_id = request.payment_id.or(order.ledger.paying);
        let left = match payment_id {
            Some(payment_id) => order.left(payment_id)?.amount,
            None => order.paid_on.map(|_| 0).ok_or(OrderError::NotPaid)?,
        };
        let amount = amount.unwrap_or(left);
        let is_whole = amount == left && payment_id == order.ledger.paying;
        match (origin, order.ledger.units.last_used_at().filter(|_| order.status != OrderStatus::Refunded)) {
            (RefundOrigin::Buyer, _) if !order.rights.refundable => return Err(OrderError::NotRefundable),
            _ if left <= 0 && (payment_id.is_some() || order.status == OrderStatus::Refunded) => {
                return Err(OrderError::Refunded);
            }
            _ if order.status == OrderStatus::Voided && (origin == RefundOrigin::Buyer || payment_id.is_none()) => {
                return Err(OrderError::Voided);
            }
            _ if payment_id.is_some_and(|id| order.ledger.disputed(id) > 0) => return Err(OrderError::Disputed),
            _ if amount > left => return Err(OrderError::ExceedsPayment(left)),
            (RefundOrigin::Buyer, _) if !is_whole => {
                return Err(Invalid::new("amount", "is for staff; a buyer's refund is of whole units").into());
            }
            (RefundOrigin::Buyer, Some(at)) => {
                return Err(OrderError::AlreadyRedeemed(at));
            }
            (_, Some(at)) if is_whole && !request.even_if_redeemed => {
                return Err(OrderError::RefundOfRedeemed(at));
            }
            _ => {}
        }
        match payment_id {
            Some(payment_id) => {
                self.send_refund(request, payment_id, amount)?;
                self.return_worthless_units(sale_is_on);
            }
            None => self.end(sale_is_on),
        }
        Ok(())
    }

    /// A lapse has no one to refuse, so its refund is requested even if the provider has changed. It is then shown as
    /// owed.
    pub(super) fn send_refund(
        &mut self,
        request: RefundRequest,
        payment_id: PaymentId,
        amount: i64,
    ) -> Result<(), OrderError> {
        if request.origin != RefundOrigin::Lapse {
            self.order.require_provider(payment_id, request.providers)?;
        }
        self.request_or_resubmit(request.id, payment_id, amount, request.origin).map(drop)
    }

    pub(super) fn request_or_resubmit(
        &mut self,
        id: RefundId,
        payment_id: PaymentId,
        amount: i64,
        origin: RefundOrigin,
    ) -> Result<Refund, OrderError> {
        self.resubmit_discarded(payment_id, amount).map_or_else(|| self.request(id, payment_id, amount, origin), Ok)
    }

    pub(super) fn request(
        &mut self,
        id: RefundId,
        payment_id: PaymentId,
        amount: i64,
        origin: RefundOrigin,
    ) -> Result<Refund, OrderError> {
        let most = if matches!(origin, RefundOrigin::Buyer | RefundOrigin::Staff | RefundOrigin::Retry) {
            MAX_REFUNDS
        } else {
            MAX_KNOWN_REFUNDS
        };
        if self.order.ledger.refunds.len() >= most {
            return Err(OrderError::TooManyRefunds(most));
        }
        let refund = Refund { id, payment_id, money: Money { amount, ..self.order.left(payment_id)? } };
        let provider = self.order.payment(payment_id).map(|payment| payment.provider.clone()).unwrap_or_default();
        self.take(OrderChange::OrderRefundRequested { refund, provider, origin });
        Ok(refund)
    }

    /// Requests a refund of a payment that the order could not accept. The refund's id is the provider's idempotency
    /// key. It is derived from the payment's id, so it is the same if a restored site records the payment again.
    pub(super) fn return_surplus(&mut self, payment_id: PaymentId) -> Result<(), OrderError> {
        let id = RefundId(Uuid::from_u128(payment_id.0.as_u128() ^ u128::from(u32::MAX)));
        let left = self.order.left(payment_id)?;
        if left.amount > 0 && self.order.refund(id).is_none() {
            self.request(id, payment_id, left.amount, RefundOrigin::Surplus)?;
        }
        Ok(())
    }

    /// Records the refunds in a payment status. A refund that the provider has made is recorded even if too little
    /// money is then left for a refund that Plaza has only requested.
    pub(super) fn take_in_refunds(
        &mut self,
        payment_id: PaymentId,
        mut reports: Vec<RefundStatusUpdate>,
    ) -> Result<(), OrderError> {
        // Failures are recorded first, because they free the amount for the refunds that replaced them.
        reports.sort_by_key(|report| report.status != Failed);
        for RefundStatusUpdate { id, amount, status, reason } in reports {
            let known = match self.order.ledger.refund(id) {
                Some(KnownRefund { refund, .. })
                    if (refund.payment_id, refund.money.amount) != (payment_id, amount) =>
                {
                    return Err(OrderError::RefundMismatch(refund.money.amount));
                }
                // The refund was discarded, but the provider did receive it.
                Some(known) if known.discarded && status != Failed => {
                    self.take(OrderChange::OrderRefundResubmitted { refund: known.refund });
                    KnownRefund { status: Requested, ..known }
                }
                Some(known) => known,
                None => {
                    let origin = RefundOrigin::Provider;
                    let refund = self.request(id, payment_id, amount, origin)?;
                    KnownRefund { refund, status: Requested, origin, discarded: false }
                }
            };
            let refund = known.refund;
            let room = self.order.left(payment_id)?.amount + self.order.ledger.refunded(payment_id, &[Requested]);
            match status {
                _ if status < known.status || known.status != Requested && status == known.status => {}
                Failed => self.take(OrderChange::OrderRefundFailed {
                    refund,
                    was_confirmed: known.status == Confirmed,
                    retry_at: self.retry_time(known, reason.as_deref()),
                    reason,
                    discarded: false,
                }),
                _ if amount > room && (status == Confirmed || self.has_requested(id)) => {
                    return Err(OrderError::ExceedsPayment(room));
                }
                Confirmed => self.take(OrderChange::OrderRefundConfirmed { refund }),
                Requested => {}
            }
        }
        Ok(())
    }

    fn has_requested(&self, id: RefundId) -> bool {
        self.taken
            .iter()
            .any(|change| matches!(change, OrderChange::OrderRefundRequested { refund, .. } if refund.id == id))
    }

    pub(super) fn end_if_refunded(&mut self, sale_is_on: bool) {
        self.return_worthless_units(sale_is_on);
        if self.order.ledger.paying.is_some()
            && !matches!(self.order.status, OrderStatus::Refunded | OrderStatus::Voided)
            && self.order.ledger.kept(&[Confirmed]) == 0
        {
            self.end(sale_is_on);
        }
    }

    /// Ends the order as refunded. Units that were redeemed do not return to the stock.
    fn end(&mut self, sale_is_on: bool) {
        if let Some(paid_on) = self.order.paid_on {
            let returns_unit = self.order.held_units > 0 && sale_is_on && self.order.status == OrderStatus::Paid;
            self.take(OrderChange::OrderRefunded { paid_on, returns_unit });
        }
    }
}
