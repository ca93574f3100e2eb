//! The log itself: its newest events, and one aggregate's past.

use std::collections::BTreeMap;

use askama::Template;
use axum::extract::Path;
use plaza_domain::time::Time;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use crate::failure::{Failure, Page, go, show};
use crate::views::List;
use crate::visit::{Admin, Id, Visit};

/// Of a state or a payload. A large sale's stock has one for each buyer.
const MAX_FIELDS: usize = 200;
/// The fields that name another aggregate, and its type.
const REFERENCES: [(&str, &str); 8] = [
    ("order", "order"),
    ("order_id", "order"),
    ("place_id", "place"),
    ("voucher_id", "voucher"),
    ("challenge_id", "challenge"),
    ("post_id", "post"),
    ("user_id", "account"),
    ("buyer", "account"),
];

#[derive(Deserialize)]
struct Event {
    position: i64,
    recorded_at: Time,
    aggregate_type: String,
    aggregate_id: String,
    sequence: i64,
    event_type: String,
    payload: Value,
    metadata: BTreeMap<String, String>,
}

impl Event {
    fn link(&self) -> String {
        format!("/admin/streams/{}/{}?at={}", self.aggregate_type, self.aggregate_id, self.position)
    }

    fn meta(&self, name: &str) -> &str {
        self.metadata.get(name).map_or("", String::as_str)
    }

    /// The end of an id tells it from others, as its start is a time.
    fn actor(&self) -> String {
        match self.meta("actor").split_once(':') {
            Some((kind, id)) if id.parse::<Uuid>().is_ok() => format!("{kind} {}", short(id)),
            _ => self.meta("actor").replace(':', " "),
        }
    }

    fn subject(&self) -> String {
        format!("{} {}", self.aggregate_type, short(&self.aggregate_id))
    }

    /// The event that a reactor did this for.
    fn cause(&self) -> Option<i64> {
        self.meta("causation_id").parse().ok()
    }

    fn fields(&self) -> Vec<Field> {
        fields(&self.payload, &self.payload)
    }
}

fn short(id: &str) -> &str {
    id.get(id.len().saturating_sub(6)..).unwrap_or(id)
}

struct Field {
    name: String,
    /// Empty if it is gone.
    value: String,
    /// If this step changed it. Empty if it is new.
    before: Option<String>,
}

impl Field {
    fn link(&self) -> Option<String> {
        let (_, kind) = REFERENCES.iter().find(|(name, _)| self.name.rsplit('.').next() == Some(name))?;
        Some(format!("/admin/streams/{kind}/{}", self.value.parse::<Uuid>().ok()?))
    }
}

fn flatten(name: String, value: &Value, into: &mut BTreeMap<String, String>) {
    let inner = |key: &dyn std::fmt::Display| if name.is_empty() { key.to_string() } else { format!("{name}.{key}") };
    match value {
        Value::Null => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| flatten(inner(key), value, into)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, value)| flatten(inner(&index), value, into)),
        _ => _ = into.insert(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
    }
}

/// Those that changed come first.
fn fields(now: &Value, before: &Value) -> Vec<Field> {
    let [now, mut before] = [now, before].map(|value| {
        let mut flat = BTreeMap::new();
        flatten(String::new(), value, &mut flat);
        flat
    });
    let mut fields = Vec::from_iter(now.into_iter().map(|(name, value)| {
        let before = Some(before.remove(&name).unwrap_or_default()).filter(|before| *before != value);
        Field { name, value, before }
    }));
    fields.extend(before.into_iter().map(|(name, before)| Field { name, value: String::new(), before: Some(before) }));
    fields.sort_by_key(|field| field.before.is_none());
    fields.truncate(MAX_FIELDS);
    fields
}

#[derive(Template)]
#[template(path = "admin/events.html")]
struct EventsPage {
    v: Visit,
    events: List<Event>,
}

pub(super) async fn events(Admin(v): Admin) -> Page {
    let filters = ["type", "event_type", "actor", "correlation_id", "cursor"];
    show(EventsPage { events: v.api.get(v.passing("/v1/admin/events?limit=30", &filters)).await?, v })
}

#[derive(Deserialize)]
struct Past {
    state: Value,
}

#[derive(Template)]
#[template(path = "admin/timeline.html")]
struct TimelinePage {
    v: Visit,
    steps: List<Event>,
    /// The position of the step that is shown.
    at: i64,
    state: Vec<Field>,
    causes: Vec<Event>,
}

pub(super) async fn timeline(Admin(v): Admin, Id(id): Id, Path((kind, _)): Path<(String, String)>) -> Page {
    let stream = format!("/v1/admin/streams/{}/{id}", aggregate_type(&kind)?);
    let steps: List<Event> = v.api.get(v.passing(format!("{stream}?limit=50"), &["cursor"])).await?;
    let chosen = v.parameter("at").parse().ok().filter(|at| *at > 0);
    let at: i64 = chosen.or(steps.items.last().map(|step| step.position)).ok_or(Failure::NOT_FOUND)?;
    let (now, before, causes) = futures_util::try_join!(
        v.api.get::<Past>(format!("{stream}?limit=1&at={at}")),
        v.api.find::<Past>(format!("{stream}?limit=1&at={}", at - 1)),
        v.api.get::<List<Event>>(format!("/v1/admin/events/{at}/causes")),
    )?;
    let state = fields(&now.state, &before.map_or(Value::Null, |past| past.state));
    show(TimelinePage { v, steps, at, state, causes: causes.items })
}

/// Leads from a form to a timeline.
pub(super) async fn find(Admin(v): Admin) -> Page {
    let id: Uuid = v.parameter("id").parse().map_err(|_| Failure::NOT_FOUND)?;
    go(&format!("/admin/streams/{}/{id}", aggregate_type(v.parameter("type"))?))
}

/// Makes a typed name safe to be part of a path. The API says whether there is such a type.
fn aggregate_type(typed: &str) -> Result<String, Failure> {
    let name = typed.trim().to_ascii_lowercase();
    let is_plain = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    is_plain.then_some(name).ok_or(Failure::NOT_FOUND)
}
