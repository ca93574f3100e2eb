//! The rules for money that is still owed because its refund has failed or is stuck.

use chrono::TimeDelta;
use uuid::Uuid;

use super::RefundStatus::{Failed, Requested};
use super::ledger::KnownRefund;
use super::placed::Steps;
use super::{OrderChange, OrderError, Refund, RefundOrigin};
use crate::time::Time;
use crate::{PaymentId, RefundId};

/// The wait after an order's first, second and third failed refund. After the fourth, a person must act.
const RETRY_AFTER_HOURS: [i64; 3] = [1, 6, 24];
/// A refund that was requested more recently than this is not stuck.
const STUCK_AFTER: TimeDelta = TimeDelta::minutes(1);

/// Whether another refund is harmless and may succeed. That is not the case if someone stopped the failed refund on
/// purpose, if the buyer got the money some other way, or if the card no longer exists.
fn is_worth_retrying(reason: &str) -> bool {
    !["merchant_request", "disput", "already_refunded", "amount", "card"].iter().any(|sign| reason.contains(sign))
}

impl Steps {
    /// Returns when to retry after the given refund has failed. `None` if there is to be no automatic retry.
    pub(super) fn retry_time(&self, failing: KnownRefund, reason: Option<&str>) -> Option<Time> {
        let ledger = &self.order.ledger;
        let is_safe = failing.origin != RefundOrigin::Provider && reason.is_none_or(is_worth_retrying);
        let earlier_failures = ledger.refunds.iter().filter(|known| known.status == Failed).count();
        let hours = RETRY_AFTER_HOURS.get(earlier_failures).filter(|_| is_safe && !ledger.is_disputed())?;
        Some(self.now.at + TimeDelta::hours(*hours))
    }

    /// Discards a requested refund. The refund then counts as failed, so its amount can be requested again.
    pub fn discard_refund(&mut self, id: RefundId) -> Result<(), OrderError> {
        if let Some(known) = self.order.ledger.refund(id).filter(|known| known.status == Requested) {
            self.take(OrderChange::OrderRefundFailed {
                refund: known.refund,
                was_confirmed: false,
                reason: Some("discarded".to_owned()),
                retry_at: None,
                discarded: true,
            });
        }
        Ok(())
    }

    /// Resubmits a discarded refund of this amount, if there is one. The refund keeps its id, so that the provider
    /// cannot make it twice.
    pub(super) fn resubmit_discarded(&mut self, payment_id: PaymentId, amount: i64) -> Option<Refund> {
        let discarded = self.order.ledger.refunds.iter().filter(|known| known.discarded).map(|known| known.refund);
        let refund = discarded.into_iter().find(|it| it.payment_id == payment_id && it.money.amount == amount)?;
        self.take(OrderChange::OrderRefundResubmitted { refund });
        Some(refund)
    }

    /// Retries the failed refunds if the retry time that the last failure set has come.
    pub fn retry_refunds_if_due(&mut self, id: RefundId) -> Result<(), OrderError> {
        match self.order.ledger.retry_at() {
            Some(due_at) if due_at <= self.now.at => self.request_failed(id),
            _ => Ok(()),
        }
    }

    /// Asks the provider again for all that is owed.
    pub fn retry_refunds(&mut self, id: RefundId, providers: &[&str]) -> Result<(), OrderError> {
        if self.order.ledger.shares().iter().all(|shares| shares.owed == 0) {
            return Err(OrderError::NothingOwed);
        }
        for known in self.order.ledger.refunds.clone() {
            let payment_id = known.refund.payment_id;
            if known.status == Requested || self.order.ledger.failed(payment_id) > 0 {
                self.order.require_provider(payment_id, providers)?;
            }
        }
        let is_stuck = |known: &&KnownRefund| {
            let begun_at = self.order.payment(known.refund.payment_id).map(|payment| payment.last_begun_at);
            known.status == Requested
                && known.origin != RefundOrigin::Provider
                && begun_at.is_some_and(|begun_at| self.now.at >= begun_at + STUCK_AFTER)
        };
        for refund in Vec::from_iter(self.order.ledger.refunds.iter().filter(is_stuck).map(|known| known.refund)) {
            self.take(OrderChange::OrderRefundResubmitted { refund });
        }
        self.request_failed(id)
    }

    /// Records that staff have returned, without the provider, all the money that was owed after failed refunds.
    pub fn settle_refunds(&mut self, id: RefundId, sale_is_on: bool) -> Result<(), OrderError> {
        let debts = self.debts(id);
        if debts.is_empty() {
            return Err(OrderError::NothingFailed);
        }
        for (id, payment_id) in debts {
            let refund = self.request(id, payment_id, self.order.ledger.failed(payment_id), RefundOrigin::Outside)?;
            self.take(OrderChange::OrderRefundConfirmed { refund });
        }
        self.end_if_refunded(sale_is_on);
        Ok(())
    }

    fn request_failed(&mut self, id: RefundId) -> Result<(), OrderError> {
        for known in self.order.ledger.refunds.clone() {
            let Refund { payment_id, money, .. } = known.refund;
            if known.discarded && money.amount <= self.order.ledger.failed(payment_id) {
                self.take(OrderChange::OrderRefundResubmitted { refund: known.refund });
            }
        }
        for (id, payment_id) in self.debts(id) {
            self.request(id, payment_id, self.order.ledger.failed(payment_id), RefundOrigin::Retry)?;
        }
        Ok(())
    }

    /// Returns each payment on which money is owed after failed refunds, with an id for its next refund.
    fn debts(&self, first: RefundId) -> Vec<(RefundId, PaymentId)> {
        let ledger = &self.order.ledger;
        let owing = ledger.received.iter().map(|received| received.payment_id).filter(|id| ledger.failed(*id) > 0);
        (0..).map(|number| RefundId(Uuid::from_u128(first.0.as_u128() ^ number))).zip(owing).collect()
    }
}
