//! The state of an order that exists.

use serde::{Deserialize, Serialize};

use super::{OrderChange, OrderStatus, PaymentStatus, Purchase, Refund, RefundStatus};
use crate::time::{Day, Moment, Time};
use crate::voucher::Rights;
use crate::{Money, PaymentId, RefundId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placed {
    pub purchase: Purchase,
    pub status: OrderStatus,
    pub(super) counted: bool,
    pub(super) rights: Rights,
    /// As it was placed.
    pub(super) pay_by: Time,
    /// When, and by which payment unless it was free.
    pub(super) paid: Option<(Day, Option<PaymentId>)>,
    /// When, and for what value.
    pub(super) redeemed: Option<(Time, i64)>,
    pub(super) undos: u32,
    pub(super) payments: Vec<Payment>,
    pub(super) refunds: Vec<(Refund, RefundStatus)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payment {
    pub id: PaymentId,
    pub provider: String,
    pub reference: Option<String>,
    pub status: PaymentStatus,
    /// When it, or a refund of it, was last begun.
    pub last_begun_at: Time,
    pub(super) waits_until: Option<Time>,
    pub(super) received: Option<Money>,
}

/// An order on its way through the events of one command.
pub(super) struct Steps {
    pub order: Placed,
    pub now: Moment,
    pub taken: Vec<OrderChange>,
}

impl Steps {
    pub fn take(&mut self, change: OrderChange) {
        self.order.apply(change.clone(), self.now);
        self.taken.push(change);
    }
}

impl Placed {
    pub(super) fn new(purchase: Purchase, pay_by: Time, counted: bool, rights: Rights) -> Self {
        let (status, (paid, redeemed, undos, payments, refunds)) = (OrderStatus::Pending, Default::default());
        Self { purchase, status, counted, rights, pay_by, paid, redeemed, undos, payments, refunds }
    }

    /// Whether a unit of stock must go back with this event.
    pub fn gives_unit_back(&self, change: &OrderChange) -> bool {
        match change {
            OrderChange::OrderCancelled | OrderChange::OrderExpired => self.counted,
            change => matches!(change, OrderChange::OrderRefunded { returns_unit: true, .. }),
        }
    }

    pub fn payment(&self, id: PaymentId) -> Option<&Payment> {
        self.payments.iter().find(|payment| payment.id == id)
    }

    pub fn refund(&self, id: RefundId) -> Option<(Refund, RefundStatus)> {
        self.refunds.iter().find(|(refund, _)| refund.id == id).copied()
    }

    pub(super) fn apply(&mut self, change: OrderChange, now: Moment) {
        match change {
            OrderChange::OrderPlaced { .. } => {}
            OrderChange::OrderPaymentStarted { payment_id: id, provider } => {
                let (status, (reference, waits_until, received)) = (PaymentStatus::Open, Default::default());
                self.payments.push(Payment {
                    id,
                    provider,
                    reference,
                    status,
                    last_begun_at: now.at,
                    waits_until,
                    received,
                });
            }
            OrderChange::OrderCheckoutOpened { payment_id, reference } => {
                self.change_payment(payment_id, |payment| payment.reference = Some(reference));
            }
            OrderChange::OrderPaymentDelayed { payment_id, pay_by } => self.change_payment(payment_id, |payment| {
                (payment.status, payment.waits_until) = (PaymentStatus::Processing, Some(pay_by));
            }),
            OrderChange::OrderPaymentClosed { payment_id, .. } => {
                self.change_payment(payment_id, |payment| {
                    (payment.status, payment.waits_until) = (PaymentStatus::Closed, None)
                });
            }
            OrderChange::OrderPaid { payment_id } => {
                (self.status, self.paid) = (OrderStatus::Paid, Some((now.day, payment_id)));
                payment_id.into_iter().for_each(|id| self.receive(id, self.purchase.price));
            }
            OrderChange::OrderSurplusReceived { payment_id, received, .. } => self.receive(payment_id, received),
            OrderChange::OrderRefundRequested { refund, .. } => {
                self.change_payment(refund.payment_id, |payment| payment.last_begun_at = now.at);
                self.refunds.push((refund, RefundStatus::Requested));
            }
            OrderChange::OrderRefundConfirmed { refund } => self.move_refund(refund.id, RefundStatus::Confirmed),
            OrderChange::OrderRefundFailed { refund, .. } => self.move_refund(refund.id, RefundStatus::Failed),
            OrderChange::OrderRefunded { .. } => self.status = OrderStatus::Refunded,
            OrderChange::OrderRedeemed { value, .. } => {
                (self.status, self.redeemed) = (OrderStatus::Redeemed, Some((now.at, value)))
            }
            OrderChange::OrderRedemptionUndone { .. } => {
                (self.status, self.redeemed, self.undos) = (OrderStatus::Paid, None, self.undos + 1)
            }
            OrderChange::OrderCancelled => self.status = OrderStatus::Cancelled,
            OrderChange::OrderExpired => self.status = OrderStatus::Expired,
        }
    }

    fn change_payment(&mut self, id: PaymentId, change: impl FnOnce(&mut Payment)) {
        if let Some(payment) = self.payments.iter_mut().find(|payment| payment.id == id) {
            change(payment);
        }
    }

    fn receive(&mut self, id: PaymentId, money: Money) {
        self.change_payment(id, |payment| {
            (payment.status, payment.waits_until, payment.received) = (PaymentStatus::Paid, None, Some(money))
        });
    }

    fn move_refund(&mut self, id: RefundId, to: RefundStatus) {
        self.refunds.iter_mut().filter(|(refund, _)| refund.id == id).for_each(|(_, status)| *status = to);
    }
}
