//! The switch that holds back whatever reaches outside Plaza, such as a refund.
//!
//! A restored database has forgotten what was done after its backup, and its reactors would do that again.

use std::time::Duration;

use chrono::{DateTime, Utc};
use redis::AsyncCommands;
use sqlx::PgExecutor;
use uuid::Uuid;

use crate::bus::Bus;
use crate::log::{Checkpoint, Log};
use crate::postgres::Pool;
use crate::{Error, Redis, Result, Site, Timed};

const ASK_WITHIN: Duration = Duration::from_secs(2);
const PAUSE: &str =
    "UPDATE site SET effects_paused = $1, effects_paused_at = (SELECT coalesce(max(position), 0) FROM events)";

#[derive(Debug, sqlx::FromRow)]
pub struct Pause {
    pub reason: String,
    /// The log's head when it began.
    pub position: i64,
}

pub async fn paused(pool: &Pool) -> Result<Option<Pause>> {
    let select =
        "SELECT effects_paused AS reason, effects_paused_at AS position FROM site WHERE effects_paused IS NOT NULL";
    sqlx::query_as(select).fetch_optional(pool).timed().await
}

pub async fn pause(executor: impl PgExecutor<'_>, reason: &str) -> Result<()> {
    sqlx::query(PAUSE).bind(reason).execute(executor).timed().await.map(drop)
}

pub async fn resume(pool: &Pool) -> Result<()> {
    let resume = "UPDATE site SET effects_paused = NULL, effects_resumed_at = now()";
    sqlx::query(resume).execute(pool).timed().await.map(drop)
}

/// Pauses on finding that the log has lost what it held at some time, unless the operator has resumed since then.
pub(crate) async fn pause_for_loss(pool: &Pool, held_at: DateTime<Utc>) -> Result<()> {
    let reason = format!("the log has lost events that it had at {}, as after a restore", held_at.format("%FT%TZ"));
    let pause = format!("{PAUSE} WHERE effects_paused IS NULL AND effects_resumed_at < $2");
    if sqlx::query(&pause).bind(&reason).bind(held_at).execute(pool).timed().await?.rows_affected() > 0 {
        tracing::warn!(reason, "outside effects wait for `plaza effects resume`");
    }
    Ok(())
}

/// A restore that Plaza did not make leaves no mark in Postgres. Only the other two servers can tell of it.
#[derive(Clone)]
pub struct Witnesses {
    pub log: Log,
    pub bus: Bus,
    pub redis: Redis,
    pub site: Site,
}

impl Witnesses {
    /// Asked before every round of outside effects. One witness is enough, but without any they wait.
    pub(crate) async fn allow_effects(&self) -> Result<bool> {
        let (stream, redis) = (self.bus.witness(&self.log, &self.site), self.ask_redis());
        match tokio::join!(stream.within(ASK_WITHIN), redis.within(ASK_WITHIN)) {
            (Err(error @ Error::Postgres(_)), _) | (_, Err(error @ Error::Postgres(_))) => Err(error),
            (Err(_), Err(_)) => Err(Error::Interrupted("it waits for Redis or NATS, to rule out a restore".into())),
            _ => Ok(paused(&self.log.pool).await?.is_none()),
        }
    }

    /// Redis keeps where the log was at the last round.
    async fn ask_redis(&self) -> Result<()> {
        let (key, mut redis) = (self.redis.key("effects"), self.redis.connection());
        let last: Option<String> = redis.get(&key).await?;
        let last = last.and_then(|last| serde_json::from_str::<(i64, Uuid, DateTime<Utc>)>(&last).ok());
        if let Some((position, commit_id, time)) = last
            && !self.log.contains([Checkpoint { position, commit_id }; 2]).await?
        {
            pause_for_loss(&self.log.pool, time).await?;
        }
        let head = self.log.head().await?;
        let now: DateTime<Utc> = sqlx::query_scalar("SELECT now()").fetch_one(&self.log.pool).timed().await?;
        Ok(redis.set(key, serde_json::json!([head.position, head.commit_id, now]).to_string()).await?)
    }
}
