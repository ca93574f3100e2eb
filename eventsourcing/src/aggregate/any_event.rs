//! An event of any aggregate, for readers of the whole log.

use std::any::Any;
use std::fmt;

use cqrs_es::DomainEvent;
use uuid::Uuid;

use super::{Claim, Decide};

/// The name under which the events of one type of aggregate are stored.
///
/// It can only be made from the aggregate's Rust type, so a subscription cannot have a typo. See
/// [`aggregates!`](crate::aggregates).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AggregateType(&'static str);

impl AggregateType {
    /// Returns the type of this aggregate.
    pub const fn of<A: Decide>() -> Self {
        Self(A::TYPE)
    }

    /// Returns the name as it is stored in the log.
    pub const fn name(self) -> &'static str {
        self.0
    }
}

/// A decoded event, with the id of the aggregate that it happened to.
#[derive(Debug)]
pub struct AnyEvent {
    aggregate_id: Uuid,
    event: Box<dyn ErasedEvent>,
}

impl AnyEvent {
    /// Wraps an event of one aggregate.
    pub fn new<A: Decide>(id: A::Id, event: A::Event) -> Self {
        Self { aggregate_id: id.into(), event: Box::new(EventOf::<A>(event)) }
    }

    /// Returns the aggregate's id and the event, if the event is of an aggregate of this type.
    pub fn of<A: Decide>(&self) -> Option<(A::Id, &A::Event)> {
        let event: &dyn Any = &*self.event;
        event.downcast_ref::<EventOf<A>>().map(|event| (self.aggregate_id.into(), &event.0))
    }

    /// Returns the id of the aggregate.
    pub fn aggregate_id(&self) -> Uuid {
        self.aggregate_id
    }

    /// Returns the name of the event's type.
    pub fn event_type(&self) -> String {
        self.event.event_type()
    }

    /// Returns the unique names that the event takes for its aggregate.
    pub fn claims(&self) -> Vec<Claim> {
        self.event.claims()
    }

    /// Returns the payload as this build would write it.
    pub fn to_json(&self) -> serde_json::Result<serde_json::Value> {
        self.event.to_json()
    }
}

trait ErasedEvent: Any + Send + Sync + fmt::Debug {
    fn event_type(&self) -> String;
    fn claims(&self) -> Vec<Claim>;
    fn to_json(&self) -> serde_json::Result<serde_json::Value>;
}

/// Two aggregates may share one type of event, so the wrapper names the aggregate.
struct EventOf<A: Decide>(A::Event);

impl<A: Decide> fmt::Debug for EventOf<A> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", A::TYPE, self.0.event_type())
    }
}

impl<A: Decide> ErasedEvent for EventOf<A> {
    fn event_type(&self) -> String {
        self.0.event_type()
    }

    fn claims(&self) -> Vec<Claim> {
        A::claims(&self.0)
    }

    fn to_json(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(&self.0)
    }
}
