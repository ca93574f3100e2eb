//! What the guide, and any MCP client, can look up. The tools have no engine, so they cannot change anything.

mod knowledge;
mod offers;
mod output;
mod places;
mod reviews;
mod route;
mod weather;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plaza_clock::Clock;
use plaza_domain::time::Time;
use plaza_domain::{Invalid, Point, UserId};
use plaza_projections::{ReadModels, Seen};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub(crate) use output::{Output, Row, quoted};
pub use weather::OpenMeteo;
pub(crate) use weather::SKIES;

use crate::retrieval::Retrieval;

const MAX_QUERY_CHARS: usize = 8000;

pub struct Tools {
    pub read_models: ReadModels,
    pub retrieval: Retrieval,
    pub weather: Option<OpenMeteo>,
    pub clock: Clock,
    pub timeout: Duration,
}

/// The user on whose behalf a tool reads.
#[derive(Clone, Copy, Default)]
pub struct Asker {
    pub user: Option<UserId>,
    pub seen: Seen,
    pub point: Option<Point>,
}

/// Why a call has no result, in words for the model.
#[derive(Debug)]
pub(crate) enum Failure {
    Refused(String),
    Unavailable(String),
}

impl From<plaza_eventsourcing::Error> for Failure {
    fn from(error: plaza_eventsourcing::Error) -> Self {
        tracing::warn!(%error, "a tool failed");
        Self::Unavailable("this cannot be looked up now".into())
    }
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self::Refused(invalid.to_string())
    }
}

pub(crate) type Outcome = Result<Output, Failure>;

/// A tool's type is the struct of its arguments. The model reads the doc comments of that struct and of its fields.
trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;

    fn run(self, tools: &Tools, asker: Asker) -> impl Future<Output = Outcome> + Send;
}

#[derive(Clone)]
pub(crate) struct Listing {
    pub name: String,
    pub description: String,
    pub schema: Arc<Map<String, Value>>,
}

type Run = for<'a> fn(&'a Tools, Asker, Value) -> BoxFuture<'a, Outcome>;

static ALL: LazyLock<[(Listing, Run); 10]> = LazyLock::new(|| {
    [
        entry::<places::SearchPlaces>(),
        entry::<places::NearbyPlaces>(),
        entry::<places::Details>(),
        entry::<reviews::SearchReviews>(),
        entry::<offers::OpenVouchers>(),
        entry::<offers::OpenChallenges>(),
        entry::<offers::MyOrders>(),
        entry::<knowledge::SearchKnowledge>(),
        entry::<route::Route>(),
        entry::<weather::Weather>(),
    ]
});

fn entry<T: Tool>() -> (Listing, Run) {
    let mut schema =
        SchemaSettings::draft07().with(|it| it.inline_subschemas = true).into_generator().into_root_schema_for::<T>();
    let [description, ..] = ["description", "title", "$schema"].map(|key| schema.remove(key));
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    // Several endpoints refuse a list of types, or a format that they do not know.
    let fields = schema.entry("properties").or_insert(Map::new().into()).as_object_mut();
    for field in fields.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
        field.retain(|key, _| !["format", "default"].contains(&key.as_str()));
        if let Some(first) = field.get("type").and_then(|types| types.get(0)).cloned() {
            field.insert("type".into(), first);
        }
    }
    let description = description.as_ref().and_then(Value::as_str).unwrap_or_default().replace('\n', " ");
    let run: Run = |tools, asker, arguments| {
        let arguments = serde_path_to_error::deserialize::<_, T>(arguments).map_err(|error| {
            Failure::Refused(error.to_string().replace("u32", "a whole number").replace("f64", "a number"))
        });
        async move { arguments?.run(tools, asker).await }.boxed()
    };
    (Listing { name: T::NAME.to_owned(), description, schema: schema.into() }, run)
}

impl Tools {
    pub(crate) fn listings() -> impl Iterator<Item = &'static Listing> {
        ALL.iter().map(|(listing, _)| listing)
    }

    /// Calls a tool by its name. Returns `None` if there is no such tool.
    pub(crate) async fn call(&self, asker: Asker, name: &str, arguments: Value) -> Option<Outcome> {
        let (_, run) = ALL.iter().find(|(listing, _)| listing.name == name)?;
        Some(self.in_time(run(self, asker, arguments)).await)
    }

    pub(crate) async fn in_time(&self, call: impl Future<Output = Outcome>) -> Outcome {
        let late = |_| Err(Failure::Unavailable("the tool did not answer in time".into()));
        tokio::time::timeout(self.timeout, call).await.unwrap_or_else(late)
    }

    /// Formats a time in the site's time zone.
    pub(crate) fn local(&self, at: Time) -> String {
        self.clock.zone().local(at).format("%a %F %R").to_string()
    }
}

/// Treats a blank argument as missing. Models often send an empty string for an argument that they mean to leave out.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn words<'a>(field: &str, text: &'a str) -> Result<&'a str, Invalid> {
    match text.chars().nth(MAX_QUERY_CHARS) {
        Some(_) => Err(Invalid::new(field, format!("must be at most {MAX_QUERY_CHARS} characters long"))),
        None => Ok(text),
    }
}

fn limit(asked: Option<u32>) -> Result<usize, Invalid> {
    let limit = asked.unwrap_or(5) as usize;
    if (1..=20).contains(&limit) { Ok(limit) } else { Err(Invalid::new("limit", "must be from 1 to 20")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_takes_8000_characters_and_gives_twenty_results() {
        assert_eq!([8000, 8001].map(|chars| words("query", &"茶".repeat(chars)).is_ok()), [true, false]);
        assert_eq!([None, Some(0), Some(20), Some(21)].map(|asked| limit(asked).ok()), [Some(5), None, Some(20), None]);
    }
}
