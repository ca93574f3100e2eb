//! Tasks that fall due by the clock. A read model only proposes them, and each aggregate decides for itself.
//!
//! A command therefore writes no timer, and nothing has to be cancelled when a deadline no longer applies.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use uuid::Uuid;

use super::{Reacted, Reactor, Spec, hand_over, with_tasks};
use crate::postgres::Pool;
use crate::{AnyEvent, Clock, Recorded, Result, faults};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// This is enough to fill the engine's batches, and a tenth of its default queue.
const AT_ONCE: usize = 1000;

/// Finds the deadlines that have passed, and acts on each.
#[async_trait]
pub trait Scheduler: Send + Sync {
    /// Returns the name under which `status` shows it, and under which its dead letters are listed.
    fn name(&self) -> &'static str;

    /// Returns the next deadlines that have passed, in the order in which they fell due.
    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>>;

    /// Gives one aggregate the command that its deadline calls for, and returns the position of the result. `set_at` is
    /// the position of the event that set the deadline. A deadline may be proposed twice, or when it no longer applies.
    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64>;
}

/// A deadline that has passed.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct Deadline {
    /// The id of the aggregate.
    pub id: Uuid,
    /// When it fell due.
    pub due_at: DateTime<Utc>,
    /// The position of the event that set it.
    pub position: i64,
}

/// Asks for one page of the deadlines that have passed.
#[derive(Clone, Copy, Debug)]
pub struct DeadlinesRequest {
    /// The position that the read model must include, so that it does not propose what has just been done.
    pub seen: Option<i64>,
    /// The current time.
    pub now: DateTime<Utc>,
    /// The last deadline of the page before.
    pub after: Option<Deadline>,
    /// The most deadlines to return.
    pub limit: usize,
}

impl DeadlinesRequest {
    /// Binds the request to a query. `$1` is the current time, `$2` and `$3` are the time and the position to continue
    /// after, and `$4` is the limit. The query returns the columns `id`, `due_at` and `position`.
    pub fn query(self, select: &str) -> QueryAs<'_, Postgres, Deadline, PgArguments> {
        let due_at = self.after.map_or(DateTime::UNIX_EPOCH, |after| after.due_at);
        let position = self.after.map_or(0, |after| after.position);
        sqlx::query_as(select).bind(self.now).bind(due_at).bind(position).bind(self.limit as i64)
    }
}

pub(crate) struct SchedulerRunner {
    scheduler: Arc<dyn Scheduler>,
    pool: Pool,
    clock: Clock,
    /// The position of the last result. The next pass waits for that position, so it does not find the same deadlines
    /// again.
    written: AtomicI64,
}

impl SchedulerRunner {
    pub fn new(scheduler: Arc<dyn Scheduler>, pool: Pool, clock: Clock) -> Self {
        Self { scheduler, pool, clock, written: AtomicI64::new(0) }
    }

    pub async fn run(self: Arc<Self>) {
        faults::retry_and_report(&self.pool, self.scheduler.name(), || self.pass()).await;
    }

    /// Goes through all that is due, and continues past a deadline that fails.
    async fn pass(&self) -> Result<()> {
        let seen = Some(self.written.swap(0, Ordering::Relaxed)).filter(|position| *position > 0);
        let mut request = DeadlinesRequest { seen, now: self.clock.now(), after: None, limit: AT_ONCE };
        let mut outcome = Ok(());
        loop {
            let due = self.scheduler.due(request).await?;
            if !due.is_empty() {
                let ids: Vec<Uuid> = due.iter().map(|deadline| deadline.id).collect();
                let handed_over = with_tasks(&self.pool, self.scheduler.name(), &ids).await?;
                let own = due.iter().filter(|deadline| !handed_over.contains(&deadline.id));
                outcome = outcome.and(join_all(own.map(|deadline| self.meet(*deadline))).await.into_iter().collect());
            }
            request.seen = None;
            request.after = due.last().copied();
            if due.len() < AT_ONCE {
                tokio::time::sleep(LOOK_EVERY).await;
                return outcome;
            }
        }
    }

    async fn meet(&self, deadline: Deadline) -> Result<()> {
        match self.scheduler.decide(deadline.id, deadline.position).await {
            Ok(position) => {
                self.written.fetch_max(position, Ordering::Relaxed);
                Ok(())
            }
            Err(error) if error.is_temporary() => Err(error),
            Err(_) => hand_over(&self.pool, self.scheduler.name(), deadline.id, deadline.position).await,
        }
    }
}

/// As a reactor it gets only the deadlines that failed the first time, to retry them and make them dead letters.
#[async_trait]
impl Reactor for SchedulerRunner {
    fn spec(&self) -> Spec {
        Spec::of_scheduler(self.scheduler.name())
    }

    fn wants(&self, _: &AnyEvent) -> bool {
        false
    }

    async fn react(&self, set_by: &Recorded) -> Result<Reacted> {
        self.scheduler.decide(set_by.event.aggregate_id(), set_by.position).await.map(|_| Reacted::Done)
    }
}
