//! The admin pages for the event log: the newest events, and the history of one aggregate.

use std::collections::BTreeMap;
use std::ops::Deref;

use askama::Template;
use axum::extract::Path;
use plaza_api::queries::List;
use plaza_api::queries::audit::{Entry, StoredEvent, Stream};
use serde_json::Value;
use uuid::Uuid;

use crate::failure::{Failure, Page, go, show};
use crate::visit::{Api, Id, SiteStaff, Visit};

/// The most fields to show of a state or a payload. A limit is needed because the stock of a large sale has a field for
/// each buyer.
const MAX_FIELDS: usize = 200;
/// The names of the fields that hold another aggregate's id, each with that aggregate's type.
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

/// A stored event, with its JSON parsed.
struct Event {
    entry: Entry,
    data: Value,
    metadata: Value,
}

impl Deref for Event {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

impl Event {
    fn new(StoredEvent(entry): StoredEvent) -> Self {
        let data = serde_json::from_str(entry.payload.get()).unwrap_or_default();
        let metadata = serde_json::from_str(entry.metadata.get()).unwrap_or_default();
        Self { entry, data, metadata }
    }

    fn link(&self) -> String {
        format!("/admin/streams/{}/{}?at={}", self.aggregate_type, self.aggregate_id, self.position)
    }

    fn meta(&self, name: &str) -> &str {
        self.metadata[name].as_str().unwrap_or_default()
    }

    /// Returns who caused the event. Only the end of an id is shown, because a version 7 UUID starts with a timestamp.
    fn actor(&self) -> String {
        match self.meta("actor").split_once(':') {
            Some((kind, id)) if id.parse::<Uuid>().is_ok() => format!("{kind} {}", short(id)),
            _ => self.meta("actor").replace(':', " "),
        }
    }

    fn subject(&self) -> String {
        format!("{} {}", self.aggregate_type, short(&self.aggregate_id))
    }

    /// If a reactor caused this event, returns the position of the event that triggered the reactor.
    fn cause(&self) -> Option<i64> {
        self.meta("causation_id").parse().ok()
    }

    fn fields(&self) -> Vec<Field> {
        fields(&self.data, &self.data)
    }
}

fn short(id: &str) -> &str {
    id.get(id.len().saturating_sub(6)..).unwrap_or(id)
}

struct Field {
    name: String,
    /// The current value. It is empty if the field was removed.
    value: String,
    /// The previous value, if the selected event changed the field. It is an empty string for a new field.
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

/// Lists the fields of a state. The fields that differ from `before` come first.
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

pub(super) async fn events(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let filters = ["type", "event_type", "actor", "correlation_id", "cursor"];
    let events = v.passing(api.list_events().with("limit", 30), &filters).await?;
    show(EventsPage { v, events: events.map(Event::new) })
}

#[derive(Template)]
#[template(path = "admin/timeline.html")]
struct TimelinePage {
    v: Visit,
    steps: List<Event>,
    /// The log position of the selected event.
    at: i64,
    state: Vec<Field>,
    causes: Vec<Event>,
}

pub(super) async fn timeline(
    SiteStaff(v): SiteStaff,
    Api(api): Api,
    Id(id): Id,
    Path((kind, _)): Path<(String, String)>,
) -> Page {
    let stream = api.get_stream(aggregate_type(&kind)?, id);
    let steps = v.paged(stream.clone().with("limit", 50)).await?.events.map(Event::new);
    let chosen = v.parameter("at").parse().ok().filter(|at| *at > 0);
    let at: i64 = chosen.or(steps.items.last().map(|step| step.position)).ok_or(Failure::NOT_FOUND)?;
    let stream_at = |position: i64| stream.clone().with("limit", 1).with("at", position);
    let (now, before, causes) = futures_util::try_join!(
        stream_at(at).into_future(),
        stream_at(at - 1).optional(),
        api.list_causes(at).into_future(),
    )?;
    let state_of = |stream: Stream| serde_json::to_value(stream.state).unwrap_or_default();
    let state = fields(&state_of(now), &before.map(state_of).unwrap_or_default());
    show(TimelinePage { v, steps, at, state, causes: causes.map(Event::new).items })
}

/// Redirects from the search form to the timeline of the aggregate that the form names.
pub(super) async fn find(SiteStaff(v): SiteStaff) -> Page {
    let id: Uuid = v.parameter("id").parse().map_err(|_| Failure::NOT_FOUND)?;
    go(&format!("/admin/streams/{}/{id}", aggregate_type(v.parameter("type"))?))
}

/// Normalises an aggregate type that the user typed, and checks that it is safe to put in a path. The API checks
/// whether the type exists.
fn aggregate_type(typed: &str) -> Result<String, Failure> {
    let name = typed.trim().to_ascii_lowercase();
    let is_plain = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    is_plain.then_some(name).ok_or(Failure::NOT_FOUND)
}
