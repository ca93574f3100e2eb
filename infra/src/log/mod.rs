//! The Postgres log: gap-free, in commit order, and the only thing that decides.

mod append;
pub mod audit;
pub mod claims;
mod read;
pub mod receipts;
pub mod snapshots;
pub mod streams;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use tokio::sync::Notify;
use uuid::Uuid;

pub use append::{Append, NewEvent, Unstorable, lock};

use crate::postgres::Pool;
use crate::shared_read::SharedRead;
use crate::trace::{self, TraceParent};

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
    pub metadata: Metadata,
}

impl StoredEvent {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { position: self.position, commit_id: self.commit_id }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub actor: String,
    pub correlation_id: String,
    pub causation_id: String,
    pub traceparent: Option<String>,
}

impl Metadata {
    pub fn trace(&self) -> Option<TraceParent> {
        trace::parse(self.traceparent.as_ref()?).map(|(parent, _)| parent)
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
