//! Reading a stored event.

use cqrs_es::DomainEvent;
use cqrs_es::persist::SerializedEvent;

use super::Decide;

/// A stored event that this build cannot read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {event_type} version {version} of a {aggregate_type}: {reason}")]
pub struct DecodeError {
    /// The type of the event's aggregate, as it is stored.
    pub aggregate_type: String,
    /// The type of the event, as it is stored.
    pub event_type: String,
    /// The version of the event, as it is stored.
    pub version: String,
    /// What went wrong.
    pub reason: String,
}

/// Reads a stored payload as the current version of its event, upcasting it if it is older.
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

/// A newer version may parse as the current one and mean something else, so the versions must match too.
fn require_version<E: DomainEvent>(parsed: serde_json::Result<E>, stored: &str) -> Result<E, String> {
    let event = parsed.map_err(|error| error.to_string())?;
    let known = event.event_version();
    // cqrs-es's upcasters spell version 2 as "2.0.0".
    if stored == known || stored.strip_suffix(".0.0") == Some(&known) {
        Ok(event)
    } else {
        Err(format!("this build knows version {known}"))
    }
}
