//! Holds draws when their entries close, and gives out the free units that no command has: those of a large draw, or of
//! a sale whose place has reopened.

use async_trait::async_trait;
use plaza_commands::entries::Entries;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Scheduler};
use plaza_eventsourcing::{Result, effects};
use plaza_projections::vouchers::Vouchers;
use uuid::Uuid;

use crate::because_of_deadline;

pub const NAME: &str = "awards";

/// How many units of work one sale gets before the other sales have their turn.
const STEPS_PER_TURN: usize = 40;

pub struct Awards {
    pub entries: Entries,
    pub vouchers: Vouchers,
    pub pool: Pool,
}

#[async_trait]
impl Scheduler for Awards {
    fn name(&self) -> &'static str {
        NAME
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let due = self.vouchers.due_to_serve(request).await?;
        // After a restore, a draw may have been held in the period that was lost, with other winners.
        let must_wait = !due.is_empty() && effects::paused(&self.pool).await?.is_some();
        Ok(if must_wait { Vec::new() } else { due })
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        let context = because_of_deadline(NAME, set_at);
        let mut position = set_at;
        for _ in 0..STEPS_PER_TURN {
            let has_more = self.entries.serve(context, id.into()).await?;
            position = has_more.position;
            if !has_more.value {
                break;
            }
        }
        Ok(position)
    }
}
