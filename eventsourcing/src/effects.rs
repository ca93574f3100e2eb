//! The switch that pauses all effects outside the log, such as sending an email.
//!
//! A restored database does not know what was done after its backup, so its reactors would do those things again.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use sqlx::PgExecutor;
use uuid::Uuid;

use crate::log::Log;
use crate::postgres::Pool;
use crate::{Error, Result, Timed};

const ASK_WITHIN: Duration = Duration::from_secs(2);
const PAUSE: &str =
    "UPDATE site SET effects_paused = $1, effects_paused_at = (SELECT coalesce(max(position), 0) FROM events)";

/// A pause of outside effects.
#[derive(Debug, sqlx::FromRow)]
pub struct Pause {
    /// Why the effects were paused.
    pub reason: String,
    /// The position of the log's head when the pause began.
    pub position: i64,
}

/// Returns the current pause, or `None` if outside effects are not paused.
pub async fn paused(pool: &Pool) -> Result<Option<Pause>> {
    let select =
        "SELECT effects_paused AS reason, effects_paused_at AS position FROM site WHERE effects_paused IS NOT NULL";
    sqlx::query_as(select).fetch_optional(pool).timed().await
}

/// Tells whether an aggregate is older than the latest pause. If so, a restore may have lost some of its events, and a
/// reactor should ask the outside service what it has already done for the aggregate.
pub async fn may_have_lost_events(pool: &Pool, aggregate_type: &str, id: Uuid) -> Result<bool> {
    let select = "SELECT EXISTS (SELECT FROM events, site WHERE aggregate_type = $1 AND aggregate_id = $2::text
                                 AND sequence = 1 AND position + 0 <= effects_paused_at)";
    sqlx::query_scalar(select).bind(aggregate_type).bind(id).fetch_one(pool).timed().await
}

/// Pauses outside effects on all nodes. The tasks of the reactors that have such effects wait, and none is lost.
pub async fn pause(executor: impl PgExecutor<'_>, reason: &str) -> Result<()> {
    sqlx::query(PAUSE).bind(reason).execute(executor).timed().await.map(drop)
}

/// Ends the pause, so that the waiting tasks run.
pub async fn resume(pool: &Pool) -> Result<()> {
    let resume = "UPDATE site SET effects_paused = NULL, effects_resumed_at = now()";
    sqlx::query(resume).execute(pool).timed().await.map(drop)
}

/// Pauses outside effects because the log has lost events that it had at `held_at`. It does nothing if the operator has
/// resumed the effects since that time.
pub(crate) async fn pause_for_loss(pool: &Pool, held_at: DateTime<Utc>) -> Result<()> {
    let reason = format!("the log has lost events that it had at {}, as after a restore", held_at.format("%FT%TZ"));
    let pause = format!("{PAUSE} WHERE effects_paused IS NULL AND effects_resumed_at < $2");
    if sqlx::query(&pause).bind(&reason).bind(held_at).execute(pool).timed().await?.rows_affected() > 0 {
        tracing::warn!(reason, "outside effects wait for `{} effects resume`", pool.namespace().application());
    }
    Ok(())
}

/// A server beside Postgres that remembers how far the log has reached. It is implemented for NATS and for Redis.
#[async_trait]
pub trait LogMemory: Send + Sync {
    /// Pauses outside effects if this server remembers an event that the log no longer has.
    async fn compare_with(&self, log: &Log) -> Result<()>;
}

/// Decides whether outside effects may go ahead.
///
/// A restore with the tools of Postgres leaves no mark in Postgres. Only another server can reveal it. With Postgres
/// alone, run `effects pause` after such a restore, before you start the workers.
#[derive(Clone)]
pub struct RestoreDetector {
    log: Log,
    memories: Vec<Arc<dyn LogMemory>>,
}

impl RestoreDetector {
    /// Returns a detector that checks only the switch in Postgres.
    pub fn new(log: Log) -> Self {
        Self { log, memories: Vec::new() }
    }

    /// Adds a server to ask. Outside effects then wait while none of the added servers answers.
    pub fn asking(mut self, memory: impl LogMemory + 'static) -> Self {
        self.memories.push(Arc::new(memory));
        self
    }

    /// Tells whether outside effects may go ahead. Ask before every round of them.
    pub async fn allow_effects(&self) -> Result<bool> {
        let answers =
            join_all(self.memories.iter().map(|memory| memory.compare_with(&self.log).within(ASK_WITHIN))).await;
        let is_answered = answers.is_empty() || answers.iter().any(Result::is_ok);
        if let Some(error) = answers.into_iter().filter_map(Result::err).find(|it| matches!(it, Error::Postgres(_))) {
            return Err(error);
        }
        if !is_answered {
            return Err(Error::Interrupted("it waits for Redis or NATS, to rule out a restore".into()));
        }
        Ok(paused(self.log.pool()).await?.is_none())
    }
}
