//! `plaza events catalogue`. Its text output is the page `docs/catalogue.md`.

use anyhow::Result;
use plaza_domain::catalogue::Listing;
use plaza_eventsourcing::cli::Output;
use serde_json::Value;

use crate::features;

const HEAD: &str = "# Event catalogue

`plaza events catalogue` generates this page from the types. With `--json` it gives each payload's JSON Schema, as in \
[catalogue.json](catalogue.json). Every payload also has `type`, its event's name. A `?` marks a field that may be \
absent or `null`.

| Aggregate | Event | Version | Means | Fields |
|---|---|--:|---|---|";

pub(super) fn print(output: Output) -> Result<()> {
    let listings = features::all().catalogue.listings();
    let rows = listings.iter().map(|Listing { aggregate_type, event_type, event_version, schema }| {
        let means = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
        format!("\n| `{aggregate_type}` | `{event_type}` | {event_version} | {means} | {} |", fields(schema))
    });
    output.print(&listings, HEAD.to_owned() + &rows.collect::<String>())
}

fn fields(schema: &Value) -> String {
    let has = |list: &Value, item: &str| list.as_array().is_some_and(|list| list.contains(&item.into()));
    let properties = schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "type");
    let fields = properties.map(|(name, field)| {
        let mark = if has(&schema["required"], name) && !has(&field["type"], "null") { "" } else { "?" };
        match fields(field) {
            inner if inner.is_empty() => format!("`{name}`{mark}"),
            inner => format!("`{name}`{mark} ({inner})"),
        }
    });
    fields.collect::<Vec<_>>().join(", ")
}
