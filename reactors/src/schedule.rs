//! Sends the reminders of challenges, starts and ends them, and updates them when their place changes.

use async_trait::async_trait;
use plaza_eventsourcing::Result;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Scheduler};
use uuid::Uuid;

use crate::because_of_deadline;

pub const NAME: &str = "schedule";

pub struct Schedule {
    pub commands: plaza_commands::challenges::Challenges,
    pub challenges: plaza_projections::challenges::Challenges,
}

#[async_trait]
impl Scheduler for Schedule {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        self.challenges.due(request).await
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        let context = because_of_deadline(NAME, set_at);
        Ok(self.commands.review(context, id.into()).await?.position)
    }
}
