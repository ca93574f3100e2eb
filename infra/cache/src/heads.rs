//! The log's head, for callers who are about to say "no such thing". A flood of them must not become one of queries.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::{Result, Timed};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout};

/// A read that follows another this closely first waits for company.
const FLOOD: Duration = Duration::from_millis(20);
const ENOUGH_CALLERS: u32 = 128;
const LONGEST_WAIT: Duration = Duration::from_millis(80);

pub(super) struct Heads {
    log: Log,
    /// When the last read started and ended, and what it gave.
    last: Mutex<Option<(Instant, Instant, i64)>>,
    arrived: AtomicU32,
    enough: Notify,
}

impl Heads {
    pub fn new(log: Log) -> Self {
        Self { log, last: Mutex::default(), arrived: AtomicU32::new(0), enough: Notify::new() }
    }

    /// As read after this call began.
    pub async fn get(&self) -> Result<i64> {
        // Callers take turns, so each call's own timeout would not bound the wait.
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

    /// Until there are enough callers, or no more come. The more there are, the longer a pause must be.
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
