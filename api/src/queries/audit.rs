//! Reading the event log, for audits.

use axum::Json;
use axum::extract::State;
use plaza_domain::Invalid;
use plaza_eventsourcing::history::{History, Moment};
pub use plaza_eventsourcing::log::audit::Entry;
use plaza_eventsourcing::log::audit::Filter;
use plaza_eventsourcing::{AggregateKind, AnyState};
use plaza_projections::history;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, Parameters, given, page};
use super::{Queries, QueryRoutes};
use crate::access::Admin;
use crate::parameters::{id, text};
use crate::path::PathValues;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_stream)).route(routes!(list_events)).route(routes!(list_causes))
}

calls! {
    get_stream(kind: String, id: Uuid) -> Stream;
    list_events() -> List<StoredEvent>;
    list_causes(position: i64) -> List<StoredEvent>;
}

/// A row of the table `events`, as it is stored.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Object)]
pub struct StoredEvent(pub Entry);

impl From<Entry> for StoredEvent {
    fn from(entry: Entry) -> Self {
        Self(entry)
    }
}

#[derive(Serialize, ToSchema)]
pub struct Stream {
    /// The position that this is as of. Send it as `at` with the next pages.
    pub position: i64,
    /// On the first page only. Its form may change between releases.
    #[schema(value_type = Option<Object>)]
    pub state: Option<AnyState>,
    #[serde(flatten)]
    #[schema(inline)]
    pub events: List<StoredEvent>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct StreamQuery {
    /// A position, or an RFC 3339 time. The default is now.
    at: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct EventsQuery {
    /// Of the aggregate, such as `order`.
    r#type: Option<String>,
    /// Such as `OrderPaid`.
    event_type: Option<String>,
    /// Such as `user:ID`, or its part before or after the colon.
    actor: Option<String>,
    #[param(value_type = Option<Uuid>)]
    correlation_id: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// An aggregate's events, who caused each, and its state at any position or time.
#[utoipa::path(get, path = "/v1/admin/streams/{type}/{id}", tag = "Operators", security(("bearer" = ["admin"])),
    params(("type" = String, Path, example = "order"), ("id" = Uuid, Path), StreamQuery),
    responses((status = 200, description = "Its state, and a page of its events, oldest first.", body = Stream)))]
pub(super) async fn get_stream(
    State(app): State<Queries>,
    _: Admin,
    PathValues(path): PathValues<(String, Uuid)>,
    Parameters(query): Parameters<StreamQuery>,
) -> ApiResult<Json<Stream>> {
    let (kind, id) = path.ok_or_else(|| Problem::not_found("stream"))?;
    let at = given(&query.at)
        .map(|typed| typed.parse::<Moment>().map_err(|reason| Invalid::new("at", reason)))
        .transpose()?;
    let page = page(&query.limit, &query.cursor)?;
    let history = History::of(&app.stores.log, aggregate(&app, &kind)?, id, at).await?;
    let history =
        history.ok_or_else(|| Problem::not_found(if at.is_some() { "stream at that moment" } else { "stream" }))?;
    let state = match page.after {
        None => Some(history.state::<Problem>(|_| Ok(())).await?),
        Some(_) => None,
    };
    Ok(Json(Stream { position: history.position, state, events: history::events(&history, page).await?.into() }))
}

/// List the log's events, newest first.
///
/// A filter looks at 20,000 for one page, so a page may be short. Go on until `next` is `null`.
#[utoipa::path(get, path = "/v1/admin/events", tag = "Operators", security(("bearer" = ["admin"])), params(EventsQuery),
    responses((status = 200, description = "A page of them.", body = List<StoredEvent>)))]
pub(super) async fn list_events(
    State(app): State<Queries>,
    _: Admin,
    Parameters(query): Parameters<EventsQuery>,
) -> ApiResult<Json<List<StoredEvent>>> {
    let kind = given(&query.r#type).map(|typed| aggregate(&app, typed)).transpose()?;
    let filter = Filter {
        aggregate_type: kind.map(AggregateKind::name),
        aggregate_id: None,
        event_type: given(&query.event_type).map(|typed| app.catalogue.event_type("event_type", typed)).transpose()?,
        actor: text("actor", &query.actor)?,
        correlation_id: id("correlation_id", &query.correlation_id)?,
    };
    Ok(Json(history::latest(&app.stores.log, &filter, page(&query.limit, &query.cursor)?).await?.into()))
}

/// The chain of causes that ends in an event.
///
/// It has the event, those that were committed with it for the same request, and the same for the event that a reactor
/// did this for, and so on back to a request. They come oldest first, at most 100 for each of 20 steps.
#[utoipa::path(get, path = "/v1/admin/events/{position}/causes", tag = "Operators", security(("bearer" = ["admin"])),
    params(("position" = i64, Path)), responses((status = 200, description = "All of them.", body = List<StoredEvent>)))]
pub(super) async fn list_causes(
    State(app): State<Queries>,
    _: Admin,
    PathValues(position): PathValues<i64>,
) -> ApiResult<Json<List<StoredEvent>>> {
    let position = position.ok_or_else(|| Problem::not_found("event"))?;
    let chain = history::causes(&app.stores.log, position).await?;
    (!chain.items.is_empty()).then(|| Json(chain.into())).ok_or_else(|| Problem::not_found("event"))
}

fn aggregate(app: &Queries, typed: &str) -> Result<AggregateKind, Invalid> {
    app.application.aggregates().named(typed).map_err(|reason| Invalid::new("type", reason))
}
