//! Expires unpaid orders. An expiry can race with a payment, and the first of the two to commit wins.

use async_trait::async_trait;
use plaza_commands::payments::Payments;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Scheduler};
use plaza_eventsourcing::{Result, effects};
use plaza_projections::orders::Orders;
use uuid::Uuid;

use crate::because_of_deadline;

pub const NAME: &str = "expiry";

pub struct Expiry {
    pub payments: Payments,
    pub orders: Orders,
    pub pool: Pool,
}

#[async_trait]
impl Scheduler for Expiry {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        // An order from before a restore may have been paid during the lost period. It must keep its unit of stock
        // while effects are paused.
        let placed_after = effects::paused(&self.pool).await?.map_or(0, |pause| pause.position);
        self.orders.overdue(request, placed_after).await
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        let context = because_of_deadline(NAME, set_at);
        Ok(self.payments.expire(context, id.into()).await?.position)
    }
}
