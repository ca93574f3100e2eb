//! A row's properties, under the names that OpenStreetMap and people give them.

use std::collections::BTreeMap;

use plaza_domain::place::PlaceDetails;
use serde_json::Value;

/// OpenStreetMap keys whose value says what kind of place it is, the most telling first.
const KINDS: [&str; 8] = ["shop", "amenity", "leisure", "tourism", "craft", "office", "healthcare", "sport"];

/// Non-empty values by lower-case name.
pub(super) struct Tags(BTreeMap<String, String>);

/// An object's member, whatever its letter case.
pub(super) fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.as_object()?.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        // Some tools write a whole number as 7.0.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        _ => None,
    }
}

impl Tags {
    /// Takes the properties themselves and those under `tags`, which may also be JSON in a string.
    pub fn of(properties: &Value) -> Self {
        let nested = member(properties, "tags");
        let parsed = nested.and_then(Value::as_str).and_then(|json| serde_json::from_str::<Value>(json).ok());
        let objects = [parsed.as_ref().or(nested), Some(properties)].into_iter().flatten().filter_map(Value::as_object);
        Self(objects.flatten().filter_map(|(key, value)| Some((key.trim().to_lowercase(), text(value)?))).collect())
    }

    fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.0.get(*name)).cloned()
    }

    pub fn id(&self) -> Option<String> {
        self.first(&["id", "@id", "source_id", "osm_id"])
    }

    /// In the form `node/123`, however the exporter spelt it.
    pub fn openstreetmap_id(&self) -> Option<String> {
        let id = self.id()?;
        let (kind, number) = match id.split_once('/') {
            Some((kind, number)) => (kind.to_owned(), number),
            None => (self.first(&["@type", "osm_type", "type"])?, id.as_str()),
        };
        ["node", "way", "relation"].contains(&kind.as_str()).then(|| format!("{kind}/{number}"))
    }

    /// `None` without a name.
    pub fn details(&self) -> Option<PlaceDetails> {
        Some(PlaceDetails {
            name: self.first(&["name", "名称", "店名"])?,
            other_names: self.other_names(),
            category: self
                .first(&["category", "类别", "分类"])
                .or_else(|| self.kind())
                .unwrap_or_else(|| "other".into()),
            point: None,
            address: self.first(&["address", "addr:full", "地址"]).or_else(|| self.street_address()),
            district: self.first(&["district", "addr:district", "addr:suburb", "区"]),
            phone: self.first(&["phone", "contact:phone", "电话"]),
            opening_hours: self.first(&["opening_hours", "营业时间"]),
            website: self.first(&["website", "contact:website", "url"]),
        })
    }

    fn kind(&self) -> Option<String> {
        KINDS
            .iter()
            .find_map(|key| self.0.get(*key).map(|kind| if kind == "yes" { (*key).to_owned() } else { kind.clone() }))
    }

    /// `name:en` and `name:zh-hant`, but not `name:etymology`.
    fn other_names(&self) -> BTreeMap<String, String> {
        let is_language = |tag: &&str| tag.split(['-', '_']).next().is_some_and(|code| (2..=3).contains(&code.len()));
        let names = self
            .0
            .iter()
            .filter_map(|(key, name)| Some((key.strip_prefix("name:").filter(is_language)?.to_owned(), name.clone())));
        names.collect()
    }

    fn street_address(&self) -> Option<String> {
        let street = self.first(&["addr:street", "addr:place"])?;
        let number = self.first(&["addr:housenumber"]).unwrap_or_default();
        let is_chinese = street.chars().any(|c| ('\u{4e00}'..='\u{9fff}').contains(&c));
        let line = if is_chinese { format!("{street}{number}") } else { format!("{number} {street}") };
        let parts = [Some(line), self.first(&["addr:city"]), self.first(&["addr:postcode"])];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
