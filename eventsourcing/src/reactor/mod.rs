//! Runs a consumer whose work has effects, and so is never replayed.
//!
//! One loop follows the log and notes each event that calls for work in the table `reactor_work`, together with its
//! checkpoint. Another does that work, for many aggregates at once and for each in the order of its events. Work that
//! keeps failing stays in the table as a dead letter, and only the same aggregate's later work waits behind it.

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

/// What every reactor says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub name: &'static str,
    /// The types of aggregate whose events it is offered.
    pub aggregates: &'static [AggregateType],
    pub start: Start,
    /// Whether its work reaches beyond the log, and so waits while [`crate::effects`] are paused.
    pub reaches_outside: bool,
    /// A query for the positions of events whose work the log itself shows to be unfinished.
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
    Beginning,
    Head,
}

#[async_trait]
pub trait Reactor: Send + Sync {
    fn spec(&self) -> Spec;

    /// Whether this event calls for work.
    fn wants(&self, event: &AnyEvent) -> bool;

    /// How long one piece of work may take. Past that it is dropped, as in an outage.
    fn patience(&self) -> Duration {
        Duration::from_secs(120)
    }

    /// After a failure or a crash it gets the same event again, so every effect must be safe to repeat.
    ///
    /// A temporary error is an outage, and is tried again for ever. Any other counts towards parking the work.
    async fn react(&self, event: &Recorded) -> Result<Reacted>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reacted {
    Done,
    /// Nothing has failed, but there will be more to do then.
    AgainAt(DateTime<Utc>),
}

/// What all of a worker's reactors share.
pub struct Runner {
    pub subscription: Arc<Subscription>,
    pub pool: Pool,
    pub restore_detector: RestoreDetector,
    pub clock: Clock,
    /// Work is parked when it has failed this often.
    pub attempts: u32,
}

impl Runner {
    pub async fn run(&self, reactor: Arc<dyn Reactor>) {
        let name = reactor.spec().name;
        let noted = Notify::new();
        tokio::join!(
            faults::retry_and_report(&self.pool, name, || self.follow(&*reactor, &noted)),
            faults::retry_and_report(&self.pool, name, || self.dispatch(&reactor, &noted)),
        );
    }
}

/// Hands an event to a reactor from outside the log's order, as a deadline does when its first try has failed.
pub async fn hand_over(pool: &Pool, reactor: &str, aggregate_id: Uuid, position: i64) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO reactor_work (id, reactor, aggregate_id, position) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
    );
    insert.bind(Uuid::now_v7()).bind(reactor).bind(aggregate_id).bind(position).execute(pool).timed().await.map(drop)
}

/// Those of these aggregates for which a reactor has work waiting or parked.
async fn with_tasks(pool: &Pool, reactor: &str, aggregate_ids: &[Uuid]) -> Result<Vec<Uuid>> {
    let select = "SELECT aggregate_id FROM reactor_work WHERE reactor = $1 AND aggregate_id = ANY ($2)";
    sqlx::query_scalar(select).bind(reactor).bind(aggregate_ids).fetch_all(pool).timed().await
}

/// Waits until these reactors have done their work on one aggregate up to a position, but only for a while.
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

/// Sets a reactor to the log's head, so that it does nothing about what another site has already seen to.
pub(crate) async fn skip_to_head(connection: &mut PgConnection, spec: Spec) -> Result<()> {
    let skip = sqlx::query(
        "INSERT INTO reactor_progress SELECT $1, position, commit_id FROM events ORDER BY position DESC LIMIT 1
         ON CONFLICT (name) DO UPDATE SET position = excluded.position, commit_id = excluded.commit_id, saved_at = now()",
    );
    skip.bind(spec.name).execute(connection).timed().await.map(drop)
}

/// Parks the work that an imported log shows to be unfinished, for a person to judge. Gives how much is new.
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

/// A reactor that has run at some time.
#[derive(Debug, sqlx::FromRow)]
pub struct Progress {
    pub name: String,
    /// Up to here its work is done or noted.
    pub position: i64,
    pub waiting: i64,
    pub dead_letters: i64,
    /// The latest error of work that will be tried again.
    pub error: Option<String>,
}

pub async fn progress(pool: &Pool) -> Result<Vec<Progress>> {
    let select = "SELECT name, progress.position, count(due_at) AS waiting, count(id) - count(due_at) AS dead_letters,
                         (SELECT error FROM reactor_work WHERE reactor = name AND due_at IS NOT NULL AND error IS NOT NULL
                          ORDER BY failed_at DESC LIMIT 1)
                  FROM reactor_progress progress LEFT JOIN reactor_work ON reactor = name GROUP BY name ORDER BY name";
    sqlx::query_as(select).fetch_all(pool).timed().await
}
