//! Retries failed refunds, where the order has decided that a retry is safe.

use async_trait::async_trait;
use plaza_commands::refunds::Refunds;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Scheduler};
use plaza_eventsourcing::{Result, effects};
use plaza_projections::orders::Orders;
use uuid::Uuid;

use crate::because_of_deadline;

pub const NAME: &str = "refund_retries";

pub struct RefundRetries {
    pub refunds: Refunds,
    pub orders: Orders,
    pub pool: Pool,
}

#[async_trait]
impl Scheduler for RefundRetries {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let due = self.orders.due_for_retry(request).await?;
        // After a restore, the retry may already have been made during the lost period.
        Ok(if due.is_empty() || effects::paused(&self.pool).await?.is_some() { Vec::new() } else { due })
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        let context = because_of_deadline(NAME, set_at);
        Ok(self.refunds.retry_if_due(context, id.into()).await?.position)
    }
}
