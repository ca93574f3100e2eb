//! The state of an aggregate of any type.

// Only the engine and `verify` use some of these methods.
#![cfg_attr(not(feature = "runtime"), allow(dead_code))]

use std::any::Any;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Decide, DecodeError, decode};

pub(crate) trait State: Any + Send + Sync {
    fn aggregate_type(&self) -> &'static str;
    fn snapshot_format(&self) -> i32;
    fn duplicate(&self) -> Box<dyn State>;
    fn empty(&self) -> Box<dyn State>;
    fn apply_stored(&mut self, event_type: &str, version: &str, payload: &str) -> Result<(), DecodeError>;
    fn to_bytes(&self) -> serde_json::Result<Vec<u8>>;
    /// Reads another state of the same type from what [`Self::to_bytes`] wrote.
    fn read_bytes(&self, bytes: &[u8]) -> serde_json::Result<Box<dyn State>>;
}

impl<A: Decide> State for A {
    fn aggregate_type(&self) -> &'static str {
        A::TYPE
    }

    fn snapshot_format(&self) -> i32 {
        A::SNAPSHOT_FORMAT
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }

    fn empty(&self) -> Box<dyn State> {
        Box::new(A::default())
    }

    fn apply_stored(&mut self, event_type: &str, version: &str, payload: &str) -> Result<(), DecodeError> {
        self.apply(decode::<A>(event_type, version, payload)?);
        Ok(())
    }

    fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }

    fn read_bytes(&self, bytes: &[u8]) -> serde_json::Result<Box<dyn State>> {
        Ok(Box::new(serde_json::from_slice::<A>(bytes)?))
    }
}

/// The state of an aggregate whose type is known only at run time. It serializes as the aggregate does.
pub struct AnyState(pub(crate) Box<dyn State>);

impl AnyState {
    /// Returns the state of an aggregate before any event.
    pub fn empty<A: Decide>() -> Self {
        Self(Box::new(A::default()))
    }

    /// Returns the name under which the aggregate's events are stored.
    pub fn aggregate_type(&self) -> &'static str {
        self.0.aggregate_type()
    }

    /// Applies a stored event.
    pub fn apply(&mut self, event_type: &str, version: &str, payload: &str) -> Result<(), DecodeError> {
        self.0.apply_stored(event_type, version, payload)
    }

    /// Returns the state as JSON.
    pub fn to_json(&self) -> serde_json::Result<Value> {
        serde_json::from_slice(&self.0.to_bytes()?)
    }
}

impl Serialize for AnyState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}
