//! Expires unpaid orders. The read model only proposes; each order decides for itself, in the race with its payment.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use plaza_commands::Context;
use plaza_domain::{Actor, Cause};
use plaza_infra::{Clock, Result, retry};
use plaza_projections::orders::Deadline;
use uuid::Uuid;

use crate::{COMMANDS_IN_FLIGHT, run_all};

const NAME: &str = "expiry";
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct Expiry {
    commands: plaza_commands::orders::Orders,
    queries: plaza_projections::orders::Orders,
    clock: Clock,
    /// The position of the last answer. A pass reads from there on, so it does not find the same orders again.
    written: AtomicI64,
}

impl Expiry {
    pub fn new(
        commands: plaza_commands::orders::Orders,
        queries: plaza_projections::orders::Orders,
        clock: Clock,
    ) -> Self {
        Self { commands, queries, clock, written: AtomicI64::new(0) }
    }

    pub async fn run(&self) {
        retry::forever(NAME, || self.pass()).await;
    }

    /// Goes through all that is overdue, past any order that fails.
    async fn pass(&self) -> Result<()> {
        let (now, mut after, mut outcome) = (self.clock.now(), None, Ok(()));
        let mut seen = Some(self.written.swap(0, Ordering::Relaxed)).filter(|position| *position > 0);
        loop {
            let overdue = self.queries.overdue(seen.take(), now, after, COMMANDS_IN_FLIGHT as i64).await?;
            outcome = outcome.and(run_all(overdue.iter().map(|deadline| self.expire(*deadline)).collect()).await);
            after = overdue.last().copied();
            if overdue.len() < COMMANDS_IN_FLIGHT {
                tokio::time::sleep(LOOK_EVERY).await;
                return outcome;
            }
        }
    }

    async fn expire(&self, deadline: Deadline) -> Result<(), plaza_commands::CommandError> {
        let event_position = Some(deadline.position);
        let context =
            Context::from(Cause { actor: Actor::Reactor(NAME), correlation_id: Uuid::now_v7(), event_position });
        let expired = self.commands.expire(context, deadline.id).await?;
        self.written.fetch_max(expired.position, Ordering::Relaxed);
        Ok(())
    }
}
