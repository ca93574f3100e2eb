//! Reads the log for a reactor, and records each of its tasks exactly once.

use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{Reactor, Runner, Spec, Start};
use crate::log::Checkpoint;
use crate::{Error, Result, Timed, effects};

/// How often the checkpoint is saved while there are no tasks to record.
const SAVE_EVERY: Duration = Duration::from_secs(1);
const AFTER_LOSING_A_RACE: Duration = Duration::from_millis(50);

#[derive(sqlx::FromRow)]
struct Saved {
    #[sqlx(flatten)]
    checkpoint: Checkpoint,
    saved_at: DateTime<Utc>,
}

impl Runner {
    /// Returns when the checkpoint must be read again.
    pub(super) async fn follow(&self, reactor: &dyn Reactor, noted: &Notify) -> Result<()> {
        let spec = reactor.spec();
        let mut saved = self.checkpoint(spec).await?;
        let mut read = saved;
        let mut saved_at = Instant::now();
        loop {
            let commits = match self.subscription.after(read).await {
                Err(Error::Diverged(_)) => break,
                commits => commits?,
            };
            read = commits.last().map_or(read, |commit| commit.end);
            // An unreadable event might need a task, so it is not skipped. It becomes a dead letter.
            let wanted = commits.iter().flat_map(|commit| commit.subscribed(spec.aggregates));
            let wanted = wanted.filter(|entry| entry.decoded.as_ref().map_or(true, |read| reactor.wants(&read.event)));
            let (aggregates, positions): (Vec<Uuid>, Vec<i64>) =
                wanted.map(|entry| (entry.aggregate_id, entry.position)).unzip();
            if positions.is_empty() && (read == saved || saved_at.elapsed() < SAVE_EVERY) {
                continue;
            }
            let ids: Vec<Uuid> = positions.iter().map(|_| Uuid::now_v7()).collect();
            let note = sqlx::query_scalar(include_str!("note_tasks.sql")).bind(spec.name);
            let note = note.bind(saved.position).bind(saved.commit_id).bind(read.position).bind(read.commit_id);
            if !note.bind(ids).bind(aggregates).bind(&positions).fetch_one(&self.pool).timed().await? {
                break;
            }
            saved = read;
            saved_at = Instant::now();
            noted.notify_one();
        }
        sleep(AFTER_LOSING_A_RACE).await;
        Ok(())
    }

    async fn checkpoint(&self, spec: Spec) -> Result<Checkpoint> {
        let log = &self.subscription.reader().log;
        let start = if spec.start == Start::Head { log.head().await? } else { Checkpoint::default() };
        let read = sqlx::query_as(
            "INSERT INTO reactor_progress VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING *",
        );
        let read = read.bind(spec.name).bind(start.position).bind(start.commit_id);
        let Saved { checkpoint, saved_at } = read.fetch_one(&self.pool).timed().await?;
        if log.contains([checkpoint; 2]).await? {
            return Ok(checkpoint);
        }
        // The log has lost its end, but this row survived. The reactor has not seen any event that is newer than the
        // row.
        effects::pause_for_loss(&self.pool, saved_at).await?;
        let last_seen = log.position_at(saved_at).await?.min(checkpoint.position);
        let last_seen = log.checkpoint_at(last_seen).await?.unwrap_or_default();
        let rewind = sqlx::query(
            "WITH lost AS (DELETE FROM reactor_work WHERE reactor = $1 AND position > $2)
             UPDATE reactor_progress SET position = $2, commit_id = $3 WHERE name = $1",
        );
        rewind.bind(spec.name).bind(last_seen.position).bind(last_seen.commit_id).execute(&self.pool).timed().await?;
        Ok(last_seen)
    }
}
