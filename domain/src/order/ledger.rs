//! Who the money of an order belongs to: the merchant, the buyer, or neither of them yet.
//!
//! The order's rules and the accounting read model both use this ledger, so they cannot disagree.

use serde::{Deserialize, Serialize};

use super::RefundStatus::{self, Confirmed, Failed, Requested};
use super::units::Redemption;
use super::{Dispute, OrderChange, Refund, RefundOrigin, Units};
use crate::time::Time;
use crate::{Currency, Money, PaymentId, PlaceId, RefundId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ledger {
    price: Money,
    is_paid: bool,
    /// The payment that paid the order. A free order has none.
    pub(super) paying: Option<PaymentId>,
    pub(super) received: Vec<Received>,
    pub(super) refunds: Vec<KnownRefund>,
    disputes: Vec<Dispute>,
    pub units: Units,
    /// Whether the order was voided or wholly refunded.
    has_ended: bool,
    retry_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Received {
    pub payment_id: PaymentId,
    pub money: Money,
    /// The sum of the failed refunds that no later refund has replaced.
    unreturned: i64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct KnownRefund {
    pub refund: Refund,
    pub status: RefundStatus,
    pub origin: RefundOrigin,
    /// Whether an operator discarded the refund without an answer from the provider. The provider may still have made
    /// it.
    pub discarded: bool,
}

/// How one payment's money is divided. All shares except `failed` add up to the amount received, minus the payment's
/// confirmed refunds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shares {
    pub currency: Currency,
    /// The merchant's share. It is negative if a dispute took more than was left.
    pub earned: i64,
    /// The value of the units that are waiting to be used, if there are any.
    pub unused: Option<i64>,
    /// How many units those are.
    pub unused_units: u32,
    /// What has yet to reach the buyer, from refunds that are under way or have failed.
    pub owed: i64,
    /// The part of `owed` whose refund has failed.
    pub failed: i64,
    /// What the buyer's bank has taken back.
    pub disputed: i64,
}

impl Ledger {
    pub fn new(price: Money, quantity: u32) -> Self {
        Self {
            price,
            is_paid: false,
            paying: None,
            received: Vec::new(),
            refunds: Vec::new(),
            disputes: Vec::new(),
            units: Units::new(quantity),
            has_ended: false,
            retry_at: None,
        }
    }

    /// Returns the shares of each payment that has arrived. A free order counts as a payment of zero.
    pub fn shares(&self) -> Vec<Shares> {
        let unused_units = self.units.unused();
        let is_waiting = unused_units > 0 && !self.has_ended;
        let mut all = Vec::new();
        if self.is_paid && self.paying.is_none() {
            let unused = is_waiting.then_some(0);
            all.push(Shares {
                currency: self.price.currency,
                earned: 0,
                unused,
                unused_units,
                owed: 0,
                failed: 0,
                disputed: 0,
            });
        }
        for &Received { payment_id, money, .. } in &self.received {
            let disputed = self.disputed(payment_id);
            let held = money.amount - self.refunded(payment_id, &[Confirmed]) - disputed;
            let failed = self.failed(payment_id);
            let owed = (self.refunded(payment_id, &[Requested]) + failed).min(held).max(0);
            let kept = held - owed;
            let left = kept - self.units.redeemed_value();
            let unused = (is_waiting && self.paying == Some(payment_id) && left > 0).then_some(left);
            all.push(Shares {
                currency: money.currency,
                earned: kept - unused.unwrap_or(0),
                unused,
                unused_units: unused.map_or(0, |_| unused_units),
                owed,
                failed,
                disputed,
            });
        }
        all
    }

    pub(super) fn shares_of_payments(&self) -> impl Iterator<Item = (&Received, Shares)> {
        self.received.iter().zip(self.shares())
    }

    /// Returns how much of the payment that paid the order is earned, and how much is unused.
    pub(super) fn earned_and_unused(&self) -> (i64, i64) {
        let paying = self.shares_of_payments().find(|(received, _)| Some(received.payment_id) == self.paying);
        paying.map_or((0, 0), |(_, shares)| (shares.earned, shares.unused.unwrap_or(0)))
    }

    /// Returns what each redemption has earned. A later refund or dispute is taken from the latest redemptions first.
    pub(super) fn earnings(&self) -> impl Iterator<Item = (&Redemption, Money)> {
        let mut left = self.earned_and_unused().0.max(0);
        self.units.uses().filter_map(move |redemption| {
            let amount = redemption.value.min(left);
            left -= amount;
            (amount > 0).then_some((redemption, Money { amount, ..self.price }))
        })
    }

    /// Returns what each redemption at another branch has earned. The rest of the merchant's share belongs to the place
    /// that sold the voucher.
    pub fn earned_by_branches(&self) -> Vec<(PlaceId, Money)> {
        self.earnings().filter_map(|(redemption, money)| Some((redemption.branch_id?, money))).collect()
    }

    /// Returns when the failed refunds are retried automatically. `None` if nothing failed, or if a person must act.
    pub fn retry_at(&self) -> Option<Time> {
        self.retry_at
    }

    pub fn disputes(&self) -> &[Dispute] {
        &self.disputes
    }

    /// Whether a dispute keeps the voucher from being used.
    pub fn is_disputed(&self) -> bool {
        self.disputes.iter().any(|dispute| Some(dispute.payment_id) == self.paying && dispute.status.stops_voucher())
    }

    /// Returns how much of a payment is still owed because refunds failed. It is never more than can still be refunded.
    pub(super) fn failed(&self, payment_id: PaymentId) -> i64 {
        let Some(received) = self.received.iter().find(|received| received.payment_id == payment_id) else { return 0 };
        let room =
            received.money.amount - self.refunded(payment_id, &[Requested, Confirmed]) - self.disputed(payment_id);
        // A payment that did not pay the order is owed in full, whatever happened to its refunds.
        let wanted = if self.paying == Some(payment_id) { received.unreturned } else { room };
        wanted.min(room).max(0)
    }

    pub(super) fn refunded(&self, payment_id: PaymentId, statuses: &[RefundStatus]) -> i64 {
        let of_payment = self.refunds.iter().filter(|known| known.refund.payment_id == payment_id);
        of_payment.filter(|known| statuses.contains(&known.status)).map(|known| known.refund.money.amount).sum()
    }

    pub(super) fn disputed(&self, payment_id: PaymentId) -> i64 {
        let of_payment = self.disputes.iter().filter(|dispute| dispute.payment_id == payment_id);
        of_payment.filter(|dispute| dispute.status.takes_money()).map(|dispute| dispute.money.amount).sum()
    }

    /// Returns the price minus the refunds that have one of these statuses.
    pub(super) fn kept(&self, statuses: &[RefundStatus]) -> i64 {
        self.price.amount - self.paying.map_or(0, |payment_id| self.refunded(payment_id, statuses))
    }

    /// Returns the price minus the refunds that are confirmed or under way.
    pub fn unrefunded(&self) -> i64 {
        self.kept(&[Requested, Confirmed])
    }

    /// Returns the value of the unused units at the counter. If a refund of the whole order has failed, the buyer may
    /// use them instead.
    pub fn value(&self) -> i64 {
        let kept = self.unrefunded();
        let failed = self.paying.map_or(0, |payment_id| self.failed(payment_id));
        let usable =
            if failed < kept { kept - failed } else { kept.min(self.price.amount - self.units.returned_value) };
        usable - self.units.redeemed_value()
    }

    pub(super) fn refund(&self, id: RefundId) -> Option<KnownRefund> {
        self.refunds.iter().find(|known| known.refund.id == id).copied()
    }

    pub fn apply(&mut self, change: &OrderChange, at: Time) {
        self.units.apply(change, at);
        match *change {
            OrderChange::OrderPaid { payment_id } => {
                self.is_paid = true;
                self.paying = payment_id;
                self.received.extend(payment_id.map(|id| Received {
                    payment_id: id,
                    money: self.price,
                    unreturned: 0,
                }));
            }
            OrderChange::OrderSurplusReceived { payment_id, received, .. } => {
                self.received.push(Received { payment_id, money: received, unreturned: 0 });
            }
            OrderChange::OrderRefundRequested { refund, origin, .. } => {
                self.add_unreturned(refund.payment_id, -refund.money.amount);
                self.refunds.push(KnownRefund { refund, status: Requested, origin, discarded: false });
            }
            OrderChange::OrderRefundResubmitted { refund } => {
                if self.refund(refund.id).is_some_and(|known| known.status == Failed) {
                    self.add_unreturned(refund.payment_id, -refund.money.amount);
                }
                self.move_refund(refund.id, Requested, false);
            }
            OrderChange::OrderRefundConfirmed { refund } => self.move_refund(refund.id, Confirmed, false),
            OrderChange::OrderRefundFailed { refund, retry_at, discarded, .. } => {
                self.move_refund(refund.id, Failed, discarded);
                self.add_unreturned(refund.payment_id, refund.money.amount);
                self.retry_at = retry_at;
            }
            OrderChange::OrderDisputeChanged { dispute } => {
                self.disputes.retain(|other| other.id != dispute.id);
                self.disputes.push(dispute);
                self.retry_at = None;
            }
            OrderChange::OrderRedeemed { .. } => {
                let kept = self.unrefunded();
                if let Some(payment_id) = self.paying.filter(|id| self.failed(*id) >= kept) {
                    // The buyer takes the voucher in place of the failed refund. Returned units are still owed.
                    let refunded = self.price.amount - kept;
                    self.add_unreturned(payment_id, -self.price.amount);
                    self.add_unreturned(payment_id, self.units.returned_value - refunded);
                }
            }
            // The refund that follows takes this off again, so that it replaces no earlier refund that has failed.
            OrderChange::OrderUnitsReturned { value, .. } => {
                self.paying.into_iter().for_each(|payment_id| self.add_unreturned(payment_id, value));
            }
            OrderChange::OrderRefunded { .. } | OrderChange::OrderVoided { .. } => self.has_ended = true,
            OrderChange::OrderMarkedAsTest { .. } => *self = Self::new(self.price, self.units.bought()),
            _ => {}
        }
        self.retry_at = self.retry_at.filter(|_| self.received.iter().any(|it| self.failed(it.payment_id) > 0));
    }

    fn add_unreturned(&mut self, payment_id: PaymentId, amount: i64) {
        for received in self.received.iter_mut().filter(|received| received.payment_id == payment_id) {
            received.unreturned = (received.unreturned + amount).clamp(0, received.money.amount);
        }
    }

    fn move_refund(&mut self, id: RefundId, status: RefundStatus, discarded: bool) {
        for known in self.refunds.iter_mut().filter(|known| known.refund.id == id) {
            known.status = status;
            known.discarded = discarded;
        }
    }
}
