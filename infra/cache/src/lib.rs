//! The cache: this node's memory, then Redis, then a read model.
//!
//! Nothing is ever deleted from it to invalidate it. Each node follows the log and notes where every key last changed,
//! and a value counts only if it was read at that position or later. A slow refill is thus harmless, and the node knows
//! up to which position its answers hold.

mod heads;
mod known;
mod load;
mod shared;

use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use metrics::Counter;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

pub use known::Stamp;

use self::heads::Heads;
use self::known::Known;

/// A value that changes all the time, as a sale's stock does, is read again at most this often for callers without a
/// position.
const RECENT: Duration = Duration::from_millis(25);
/// Most waits are over by then. A longer one may be for a position that does not exist.
const USUAL_WAIT: Duration = Duration::from_millis(30);
const WAIT: Duration = Duration::from_secs(5);

/// The read model behind a cache.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    type Key: Clone + Eq + Hash + Display + Send + Sync;
    type Value: Serialize + DeserializeOwned + Send + Sync;

    const SPEC: Spec;
    /// How many keys the Bloom filter is first made for, and how often it may let an unknown one pass. It grows.
    const FILTER: (usize, f64) = (250_000, 0.001);
    /// False if the read model is in Redis already, and needs no copy there.
    const IS_SHARED: bool = !Self::IS_LOCAL;
    /// Such a value stays in the node's memory, and leaves it as soon as it has changed. Its keys are not listed.
    const IS_LOCAL: bool = false;

    fn model(&self) -> &ReadModel;

    /// A number that changes with every rebuild. `None` before the first.
    async fn generation(&self) -> Result<Option<i64>> {
        Ok(self.model().projection().generations().await?.live.map(|live| live.number))
    }

    /// How many of the cache's entries this value counts as, beyond its own.
    fn extra_weight(_: &Self::Value) -> u32 {
        0
    }

    /// Is told that the log has another history than was thought.
    fn diverged(&self) {}

    /// The keys whose values this event changes.
    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = Self::Key>;

    /// The rows of those keys that have one, all as of the position that is given with them, which includes `seen`.
    async fn load(&self, seen: Option<i64>, keys: &[Self::Key]) -> Result<(i64, Vec<Row<Self>>)>;

    /// The next keys in some fixed order, each with its last change. None at the end, and of a local cache.
    async fn keys(&self, _after: Option<&Self::Key>) -> Result<Vec<(Self::Key, Stamp)>> {
        Ok(Vec::new())
    }
}

pub struct Row<S: Source + ?Sized> {
    pub key: S::Key,
    /// The position of its last change.
    pub changed: i64,
    pub value: Option<S::Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheSettings {
    pub entries: usize,
    /// Give or take a fifth.
    pub lifetime: Duration,
}

struct Entry<V> {
    /// `None` is a cached miss.
    value: Option<Arc<V>>,
    /// The position that it was read at.
    at: i64,
    loaded: Instant,
    expires_ms: i64,
    weight: u32,
    is_refreshing: AtomicBool,
}

/// What is known, and up to which position.
type Followed<S> = Option<(Arc<Known<S>>, i64)>;

pub struct Cache<S: Source> {
    source: S,
    log: Log,
    heads: Heads,
    followed: watch::Sender<Followed<S>>,
    memory: [Counter; 2],
    bloom: [Counter; 2],
}

impl<S: Source> Cache<S> {
    /// Until [`Self::run`], every read goes to the source.
    pub fn new(source: S, log: Log) -> Self {
        let [memory, bloom] = ["memory", "bloom"].map(|layer| log.namespace().cache_counters(S::SPEC.name, layer));
        Self { source, heads: Heads::new(log.clone()), log, followed: watch::Sender::new(None), memory, bloom }
    }

    /// Waits until it keeps what it reads.
    pub async fn started(&self) {
        drop(self.followed.subscribe().wait_for(Option::is_some).await);
    }

    /// Says "no such thing" only of a state that includes every commit so far, so that what was made on one node is
    /// found at once on another.
    pub async fn find(&self, seen: Option<i64>, key: S::Key) -> Result<Option<Arc<S::Value>>> {
        if let Some(found) = self.look(seen.unwrap_or(0), &key, true).await? {
            return Ok(Some(found));
        }
        self.look(self.heads.get().await?, &key, false).await
    }

    async fn look(&self, seen: i64, key: &S::Key, is_counted: bool) -> Result<Option<Arc<S::Value>>> {
        let count = |counters: &[Counter; 2], is_hit: bool| counters[usize::from(!is_hit)].increment(is_counted.into());
        let Some((known, seen)) = self.reach(seen).await? else {
            let (_, mut rows) = self.source.load(Some(seen), std::slice::from_ref(key)).await?;
            return Ok(rows.pop().and_then(|row| row.value).map(Arc::new));
        };
        let floor = known.floor(key);
        let need = seen.min(floor);
        let old = known.entries.get(key);
        let old = old.filter(|entry| entry.at >= need);
        if let Some(entry) = old.as_ref().filter(|entry| entry.at >= floor || entry.loaded.elapsed() < RECENT) {
            if known.has_expired(entry) && !entry.is_refreshing.swap(true, Ordering::Relaxed) {
                known.refresh(key, entry);
            }
            count(&self.memory, true);
            return Ok(entry.value.clone());
        }
        count(&self.memory, false);
        let may_exist = known.may_exist(key);
        count(&self.bloom, !may_exist);
        if !may_exist {
            return Ok(None);
        }
        let entry = match known.load(key, None).await {
            Ok(entry) if entry.at < need => {
                self.source.model().reach(need).await?;
                Some(known.load(key, Some(need)).await?).filter(|entry| entry.at >= need).ok_or(Error::Behind(need))?
            }
            Err(error) if error.is_temporary() => old.ok_or(error)?,
            loaded => loaded?,
        };
        Ok(entry.value.clone())
    }

    /// Waits until every change up to `seen` has been noted. A position beyond the log's head comes back as 0.
    async fn reach(&self, seen: i64) -> Result<Followed<S>> {
        let is_reached = move |followed: &Followed<S>| followed.as_ref().is_none_or(|(_, position)| *position >= seen);
        let mut seen = seen;
        if !is_reached(&self.followed.borrow()) {
            let wait = async || drop(self.followed.subscribe().wait_for(is_reached).await);
            if timeout(USUAL_WAIT, wait()).await.is_err() {
                match seen > self.log.head().await?.position {
                    true => seen = 0,
                    false => timeout(WAIT, wait()).await.map_err(|_| Error::Behind(seen))?,
                }
            }
        }
        Ok(self.followed.borrow().as_ref().map(|(known, _)| (known.clone(), seen)))
    }
}
