//! A worker's one reading of the log, decoded once and shared by its projections and reactors.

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

/// About what the recent commits weigh as stored. A consumer that falls further behind reads Postgres itself.
const RECENT_BYTES: usize = 32 << 20;
const BATCH_EVENTS: usize = 8192;
const WAIT_FOR_NEWS: Duration = Duration::from_millis(500);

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
        self.bytes = self.bytes + commit.bytes;
        self.commits.push_back(commit);
        while self.bytes > RECENT_BYTES
            && let Some(oldest) = self.commits.pop_front()
        {
            self.bytes -= oldest.bytes;
        }
    }

    /// `None` if the commits after this checkpoint are not known here.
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
    /// A subscription that is empty until [`Subscription::follow_log`] or `follow_stream` runs.
    pub fn new(reader: Reader) -> Self {
        Self { reader, recent: watch::Sender::new(Recent::at(Checkpoint::default())) }
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// The next commits, or none if half a second passes without news.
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
