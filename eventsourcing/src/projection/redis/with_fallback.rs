//! A read model in Redis, with a fallback in Postgres that gives the same answers.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use metrics::Counter;
use tokio::time::Instant;

use crate::log::Log;
use crate::projection::ReadModel;
use crate::{Error, Result, Timed};

const WAIT_FOR_REDIS: Duration = Duration::from_millis(100);
const CHECK_EVERY: Duration = Duration::from_millis(250);
const CHECK_WITHIN: Duration = Duration::from_millis(500);

/// A read model in Redis, with a fallback in Postgres that gives the same answers.
///
/// A query goes to the fallback whenever Redis is down, empty, behind or of another history. A node never answers from
/// an earlier position than it has answered from before, whichever store gave that answer.
pub struct RedisWithFallback {
    /// The read model in Redis, which is asked first.
    pub redis: Arc<ReadModel>,
    /// The read model in Postgres, which answers when Redis cannot.
    pub fallback: Arc<ReadModel>,
    log: Log,
    /// The lowest position that an answer may come from.
    floor: AtomicI64,
    check: Mutex<Check>,
    hits: Counter,
    misses: Counter,
}

#[derive(Default)]
struct Check {
    started: Option<Instant>,
    /// Whether the read model in Redis has the same history as the log.
    trusted: Option<bool>,
}

impl RedisWithFallback {
    /// Combines two read models, which must give the same answers at the same position.
    pub fn new(redis: Arc<ReadModel>, fallback: Arc<ReadModel>, log: Log) -> Self {
        let [hits, misses] = log.namespace().cache_counters(redis.projection().spec().name, "redis");
        Self { redis, fallback, log, floor: AtomicI64::new(0), check: Mutex::default(), hits, misses }
    }

    /// Runs the query `redis`, or `fallback` if Redis cannot answer from a state that includes `seen`. The query
    /// `redis` also returns the position at which it read.
    pub async fn read<T, F, B>(&self, seen: Option<i64>, redis: impl Fn() -> F, fallback: impl Fn() -> B) -> Result<T>
    where
        F: Future<Output = Result<(i64, T)>>,
        B: Future<Output = Result<T>>,
    {
        match self.ask_redis(seen, redis).await {
            Some(answer) => Ok(self.hit(answer)),
            None => self.miss(self.fallback.read(Some(self.needed(seen)), fallback)).await,
        }
    }

    /// Sends all queries to the fallback, until the next comparison finds that Redis has the same history as the log.
    pub fn distrust(&self) {
        *self.check() = Check { started: None, trusted: Some(false) };
        self.floor.store(0, Ordering::Relaxed);
    }

    fn needed(&self, seen: Option<i64>) -> i64 {
        self.floor.load(Ordering::Relaxed).max(seen.unwrap_or(0))
    }

    fn hit<T>(&self, answer: T) -> T {
        self.hits.increment(1);
        answer
    }

    async fn miss<T>(&self, query: impl Future<Output = Result<T>>) -> Result<T> {
        self.misses.increment(1);
        let answer = query.await?;
        self.floor.fetch_max(self.fallback.live_position().await?.unwrap_or(0), Ordering::Relaxed);
        Ok(answer)
    }

    async fn ask_redis<T, F>(&self, seen: Option<i64>, redis: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = Result<(i64, T)>>,
    {
        self.is_trusted().await.then_some(())?;
        let needed = self.needed(seen);
        let (mut position, mut answer) = redis().await.ok()?;
        if position < needed {
            self.redis.reach_by(Instant::now() + WAIT_FOR_REDIS, needed).await.ok()?;
            (position, answer) = redis().await.ok().filter(|(position, _)| *position >= needed)?;
        }
        self.floor.fetch_max(position, Ordering::Relaxed);
        Some(answer)
    }

    /// One caller at a time compares Redis with the log. The other callers use the last result.
    async fn is_trusted(&self) -> bool {
        {
            let mut check = self.check();
            if check.started.is_some_and(|started| started.elapsed() < CHECK_EVERY) {
                return check.trusted == Some(true);
            }
            check.started = Some(Instant::now() + CHECK_WITHIN);
        }
        let verdict = self.compare().within(CHECK_WITHIN).await;
        let mut check = self.check();
        // If Postgres is down and there is no earlier result, Redis is trusted. If Postgres is only slow, Redis is not.
        let unchecked = self.log.breaker().check().is_err().then_some(true);
        *check = Check { started: Some(Instant::now()), trusted: verdict.ok().or(check.trusted).or(unchecked) };
        check.trusted == Some(true)
    }

    /// Tells whether Redis has the same history as the log, and keeps Redis from giving older answers than the
    /// fallback.
    async fn compare(&self) -> Result<bool, Error> {
        // After a restore, the floor may be a position that the log no longer has.
        if self.floor.load(Ordering::Relaxed) > self.log.head().await?.position {
            self.floor.store(0, Ordering::Relaxed);
        }
        self.floor.fetch_max(self.fallback.live_position().await?.unwrap_or(0), Ordering::Relaxed);
        match self.redis.projection().generations().await?.live {
            Some(live) => self.log.contains([live.checkpoint; 2]).await,
            None => Ok(true),
        }
    }

    fn check(&self) -> MutexGuard<'_, Check> {
        self.check.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
