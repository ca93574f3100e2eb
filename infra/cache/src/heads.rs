//! Reads the head of the log for callers that are about to answer "not found". Concurrent callers share one query, so
//! that a flood of such requests does not become a flood of queries.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::{Result, Timed};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout};

/// A read that comes this soon after the previous one first waits for more callers to share it.
const FLOOD: Duration = Duration::from_millis(20);
const ENOUGH_CALLERS: u32 = 128;
const LONGEST_WAIT: Duration = Duration::from_millis(80);

pub(super) struct Heads {
    log: Log,
    /// When the last read started and ended, and the position that it returned.
    last: Mutex<Option<(Instant, Instant, i64)>>,
    arrived: AtomicU32,
    enough: Notify,
}

impl Heads {
    pub fn new(log: Log) -> Self {
        Self { log, last: Mutex::default(), arrived: AtomicU32::new(0), enough: Notify::new() }
    }

    /// Returns the head of the log, from a query that started after this call began.
    pub async fn get(&self) -> Result<i64> {
        // Callers queue for a lock, so the query's own timeout would not bound the whole wait.
        self.get_in_turn().timed().await
    }

    async fn get_in_turn(&self) -> Result<i64> {
        let asked = Instant::now();
        if self.arrived.fetch_add(1, Ordering::Relaxed) + 1 == ENOUGH_CALLERS {
            self.enough.notify_waiters();
        }
        let mut last = self.last.lock().await;
        match *last {
            Some((started, _, head)) if started > asked => return Ok(head),
            Some((_, ended, _)) if ended.elapsed() < FLOOD => _ = timeout(LONGEST_WAIT, self.gather()).await,
            _ => {}
        }
        self.arrived.store(0, Ordering::Relaxed);
        let started = Instant::now();
        let head = self.log.head().await?.position;
        *last = Some((started, Instant::now(), head));
        Ok(head)
    }

    /// Waits until enough callers have arrived, or until no more arrive. The more callers are waiting, the longer it
    /// waits for another.
    async fn gather(&self) {
        let mut before = None;
        loop {
            let enough = self.enough.notified();
            let arrived = self.arrived.load(Ordering::Relaxed);
            if arrived >= ENOUGH_CALLERS || before.replace(arrived) == Some(arrived) {
                return;
            }
            let _ = timeout(Duration::from_micros(1000 + 150 * u64::from(arrived)), enough).await;
        }
    }
}
