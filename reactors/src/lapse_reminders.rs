//! Reminds buyers of unused vouchers that will soon lapse.

use async_trait::async_trait;
use plaza_eventsourcing::Result;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Scheduler};
use uuid::Uuid;

use crate::because_of_deadline;

pub const NAME: &str = "lapse_reminders";

pub struct LapseReminders {
    pub commands: plaza_commands::orders::Orders,
    pub orders: plaza_projections::orders::Orders,
}

#[async_trait]
impl Scheduler for LapseReminders {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        self.orders.lapsing_soon(request).await
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        let context = because_of_deadline(NAME, set_at);
        Ok(self.commands.remind_of_lapse(context, id.into()).await?.position)
    }
}
