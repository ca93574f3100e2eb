//! Exact sliding-window rate limits. All nodes share them through Redis, and count locally while Redis is down.

mod local;
mod settings;
mod site;

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use plaza_eventsourcing::{Error, Redis, Result, Timed};
use redis::Script;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

pub use settings::Limits;
pub use site::SiteLimiter;

use self::local::LocalWindows;

const QUEUE: usize = 16_384;
const BATCH: usize = 1024;
const REDIS_TIMEOUT: Duration = Duration::from_millis(500);
const REDIS_REST: Duration = Duration::from_secs(1);

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("window.lua")));

/// Allows each subject at most `count` attempts in any period of length `window`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub name: &'static str,
    pub count: u32,
    pub window: Duration,
}

struct Attempt {
    limit: Limit,
    subject: u128,
    wait: oneshot::Sender<Duration>,
}

/// A rate limiter that all nodes share. Attempts that arrive during one call to Redis are batched into the next call,
/// so a rush costs few round trips.
#[derive(Clone)]
pub struct Limiter {
    attempts: mpsc::Sender<Attempt>,
}

impl Limit {
    /// Returns a limit of `count` attempts in any window of so many seconds.
    pub const fn new(name: &'static str, count: u32, window_secs: u64) -> Self {
        Self { name, count, window: Duration::from_secs(window_secs) }
    }
}

impl Limiter {
    pub fn start(redis: Redis) -> Self {
        let (attempts, queue) = mpsc::channel(QUEUE);
        tokio::spawn(serve(redis, queue));
        Self { attempts }
    }

    /// Counts an attempt and returns `None` if it is allowed. Otherwise returns the time until an attempt will be
    /// allowed.
    pub async fn attempt(&self, limit: Limit, subject: u128) -> Result<Option<Duration>> {
        let (wait, answer) = oneshot::channel();
        self.attempts.try_send(Attempt { limit, subject, wait }).map_err(|_| Error::Busy)?;
        Ok(Some(answer.await.map_err(|_| Error::Busy)?).filter(|wait| !wait.is_zero()))
    }
}

/// A rate limiter for this node alone, for requests that cost less than a call to Redis would.
#[derive(Default)]
pub struct NodeLimiter(Mutex<LocalWindows>);

impl NodeLimiter {
    /// Like [`Limiter::attempt`].
    pub fn attempt(&self, limit: Limit, subject: u128) -> Option<Duration> {
        let wait = self.0.lock().unwrap_or_else(PoisonError::into_inner).attempt(limit, subject, Instant::now());
        Some(wait).filter(|wait| !wait.is_zero())
    }
}

async fn serve(redis: Redis, mut queue: mpsc::Receiver<Attempt>) {
    let mut local = LocalWindows::default();
    let mut failed_at: Option<Instant> = None;
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, BATCH).await > 0 {
        let mut waits_ms = Vec::new();
        if failed_at.is_none_or(|at| at.elapsed() >= REDIS_REST) {
            match ask(&redis, &batch).await {
                Ok(answer) => (waits_ms, failed_at) = (answer, None),
                Err(error) => {
                    if failed_at.replace(Instant::now()).is_none() {
                        tracing::warn!(%error, "limiting on this node alone until Redis is back");
                    }
                }
            }
        }
        let mut waits = waits_ms.into_iter().map(Duration::from_millis);
        for attempt in batch.drain(..) {
            let wait = waits.next().unwrap_or_else(|| local.attempt(attempt.limit, attempt.subject, Instant::now()));
            let _ = attempt.wait.send(wait);
        }
    }
}

async fn ask(redis: &Redis, batch: &[Attempt]) -> Result<Vec<u64>> {
    let mut invocation = SCRIPT.prepare_invoke();
    for Attempt { limit, subject, .. } in batch {
        invocation.key(redis.key(format_args!("limit:{}:{subject:x}", limit.name)));
        invocation.arg(limit.count).arg(limit.window.as_millis() as u64);
    }
    invocation.invoke_async(&mut redis.connection()).within(REDIS_TIMEOUT).await
}
