//! The state of an order that exists.

use serde::{Deserialize, Serialize};

use super::{Billed, Ledger, OrderChange, OrderStatus, PaymentStatus, Purchase, Refund, RefundStatus, Splits};
use crate::time::{Day, Moment, Time};
use crate::voucher::Rights;
use crate::{Commission, Money, PaymentId, PlaceId, RefundId};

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
    pub commission: Commission,
    pub splits: Splits,
    /// The lines of the providers' bills that are about this order.
    pub(super) billed: Vec<Billed>,
    /// The place whose own account has the cancellation fee, if the seller does not use that account.
    pub(super) cancellation_fee_held_by: Option<PlaceId>,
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
    /// The merchant's own account at the provider. Without it, the money goes to the site's account.
    pub account: Option<String>,
    /// The place whose account that is.
    pub holder_id: Option<PlaceId>,
    pub reference: Option<String>,
    pub status: PaymentStatus,
    pub started_at: Time,
    /// The order's deadline when this payment was started.
    pub pay_by: Time,
    /// When this payment, or its latest refund, was started.
    pub last_begun_at: Time,
    pub received: Option<Money>,
    /// The refunds that are requested, and neither confirmed nor failed.
    pub open_refunds: Vec<Refund>,
    pub(super) waits_until: Option<Time>,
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

impl Payment {
    /// Returns a payment that has just been started, and that goes to the site's own account.
    pub fn new(id: PaymentId, provider: String, started_at: Time, pay_by: Time) -> Self {
        Self {
            id,
            provider,
            account: None,
            holder_id: None,
            reference: None,
            status: PaymentStatus::Open,
            started_at,
            pay_by,
            last_begun_at: started_at,
            received: None,
            open_refunds: Vec::new(),
            waits_until: None,
        }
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
            commission: Commission::default(),
            splits: Splits::default(),
            billed: Vec::new(),
            cancellation_fee_held_by: None,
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
        self.splits.apply(&change, now.at);
        match change {
            OrderChange::OrderPaymentStarted { payment_id, provider, account, holder_id } => {
                let payment = Payment::new(payment_id, provider, now.at, self.deadline());
                self.payments.push(Payment { account, holder_id, ..payment });
            }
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
                self.change_payment(refund.payment_id, |payment| {
                    payment.last_begun_at = now.at;
                    payment.open_refunds.retain(|open| open.id != refund.id);
                    payment.open_refunds.push(refund);
                });
            }
            OrderChange::OrderRefundConfirmed { refund } | OrderChange::OrderRefundFailed { refund, .. } => {
                self.change_payment(refund.payment_id, |it| it.open_refunds.retain(|open| open.id != refund.id));
            }
            OrderChange::OrderBilled { payment_id, refund_id, fee, bill_day } => {
                self.billed.retain(|line| {
                    (line.payment_id, line.refund_id, line.bill_day) != (payment_id, refund_id, bill_day)
                });
                self.billed.push(Billed { payment_id, refund_id, fee, bill_day });
            }
            OrderChange::OrderRefunded { .. } => self.status = OrderStatus::Refunded,
            OrderChange::OrderVoided { held_by, .. } => {
                self.status = OrderStatus::Voided;
                self.cancellation_fee_held_by = held_by;
            }
            OrderChange::OrderRedeemed { .. }
            | OrderChange::OrderRedemptionUndone { .. }
            | OrderChange::OrderUnitsReturned { .. } => self.status = OrderStatus::once_paid(&self.ledger.units),
            OrderChange::OrderLapsingSoon { valid_until } => self.reminded_of = Some(valid_until),
            OrderChange::OrderCancelled => self.status = OrderStatus::Cancelled,
            OrderChange::OrderExpired => self.status = OrderStatus::Expired,
            OrderChange::OrderMarkedAsTest { .. } => self.is_test = true,
            OrderChange::OrderPlaced { .. }
            | OrderChange::OrderSplitRequested { .. }
            | OrderChange::OrderSplitMade { .. }
            | OrderChange::OrderSplitFailed { .. }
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
