//! Refunds the units that have lapsed unused, for orders that were bought with that promise.

use async_trait::async_trait;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Scheduler};
use plaza_eventsourcing::{Result, effects};
use uuid::Uuid;

use crate::because_of_deadline;

pub const NAME: &str = "lapse_refunds";

pub struct LapseRefunds {
    pub commands: plaza_commands::orders::Orders,
    pub orders: plaza_projections::orders::Orders,
    pub pool: Pool,
}

#[async_trait]
impl Scheduler for LapseRefunds {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let lapsed = self.orders.lapsed(request).await?;
        // After a restore, an order may have been redeemed in the period that was lost.
        let must_wait = !lapsed.is_empty() && effects::paused(&self.pool).await?.is_some();
        Ok(if must_wait { Vec::new() } else { lapsed })
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        Ok(self.commands.refund_if_lapsed(because_of_deadline(NAME, set_at), id.into()).await?.position)
    }
}
