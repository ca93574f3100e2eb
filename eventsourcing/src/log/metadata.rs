//! Metadata as the log stores it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::Unstorable;
use crate::{EventMetadata, TraceParent, trace};

/// The metadata of a stored event. A key that the event lacks is an empty string here.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct StoredMetadata {
    /// Who gave the command.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub actor: String,
    /// The id that all events of one chain of causes share.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub correlation_id: String,
    /// What directly caused the event.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub causation_id: String,
    /// The W3C `traceparent` of the command, if it was traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The application's other keys.
    #[serde(flatten)]
    pub others: BTreeMap<String, String>,
}

impl StoredMetadata {
    /// Reads the metadata as the application's own type.
    pub fn parse<M: DeserializeOwned>(&self) -> serde_json::Result<M> {
        serde_json::from_value(serde_json::to_value(self)?)
    }

    /// Returns the span of the command, if it was traced.
    pub fn trace(&self) -> Option<TraceParent> {
        trace::parse(self.traceparent.as_ref()?)
    }

    /// Returns the JSON that is stored for an application's metadata.
    pub(crate) fn json_of(metadata: &impl EventMetadata) -> Result<Arc<str>, Unstorable> {
        if let Some(json) = metadata.to_json() {
            return Ok(json.into());
        }
        let json = serde_json::to_string(metadata).map_err(|error| Unstorable::NotJson(error.to_string()))?;
        serde_json::from_str::<Self>(&json).map_err(|error| Unstorable::Metadata(error.to_string()))?;
        Unstorable::check(&json)?;
        Ok(json.into())
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Key {
    Actor,
    CorrelationId,
    CausationId,
    Traceparent,
    Other(String),
}

/// A derived implementation with `flatten` would first copy every key and value, and a rebuild reads millions.
impl<'de> Deserialize<'de> for StoredMetadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MetadataVisitor)
    }
}

struct MetadataVisitor;

impl<'de> Visitor<'de> for MetadataVisitor {
    type Value = StoredMetadata;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object of strings")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<StoredMetadata, M::Error> {
        let mut metadata = StoredMetadata::default();
        while let Some((key, value)) = map.next_entry()? {
            match key {
                Key::Actor => metadata.actor = value,
                Key::CorrelationId => metadata.correlation_id = value,
                Key::CausationId => metadata.causation_id = value,
                Key::Traceparent => metadata.traceparent = Some(value),
                Key::Other(key) => drop(metadata.others.insert(key, value)),
            }
        }
        Ok(metadata)
    }
}
