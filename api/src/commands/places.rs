//! Making places.

use std::collections::BTreeMap;

use axum::extract::State;
use plaza_domain::place::PlaceDetails;
use plaza_domain::{Invalid, Point};
use serde::Deserialize;
use utoipa::ToSchema;

use super::Commands;
use super::answer::{Answer, Identified};
use super::request::Command;
use crate::access::Admin;
use crate::problem::ApiResult;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "老街面馆", "category": "restaurant", "lat": 30.2501, "lon": 120.1552}))]
pub(super) struct NewPlace {
    name: String,
    /// Names by language tag.
    other_names: Option<BTreeMap<String, String>>,
    /// Free text.
    category: String,
    lat: Option<f64>,
    lon: Option<f64>,
    /// The system of `lat` and `lon`: `wgs84`.
    crs: Option<String>,
    address: Option<String>,
    district: Option<String>,
    phone: Option<String>,
    opening_hours: Option<String>,
    website: Option<String>,
}

impl TryFrom<NewPlace> for PlaceDetails {
    type Error = Invalid;

    fn try_from(place: NewPlace) -> Result<Self, Invalid> {
        let NewPlace { name, other_names, category, lat, lon, crs, address, district, phone, opening_hours, website } =
            place;
        if crs.is_some_and(|crs| !crs.eq_ignore_ascii_case("wgs84")) {
            return Err(Invalid::new("crs", "must be wgs84"));
        }
        let (other_names, point) = (other_names.unwrap_or_default(), Point::optional(lat, lon)?);
        Ok(Self { name, other_names, category, point, address, district, phone, opening_hours, website })
    }
}

/// Add a place.
#[utoipa::path(post, path = "/v1/places", tag = "Places", security(("bearer" = ["admin"])), request_body = NewPlace,
    responses((status = 201, description = "The new place.", body = Identified)))]
pub(super) async fn create_place(
    State(app): State<Commands>,
    command: Command<Admin, NewPlace>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::created(app.use_cases.places.create(command.context(), command.body.try_into()?).await?))
}
