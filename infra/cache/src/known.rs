//! What a node knows about the keys of one cache. It is all discarded when the log is restored.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use fastbloom::BloomFilter;
use foldhash::quality::FixedState;
use plaza_eventsourcing::{Clock, Result};
use tokio::sync::{mpsc, oneshot};

use super::{Entry, Source, Stamp};

/// Keys are hashed into this many stripes, and each stripe records its latest change. When keys share a stripe, the
/// only cost is an extra reload.
const STRIPES: usize = 1 << 16;

pub(super) struct Known<S: Source> {
    pub entries: quick_cache::sync::Cache<S::Key, Arc<Entry<S::Value>>, ByWeight, foldhash::fast::RandomState>,
    pub wanted: mpsc::Sender<Wanted<S>>,
    pub clock: Clock,
    /// The generation of the source. It is part of each Redis key, which keeps the values of different generations
    /// apart.
    pub generation: AtomicI64,
    /// The position at which the subscription began.
    pub since: i64,
    changes: RwLock<Changes>,
    /// Whether the changes before `since` have been read from the source.
    pub is_complete: AtomicBool,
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
    pub fn new(capacity: usize, wanted: mpsc::Sender<Wanted<S>>, clock: Clock, since: i64) -> Self {
        Self {
            entries: quick_cache::sync::Cache::with(
                capacity,
                capacity as u64,
                ByWeight,
                Default::default(),
                Default::default(),
            ),
            wanted,
            clock,
            generation: AtomicI64::new(0),
            since,
            changes: RwLock::new(Changes { stripes: vec![Stamp::default(); STRIPES], filters: Vec::new(), room: 0 }),
            is_complete: AtomicBool::new(false),
        }
    }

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

    pub fn note(&self, changed: impl Iterator<Item = (S::Key, Stamp)>) {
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

pub(super) struct Wanted<S: Source> {
    pub key: S::Key,
    /// A position that the source is known to have reached.
    pub reached: Option<i64>,
    /// `None` for a refresh, which no one waits for.
    pub caller: Option<oneshot::Sender<Result<Loaded<S>>>>,
}

pub(super) type Loaded<S> = Arc<Entry<<S as Source>::Value>>;
