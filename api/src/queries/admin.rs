//! Queries for operators: the status of the projections, and the dead letters.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_eventsourcing::effects;
use plaza_eventsourcing::projection::requests;
use plaza_eventsourcing::reactor::{self, DeadLetters};
use plaza_eventsourcing::status::{self, Status};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters};
use super::{Queries, QueryRoutes};
use crate::access::Admin;
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_projections)).route(routes!(list_dead_letters))
}

calls! {
    list_projections() -> List<Projection>;
    are_effects_paused() -> bool;
    list_dead_letters() -> List<DeadLetter>;
}

#[derive(Serialize, ToSchema)]
pub struct Projection {
    pub name: String,
    /// The address of the node that it lives in, if it does.
    pub node: Option<String>,
    /// `null` while it has no live generation, or its store does not answer.
    pub position: Option<i64>,
    /// In events.
    pub lag: Option<i64>,
    /// The position of a rebuild that has begun and not yet taken over.
    pub rebuilt_to: Option<i64>,
    /// Why it is not moving.
    pub error: Option<String>,
    /// The last that was asked for through the API.
    pub rebuild: Option<Rebuild>,
}

#[derive(Serialize, ToSchema)]
pub struct Rebuild {
    #[schema(value_type = String, format = DateTime)]
    pub asked_at: Time,
    /// `null` while it waits for a worker, or runs.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Time>,
    /// Why it failed. The read model then stays as it was.
    pub error: Option<String>,
}

impl Projection {
    fn new(status: &status::Projection, requests: &[requests::Request]) -> Self {
        let status::Projection { name, node, position, lag, rebuilt_to, error } = status.clone();
        let request = requests.iter().find(|request| request.name == name);
        let rebuild =
            request.map(|it| Rebuild { asked_at: it.asked_at, ended_at: it.ended_at, error: it.error.clone() });
        Self { name, node, position, lag, rebuilt_to, error, rebuild }
    }
}

/// A reactor's work that kept failing, and is parked.
#[derive(Serialize, ToSchema)]
pub struct DeadLetter {
    pub id: Uuid,
    pub reactor: String,
    /// Of the event that called for the work.
    pub position: i64,
    pub aggregate_type: String,
    pub aggregate_id: Uuid,
    pub event_type: String,
    pub attempts: i32,
    pub error: String,
    #[schema(value_type = String, format = DateTime)]
    pub parked_at: Time,
    /// The same aggregate's later work, which waits for this.
    pub waiting_behind: i64,
}

impl From<reactor::DeadLetter> for DeadLetter {
    fn from(letter: reactor::DeadLetter) -> Self {
        Self {
            id: letter.id,
            reactor: letter.reactor,
            position: letter.position,
            aggregate_type: letter.aggregate_type,
            aggregate_id: letter.aggregate_id,
            event_type: letter.event_type,
            attempts: letter.attempts,
            error: letter.error,
            parked_at: letter.parked_at,
            waiting_behind: letter.waiting_behind,
        }
    }
}

/// List the projections, with their lag and errors.
#[utoipa::path(get, path = "/v1/admin/projections", tag = "Operators", security(("bearer" = ["admin"])),
    responses((status = 200, description = "All of them.", body = List<Projection>)))]
pub(super) async fn list_projections(State(app): State<Queries>, _: Admin) -> ApiResult<Json<List<Projection>>> {
    let requests = requests::all(&app.stores.pool).await?;
    let all = plaza_projections::Page { items: Status::read(&app.application).await?.projections, next: None::<i64> };
    Ok(Json(List::of(&all, |status| Projection::new(status, &requests))))
}

/// Tells an admin's overview whether outside effects are paused. It is not a route.
async fn are_effects_paused(State(app): State<Queries>, _: Admin) -> ApiResult<Json<bool>> {
    Ok(Json(effects::paused(&app.stores.pool).await?.is_some()))
}

/// List the dead letters, oldest first.
#[utoipa::path(get, path = "/v1/admin/dead-letters", tag = "Operators", security(("bearer" = ["admin"])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<DeadLetter>)))]
pub(super) async fn list_dead_letters(
    State(app): State<Queries>,
    _: Admin,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<DeadLetter>>> {
    let page = query.page()?;
    let letters = DeadLetters(app.stores.pool.clone()).list(page.after.unwrap_or(0), page.rows()).await?;
    Ok(Json(page.page(letters, |letter| letter.number).into()))
}
