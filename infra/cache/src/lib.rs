//! A cache in layers: this node's memory, then Redis, then a read model.
//!
//! Values are not invalidated by deleting them. Each node subscribes to the log and records the position at which every
//! key last changed. A value is valid only if it was read at that position or later. So a slow reload cannot bring back
//! a stale value, and the node knows up to which position its answers are correct.

mod heads;
mod known;
mod load;
mod shared;
mod stamp;
mod upkeep;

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

pub use stamp::Stamp;

use self::heads::Heads;
use self::known::Known;

/// For callers without a position, a value is reloaded at most this often. This matters for values that change all the
/// time, such as a sale's stock.
const RECENT: Duration = Duration::from_millis(25);
/// Most waits for a position end within this time. After a longer wait, the cache checks that the position exists.
const USUAL_WAIT: Duration = Duration::from_millis(30);
const WAIT: Duration = Duration::from_secs(5);

/// The read model behind a cache.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    type Key: Clone + Eq + Hash + Display + Send + Sync;
    type Value: Serialize + DeserializeOwned + Send + Sync;

    const SPEC: Spec;
    /// The Bloom filter's initial capacity in keys, and its rate of false positives. The filter grows when it is full.
    const FILTER: (usize, f64) = (250_000, 0.001);
    /// False if the read model is in Redis already, and needs no copy there.
    const IS_SHARED: bool = !Self::IS_LOCAL;
    /// If true, values are kept only in the node's memory, and are removed as soon as they change. The source's keys
    /// are then not listed.
    const IS_LOCAL: bool = false;

    fn model(&self) -> &ReadModel;

    /// Returns a number that changes with every rebuild. `None` before the first build.
    async fn generation(&self) -> Result<Option<i64>> {
        Ok(self.model().projection().generations().await?.live.map(|live| live.number))
    }

    /// How many extra entries this value counts as, towards the cache's capacity.
    fn extra_weight(_: &Self::Value) -> u32 {
        0
    }

    /// Called when the log turns out to have another history than the cache has seen, as after a restore.
    fn diverged(&self) {}

    /// The keys whose values this event changes.
    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = Self::Key>;

    /// Loads the rows of those keys that exist. It also returns the position at which all rows were read, which is at
    /// least `seen`.
    async fn load(&self, seen: Option<i64>, keys: &[Self::Key]) -> Result<(i64, Vec<Row<Self>>)>;

    /// Returns the next page of keys in a fixed order, each with its last change. The list is empty at the end, and
    /// always for a local cache.
    async fn keys(&self, _after: Option<&Self::Key>) -> Result<Vec<(Self::Key, Stamp)>> {
        Ok(Vec::new())
    }
}

pub struct Row<S: Source + ?Sized> {
    pub key: S::Key,
    /// The position of the row's last change.
    pub changed: i64,
    pub value: Option<S::Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheSettings {
    pub entries: usize,
    /// How long an entry lives. Each entry's lifetime varies randomly by up to a fifth.
    pub lifetime: Duration,
}

struct Entry<V> {
    /// `None` is a cached miss.
    value: Option<Arc<V>>,
    /// The position at which the value was read.
    at: i64,
    loaded: Instant,
    expires_ms: i64,
    weight: u32,
    is_refreshing: AtomicBool,
}

/// What the node knows about the keys, and the position that its subscription has reached.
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
    /// Creates a cache. Until [`Self::run`] is running, every read goes to the source.
    pub fn new(source: S, log: Log) -> Self {
        let [memory, bloom] = ["memory", "bloom"].map(|layer| log.namespace().cache_counters(S::SPEC.name, layer));
        Self { source, heads: Heads::new(log.clone()), log, followed: watch::Sender::new(None), memory, bloom }
    }

    /// Waits until the cache is running and stores what it reads.
    pub async fn started(&self) {
        drop(self.followed.subscribe().wait_for(Option::is_some).await);
    }

    /// Returns the value of a key. It returns `None` only after checking at the head of the log, so that something that
    /// was created on one node is found at once on another.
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

    /// Waits until the subscription has reached `seen`. A position beyond the head of the log is replaced by 0.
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
