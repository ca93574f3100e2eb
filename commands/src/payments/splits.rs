//! Taking an order's splits to the payment provider.

use chrono::TimeDelta;
use plaza_domain::order::{OrderAction, SplitOutcome};
use plaza_domain::time::Time;
use plaza_domain::{OrderId, SplitId};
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

    /// Requests a split if one has fallen due by the clock.
    pub async fn split_if_due(&self, context: Context, id: OrderId) -> CommandResult<()> {
        self.act(context, id, OrderAction::SplitIfDue).await
    }

    pub(super) async fn act(&self, context: Context, id: OrderId, action: OrderAction) -> CommandResult<()> {
        let now = crate::now(&self.clock);
        self.engine.run(context, move |work| orders::execute(work, id, action.clone(), now).map(drop)).await
    }
}
