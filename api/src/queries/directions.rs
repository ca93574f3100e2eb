//! Links to a place in map applications.

use axum::Json;
use axum::extract::State;
use plaza_domain::{PlaceId, directions};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::Seen;
use super::{Queries, QueryRoutes};
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_directions))
}

calls! {
    get_directions(place: Uuid) -> Directions;
}

/// Each URL has the coordinates that its application expects.
#[derive(Serialize, ToSchema)]
pub struct Directions {
    pub amap: String,
    pub baidu: String,
    pub apple: String,
    pub google: String,
}

/// Links that open a place in Amap, Baidu Maps, Apple Maps and Google Maps.
///
/// A place without a point has none.
#[utoipa::path(get, path = "/v1/places/{id}/directions", tag = "Places", security(()), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The links.", body = Directions)))]
pub(super) async fn get_directions(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<PlaceId>,
) -> ApiResult<Json<Directions>> {
    let place = app.read_models.places().get(seen, id).await?.ok_or_else(|| Problem::not_found("place"))?;
    let links = directions::Directions::to(&place.details, app.phone_region.code() == "CN");
    let directions::Directions { amap, baidu, apple, google } = links.ok_or_else(|| Problem::not_found("point"))?;
    Ok(Json(Directions { amap, baidu, apple, google }))
}
