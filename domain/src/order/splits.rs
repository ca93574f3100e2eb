//! Collecting the site's commission from a payment that went to the merchant's own account at the provider.
//!
//! The provider freezes such a payment. A split moves the commission to the site, and the final split also releases the
//! rest to the merchant. Every command on an order ends by requesting the split that is due, so none can be forgotten.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::placed::Steps;
use super::{OrderChange, OrderError, Payment, Placed};
use crate::time::Time;
use crate::{PaymentId, SplitId, pair};

/// WeChat Pay and Alipay both release a payment by themselves after 30 days.
const FINAL_SPLIT_AFTER: TimeDelta = TimeDelta::days(29);
/// Both allow 50 splits of one payment.
const MAX_PARTIAL_SPLITS: usize = 40;
/// The wait after the first, the second and each later failure.
const RETRY_AFTER_HOURS: [i64; 3] = [1, 3, 6];
/// After this many failed splits the commission is left to the statement, so that the merchant's money is released.
const FAILURES_BEFORE_RELEASE: usize = 3;
pub(super) const MAX_FAILURES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Split {
    pub id: SplitId,
    pub payment_id: PaymentId,
    /// In the payment's currency. Only a final split can have the amount 0.
    pub amount: i64,
    #[serde(flatten)]
    pub kind: SplitKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SplitKind {
    /// The amount goes to the site, and the rest of the payment stays frozen.
    Partial,
    /// The amount goes to the site, and the rest of the payment is released to the merchant.
    Final,
    /// The site gives back this much of an earlier split.
    Reversal { of: SplitId },
}

/// What a provider says about a split.
#[derive(Clone, Debug, PartialEq)]
pub enum SplitOutcome {
    /// The provider must be asked again later.
    Pending,
    /// The amount can differ from the request if a restored site has used the split's id a second time.
    Made { amount: i64 },
    /// No money has moved, and none will under this id. The reason is the provider's code.
    Failed { reason: Option<String> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Splits {
    pub(super) made: Vec<Split>,
    failed: Vec<Split>,
    /// The split that is under way, and when it was requested. There is never more than one.
    pending: Option<(Split, Time)>,
    retry_at: Option<Time>,
    failure: Option<String>,
}

impl Split {
    fn is_reversal(&self) -> bool {
        matches!(self.kind, SplitKind::Reversal { .. })
    }
}

impl Splits {
    /// Returns the split that is under way, and when it was requested.
    pub fn pending(&self) -> Option<(Split, Time)> {
        self.pending
    }

    /// Returns what the site has received, minus what it has given back.
    pub fn collected(&self) -> i64 {
        self.made.iter().map(|split| if split.is_reversal() { -split.amount } else { split.amount }).sum()
    }

    /// Returns the provider's reason for the last failure, unless a later split has moved money.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    fn failures(&self, of_reversals: bool) -> usize {
        self.failed.iter().filter(|split| split.is_reversal() == of_reversals).count()
    }

    pub(super) fn has_ended(&self, id: SplitId) -> bool {
        self.made.iter().chain(&self.failed).any(|split| split.id == id)
    }

    /// Returns the ids of the next splits of this kind. They are derived, so that a restored site asks for the same
    /// split again and not for a second one.
    pub(super) fn unused_ids(&self, payment_id: PaymentId, kind: SplitKind) -> impl Iterator<Item = SplitId> {
        let word = if matches!(kind, SplitKind::Reversal { .. }) { "reversal" } else { "split" };
        (0..)
            .map(move |number| pair::of_bytes(payment_id.0.as_bytes(), format!("{word} {number}").as_bytes()))
            .filter(|id| !self.has_ended(*id))
    }

    /// Returns the splits that have not been wholly reversed, the latest first, and what is left of each.
    pub(super) fn reversible(&self) -> impl Iterator<Item = (SplitId, i64)> {
        self.made.iter().rev().filter(|split| !split.is_reversal()).filter_map(|split| {
            let reversals = self.made.iter().filter(|other| other.kind == SplitKind::Reversal { of: split.id });
            let left = split.amount - reversals.map(|reversal| reversal.amount).sum::<i64>();
            (left > 0).then_some((split.id, left))
        })
    }

    pub(super) fn apply(&mut self, change: &OrderChange, at: Time) {
        match *change {
            OrderChange::OrderSplitRequested { split } => {
                self.pending = Some((split, at));
                self.retry_at = None;
            }
            OrderChange::OrderSplitMade { split } => {
                self.pending = None;
                self.made.push(split);
                self.failure.take_if(|_| split.amount > 0);
            }
            OrderChange::OrderSplitFailed { split, ref reason } => {
                let hours = RETRY_AFTER_HOURS[self.failed.len().min(RETRY_AFTER_HOURS.len() - 1)];
                self.pending = None;
                self.failed.push(split);
                self.retry_at = Some(at + TimeDelta::hours(hours));
                self.failure = Some(reason.clone().unwrap_or_else(|| "unknown".to_owned()));
            }
            _ => {}
        }
    }
}

impl Placed {
    /// Returns the payment that paid the order, if it went to a merchant's own account.
    pub fn split_payment(&self) -> Option<&Payment> {
        self.payment(self.ledger.paying?).filter(|payment| payment.account.is_some() && !self.is_test)
    }

    /// Returns when a split falls due without any further event: to retry one, or because the freeze is about to end.
    pub fn split_due_at(&self) -> Option<Time> {
        let freeze_ends_at = self.split_payment()?.started_at + FINAL_SPLIT_AFTER;
        let times = [self.splits.retry_at, self.splits.retry_at.max(Some(freeze_ends_at))];
        times.into_iter().flatten().find(|at| self.due_split(*at).is_some())
    }

    fn due_split(&self, now: Time) -> Option<Split> {
        let splits = &self.splits;
        let payment = self.split_payment()?;
        if splits.pending.is_some() || splits.retry_at.is_some_and(|at| now < at) {
            return None;
        }
        let (amount, kind) =
            self.due_reversal().or_else(|| self.due_collection(now >= payment.started_at + FINAL_SPLIT_AFTER))?;
        Some(Split { id: splits.unused_ids(payment.id, kind).next()?, payment_id: payment.id, amount, kind })
    }

    /// The site keeps its commission on units that may yet be used, because a provider cannot split reversed money
    /// again.
    fn due_reversal(&self) -> Option<(i64, SplitKind)> {
        let (earned, unused) = self.ledger.earned_and_unused();
        let excess = self.splits.collected() - self.commission.on(earned + unused);
        let (of, left) = self.splits.reversible().next()?;
        (excess > 0 && self.splits.failures(true) < MAX_FAILURES)
            .then_some((excess.min(left), SplitKind::Reversal { of }))
    }

    fn due_collection(&self, freeze_is_ending: bool) -> Option<(i64, SplitKind)> {
        let splits = &self.splits;
        let (earned, unused) = self.ledger.earned_and_unused();
        let failures = splits.failures(false);
        let is_released = splits.made.iter().any(|split| split.kind == SplitKind::Final);
        // A whole refund comes out of the frozen money, and leaves nothing to release.
        let is_all_returned = earned + unused <= 0 && splits.made.is_empty();
        if is_released || is_all_returned || failures >= MAX_FAILURES {
            return None;
        }
        let is_final = freeze_is_ending || unused == 0 || splits.made.len() >= MAX_PARTIAL_SPLITS;
        let due = self.commission.on(if is_final { earned + unused } else { earned });
        let amount = if failures < FAILURES_BEFORE_RELEASE { (due - splits.collected()).max(0) } else { 0 };
        match is_final {
            true => Some((amount, SplitKind::Final)),
            false => (amount > 0).then_some((amount, SplitKind::Partial)),
        }
    }
}

impl Steps {
    pub fn request_due_split(&mut self) {
        if let Some(split) = self.order.due_split(self.now.at) {
            self.take(OrderChange::OrderSplitRequested { split });
        }
    }

    /// Records the outcome of the split that is under way. A repeated outcome changes nothing.
    pub fn end_split(&mut self, id: SplitId, outcome: SplitOutcome) -> Result<(), OrderError> {
        let Some((split, _)) = self.order.splits.pending.filter(|(split, _)| split.id == id) else { return Ok(()) };
        match outcome {
            SplitOutcome::Pending => {}
            SplitOutcome::Made { amount } => {
                self.take(OrderChange::OrderSplitMade { split: Split { amount, ..split } })
            }
            SplitOutcome::Failed { reason } => self.take(OrderChange::OrderSplitFailed { split, reason }),
        }
        Ok(())
    }
}
