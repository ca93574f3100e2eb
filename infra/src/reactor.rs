//! Runs a consumer whose work has effects, and so is never replayed.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::PgPool;
use tokio::time::Instant;

use crate::feed::{Feed, Recorded, Selection};
use crate::log::Checkpoint;
use crate::{Result, Timed, faults};

const SAVE_EVERY: Duration = Duration::from_secs(1);

#[async_trait]
pub trait Reactor<E>: Send + Sync {
    fn name(&self) -> &'static str;

    /// The types of aggregate whose events it gets.
    fn follows(&self) -> &'static [&'static str];

    /// After a failure or a crash it gets the same events again, so every effect must be safe to repeat.
    async fn react(&self, events: &[&Recorded<E>]) -> Result<()>;
}

/// Feeds a reactor from where it last was, or from the log's start.
pub async fn run<E>(reactor: &dyn Reactor<E>, feed: &Feed<E>, pool: &PgPool) {
    faults::retry_and_report(pool, reactor.name(), || follow(reactor, feed, pool)).await;
}

async fn follow<E>(reactor: &dyn Reactor<E>, feed: &Feed<E>, pool: &PgPool) -> Result<()> {
    let progress = sqlx::query_as(
        "INSERT INTO reactor_progress VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING position, commit_id",
    );
    let mut done: Checkpoint = progress.bind(reactor.name()).fetch_one(pool).timed().await?;
    let (mut saved, mut saved_at) = (done, Instant::now());
    loop {
        let commits = feed.after(done).await?;
        if let Some(selection) = Selection::of(&commits, reactor.follows())? {
            reactor.react(&selection.events).await?;
            done = selection.end;
        }
        if done != saved && saved_at.elapsed() >= SAVE_EVERY {
            let save = sqlx::query(
                "UPDATE reactor_progress SET position = $2, commit_id = $3 WHERE name = $1 AND position < $2",
            );
            save.bind(reactor.name()).bind(done.position).bind(done.commit_id).execute(pool).timed().await?;
            (saved, saved_at) = (done, Instant::now());
        }
    }
}

/// Each reactor that has ever run, and the position up to which it has saved its progress.
pub async fn positions(pool: &PgPool) -> Result<Vec<(String, i64)>> {
    sqlx::query_as("SELECT name, position FROM reactor_progress ORDER BY name").fetch_all(pool).timed().await
}
