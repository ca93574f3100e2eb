//! Who the money of an order belongs to: the merchant, the buyer, or neither of them yet.
//!
//! The order's rules and the accounting read model both use this ledger, so they cannot disagree.

use serde::{Deserialize, Serialize};

use super::RefundStatus::{self, Confirmed, Failed, Requested};
use super::{Dispute, OrderChange, Refund, RefundOrigin};
use crate::time::Time;
use crate::{Currency, Money, PaymentId, RefundId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ledger {
    price: Money,
    is_paid: bool,
    /// The payment that paid the order. A free order has none.
    pub(super) paying: Option<PaymentId>,
    pub(super) received: Vec<Received>,
    pub(super) refunds: Vec<KnownRefund>,
    disputes: Vec<Dispute>,
    is_redeemed: bool,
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
    /// The value of the voucher, while it is waiting to be used.
    pub unused: Option<i64>,
    /// What has yet to reach the buyer, from refunds that are under way or have failed.
    pub owed: i64,
    /// The part of `owed` whose refund has failed.
    pub failed: i64,
    /// What the buyer's bank has taken back.
    pub disputed: i64,
}

impl Ledger {
    pub fn new(price: Money) -> Self {
        Self {
            price,
            is_paid: false,
            paying: None,
            received: Vec::new(),
            refunds: Vec::new(),
            disputes: Vec::new(),
            is_redeemed: false,
            has_ended: false,
            retry_at: None,
        }
    }

    /// Returns the shares of each payment that has arrived. A free order counts as a payment of zero.
    pub fn shares(&self) -> Vec<Shares> {
        let is_waiting = !self.is_redeemed && !self.has_ended;
        let mut all = Vec::new();
        if self.is_paid && self.paying.is_none() {
            let unused = is_waiting.then_some(0);
            all.push(Shares { currency: self.price.currency, earned: 0, unused, owed: 0, failed: 0, disputed: 0 });
        }
        for &Received { payment_id, money, .. } in &self.received {
            let disputed = self.disputed(payment_id);
            let held = money.amount - self.refunded(payment_id, &[Confirmed]) - disputed;
            let failed = self.failed(payment_id);
            let owed = (self.refunded(payment_id, &[Requested]) + failed).min(held).max(0);
            let kept = held - owed;
            let unused = (is_waiting && self.paying == Some(payment_id) && kept > 0).then_some(kept);
            all.push(Shares {
                currency: money.currency,
                earned: kept - unused.unwrap_or(0),
                unused,
                owed,
                failed,
                disputed,
            });
        }
        all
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

    /// Returns the voucher's value at the counter. If a refund of its whole value has failed, the buyer may use the
    /// voucher instead.
    pub(super) fn value(&self) -> i64 {
        let kept = self.unrefunded();
        let failed = self.paying.map_or(0, |payment_id| self.failed(payment_id));
        if failed < kept { kept - failed } else { kept }
    }

    pub(super) fn refund(&self, id: RefundId) -> Option<KnownRefund> {
        self.refunds.iter().find(|known| known.refund.id == id).copied()
    }

    pub fn apply(&mut self, change: &OrderChange) {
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
                    self.add_unreturned(payment_id, -self.price.amount);
                }
                self.is_redeemed = true;
            }
            OrderChange::OrderRedemptionUndone { .. } => self.is_redeemed = false,
            OrderChange::OrderRefunded { .. } | OrderChange::OrderVoided { .. } => self.has_ended = true,
            OrderChange::OrderMarkedAsTest { .. } => *self = Self::new(self.price),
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
