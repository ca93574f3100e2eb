//! What an application stores beside the payload of every event.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Serialize, Serializer};

/// The metadata of a command, which is stored with each of the command's events.
///
/// It must serialize as an object whose values are all strings, as the metadata of cqrs-es does. The library itself
/// reads four optional keys: `actor`, `correlation_id`, `causation_id` and `traceparent`. The log is kept for ever, so
/// leave out anything that you may have to erase.
pub trait EventMetadata: Serialize {
    /// Returns the span that the command is part of, if it is traced. The engine then records the commit in that trace.
    fn trace(&self) -> Option<TraceParent> {
        None
    }

    /// Returns the same JSON that serializing gives, if the type can write it faster itself.
    ///
    /// The engine checks serialized metadata by reading it back, for every command. It trusts this JSON instead.
    fn to_json(&self) -> Option<String> {
        None
    }
}

/// The metadata of an application that has none.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct NoMetadata {}

impl EventMetadata for NoMetadata {}

impl EventMetadata for HashMap<String, String> {}

impl EventMetadata for BTreeMap<String, String> {}

/// A sampled span of a trace. It displays and serializes as a W3C `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent {
    /// The id of the trace.
    pub trace_id: u128,
    /// The id of the span.
    pub span_id: u64,
}

impl fmt::Display for TraceParent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "00-{:032x}-{:016x}-01", self.trace_id, self.span_id)
    }
}

impl Serialize for TraceParent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
