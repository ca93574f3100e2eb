//! What the engine remembers of the log. All of it was committed once; any of it may be out of date.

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

/// A stream weighs one more for each this many events, which is about what a stock's holders take.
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

    /// Drops what was used longest ago. It is a step of its own so that nothing is dropped between being loaded and
    /// being used.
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

    /// Whether trimming can no longer wait for a pause.
    pub fn is_far_over(&self) -> bool {
        self.weight.max(self.claims.len()) > self.capacity + self.capacity / 4
    }

    /// The cap lets several streams of any length be hot together.
    fn weight_of(&self, aggregate: &Versioned) -> usize {
        1 + ((aggregate.end.sequence / EVENTS_PER_WEIGHT) as usize).min(self.capacity / 8)
    }
}
