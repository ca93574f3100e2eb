//! Fills the cache. One task loads all requested keys in batches, so that concurrent requests for a key cause only one
//! read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use foldhash::HashMap;
use metrics::Counter;
use plaza_eventsourcing::{Error, Redis, Result};
use rand::RngExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::known::{Known, Loaded, Wanted};
use super::shared::{Copy, Shared};
use super::{Cache, Entry, Source};

const KEYS_PER_LOAD: usize = 1000;

impl<S: Source> Known<S> {
    pub async fn load(&self, key: &S::Key, reached: Option<i64>) -> Result<Loaded<S>> {
        let (caller, answer) = oneshot::channel();
        self.wanted.try_send(Wanted { key: key.clone(), reached, caller: Some(caller) }).map_err(|_| Error::Busy)?;
        tokio::time::timeout(super::WAIT, answer).await.map_err(|_| Error::Timeout)?.map_err(|_| Error::Building)?
    }

    pub fn refresh(&self, key: &S::Key, entry: &Entry<S::Value>) {
        let is_queued = self.wanted.try_send(Wanted { key: key.clone(), reached: None, caller: None }).is_ok();
        entry.is_refreshing.fetch_and(is_queued, Ordering::Relaxed);
    }

    /// Stores a value, unless the cache holds a newer one that has not expired.
    fn store(&self, key: &S::Key, value: Option<Arc<S::Value>>, at: i64, expires_ms: i64) -> Loaded<S> {
        let newer = self.entries.peek(key).filter(|old| old.at > at && !self.has_expired(old));
        let (value, at) = newer.map_or((value, at), |newer| (newer.value.clone(), newer.at));
        let weight = 1 + value.as_deref().map_or(0, S::extra_weight);
        let is_refreshing = AtomicBool::new(false);
        let entry = Arc::new(Entry { value, at, loaded: Instant::now(), expires_ms, weight, is_refreshing });
        self.entries.insert(key.clone(), entry.clone());
        entry
    }
}

pub(super) struct Loader<'a, S: Source> {
    cache: &'a Cache<S>,
    known: &'a Known<S>,
    server: &'a Redis,
    lifetime: Duration,
    redis: [Counter; 2],
    postgres: [Counter; 2],
}

/// The callers that wait for each key.
type Batch<S> = HashMap<<S as Source>::Key, Vec<Wanted<S>>>;

fn answer<S: Source>(waiting: Vec<Wanted<S>>, result: impl Fn() -> Result<Loaded<S>>) {
    waiting.into_iter().filter_map(|wanted| wanted.caller).for_each(|caller| _ = caller.send(result()));
}

impl<'a, S: Source> Loader<'a, S> {
    pub fn new(cache: &'a Cache<S>, known: &'a Known<S>, server: &'a Redis, lifetime: Duration) -> Self {
        let layers = if S::IS_SHARED { ["redis", "postgres"] } else { ["read_model"; 2] };
        let [redis, postgres] = layers.map(|layer| cache.log.namespace().cache_counters(S::SPEC.name, layer));
        Self { cache, known, server, lifetime, redis, postgres }
    }

    pub async fn run(&self, mut queue: mpsc::Receiver<Wanted<S>>) {
        let mut taken = Vec::new();
        while queue.recv_many(&mut taken, KEYS_PER_LOAD).await > 0 {
            let mut batch = Batch::<S>::default();
            for wanted in taken.drain(..) {
                // The previous batch may have loaded this key already.
                match self.known.entries.peek(&wanted.key) {
                    Some(entry) if entry.at >= self.known.floor(&wanted.key) && !self.known.has_expired(&entry) => {
                        answer(vec![wanted], || Ok(entry.clone()));
                    }
                    _ => batch.entry(wanted.key.clone()).or_default().push(wanted),
                }
            }
            let shared = Shared::new(self.server, S::SPEC, self.known.generation.load(Ordering::Acquire));
            if S::IS_SHARED {
                self.ask_redis(&shared, &mut batch).await;
            }
            if !batch.is_empty() {
                self.ask_source(&shared, batch).await;
            }
        }
    }

    async fn ask_redis(&self, shared: &Shared, batch: &mut Batch<S>) {
        // The position is read before the stamps, so the stamps are valid at least up to that position.
        let position = self.cache.followed.borrow().as_ref().map_or(0, |(_, position)| *position);
        let stamped: Vec<_> = batch.keys().filter_map(|key| Some((key.clone(), self.known.stamp(key)?))).collect();
        let copies = shared.get(&stamped).await;
        let now_ms = self.known.clock.now().timestamp_millis();
        for ((key, stamp), copy) in stamped.iter().zip(copies) {
            let copy = copy.filter(|copy| copy.expires_ms > now_ms);
            self.redis[usize::from(copy.is_none())].increment(1);
            if let Some(Copy { value, expires_ms }) = copy {
                let entry = self.known.store(key, value.map(Arc::new), position.max(stamp.position), expires_ms);
                answer(batch.remove(key).unwrap_or_default(), || Ok(entry.clone()));
            }
        }
    }

    async fn ask_source(&self, shared: &Shared, batch: Batch<S>) {
        let keys: Vec<S::Key> = batch.keys().cloned().collect();
        let reached = batch.values().flatten().filter_map(|wanted| wanted.reached).max();
        let (at, rows) = match self.cache.source.load(reached, &keys).await {
            Ok(loaded) => loaded,
            Err(error) => {
                for (key, waiting) in batch {
                    self.known.entries.peek(&key).inspect(|entry| entry.is_refreshing.store(false, Ordering::Relaxed));
                    answer(waiting, || Err(error.duplicate()));
                }
                return;
            }
        };
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.key, (row.changed, row.value))).collect();
        let now_ms = self.known.clock.now().timestamp_millis();
        let mut copies = Vec::new();
        for (key, waiting) in batch {
            let (changed, value) = rows.remove(&key).unwrap_or_default();
            self.postgres[usize::from(value.is_none())].increment(1);
            let lifetime = jittered(self.lifetime);
            let copy = Copy { value, expires_ms: now_ms + lifetime.as_millis() as i64 };
            // A value goes to Redis under a stamp only if it is the value as of that stamp's event.
            let stamp = self.known.stamp(&key).filter(|stamp| S::IS_SHARED && (changed..=at).contains(&stamp.position));
            copies.extend(stamp.and_then(|stamp| shared.encode(&key, stamp, &copy, lifetime)));
            let entry = self.known.store(&key, copy.value.map(Arc::new), at, copy.expires_ms);
            answer(waiting, || Ok(entry.clone()));
        }
        shared.put(copies).await;
    }
}

/// Varies a lifetime randomly, so that entries that were loaded together do not expire together.
fn jittered(lifetime: Duration) -> Duration {
    lifetime.mul_f64(rand::rng().random_range(0.8..1.2))
}
