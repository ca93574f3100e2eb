//! The limiter that all nodes share.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use plaza_eventsourcing::{Error, Redis, Result, Timed};
use redis::Script;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};
use uuid::Uuid;

use crate::alone::{self, ANNOUNCE_EVERY, Counting, SHORT_WINDOW};
use crate::local::LocalWindows;
use crate::{Limit, REDIS_TIMEOUT};

/// This is more than a node has connections, so a rush cannot fill the queue for other requests.
const QUEUE: usize = 65_536;
const BATCH: usize = 1024;
const REDIS_REST: Duration = Duration::from_secs(1);
/// A node counts alone only from this many attempts between two announcements. So a node that starts beside a quiet one
/// never has to wait.
const BUSY_ATTEMPTS: usize = 40;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("window.lua")));

/// A rate limiter that all nodes share. Attempts that arrive during one call to Redis are batched into the next call,
/// so a rush costs few round trips. It costs none while this is the only node.
#[derive(Clone)]
pub struct Limiter {
    attempts: mpsc::Sender<Attempt>,
    own: Arc<Mutex<Own>>,
}

/// What this node knows by itself about the short limits.
struct Own {
    /// All attempts that this node has allowed, whether or not Redis has them too.
    windows: LocalWindows,
    alone_until: Instant,
    attempts_since_announcing: usize,
}

struct Attempt {
    limit: Limit,
    subject: u128,
    weight: u32,
    /// When the attempt was counted in the node's own windows, if it was.
    counted_at: Option<Instant>,
    wait: oneshot::Sender<Duration>,
}

fn locked(own: &Mutex<Own>) -> MutexGuard<'_, Own> {
    own.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Limiter {
    /// Starts a node's limiter. If another node has been counting alone, this waits for up to two seconds.
    pub async fn start(redis: Redis) -> Self {
        let (attempts, queue) = mpsc::channel(QUEUE);
        let own = Own { windows: LocalWindows::default(), alone_until: Instant::now(), attempts_since_announcing: 0 };
        let own = Arc::new(Mutex::new(own));
        let mut client = RedisClient {
            redis,
            node: Uuid::new_v4(),
            own: own.clone(),
            fallback: LocalWindows::default(),
            failed_at: None,
        };
        client.announce().await;
        tokio::spawn(client.serve(queue));
        Self { attempts, own }
    }

    /// Counts an attempt and returns `None` if it is allowed. Otherwise returns the time until an attempt will be
    /// allowed.
    pub async fn attempt(&self, limit: Limit, subject: u128) -> Result<Option<Duration>> {
        self.attempt_of_weight(limit, subject, 1).await
    }

    /// Like [`Self::attempt`], for an attempt that counts `weight` times. That is at least once.
    pub async fn attempt_of_weight(&self, limit: Limit, subject: u128, weight: u32) -> Result<Option<Duration>> {
        let mut counted_at = None;
        if limit.window <= SHORT_WINDOW {
            let mut own = locked(&self.own);
            let now = Instant::now();
            own.attempts_since_announcing += 1;
            match own.windows.attempt(limit, subject, weight, now) {
                Duration::ZERO if now < own.alone_until => return Ok(None),
                Duration::ZERO => counted_at = Some(now),
                wait => return Ok(Some(wait)),
            }
        }
        let (wait, answer) = oneshot::channel();
        self.attempts.try_send(Attempt { limit, subject, weight, counted_at, wait }).map_err(|_| Error::Busy)?;
        Ok(Some(answer.await.map_err(|_| Error::Busy)?).filter(|wait| !wait.is_zero()))
    }
}

/// The task that makes all of a limiter's calls to Redis.
struct RedisClient {
    redis: Redis,
    node: Uuid,
    own: Arc<Mutex<Own>>,
    /// The windows of the long limits, while Redis is down.
    fallback: LocalWindows,
    failed_at: Option<Instant>,
}

impl RedisClient {
    async fn serve(mut self, mut queue: mpsc::Receiver<Attempt>) {
        let mut batch = Vec::new();
        let mut announce_at = Instant::now() + ANNOUNCE_EVERY;
        while timeout_at(announce_at, queue.recv_many(&mut batch, BATCH)).await != Ok(0) {
            if Instant::now() >= announce_at {
                self.announce().await;
                announce_at = Instant::now() + ANNOUNCE_EVERY;
            }
            if !batch.is_empty() {
                self.answer(&mut batch).await;
            }
        }
    }

    async fn announce(&mut self) {
        let is_busy = std::mem::take(&mut locked(&self.own).attempts_since_announcing) >= BUSY_ATTEMPTS;
        while !self.is_resting() {
            let counting = alone::announce(&self.redis, self.node, is_busy).await;
            match self.noting_failure(counting) {
                Some(Counting::NotFor(wait)) => sleep(wait.min(ANNOUNCE_EVERY)).await,
                Some(Counting::Alone(until)) => return locked(&self.own).alone_until = until,
                Some(Counting::Together) | None => return,
            }
        }
    }

    async fn answer(&mut self, batch: &mut Vec<Attempt>) {
        let mut waits_ms = Vec::new();
        if !self.is_resting() {
            let answer = count(&self.redis, batch).await;
            waits_ms = self.noting_failure(answer).unwrap_or_default();
        }
        let mut waits = waits_ms.into_iter().map(Duration::from_millis);
        for Attempt { limit, subject, weight, counted_at, wait: caller } in batch.drain(..) {
            let wait = waits.next().unwrap_or_else(|| match counted_at {
                Some(_) => Duration::ZERO,
                None => self.fallback.attempt(limit, subject, weight, Instant::now()),
            });
            if let Some(at) = counted_at.filter(|_| !wait.is_zero()) {
                locked(&self.own).windows.take_back(limit, subject, weight, at);
            }
            let _ = caller.send(wait);
        }
    }

    fn is_resting(&self) -> bool {
        self.failed_at.is_some_and(|at| at.elapsed() < REDIS_REST)
    }

    fn noting_failure<T>(&mut self, answer: Result<T>) -> Option<T> {
        let failed_before = std::mem::replace(&mut self.failed_at, answer.is_err().then(Instant::now));
        if let (Err(error), None) = (&answer, failed_before) {
            tracing::warn!(%error, "limiting on this node alone until Redis is back");
        }
        answer.ok()
    }
}

async fn count(redis: &Redis, batch: &[Attempt]) -> Result<Vec<u64>> {
    let mut invocation = SCRIPT.prepare_invoke();
    let limits = redis.key_group("limit");
    for Attempt { limit, subject, weight, .. } in batch {
        invocation.key(format!("{limits}:{}:{subject:x}", limit.name));
        invocation.arg(limit.count).arg(limit.window.as_millis() as u64).arg(weight);
    }
    invocation.invoke_async(&mut redis.connection()).within(REDIS_TIMEOUT).await
}
