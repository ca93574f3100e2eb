//! What a node knows about the keys of one cache, and the subscription that keeps this up to date. It is all discarded
//! when the log is restored.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use chrono::{DateTime, Utc};
use fastbloom::BloomFilter;
use foldhash::quality::FixedState;
use plaza_eventsourcing::log::Checkpoint;
use plaza_eventsourcing::subscription::{Selection, Subscription};
use plaza_eventsourcing::{Clock, Redis, Result, retry};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::load::{Loader, Wanted};
use super::{Cache, CacheSettings, Entry, Source};

/// Keys are hashed into this many stripes, and each stripe records its latest change. When keys share a stripe, the
/// only cost is an extra reload.
const STRIPES: usize = 1 << 16;
const WAITING_LOADS: usize = 20_000;
const LOOK_FOR_REBUILD_EVERY: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// Identifies one event. It includes the event's time, because a restored log can reuse a position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub(super) position: i64,
    pub(super) micros: i64,
}

impl Stamp {
    pub fn new(position: i64, recorded_at: DateTime<Utc>) -> Self {
        Self { position, micros: recorded_at.timestamp_micros() }
    }
}

pub(super) struct Known<S: Source> {
    pub entries: quick_cache::sync::Cache<S::Key, Arc<Entry<S::Value>>, ByWeight, foldhash::fast::RandomState>,
    pub wanted: mpsc::Sender<Wanted<S>>,
    pub clock: Clock,
    /// The generation of the source. It is part of each Redis key, which keeps the values of different generations
    /// apart.
    pub generation: AtomicI64,
    /// The position at which the subscription began.
    since: i64,
    changes: RwLock<Changes>,
    /// Whether the changes before `since` have been read from the source.
    is_complete: AtomicBool,
}

#[derive(Clone)]
pub(super) struct ByWeight;

impl<K, V> quick_cache::Weighter<K, Arc<Entry<V>>> for ByWeight {
    fn weight(&self, _: &K, entry: &Arc<Entry<V>>) -> u64 {
        entry.weight.into()
    }
}

struct Changes {
    stripes: Vec<Stamp>,
    /// Each filter is four times as large as the one before. New keys go only into the last filter.
    filters: Vec<BloomFilter>,
    room: usize,
}

fn hash(key: &impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(key)
}

impl<S: Source> Known<S> {
    fn changes(&self) -> RwLockReadGuard<'_, Changes> {
        self.changes.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the position of the key's last possible change. A value that was read before it may be out of date.
    pub fn floor(&self, key: &S::Key) -> i64 {
        self.changes().stripes[hash(key) as usize % STRIPES].position.max(self.since)
    }

    /// Returns an event since which the key has not changed. All nodes compute the same stamp for a key.
    pub fn stamp(&self, key: &S::Key) -> Option<Stamp> {
        self.is_complete.load(Ordering::Acquire).then(|| self.changes().stripes[hash(key) as usize % STRIPES])
    }

    pub fn may_exist(&self, key: &S::Key) -> bool {
        !self.is_complete.load(Ordering::Acquire) || self.changes().has(hash(key))
    }

    pub fn has_expired(&self, entry: &Entry<S::Value>) -> bool {
        entry.expires_ms <= self.clock.now().timestamp_millis()
    }

    fn note(&self, changed: impl Iterator<Item = (S::Key, Stamp)>) {
        let mut changes = self.changes.write().unwrap_or_else(PoisonError::into_inner);
        for (key, stamp) in changed {
            let hash = hash(&key);
            let stripe = &mut changes.stripes[hash as usize % STRIPES];
            *stripe = stamp.max(*stripe);
            if S::IS_LOCAL {
                self.entries.remove(&key);
            } else if !changes.has(hash) {
                changes.add(hash, S::FILTER);
            }
        }
    }
}

impl Changes {
    fn has(&self, hash: u64) -> bool {
        self.filters.iter().any(|filter| filter.contains_hash(hash))
    }

    fn add(&mut self, hash: u64, (keys, false_share): (usize, f64)) {
        if self.room == 0 {
            self.room = keys << (2 * self.filters.len());
            self.filters.push(BloomFilter::with_false_pos(false_share).expected_items(self.room));
        }
        self.room -= 1;
        self.filters.last_mut().into_iter().for_each(|filter| _ = filter.insert_hash(hash));
    }
}

impl<S: Source> Cache<S> {
    /// Keeps the cache up to date until it is cancelled. The cache starts again empty after a restore, and after an
    /// event that it cannot read.
    pub async fn run(&self, subscription: &Subscription, redis: &Redis, clock: &Clock, settings: CacheSettings) {
        retry::forever(self.log.namespace(), &format!("{} cache", S::SPEC.name), || async {
            let head = self.log.head().await?;
            let (wanted, queue) = mpsc::channel(WAITING_LOADS);
            let known = Arc::new(Known {
                entries: quick_cache::sync::Cache::with(
                    settings.entries,
                    settings.entries as u64,
                    ByWeight,
                    Default::default(),
                    Default::default(),
                ),
                wanted,
                clock: clock.clone(),
                generation: AtomicI64::new(0),
                since: head.position,
                changes: RwLock::new(Changes {
                    stripes: vec![Stamp::default(); STRIPES],
                    filters: Vec::new(),
                    room: 0,
                }),
                is_complete: AtomicBool::new(false),
            });
            self.followed.send_replace(Some((known.clone(), head.position)));
            let loader = Loader::new(self, &known, redis, settings.lifetime);
            let ended = tokio::select! {
                ended = self.follow(subscription, &known, head) => ended,
                _ = async { tokio::join!(loader.run(queue), self.complete(&known)) } => Ok(()),
            };
            if matches!(ended, Err(plaza_eventsourcing::Error::Diverged(_))) {
                self.source.diverged();
            }
            self.followed.send_replace(None);
            ended
        })
        .await;
    }

    async fn follow(&self, subscription: &Subscription, known: &Known<S>, mut at: Checkpoint) -> Result<()> {
        loop {
            let commits = match subscription.after(at).await {
                // While Postgres is down, the cached values are still served.
                Err(error) if error.is_temporary() && !matches!(error, plaza_eventsourcing::Error::Diverged(_)) => {
                    sleep(RETRY_AFTER).await;
                    continue;
                }
                commits => commits?,
            };
            let Some(Selection { events, end }) = Selection::of(&commits, S::SPEC.aggregates)? else { continue };
            known.note(events.iter().flat_map(|it| {
                S::changed(&it.event).into_iter().map(|key| (key, Stamp::new(it.position, it.recorded_at)))
            }));
            self.followed
                .send_modify(|followed| followed.iter_mut().for_each(|(_, position)| *position = end.position));
            at = end;
        }
    }

    /// Reads all keys from the source. It does so again after each rebuild, which may have repaired values that are
    /// cached.
    async fn complete(&self, known: &Known<S>) {
        if S::IS_LOCAL {
            return;
        }
        let mut last = None;
        loop {
            if let Ok(Some(now)) = self.source.generation().await
                && last != Some(now)
            {
                known.is_complete.store(false, Ordering::Release);
                known.generation.store(now, Ordering::Release);
                if last.replace(now).is_some() {
                    known.entries.clear();
                }
                self.read_keys(known).await;
                known.is_complete.store(true, Ordering::Release);
            }
            sleep(LOOK_FOR_REBUILD_EVERY).await;
        }
    }

    async fn read_keys(&self, known: &Known<S>) {
        let mut last = None;
        loop {
            match self.source.model().read(Some(known.since), || self.source.keys(last.as_ref())).await {
                Ok(keys) if keys.is_empty() => return,
                Ok(keys) => {
                    last = keys.last().map(|(key, _)| key.clone());
                    known.note(keys.into_iter());
                }
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }
}
