//! Reading places.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use plaza_domain::place::{self, PlaceDetails};
use plaza_domain::time::Time;
use plaza_domain::{PlaceId, Point};
use plaza_projections::places::PlaceView;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::Queries;
use super::request::{List, Parameters, Seen, given, page};
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

#[derive(Serialize, ToSchema)]
pub(super) struct Place {
    id: Uuid,
    name: String,
    /// Names by language tag.
    other_names: BTreeMap<String, String>,
    category: String,
    lat: Option<f64>,
    lon: Option<f64>,
    address: Option<String>,
    district: Option<String>,
    phone: Option<String>,
    opening_hours: Option<String>,
    website: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    created_at: Time,
}

impl From<PlaceView> for Place {
    fn from(view: PlaceView) -> Self {
        let PlaceDetails { name, other_names, category, point, address, district, phone, opening_hours, website } =
            view.details;
        let (id, created_at, lat, lon) = (view.id.0, view.created_at, point.map(Point::lat), point.map(Point::lon));
        Self { id, name, other_names, category, lat, lon, address, district, phone, opening_hours, website, created_at }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PlacesQuery {
    /// In any letter case.
    category: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List places, oldest first.
#[utoipa::path(get, path = "/v1/places", tag = "Places", security(()), params(PlacesQuery),
    responses((status = 200, description = "A page of places.", body = List<Place>)))]
pub(super) async fn list_places(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Parameters(query): Parameters<PlacesQuery>,
) -> ApiResult<Json<List<Place>>> {
    let category = given(&query.category).map(|typed| place::category("category", typed)).transpose()?;
    let places = app.read_models.places.list(seen, category.as_deref(), page(&query.limit, &query.cursor)?).await?;
    Ok(Json(places.into()))
}

/// One place.
#[utoipa::path(get, path = "/v1/places/{id}", tag = "Places", security(()), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The place.", body = Place)))]
pub(super) async fn get_place(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<PlaceId>,
) -> ApiResult<Json<Place>> {
    Ok(Json(app.read_models.places.get(seen, id).await?.ok_or_else(|| Problem::not_found("place"))?.into()))
}
