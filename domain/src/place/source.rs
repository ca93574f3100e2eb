//! Merging a row of an imported file into a place that people may have edited.
//!
//! This is a three-way merge. Each field has the place's current value, the file's value, and the value from before
//! anyone edited the field by hand. If only the file has changed a field, the file's value is used. If both have
//! changed it, that is a conflict.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PlaceDetails;
use crate::Invalid;

const OTHER_NAMES: &str = "other_names";

/// The fields that have a value. Each other name is a field of its own, such as `other_names.en`.
pub(super) type Fields = BTreeMap<String, Value>;

/// For each field that was edited by hand, the value from before the edit. The value is null if the field was empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HandEdits(Fields);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    pub field: String,
    /// The place's value, which is null if it has none.
    pub present: Value,
    pub in_file: Value,
}

#[derive(Clone, Debug)]
pub struct Merged {
    pub details: PlaceDetails,
    /// The fields that take the file's value.
    pub changes: Vec<FieldChange>,
    /// The fields that both sides have changed, and which keep the place's value.
    pub conflicts: Vec<FieldChange>,
}

pub(super) fn fields(details: &PlaceDetails) -> Fields {
    let Ok(Value::Object(object)) = serde_json::to_value(details) else { return Fields::new() };
    // Neither a file nor a person sets `located_in`.
    let own =
        object.into_iter().filter(|(field, value)| ![OTHER_NAMES, "located_in"].contains(&&**field) && value != "");
    let names = details.other_names.iter().map(|(tag, name)| (format!("{OTHER_NAMES}.{tag}"), name.as_str().into()));
    own.chain(names).collect()
}

/// Returns the details with these fields replaced. A null removes its field.
pub(super) fn replaced(present: &PlaceDetails, values: &Fields) -> Result<PlaceDetails, Invalid> {
    let mut all = fields(present);
    all.extend(values.clone());
    all.retain(|_, value| !value.is_null());
    details(all)
}

fn details(fields: Fields) -> Result<PlaceDetails, Invalid> {
    let mut object = serde_json::json!({});
    for (field, value) in fields {
        match field.split_once('.') {
            Some((_, tag)) => object[OTHER_NAMES][tag] = value,
            None => object[field] = value,
        }
    }
    serde_json::from_value::<PlaceDetails>(object).map_err(|error| Invalid::new("row", error.to_string()))?.cleaned()
}

impl HandEdits {
    /// Records one update of the place. `is_import` is false for a hand edit.
    pub fn note(&mut self, old: &PlaceDetails, new: &PlaceDetails, is_import: bool) {
        let old = fields(old);
        let new = fields(new);
        for field in old.keys().chain(new.keys()).filter(|field| old.get(*field) != new.get(*field)) {
            let original = self.0.remove(field).or_else(|| old.get(field).cloned()).unwrap_or_default();
            if !is_import && original != new.get(field).cloned().unwrap_or_default() {
                self.0.insert(field.clone(), original);
            }
        }
    }

    /// Returns the place without these hand edits, as it was last imported.
    pub fn undone(&self, present: &PlaceDetails) -> Result<PlaceDetails, Invalid> {
        replaced(present, &self.0)
    }

    /// Merges a row into the place. A field that the row lacks is kept. With `overwrite`, the file wins each conflict.
    pub fn merge(&self, present: &PlaceDetails, row: &PlaceDetails, overwrite: bool) -> Result<Merged, Invalid> {
        let mut merged = fields(present);
        let mut changes = Vec::new();
        let mut conflicts = Vec::new();
        for (field, in_file) in fields(row) {
            let present = merged.get(&field).cloned().unwrap_or_default();
            let original = self.0.get(&field);
            if present == in_file || original == Some(&in_file) {
                continue;
            }
            if original.is_some() && !overwrite {
                conflicts.push(FieldChange { field, present, in_file });
            } else {
                merged.insert(field.clone(), in_file.clone());
                changes.push(FieldChange { field, present, in_file });
            }
        }
        Ok(Merged { details: details(merged)?, changes, conflicts })
    }
}
