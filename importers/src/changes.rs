//! The lists in an import's result: which places are new, which change and how, and which have conflicts.

use plaza_domain::place::FieldChange;
use plaza_domain::{Money, PlaceId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ImportedPlace, Location};

/// The most places in each list.
const LISTED_PLACES: usize = 10_000;
const VALUE_CHARS: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlaceChanges {
    pub created_places: Vec<ListedPlace>,
    pub updated_places: Vec<ListedPlace>,
    pub conflicting_places: Vec<ListedPlace>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedPlace {
    #[serde(flatten)]
    pub at: Location,
    /// `None` for a place that a dry run would create.
    pub place_id: Option<PlaceId>,
    pub name: String,
    pub fields: Vec<ListedField>,
}

/// One changed field. Its values are formatted for people to read, and shortened if they are long.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedField {
    pub field: String,
    /// The place's value before the import.
    pub from: Option<String>,
    /// The file's value.
    pub to: String,
}

impl From<&FieldChange> for ListedField {
    fn from(change: &FieldChange) -> Self {
        let cut = |value: &Value| worded(value).chars().take(VALUE_CHARS).collect();
        let from = Some(&change.present).filter(|value| !value.is_null()).map(cut);
        Self { field: change.field.clone(), from, to: cut(&change.in_file) }
    }
}

fn worded(value: &Value) -> String {
    match (value, Money::deserialize(value)) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(items), _) => Vec::from_iter(items.iter().map(worded)).join("; "),
        (_, Ok(money)) => format!("{} {}", money.decimal(), money.currency),
        (Value::Object(_), _) => format!("{}, {}", value["lat"], value["lon"]),
        (number, _) => number.to_string(),
    }
}

impl PlaceChanges {
    pub fn add(&mut self, at: &Location, place: &ImportedPlace, dry_run: bool) {
        let add = |list: &mut Vec<ListedPlace>, fields: &[FieldChange]| {
            list.extend((list.len() < LISTED_PLACES).then(|| ListedPlace {
                at: at.clone(),
                place_id: (!(place.is_new && dry_run)).then_some(place.id),
                name: place.name.clone(),
                fields: fields.iter().map(ListedField::from).collect(),
            }));
        };
        if place.is_new {
            add(&mut self.created_places, &[]);
        }
        if !place.changes.is_empty() {
            add(&mut self.updated_places, &place.changes);
        }
        if !place.conflicts.is_empty() {
            add(&mut self.conflicting_places, &place.conflicts);
        }
    }
}
