//! The state of an order that exists.

use serde::{Deserialize, Serialize};

use super::{Ledger, OrderChange, OrderStatus, PaymentStatus, Purchase, Refund, RefundStatus};
use crate::time::{Day, Moment, Time};
use crate::voucher::Rights;
use crate::{Money, PaymentId, RefundId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placed {
    pub purchase: Purchase,
    pub status: OrderStatus,
    pub ledger: Ledger,
    /// Whether the order has been marked as a test. A marked order gets no more events.
    pub is_test: bool,
    /// The version of the voucher's terms that the order was bought with.
    pub terms_version: u32,
    /// The round of a recurring sale in which the order was placed.
    pub round: Option<Day>,
    /// How many units of its voucher's stock the order holds now.
    pub(super) held_units: u32,
    pub(super) rights: Rights,
    /// The deadline for paying that was set when the order was placed.
    pub(super) pay_by: Time,
    /// A later deadline, for a buyer who had to wait in line for the payment provider.
    pub(super) extended_to: Option<Time>,
    pub(super) paid_on: Option<Day>,
    /// The end of the validity of which the buyer was last reminded.
    pub(super) reminded_of: Option<Time>,
    pub(super) payments: Vec<Payment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payment {
    pub id: PaymentId,
    pub provider: String,
    pub reference: Option<String>,
    pub status: PaymentStatus,
    /// When this payment, or its latest refund, was started.
    pub last_begun_at: Time,
    pub(super) waits_until: Option<Time>,
    pub(super) received: Option<Money>,
}

/// A working copy of an order, with the changes that one command has produced so far.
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
        Self {
            purchase,
            status: OrderStatus::Pending,
            ledger: Ledger::new(purchase.price, purchase.quantity),
            is_test: false,
            terms_version: 1,
            round: None,
            held_units: if counted { purchase.quantity } else { 0 },
            rights,
            pay_by,
            extended_to: None,
            paid_on: None,
            reminded_of: None,
            payments: Vec::new(),
        }
    }

    /// Returns how many units this change gives back to the voucher's stock.
    pub fn units_given_back(&self, change: &OrderChange) -> u32 {
        match *change {
            OrderChange::OrderCancelled
            | OrderChange::OrderExpired
            | OrderChange::OrderMarkedAsTest { returns_unit: true, .. } => self.held_units,
            OrderChange::OrderRefunded { returns_unit: true, .. }
            | OrderChange::OrderVoided { returns_unit: true, .. } => self.ledger.units.unused(),
            OrderChange::OrderUnitsReturned { units, returns_unit: true, .. } => units,
            _ => 0,
        }
    }

    pub fn payment(&self, id: PaymentId) -> Option<&Payment> {
        self.payments.iter().find(|payment| payment.id == id)
    }

    pub fn refund(&self, id: RefundId) -> Option<(Refund, RefundStatus)> {
        self.ledger.refund(id).map(|known| (known.refund, known.status))
    }

    pub(super) fn apply(&mut self, change: OrderChange, now: Moment) {
        self.held_units = self.held_units.saturating_sub(self.units_given_back(&change));
        self.ledger.apply(&change, now.at);
        match change {
            OrderChange::OrderPaymentStarted { payment_id, provider } => self.payments.push(Payment {
                id: payment_id,
                provider,
                reference: None,
                status: PaymentStatus::Open,
                last_begun_at: now.at,
                waits_until: None,
                received: None,
            }),
            OrderChange::OrderDeadlineExtended { pay_by } => self.extended_to = Some(pay_by),
            OrderChange::OrderCheckoutOpened { payment_id, reference } => {
                self.change_payment(payment_id, |payment| payment.reference = Some(reference));
            }
            OrderChange::OrderPaymentDelayed { payment_id, pay_by } => self.change_payment(payment_id, |payment| {
                payment.status = PaymentStatus::Processing;
                payment.waits_until = Some(pay_by);
            }),
            OrderChange::OrderPaymentClosed { payment_id, .. } => self.change_payment(payment_id, |payment| {
                payment.status = PaymentStatus::Closed;
                payment.waits_until = None;
            }),
            OrderChange::OrderPaid { payment_id } => {
                self.status = OrderStatus::Paid;
                self.paid_on = Some(now.day);
                payment_id.into_iter().for_each(|id| self.receive(id, self.purchase.price));
            }
            OrderChange::OrderSurplusReceived { payment_id, received, .. } => self.receive(payment_id, received),
            OrderChange::OrderRefundRequested { refund, .. } | OrderChange::OrderRefundResubmitted { refund } => {
                self.change_payment(refund.payment_id, |payment| payment.last_begun_at = now.at);
            }
            OrderChange::OrderRefunded { .. } => self.status = OrderStatus::Refunded,
            OrderChange::OrderVoided { .. } => self.status = OrderStatus::Voided,
            OrderChange::OrderRedeemed { .. }
            | OrderChange::OrderRedemptionUndone { .. }
            | OrderChange::OrderUnitsReturned { .. } => self.status = OrderStatus::once_paid(&self.ledger.units),
            OrderChange::OrderLapsingSoon { valid_until } => self.reminded_of = Some(valid_until),
            OrderChange::OrderCancelled => self.status = OrderStatus::Cancelled,
            OrderChange::OrderExpired => self.status = OrderStatus::Expired,
            OrderChange::OrderMarkedAsTest { .. } => self.is_test = true,
            OrderChange::OrderPlaced { .. }
            | OrderChange::OrderRefundConfirmed { .. }
            | OrderChange::OrderRefundFailed { .. }
            | OrderChange::OrderDisputeChanged { .. } => {}
        }
    }

    fn change_payment(&mut self, id: PaymentId, change: impl FnOnce(&mut Payment)) {
        if let Some(payment) = self.payments.iter_mut().find(|payment| payment.id == id) {
            change(payment);
        }
    }

    fn receive(&mut self, id: PaymentId, money: Money) {
        self.change_payment(id, |payment| {
            payment.status = PaymentStatus::Paid;
            payment.waits_until = None;
            payment.received = Some(money);
        });
    }
}
