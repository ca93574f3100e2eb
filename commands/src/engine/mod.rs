//! The group-commit engine.
//!
//! A use case submits a unit: a function from the present state of some aggregates to new events. One task runs every
//! waiting unit in turn, appends all their events in one statement, and only then answers. That statement also
//! confirms everything that the units read, so an answer from a stale cache is never given, not even a refusal.

mod batch;
mod job;
mod load;
mod memory;
mod snapshots;
mod state;
mod work;
mod writer;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use metrics::Gauge;
use plaza_domain::{Actor, Cause, Refusal};
use plaza_identity::IdentityError;
use plaza_infra::Breaker;
use plaza_infra::log::receipts::Idempotency;
use plaza_infra::log::{Nudge, Unstorable};
use plaza_infra::postgres::{Database, WriteHealth};
use plaza_infra::trace::Span;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, mpsc};
use uuid::Uuid;

pub use work::{Halt, Work};

use self::job::Job;
use self::writer::Writer;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct EngineSettings {
    /// How many units may be unanswered at once. One more is turned away.
    pub queue: usize,
    /// How many small aggregates are kept in memory. A long stream counts as several.
    pub cache: usize,
    /// How many connections load aggregates at once.
    pub loads: usize,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self { queue: 10_000, cache: 200_000, loads: 3 }
    }
}

/// Where a command came from.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub cause: Cause,
    pub idempotency: Option<Idempotency>,
}

impl Context {
    /// A command that starts a chain of its own and is not a request.
    pub fn of(actor: Actor) -> Self {
        Cause::new(actor, Uuid::now_v7()).into()
    }
}

impl From<Cause> for Context {
    fn from(cause: Cause) -> Self {
        Self { cause, idempotency: None }
    }
}

/// A unit's result, once it is durable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Committed<T> {
    pub value: T,
    /// The position of its last event, or the one that it was decided at if it wrote none.
    pub position: i64,
}

impl<T> Committed<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Committed<U> {
        Committed { value: change(self.value), position: self.position }
    }
}

pub type CommandResult<T> = Result<Committed<T>, CommandError>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CommandError {
    /// The rules said no, to the state at `position`.
    #[error("{refusal}")]
    Refused { refusal: Refusal, position: i64 },
    /// The `Idempotency-Key` has a receipt for a different request.
    #[error("this Idempotency-Key was used for another request")]
    KeyReused,
    #[error(transparent)]
    Unstorable(Unstorable),
    /// The queue is full. Nothing was done.
    #[error("too many commands are waiting")]
    Busy,
    /// A server failed or was too slow. The command may or may not have been carried out.
    #[error("{0}")]
    Unavailable(String),
    /// A fault in the code or in stored data. Nothing was done.
    #[error("{0}")]
    Fault(String),
}

impl From<plaza_infra::Error> for CommandError {
    fn from(error: plaza_infra::Error) -> Self {
        if error.is_temporary() { Self::Unavailable(error.to_string()) } else { Self::Fault(error.to_string()) }
    }
}

impl From<Refusal> for CommandError {
    /// One that no state of the log has decided, so that every position will do.
    fn from(refusal: Refusal) -> Self {
        Self::Refused { refusal, position: 0 }
    }
}

impl From<IdentityError> for CommandError {
    fn from(error: IdentityError) -> Self {
        match error {
            IdentityError::Invalid(invalid) => Refusal::from(invalid).into(),
            IdentityError::Refused(refusal) => refusal.into(),
            IdentityError::NotFound => Refusal::NotFound("user").into(),
            IdentityError::KeyReused => Self::KeyReused,
            IdentityError::Infra(error) => error.into(),
            of_signing_in => Self::Fault(of_signing_in.to_string()),
        }
    }
}

/// A handle on a node's engine, which stops when the last handle is dropped.
#[derive(Clone)]
pub struct Engine {
    jobs: mpsc::Sender<Job>,
    /// A unit holds a permit wherever it waits, so this bounds the units that wait for a cold aggregate as well.
    room: Arc<Semaphore>,
    postgres: Breaker,
    depth: Gauge,
    pub write_health: WriteHealth,
}

/// Counts a unit for as long as its caller waits.
struct Waiting<'a>(&'a Gauge);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.decrement(1);
    }
}

impl Engine {
    pub fn start(database: &Database, settings: EngineSettings, nudge: Nudge) -> Self {
        let (jobs, mut queue) = mpsc::channel(settings.queue);
        let reads = database.pool(settings.loads as u32 + 1);
        let (postgres, depth) = (reads.breaker().clone(), metrics::gauge!("plaza_engine_queue_depth"));
        let appends = database.pool(1);
        let write_health = WriteHealth::default();
        let health = write_health.clone();
        tokio::spawn(async move {
            // After a panic in `apply`, its waiting callers are told so, and a new writer starts from the log.
            let writer = || Writer::new(appends.clone(), reads.clone(), settings, nudge.clone(), health.clone());
            while AssertUnwindSafe(writer().run(&mut queue)).catch_unwind().await.is_err() {}
        });
        Self { jobs, room: Arc::new(Semaphore::new(settings.queue)), postgres, depth, write_health }
    }

    /// Whether a unit would be turned away now.
    pub fn is_full(&self) -> bool {
        self.room.available_permits() == 0
    }

    /// Commits all of the unit's events or none.
    ///
    /// The unit may be run several times, on different states, so it has no effects: ids are made outside it.
    /// Its result is stored as the receipt when the context has an idempotency key.
    pub async fn run<T, U>(&self, context: Context, unit: U) -> CommandResult<T>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        U: Fn(&mut Work<'_>) -> Result<T, Halt> + Send + 'static,
    {
        self.postgres.check()?;
        let _span = Span::child(context.cause.trace, || "commit".to_owned());
        let permit = self.room.clone().try_acquire_owned().map_err(|_| CommandError::Busy)?;
        let (job, answer) = Job::new(context, unit, permit);
        self.jobs.try_send(job).map_err(|_| CommandError::Busy)?;
        self.depth.increment(1);
        let _waiting = Waiting(&self.depth);
        match tokio::time::timeout(ANSWER_TIMEOUT, answer).await {
            Ok(Ok(result)) => result,
            _ => Err(CommandError::Unavailable("the command was not answered in time".into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_command_waits_30_seconds_for_its_commit() {
        let postgres = Database::new("postgres://").unwrap().pool(1).breaker().clone();
        let (jobs, _never_taken) = mpsc::channel(1);
        let engine = Engine {
            jobs,
            room: Arc::new(Semaphore::new(1)),
            postgres,
            depth: Gauge::noop(),
            write_health: WriteHealth::default(),
        };
        let started = tokio::time::Instant::now();

        let answer = engine.run(Context::of(Actor::Operator), |_| Ok(())).await;

        assert!(matches!(answer, Err(CommandError::Unavailable(_))), "{answer:?}");
        assert_eq!(started.elapsed().as_secs(), 30);
    }
}
