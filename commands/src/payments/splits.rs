//! Taking an order's splits to the payment provider.

use chrono::TimeDelta;
use cqrs_es::Aggregate;
use plaza_domain::order::{Order, OrderAction, Placed, SplitOutcome};
use plaza_domain::time::Time;
use plaza_domain::{OrderId, SplitId};
use plaza_eventsourcing::effects;
use plaza_payments::ProviderError;

use super::Payments;
use crate::{CommandError, CommandResult, Context, orders};

const SHORTEST_WAIT: TimeDelta = TimeDelta::seconds(1);
const LONGEST_WAIT: TimeDelta = TimeDelta::minutes(30);

impl Payments {
    /// Asks the provider for a split that the order has requested. Returns the time to ask again, if it is not done.
    pub async fn split(&self, context: Context, id: OrderId, split_id: SplitId) -> Result<Option<Time>, CommandError> {
        let order = self.order(context, id).await?;
        let pending = order.splits.pending().filter(|(split, _)| split.id == split_id);
        let Some(((split, requested_at), payment)) = pending.zip(order.split_payment()) else { return Ok(None) };
        if order.is_test_for(self.providers.mode()) {
            return Ok(None);
        }
        if self.must_wait_for_lost_splits(context, id, &order).await? {
            return Ok(Some(self.clock.now() + SHORTEST_WAIT));
        }
        let outcome = match self.provider_of(payment)?.split(payment, split).await {
            Ok(SplitOutcome::Pending) | Err(ProviderError::Busy) => {
                let now = self.clock.now();
                return Ok(Some(now + ((now - requested_at) / 2).clamp(SHORTEST_WAIT, LONGEST_WAIT)));
            }
            outcome => outcome?,
        };
        if let SplitOutcome::Failed { reason } = &outcome {
            metrics::counter!("plaza_splits_failed_total").increment(1);
            tracing::warn!(order = %id, reason, "a split has failed");
        }
        self.act(context, id, OrderAction::EndSplit { id: split_id, outcome }).await.map(|_| None)
    }

    /// Records the splits of an order that a restore has lost. Returns the time to try again, if it is not done.
    pub async fn find_lost_splits(&self, context: Context, id: OrderId) -> Result<Option<Time>, CommandError> {
        let must_wait = self.must_wait_for_lost_splits(context, id, &self.order(context, id).await?).await?;
        Ok(must_wait.then(|| self.clock.now() + SHORTEST_WAIT))
    }

    /// Records the splits that a restore has lost. Returns whether the caller must wait and read the order again.
    pub(super) async fn must_wait_for_lost_splits(
        &self,
        context: Context,
        id: OrderId,
        order: &Placed,
    ) -> Result<bool, CommandError> {
        let Some(payment) = order.split_payment().filter(|_| !order.is_test_for(self.providers.mode())) else {
            return Ok(false);
        };
        if !effects::may_have_lost_events(self.log.pool(), Order::TYPE, id.0).await? {
            return Ok(false);
        }
        let mut known = order.splits.clone();
        let mut found = Vec::new();
        loop {
            let more = match self.provider_of(payment)?.find_splits(payment, &known.possibly_lost(payment.id)).await {
                Err(ProviderError::Busy) => return Ok(true),
                made => known.add_found(made?),
            };
            if more.is_empty() {
                break;
            }
            found.extend(more);
        }
        if found.is_empty() {
            return Ok(false);
        }
        self.act(context, id, OrderAction::RecordFoundSplits(found)).await.map(|_| true)
    }

    /// Requests a split if one has fallen due by the clock.
    pub async fn split_if_due(&self, context: Context, id: OrderId) -> CommandResult<()> {
        self.act(context, id, OrderAction::SplitIfDue).await
    }

    pub(super) async fn act(&self, context: Context, id: OrderId, action: OrderAction) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        self.engine.run(context, move |work| orders::execute(work, id, action.clone(), now).map(drop)).await
    }
}
