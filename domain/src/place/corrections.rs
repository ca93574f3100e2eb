//! The fields in which a proposed place differs from the present one.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PlaceDetails;
use super::source::{Fields, fields, replaced};
use crate::Invalid;

/// The new value of each field, or null for a field to remove. It holds no other fields, so applying it later does not
/// undo an edit that was made meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Corrections(Fields);

impl Corrections {
    pub fn between(old: &PlaceDetails, new: &PlaceDetails) -> Self {
        let [old, new] = [old, new].map(fields);
        let changed = old.keys().chain(new.keys()).filter(|field| old.get(*field) != new.get(*field));
        Self(changed.map(|field| (field.clone(), new.get(field).cloned().unwrap_or_default())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the proposed name, if there is one.
    pub fn name(&self) -> Option<&str> {
        self.0.get("name")?.as_str()
    }

    pub fn applied_to(&self, present: &PlaceDetails) -> Result<PlaceDetails, Invalid> {
        replaced(present, &self.0)
    }

    /// Returns each field with its present and its proposed value.
    pub fn beside(&self, present: &PlaceDetails) -> Vec<(String, Value, Value)> {
        let mut present = fields(present);
        let pairs =
            self.0.iter().map(|(field, new)| (field.clone(), present.remove(field).unwrap_or_default(), new.clone()));
        pairs.collect()
    }
}
