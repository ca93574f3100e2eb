//! A worker's subscription to the log. Each event is read and decoded once, for all projections and reactors.

mod pages;
mod poll;
mod reader;
#[cfg(feature = "nats")]
mod tail;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

pub use pages::Pages;
pub use reader::{Commit, Reader, Recorded, Selection};

use crate::Result;
use crate::log::Checkpoint;

/// Roughly how much memory the recent commits may take. A consumer that falls further behind reads Postgres itself.
const RECENT_BYTES: usize = 32 << 20;
const BATCH_EVENTS: usize = 8192;
const WAIT_FOR_NEWS: Duration = Duration::from_millis(500);

/// Keeps the log's recent commits in memory, decoded, for all consumers in one process.
pub struct Subscription {
    reader: Reader,
    recent: watch::Sender<Recent>,
}

/// Consecutive commits that end at `head`.
struct Recent {
    commits: VecDeque<Arc<Commit>>,
    bytes: usize,
    head: Checkpoint,
}

impl Recent {
    fn at(head: Checkpoint) -> Self {
        Self { commits: VecDeque::new(), bytes: 0, head }
    }

    fn push(&mut self, commit: Arc<Commit>) {
        assert_eq!(commit.after, self.head, "the subscription has no gap");
        self.head = commit.end;
        self.bytes += commit.bytes;
        self.commits.push_back(commit);
        while self.bytes > RECENT_BYTES
            && let Some(oldest) = self.commits.pop_front()
        {
            self.bytes -= oldest.bytes;
        }
    }

    /// Returns the commits after a checkpoint, or `None` if they are not in memory.
    fn after(&self, checkpoint: Checkpoint) -> Option<Vec<Arc<Commit>>> {
        if checkpoint == self.head {
            return Some(Vec::new());
        }
        let first = self.commits.partition_point(|commit| commit.after.position < checkpoint.position);
        self.commits.get(first).filter(|commit| commit.after == checkpoint)?;
        let limit = checkpoint.position + BATCH_EVENTS as i64;
        Some(self.commits.range(first..).take_while(|commit| commit.after.position < limit).cloned().collect())
    }
}

impl Subscription {
    /// Returns a subscription that is empty until [`Subscription::follow_log`] or `follow_stream` runs.
    pub fn new(reader: Reader) -> Self {
        Self { reader, recent: watch::Sender::new(Recent::at(Checkpoint::default())) }
    }

    /// Returns the reader through which the subscription reads Postgres.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Returns the next commits after a checkpoint. The list is empty if none arrives within half a second.
    pub async fn after(&self, checkpoint: Checkpoint) -> Result<Vec<Arc<Commit>>> {
        let mut recent = self.recent.subscribe();
        let known = recent.borrow_and_update().after(checkpoint);
        let commits = match known {
            Some(commits) => commits,
            None => self.reader.after(checkpoint).await?,
        };
        if !commits.is_empty() {
            return Ok(commits);
        }
        let _ = tokio::time::timeout(WAIT_FOR_NEWS, recent.changed()).await;
        Ok(recent.borrow().after(checkpoint).unwrap_or_default())
    }
}
