//! The engine's cache of aggregates and claims. Everything in it has been committed, but may be out of date.

use foldhash::fast::RandomState;
use hashlink::LruCache;
use metrics::Counter;
use uuid::Uuid;

use crate::Claim;
use crate::Decide;
use crate::aggregate::State;
use crate::log::streams::StreamEnd;
use crate::log::streams::StreamId;
use std::any::Any;

/// An aggregate's weight in the cache grows by one for this many events, because a state tends to grow with its stream.
const EVENTS_PER_WEIGHT: i64 = 16;

/// An aggregate as of one event of its stream.
pub(crate) struct Versioned {
    pub state: Box<dyn State>,
    pub end: StreamEnd,
    /// The sequence number of its last snapshot.
    pub snapshot_at: i64,
}

impl Versioned {
    pub fn new(state: Box<dyn State>) -> Self {
        Self { state, end: StreamEnd::default(), snapshot_at: 0 }
    }

    pub fn aggregate<A: Decide>(&mut self) -> Option<&mut A> {
        (&mut *self.state as &mut dyn Any).downcast_mut()
    }
}

impl Clone for Versioned {
    fn clone(&self) -> Self {
        Self { state: self.state.duplicate(), ..*self }
    }
}

pub(crate) struct Memory {
    aggregates: LruCache<StreamId, Versioned, RandomState>,
    claims: LruCache<Claim, Option<Uuid>, RandomState>,
    weight: usize,
    capacity: usize,
    hits: Counter,
    misses: Counter,
}

impl Memory {
    pub fn new(capacity: usize, [hits, misses]: [Counter; 2]) -> Self {
        Self {
            aggregates: LruCache::with_hasher(usize::MAX, RandomState::default()),
            claims: LruCache::with_hasher(usize::MAX, RandomState::default()),
            weight: 0,
            capacity,
            hits,
            misses,
        }
    }

    pub fn aggregate(&mut self, stream: StreamId) -> Option<&Versioned> {
        let found = self.aggregates.get(&stream);
        if found.is_some() { &self.hits } else { &self.misses }.increment(1);
        found
    }

    pub fn holder(&mut self, claim: &Claim) -> Option<Option<Uuid>> {
        self.claims.get(claim).copied()
    }

    pub fn remember(&mut self, stream: StreamId, aggregate: Versioned) {
        self.forget(stream);
        self.weight += self.weight_of(&aggregate);
        self.aggregates.insert(stream, aggregate);
    }

    pub fn remember_holder(&mut self, claim: Claim, holder: Option<Uuid>) {
        self.claims.insert(claim, holder);
    }

    pub fn forget(&mut self, stream: StreamId) {
        if let Some(old) = self.aggregates.remove(&stream) {
            self.weight -= self.weight_of(&old);
        }
    }

    /// Drops the least recently used entries. This is a separate step, so that no entry is dropped between being loaded
    /// and being used.
    pub fn trim(&mut self) {
        while self.weight > self.capacity
            && let Some((_, oldest)) = self.aggregates.remove_lru()
        {
            self.weight -= self.weight_of(&oldest);
        }
        while self.claims.len() > self.capacity {
            self.claims.remove_lru();
        }
    }

    /// Tells whether the cache is so large that trimming cannot wait until the engine is idle.
    pub fn is_far_over(&self) -> bool {
        self.weight.max(self.claims.len()) > self.capacity + self.capacity / 4
    }

    /// The weight has an upper limit, so that several streams of any length fit into the cache together.
    fn weight_of(&self, aggregate: &Versioned) -> usize {
        1 + ((aggregate.end.sequence / EVENTS_PER_WEIGHT) as usize).min(self.capacity / 8)
    }
}

/// Something that a unit of work reads and that is not in memory.
pub(crate) enum Need {
    /// An aggregate is needed. The second field is its empty state.
    Aggregate(StreamId, Versioned),
    Claim(Claim),
}
