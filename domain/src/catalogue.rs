//! Every event that this build writes, with a JSON Schema that is generated from its type.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use plaza_eventsourcing::{Decide, Versions};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::Invalid;

#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    pub aggregate_type: &'static str,
    pub event_type: String,
    pub event_version: &'static str,
    /// The JSON Schema of the event's payload. It refers to no other schema.
    pub schema: Value,
}

/// The events of the registered aggregates. Their schemas are generated when they are first needed.
#[derive(Clone, Default)]
pub struct Catalogue {
    aggregates: BTreeMap<&'static str, fn() -> Vec<Listing>>,
    listings: OnceLock<Vec<Listing>>,
}

impl Catalogue {
    pub fn add<A: Decide<Event: JsonSchema + Versions>>(&mut self) {
        self.aggregates.insert(A::TYPE, Listing::of::<A>);
        self.listings.take();
    }

    /// Returns every type of event, in the order of the aggregates' names.
    pub fn listings(&self) -> &[Listing] {
        self.listings.get_or_init(|| self.aggregates.values().flat_map(|listings| listings()).collect())
    }

    /// Parses an event type that is written as `OrderPaid` or `order.OrderPaid`, and returns the form `OrderPaid`.
    pub fn event_type(&self, field: &str, typed: &str) -> Result<String, Invalid> {
        let (aggregate, event) =
            typed.trim().split_once('.').map_or((None, typed.trim()), |(of, event)| (Some(of), event));
        let known = self.listings().iter().find(|known| {
            known.event_type.eq_ignore_ascii_case(event)
                && aggregate.is_none_or(|aggregate| known.aggregate_type.eq_ignore_ascii_case(aggregate))
        });
        let unknown =
            || Invalid::new(field, "must be one of those that `plaza events catalogue` lists, such as OrderPaid");
        known.map(|known| known.event_type.clone()).ok_or_else(unknown)
    }

    /// Parses a list of event patterns, each written as `order.OrderPaid`, `order.*` or `*`. The aggregate type may be
    /// left out of the first form.
    pub fn choice(&self, field: &str, typed: &[String]) -> Result<Vec<String>, Invalid> {
        let read = |typed: &String| {
            let patterns = self.listings().iter().flat_map(|Listing { aggregate_type, event_type, .. }| {
                let one = format!("{aggregate_type}.{event_type}");
                let all = format!("{aggregate_type}.*");
                [(event_type.clone(), one.clone()), (one.clone(), one), (all.clone(), all), ("*".into(), "*".into())]
            });
            let found = patterns.into_iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(typed.trim()));
            let reason =
                || format!("{typed:.60} is not *, a type such as order.*, or an event such as order.OrderPaid");
            found.map(|(_, pattern)| pattern).ok_or_else(|| Invalid::new(field, reason()))
        };
        if !(1..=200).contains(&typed.len()) {
            return Err(Invalid::new(field, "must have 1 to 200 entries"));
        }
        typed.iter().map(read).collect::<Result<BTreeSet<_>, _>>().map(Vec::from_iter)
    }
}

impl Listing {
    fn of<A: Decide<Event: JsonSchema + Versions>>() -> Vec<Self> {
        let settings =
            SchemaSettings::draft2020_12().for_serialize().with(|settings| settings.inline_subschemas = true);
        let mut shared = settings.into_generator().into_root_schema_for::<A::Event>();
        let variants: Vec<Map<String, Value>> =
            shared.remove("oneOf").and_then(|variants| serde_json::from_value(variants).ok()).unwrap_or_default();
        let listings = variants.into_iter().map(|variant| {
            let mut schema = shared.clone().to_value();
            merge(&mut schema, Value::Object(variant));
            let event_type = schema["properties"]["type"]["const"].as_str().unwrap_or_default().to_owned();
            schema["title"] = event_type.clone().into();
            Self { aggregate_type: A::TYPE, event_version: A::Event::version_of(&event_type), event_type, schema }
        });
        listings.collect()
    }
}

/// Adds one variant's keywords to those that all of an enum's variants share.
fn merge(shared: &mut Value, own: Value) {
    match (shared, own) {
        (Value::Object(shared), Value::Object(own)) => {
            own.into_iter().for_each(|(key, value)| merge(shared.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(shared), Value::Array(own)) => shared.extend(own),
        (shared, own) => *shared = own,
    }
}
