//! Asks again for refunds that have failed, where their order has found that safe.

use async_trait::async_trait;
use plaza_commands::refunds::Refunds;
use plaza_commands::{CommandError, Context};
use plaza_infra::postgres::Pool;
use plaza_infra::reactor::Spec;
use plaza_infra::{Result, effects};
use plaza_projections::orders::Orders;
use plaza_projections::{Deadline, DeadlinesRequest};
use uuid::Uuid;

use crate::deadlines::{self, Timetable};

pub(crate) const SPEC: Spec = deadlines::spec("refund_retries");

pub(crate) struct RefundRetries {
    pub refunds: Refunds,
    pub orders: Orders,
    pub pool: Pool,
}

#[async_trait]
impl Timetable for RefundRetries {
    fn spec(&self) -> Spec {
        SPEC
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let due = self.orders.due_for_retry(request).await?;
        // After a restore, the retry may have been made in the time that was lost.
        Ok(if due.is_empty() || effects::paused(&self.pool).await?.is_some() { Vec::new() } else { due })
    }

    async fn decide(&self, context: Context, id: Uuid) -> Result<i64, CommandError> {
        Ok(self.refunds.retry_if_due(context, id.into()).await?.position)
    }
}
