//! Reactors: consumers of the log that have effects, and so are never replayed.
//!
//! One loop reads the log. It records a task in the table `reactor_work` for each event that the reactor wants,
//! together with the reactor's checkpoint. A second loop runs the tasks, for many aggregates at once and for each
//! aggregate in the order of its events. A task that keeps failing stays in the table as a dead letter. Only the later
//! tasks of the same aggregate wait behind it.

mod dead_letters;
mod dispatch;
mod follow;
mod scheduler;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use sqlx::PgConnection;
use tokio::sync::Notify;
use uuid::Uuid;

pub use dead_letters::{DeadLetter, DeadLetters};
pub(crate) use scheduler::SchedulerRunner;
pub use scheduler::{Deadline, DeadlinesRequest, Scheduler};

use crate::effects::RestoreDetector;
use crate::postgres::Pool;
use crate::subscription::Subscription;
use crate::{AggregateType, AnyEvent, Clock, Recorded, Result, Timed, faults};

const WAIT_AT_MOST: Duration = Duration::from_secs(3);

/// The name, the subscription and the settings of a reactor.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// The name under which the reactor's checkpoint and tasks are stored.
    pub name: &'static str,
    /// The types of aggregate whose events it is offered.
    pub aggregates: &'static [AggregateType],
    /// Where in the log the reactor begins when it first runs.
    pub start: Start,
    /// Whether the reactor has effects outside the log. If so, its tasks wait while [`crate::effects`] are paused.
    pub reaches_outside: bool,
    /// A query for the positions of events whose tasks the log itself shows to be unfinished. An import turns those
    /// tasks into dead letters.
    pub unfinished: Option<&'static str>,
}

impl Spec {
    /// Returns the spec of a reactor that sees the log from its beginning, and whose only effects are commands.
    pub const fn new(name: &'static str, aggregates: &'static [AggregateType]) -> Self {
        Self { name, aggregates, start: Start::Beginning, reaches_outside: false, unfinished: None }
    }

    /// Returns the spec under which the [`Scheduler`] with this name retries its failures.
    pub const fn of_scheduler(name: &'static str) -> Self {
        Self { start: Start::Head, ..Self::new(name, &[]) }
    }
}

/// Where a reactor begins when it first runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// The reactor gets every event, from the first.
    Beginning,
    /// The reactor gets only the events that are committed after it first runs.
    Head,
}

/// Acts on events, for example by giving a command or by calling another service.
#[async_trait]
pub trait Reactor: Send + Sync {
    /// Returns the name, the subscription and the settings of the reactor.
    fn spec(&self) -> Spec;

    /// Tells whether this event needs a task.
    fn wants(&self, event: &AnyEvent) -> bool;

    /// Returns how long one task may take. A task that takes longer is cancelled, and is retried as after an outage.
    fn patience(&self) -> Duration {
        Duration::from_secs(120)
    }

    /// Runs the task for one event.
    ///
    /// After a failure or a crash the reactor gets the same event again, so every effect must be safe to repeat. A
    /// temporary error counts as an outage, and is retried for ever. Any other error counts towards making the task a
    /// dead letter.
    async fn react(&self, event: &Recorded) -> Result<Reacted>;
}

/// The result of a task that did not fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reacted {
    /// The task is finished.
    Done,
    /// The task has more to do, and runs again at this time.
    AgainAt(DateTime<Utc>),
}

/// What all of a worker's reactors share.
pub struct Runner {
    /// The source of events.
    pub subscription: Arc<Subscription>,
    /// The pool through which checkpoints and tasks are stored.
    pub pool: Pool,
    /// It decides whether reactors may have effects outside the log.
    pub restore_detector: RestoreDetector,
    /// The clock that says when a task is due.
    pub clock: Clock,
    /// A task becomes a dead letter when it has failed this often.
    pub attempts: u32,
}

impl Runner {
    /// Records and runs the tasks of one reactor. This future never ends.
    pub async fn run(&self, reactor: Arc<dyn Reactor>) {
        let name = reactor.spec().name;
        let noted = Notify::new();
        tokio::join!(
            faults::retry_and_report(&self.pool, name, || self.follow(&*reactor, &noted)),
            faults::retry_and_report(&self.pool, name, || self.dispatch(&reactor, &noted)),
        );
    }
}

/// Gives a reactor a task for an event, apart from its subscription. A scheduler does this when its first try at a
/// deadline has failed.
pub async fn hand_over(pool: &Pool, reactor: &str, aggregate_id: Uuid, position: i64) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO reactor_work (id, reactor, aggregate_id, position) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
    );
    insert.bind(Uuid::now_v7()).bind(reactor).bind(aggregate_id).bind(position).execute(pool).timed().await.map(drop)
}

/// Returns those of the aggregates for which a reactor has a waiting task or a dead letter.
async fn with_tasks(pool: &Pool, reactor: &str, aggregate_ids: &[Uuid]) -> Result<Vec<Uuid>> {
    let select = "SELECT aggregate_id FROM reactor_work WHERE reactor = $1 AND aggregate_id = ANY ($2)";
    sqlx::query_scalar(select).bind(reactor).bind(aggregate_ids).fetch_all(pool).timed().await
}

/// Waits until these reactors have reached a position and have no task left for one aggregate. It gives up silently
/// after 3 seconds, or if Postgres fails.
pub async fn wait_for(pool: &Pool, reactors: &[&str], aggregate_id: Uuid, position: i64) {
    let select = "SELECT count(*) = cardinality($1) FROM reactor_progress WHERE name = ANY ($1) AND position >= $3
                  AND NOT EXISTS (SELECT FROM reactor_work WHERE reactor = name AND aggregate_id = $2)";
    let is_done =
        || sqlx::query_scalar(select).bind(reactors).bind(aggregate_id).bind(position).fetch_one(pool).timed();
    let wait = async {
        while matches!(is_done().await, Ok(false)) {
            tokio::time::sleep(WAIT_AT_MOST / 100).await;
        }
    };
    let _ = tokio::time::timeout(WAIT_AT_MOST, wait).await;
}

/// Moves a reactor's checkpoint to the log's head, so that the reactor skips the events that another site has handled.
pub(crate) async fn skip_to_head(connection: &mut PgConnection, spec: Spec) -> Result<()> {
    let skip = sqlx::query(
        "INSERT INTO reactor_progress SELECT $1, position, commit_id FROM events ORDER BY position DESC LIMIT 1
         ON CONFLICT (name) DO UPDATE SET position = excluded.position, commit_id = excluded.commit_id, saved_at = now()",
    );
    skip.bind(spec.name).execute(connection).timed().await.map(drop)
}

/// Turns the tasks that an imported log shows to be unfinished into dead letters, for an operator to judge. It returns
/// how many dead letters are new.
pub(crate) async fn park_unfinished(connection: &mut PgConnection, spec: Spec) -> Result<u64> {
    let Some(unfinished) = spec.unfinished else { return Ok(0) };
    let positions: Vec<i64> = sqlx::query_scalar(unfinished).fetch_all(&mut *connection).patiently().await?;
    let park = sqlx::query(
        "INSERT INTO reactor_work (id, reactor, aggregate_id, position, due_at, error, failed_at)
         SELECT id, $1, aggregate_id::uuid, position, NULL, $4, now()
         FROM unnest($2::uuid[], $3::bigint[]) AS work (id, position) JOIN events USING (position)
         ORDER BY position ON CONFLICT DO NOTHING",
    );
    let ids: Vec<Uuid> = positions.iter().map(|_| Uuid::now_v7()).collect();
    let error = "it was unfinished in the imported log; retry it unless the site that it came from has done it";
    Ok(park
        .bind(spec.name)
        .bind(ids)
        .bind(positions)
        .bind(error)
        .execute(connection)
        .patiently()
        .await?
        .rows_affected())
}

/// The progress of a reactor that has run at least once.
#[derive(Debug, sqlx::FromRow)]
pub struct Progress {
    /// The name of the reactor.
    pub name: String,
    /// The position up to which the reactor's tasks are done or recorded.
    pub position: i64,
    /// How many tasks are still to do, apart from dead letters.
    pub waiting: i64,
    /// How many tasks are dead letters.
    pub dead_letters: i64,
    /// The latest error of a task that will be tried again.
    pub error: Option<String>,
}

/// Returns the progress of every reactor that has run at least once, ordered by name.
pub async fn progress(pool: &Pool) -> Result<Vec<Progress>> {
    let select = "SELECT name, progress.position, count(due_at) AS waiting, count(id) - count(due_at) AS dead_letters,
                         (SELECT error FROM reactor_work WHERE reactor = name AND due_at IS NOT NULL AND error IS NOT NULL
                          ORDER BY failed_at DESC LIMIT 1)
                  FROM reactor_progress progress LEFT JOIN reactor_work ON reactor = name GROUP BY name ORDER BY name";
    sqlx::query_as(select).fetch_all(pool).timed().await
}
