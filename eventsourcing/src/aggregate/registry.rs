//! The aggregates of an application, by the names under which they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use uuid::Uuid;

use super::{AnyEvent, AnyState, Decide, DecodeError, decode};

/// The types of aggregate that an application has. Cloning it is cheap.
#[derive(Clone, Debug, Default)]
pub struct Aggregates(Arc<BTreeMap<&'static str, AggregateKind>>);

/// One type of aggregate, for code that knows it only by its name.
#[derive(Clone, Copy, Debug)]
pub struct AggregateKind {
    name: &'static str,
    empty: fn() -> AnyState,
    decode: fn(Uuid, &str, &str, &str) -> Result<AnyEvent, DecodeError>,
}

impl AggregateKind {
    /// Returns the name under which its events are stored.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Returns the state before any event.
    pub fn empty(self) -> AnyState {
        (self.empty)()
    }
}

impl Aggregates {
    /// Adds a type of aggregate.
    ///
    /// # Panics
    ///
    /// It panics if an aggregate with the same `TYPE` has been added before.
    pub fn add<A: Decide>(&mut self) -> &mut Self {
        let kind = AggregateKind {
            name: A::TYPE,
            empty: AnyState::empty::<A>,
            decode: |id, event_type, version, payload| {
                decode::<A>(event_type, version, payload).map(|event| AnyEvent::new::<A>(id.into(), event))
            },
        };
        let replaced = Arc::make_mut(&mut self.0).insert(A::TYPE, kind);
        assert!(replaced.is_none(), "two aggregates are registered under the type {}", A::TYPE);
        self
    }

    /// Returns all of them, in the order of their names.
    pub fn all(&self) -> impl Iterator<Item = AggregateKind> {
        self.0.values().copied()
    }

    /// Finds one by a name that a person has typed, in any letter case. The error lists the names that exist.
    pub fn named(&self, typed: &str) -> Result<AggregateKind, String> {
        let found = self.all().find(|kind| kind.name.eq_ignore_ascii_case(typed.trim()));
        found.ok_or_else(|| format!("must be one of {}", Vec::from_iter(self.0.keys().copied()).join(", ")))
    }

    /// Reads a stored event, upcasting it if it is of an older version.
    pub fn decode(
        &self,
        aggregate_type: &str,
        aggregate_id: Uuid,
        event_type: &str,
        version: &str,
        payload: &str,
    ) -> Result<AnyEvent, DecodeError> {
        let kind = self.0.get(aggregate_type).ok_or_else(|| DecodeError {
            aggregate_type: aggregate_type.to_owned(),
            event_type: event_type.to_owned(),
            version: version.to_owned(),
            reason: "this build has no such aggregate".to_owned(),
        })?;
        (kind.decode)(aggregate_id, event_type, version, payload)
    }
}
