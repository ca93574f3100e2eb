//! The Postgres log: gap-free, in commit order, and the only thing that decides.

mod append;
pub mod audit;
pub(crate) mod claims;
mod extent;
pub mod idempotency;
mod metadata;
mod read;
pub(crate) mod snapshots;
pub mod streams;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use tokio::sync::Notify;
use uuid::Uuid;

pub(crate) use append::{Append, NewEvent, Statement};
pub use append::{Unstorable, lock};
pub use extent::{Extent, extent, has_aggregate_without};
pub use metadata::StoredMetadata;

use crate::Namespace;
use crate::postgres::Pool;
use crate::shared_read::SharedRead;

/// No commit has more events, so a reader that takes more than this always gets a whole commit.
pub const MAX_COMMIT_EVENTS: usize = 4096;

/// A place in the log. A restore reuses positions, so the commit's id says which history is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct Checkpoint {
    pub position: i64,
    pub commit_id: Uuid,
}

/// One row of the log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredEvent {
    pub position: i64,
    pub commit_id: Uuid,
    /// Whether this is the last event of its commit.
    pub ends_commit: bool,
    pub recorded_at: DateTime<Utc>,
    pub aggregate_type: String,
    pub aggregate_id: Uuid,
    pub sequence: i64,
    pub event_type: String,
    pub event_version: String,
    /// JSON.
    pub payload: String,
    pub metadata: StoredMetadata,
}

impl StoredEvent {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { position: self.position, commit_id: self.commit_id }
    }
}

/// Reads the log in order.
#[derive(Clone)]
pub struct Log {
    pub(crate) pool: Pool,
    head: Arc<SharedRead<Checkpoint>>,
}

impl Log {
    pub fn new(pool: Pool) -> Self {
        Self { pool, head: Arc::default() }
    }

    /// Returns the pool that the log is read through.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Returns the application's namespace.
    pub fn namespace(&self) -> &Namespace {
        self.pool.namespace()
    }

    pub fn breaker(&self) -> &crate::Breaker {
        self.pool.breaker()
    }
}

/// How a writer says that it has committed, so that the relay need not wait for its next poll.
#[derive(Clone, Default)]
pub struct Nudge(Arc<Notify>);

impl Nudge {
    pub fn send(&self) {
        self.0.notify_one();
    }

    pub(crate) async fn received(&self) {
        self.0.notified().await;
    }
}
