//! Aggregates of any type, as the engine holds them.

use std::any::Any;

use plaza_domain::{Decide, DecodeError, decode};
use plaza_infra::log::snapshots::Snapshot;
use plaza_infra::log::streams::{StreamEnd, StreamEvent};

pub(super) trait State: Any + Send + Sync {
    fn duplicate(&self) -> Box<dyn State>;
    fn empty(&self) -> Box<dyn State>;
    fn apply_stored(&mut self, event: &StreamEvent) -> Result<(), DecodeError>;
    fn snapshot(&self, end: StreamEnd) -> serde_json::Result<Snapshot>;
    /// `None` if the snapshot is of another format or is damaged.
    fn restored(&self, snapshot: &Snapshot) -> Option<Box<dyn State>>;
}

impl<A: Decide> State for A {
    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }

    fn empty(&self) -> Box<dyn State> {
        Box::new(A::default())
    }

    fn apply_stored(&mut self, event: &StreamEvent) -> Result<(), DecodeError> {
        self.apply(decode::<A>(&event.event_type, &event.event_version, &event.payload)?);
        Ok(())
    }

    fn snapshot(&self, end: StreamEnd) -> serde_json::Result<Snapshot> {
        Ok(Snapshot { end, format: A::SNAPSHOT_FORMAT, state: serde_json::to_vec(self)? })
    }

    fn restored(&self, snapshot: &Snapshot) -> Option<Box<dyn State>> {
        let state = (snapshot.format == A::SNAPSHOT_FORMAT).then(|| serde_json::from_slice::<A>(&snapshot.state))?;
        Some(Box::new(state.ok()?))
    }
}

/// An aggregate as of one event of its stream.
pub(super) struct Versioned {
    pub state: Box<dyn State>,
    pub end: StreamEnd,
    /// The sequence of its last snapshot.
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
