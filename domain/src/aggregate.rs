//! What Plaza asks of an aggregate, beyond cqrs-es's trait.

use cqrs_es::event_sink::EventSink;
use cqrs_es::persist::{EventUpcaster, SerializedEvent};
use cqrs_es::{Aggregate, DomainEvent};
use uuid::Uuid;

/// An aggregate whose decisions are separate from its changes of state.
///
/// The engine clones an aggregate once for each batch that changes it, to be able to go back. Keep `Clone`
/// cheap: a collection that grows with use is one of `imbl`'s.
pub trait Decide: Aggregate<Services = ()> + Clone + 'static {
    /// The id that names one of this aggregate's streams.
    type Id: Copy + Into<Uuid> + From<Uuid>;

    /// Raise this when the state's fields or the meaning of `apply` change. Other snapshots are then ignored.
    const SNAPSHOT_FORMAT: i32;

    /// The events that the command causes. No events means that there is nothing to do.
    fn decide(&self, command: Self::Command) -> Result<Vec<Self::Event>, Self::Error>;

    /// The unique names that an event takes for its aggregate.
    fn claims(_event: &Self::Event) -> Vec<Claim> {
        Vec::new()
    }

    /// Applied in order to each stored event before it is decoded.
    fn upcasters() -> &'static [Box<dyn EventUpcaster>] {
        &[]
    }
}

/// A name that at most one aggregate holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub namespace: &'static str,
    pub key: String,
}

/// The body of every aggregate's `handle`, so that stock cqrs-es and the engine run the same rules.
pub async fn write_decision<A: Decide>(
    aggregate: &mut A,
    command: A::Command,
    sink: &EventSink<A>,
) -> Result<(), A::Error> {
    for event in aggregate.decide(command)? {
        sink.write(event, aggregate).await;
    }
    Ok(())
}

/// The part of `impl Aggregate` that is the same for all.
#[macro_export]
macro_rules! handled_by_deciding {
    () => {
        type Services = ();

        async fn handle(
            &mut self,
            command: Self::Command,
            _: &(),
            sink: &cqrs_es::event_sink::EventSink<Self>,
        ) -> Result<(), Self::Error> {
            $crate::write_decision(self, command, sink).await
        }
    };
}

/// A stored event that this build cannot read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {event_type} version {version} of a {aggregate_type}: {reason}")]
pub struct DecodeError {
    pub aggregate_type: String,
    pub event_type: String,
    pub version: String,
    pub reason: String,
}

/// Reads a stored payload as today's version of its event.
pub fn decode<A: Decide>(event_type: &str, version: &str, payload: &str) -> Result<A::Event, DecodeError> {
    upcast::<A>(event_type, version, payload).map_err(|reason| DecodeError {
        aggregate_type: A::TYPE.to_owned(),
        event_type: event_type.to_owned(),
        version: version.to_owned(),
        reason,
    })
}

fn upcast<A: Decide>(event_type: &str, version: &str, payload: &str) -> Result<A::Event, String> {
    let upcasters = A::upcasters();
    if !upcasters.iter().any(|upcaster| upcaster.can_upcast(event_type, version)) {
        return require_version(serde_json::from_str(payload), version);
    }
    let mut stored = SerializedEvent::new(
        String::new(),
        0,
        A::TYPE.to_owned(),
        event_type.to_owned(),
        version.to_owned(),
        serde_json::from_str(payload).map_err(|error| error.to_string())?,
        serde_json::Value::Null,
    );
    for upcaster in upcasters {
        if upcaster.can_upcast(&stored.event_type, &stored.event_version) {
            stored = upcaster.upcast(stored);
        }
    }
    require_version(serde_json::from_value(stored.payload), &stored.event_version)
}

/// A later version may well parse as today's and mean something else.
fn require_version<E: DomainEvent>(parsed: serde_json::Result<E>, stored: &str) -> Result<E, String> {
    let event = parsed.map_err(|error| error.to_string())?;
    let known = event.event_version();
    // cqrs-es's upcasters spell version 2 as "2.0.0".
    if stored.strip_suffix(".0.0").unwrap_or(stored) == known {
        Ok(event)
    } else {
        Err(format!("this build knows version {known}"))
    }
}

/// The version at which this build writes each type of event.
pub trait Versions {
    fn version_of(event_type: &str) -> &'static str;
}

/// Implements `DomainEvent` for an enum that derives `IntoStaticStr`. A variant is at version 1 unless listed.
#[macro_export]
macro_rules! domain_event {
    ($event:ident $(, $variant:ident = $version:literal)*) => {
        impl $crate::Versions for $event {
            fn version_of(event_type: &str) -> &'static str {
                let listed: &[(&str, &'static str)] = &[$((stringify!($variant), $version)),*];
                listed.iter().find(|(name, _)| *name == event_type).map_or("1", |(_, version)| version)
            }
        }

        impl cqrs_es::DomainEvent for $event {
            fn event_type(&self) -> String {
                <&'static str>::from(self).to_owned()
            }

            fn event_version(&self) -> String {
                <Self as $crate::Versions>::version_of(self.into()).to_owned()
            }
        }
    };
}
