//! Fills the subscription from Postgres alone.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::{Commit, Recent, Subscription};
use crate::log::{Checkpoint, Nudge};
use crate::{Result, retry};

/// This is how soon the commits of other processes are noticed.
const POLL_EVERY: Duration = Duration::from_millis(100);
/// Under load, fewer and larger reads cost less.
const READ_AT_MOST_EVERY: Duration = Duration::from_millis(5);

impl Subscription {
    /// Keeps the subscription filled from Postgres, for as long as this runs. It reads at once when an engine signals
    /// `nudge`, and every 100 ms besides.
    pub async fn follow_log(&self, nudge: &Nudge) {
        retry::forever(self.reader.log.namespace(), "feed", || self.poll(nudge)).await;
    }

    async fn poll(&self, nudge: &Nudge) -> Result<()> {
        self.recent.send_replace(Recent::at(self.reader.log.head().await?));
        loop {
            let started = Instant::now();
            let commits = self.reader.after(self.head()).await?;
            if commits.is_empty() {
                let _ = timeout(POLL_EVERY, nudge.received()).await;
            } else {
                self.publish(commits, "log");
                sleep_until(started + READ_AT_MOST_EVERY).await;
            }
        }
    }

    pub(super) fn head(&self) -> Checkpoint {
        self.recent.borrow().head
    }

    pub(super) fn publish(&self, commits: Vec<Arc<Commit>>, source: &'static str) {
        let before = self.head().position;
        self.recent.send_modify(|recent| commits.into_iter().for_each(|commit| recent.push(commit)));
        let events = metrics::counter!(self.reader.log.namespace().metric("feed_events_total"), "source" => source);
        events.increment((self.head().position - before) as u64);
    }
}
