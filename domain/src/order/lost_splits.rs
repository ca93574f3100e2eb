//! Splits that a provider has made, and that a restore has taken out of the log.
//!
//! A split's id follows from its payment and its number, so the provider can be asked for the ids that come next.

use super::placed::Steps;
use super::splits::MAX_FAILURES;
use super::{OrderChange, OrderError, Split, SplitKind, Splits};
use crate::PaymentId;

impl Splits {
    /// Returns the splits to ask the provider for, with the amount 0. A provider has no record of a split that it
    /// refused, so the list reaches past as many ids as can have failed.
    ///
    /// A lost split counts as partial. If it was final, the next one finds nothing left to release.
    pub fn possibly_lost(&self, payment_id: PaymentId) -> Vec<Split> {
        let reversals = self.reversible().map(|(of, _)| SplitKind::Reversal { of });
        let of_kind = |kind| {
            self.unused_ids(payment_id, kind).take(MAX_FAILURES).map(move |id| Split {
                id,
                payment_id,
                amount: 0,
                kind,
            })
        };
        [SplitKind::Partial].into_iter().chain(reversals).flat_map(of_kind).collect()
    }

    /// Adds the splits that are not known yet, and returns them. Each can reveal more that are possibly lost.
    pub fn add_found(&mut self, mut found: Vec<Split>) -> Vec<Split> {
        found.retain(|split| {
            let is_new = !self.has_ended(split.id);
            self.made.extend(is_new.then_some(*split));
            is_new
        });
        found
    }
}

impl Steps {
    /// Records splits that the provider has made, unless they are recorded already.
    pub fn record_found_splits(&mut self, found: Vec<Split>) -> Result<(), OrderError> {
        let mut found = self.order.splits.clone().add_found(found);
        if let Some((pending, _)) = self.order.splits.pending().filter(|_| !found.is_empty()) {
            // The split that is due was worked out without the found ones. Unless it is one of them, it is not sent.
            self.take(match found.iter().position(|split| split.id == pending.id) {
                Some(index) => OrderChange::OrderSplitMade { split: found.remove(index) },
                None => OrderChange::OrderSplitFailed { split: pending, reason: Some("superseded".to_owned()) },
            });
        }
        for split in found {
            self.take(OrderChange::OrderSplitRequested { split });
            self.take(OrderChange::OrderSplitMade { split });
        }
        Ok(())
    }
}
