//! The report of places that are likely to be duplicates.

use axum::Json;
use axum::extract::State;
use plaza_domain::{Crs, Invalid};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::places::Place;
use super::reader::calls;
use super::request::{List, Parameters, Seen, page};
use super::{Queries, QueryRoutes};
use crate::access::Admin;
use crate::parameters::number;
use crate::problem::ApiResult;

const DEFAULT_RADIUS_M: f64 = 50.0;
const MAX_RADIUS_M: f64 = 1000.0;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_duplicates))
}

calls! {
    list_duplicates() -> List<Duplicates>;
}

#[derive(Serialize, ToSchema)]
pub struct Duplicates {
    /// The older of the two.
    pub first: Place,
    pub second: Place,
    /// In metres.
    pub distance: f64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DuplicatesQuery {
    /// How far apart the two may be, in metres.
    #[param(value_type = Option<f64>, default = 50, minimum = 0, maximum = 1000)]
    radius: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List the pairs of open places that have the same name and are close together.
///
/// Case, width, traditional characters, spaces and punctuation do not matter.
#[utoipa::path(get, path = "/v1/admin/places/duplicates", tag = "Places", security(("bearer" = ["admin"])), params(DuplicatesQuery),
    responses((status = 200, description = "A page of pairs.", body = List<Duplicates>)))]
pub(super) async fn list_duplicates(
    State(app): State<Queries>,
    _: Admin,
    Seen(seen): Seen,
    Parameters(query): Parameters<DuplicatesQuery>,
) -> ApiResult<Json<List<Duplicates>>> {
    let radius_m = number("radius", &query.radius)?.unwrap_or(DEFAULT_RADIUS_M);
    if !(0.0..=MAX_RADIUS_M).contains(&radius_m) {
        return Err(Invalid::new("radius", format!("must be from 0 to {MAX_RADIUS_M}")).into());
    }
    let found = app.read_models.places().duplicates(seen, radius_m, page(&query.limit, &query.cursor)?).await?;
    Ok(Json(List::of(&found, |pair| {
        let [first, second] = pair.places.each_ref().map(|place| Place::new(place, Crs::Wgs84, app.clock.site_time()));
        Duplicates { first, second, distance: pair.distance_m }
    })))
}
