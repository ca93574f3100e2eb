//! Making, editing and closing places, and keeping favourites.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use plaza_commands::Committed;
use plaza_commands::places::{PlaceEdit, PlaceVersion};
use plaza_domain::{Currency, Invalid, PlaceId, Point, place};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{Admin, SignedIn};
use crate::body::{Empty, ids, nullable};
use crate::limits::MANAGE;
use crate::parameters::crs;
use crate::path::Id;
use crate::problem::ApiResult;
use crate::version::{IfMatch, etag};

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(create_place))
        .limit(MANAGE)
        .route(routes!(change_place, close_place))
        .limit(MANAGE)
        .route(routes!(reopen_place))
        .limit(MANAGE)
        .route(routes!(merge_place))
        .route(routes!(add_favorite, remove_favorite))
}

/// A new place needs `name` and `category`. In an edit, a field that is absent stays, and one that is `null` is removed.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "老街面馆", "category": "restaurant", "lat": 30.2501, "lon": 120.1552}))]
pub(super) struct PlaceFields {
    #[serde(default, deserialize_with = "nullable")]
    name: Option<String>,
    /// Names by language tag. An edit replaces them all.
    #[serde(default, deserialize_with = "nullable")]
    other_names: Option<Option<BTreeMap<String, String>>>,
    /// Free text.
    #[serde(default, deserialize_with = "nullable")]
    category: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    lat: Option<Option<f64>>,
    #[serde(default, deserialize_with = "nullable")]
    lon: Option<Option<f64>>,
    /// The system of `lat` and `lon`: `wgs84` (the default), `gcj02` or `bd09`.
    crs: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    address: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    district: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    phone: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    opening_hours: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    website: Option<Option<String>>,
    /// For one person, in minor units of `currency`.
    #[serde(default, deserialize_with = "nullable")]
    average_price: Option<Option<i64>>,
    currency: Option<String>,
    /// From 0 to 5. Only an admin may set it.
    #[serde(default, deserialize_with = "nullable")]
    rating: Option<Option<f64>>,
    #[serde(default, deserialize_with = "nullable")]
    dishes: Option<Option<Vec<String>>>,
    /// More words to find it by, such as its sports or its cuisine.
    #[serde(default, deserialize_with = "nullable")]
    keywords: Option<Option<Vec<String>>>,
    /// Plain text.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(max_length = 5000)]
    description: Option<Option<String>>,
    /// From `POST /v1/images`, or one of its gallery.
    #[serde(default, deserialize_with = "nullable")]
    cover_id: Option<Option<Uuid>>,
    /// Its whole gallery.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(max_items = 50)]
    image_ids: Option<Option<Vec<Uuid>>>,
}

impl PlaceFields {
    pub fn require_new(&self) -> Result<(), Invalid> {
        let missing =
            [("name", &self.name), ("category", &self.category)].into_iter().find(|(_, value)| value.is_none());
        missing.map_or(Ok(()), |(field, _)| Err(Invalid::new(field, "is required")))
    }
}

impl TryFrom<PlaceFields> for PlaceEdit {
    type Error = Invalid;

    fn try_from(fields: PlaceFields) -> Result<Self, Invalid> {
        let crs = crs(&fields.crs)?;
        let point = Point::optional(fields.lat.flatten(), fields.lon.flatten())?;
        if fields.lat.is_some() != fields.lon.is_some() {
            return Err(Invalid::new(
                if fields.lat.is_some() { "lon" } else { "lat" },
                "must be null too, to remove the point",
            ));
        }
        let change = place::PlaceChange {
            name: fields.name,
            other_names: fields.other_names.map(Option::unwrap_or_default),
            category: fields.category,
            point: fields.lat.or(fields.lon).map(|_| point.map(|point| crs.read(point))),
            address: fields.address,
            district: fields.district,
            phone: fields.phone,
            opening_hours: fields.opening_hours,
            website: fields.website,
            average_price: fields.average_price,
            currency: fields.currency.map(|typed| Currency::parse("currency", &typed)).transpose()?,
            rating: fields.rating,
            dishes: fields.dishes.map(Option::unwrap_or_default),
            keywords: fields.keywords.map(Option::unwrap_or_default),
            description: fields.description,
        };
        Ok(Self {
            change,
            cover_id: fields.cover_id.map(|id| id.map(Into::into)),
            image_ids: fields.image_ids.map(ids),
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Versioned {
    id: Uuid,
    /// Also in the `ETag`.
    version: i64,
}

fn versioned(status: StatusCode, done: Committed<PlaceVersion>) -> Response {
    let answer = done.map(|PlaceVersion { id, version }| Versioned { id: id.0, version });
    (etag(done.value.version), Answer::<Versioned>::new(status, answer)).into_response()
}

/// Add a place.
#[utoipa::path(post, path = "/v1/places", tag = "Places", security(("bearer" = ["admin"])), request_body = PlaceFields,
    responses((status = 201, description = "The new place.", body = Versioned)))]
pub(super) async fn create_place(
    State(app): State<Commands>,
    command: Command<Admin, PlaceFields>,
) -> ApiResult<Response> {
    command.body.require_new()?;
    Ok(versioned(
        StatusCode::CREATED,
        app.use_cases.places().create_with(command.context(), command.who.0.id, command.body.try_into()?).await?,
    ))
}

/// Edit a place.
#[utoipa::path(patch, path = "/v1/places/{id}", tag = "Places", security(("bearer" = ["staff"])), request_body = PlaceFields,
    params(("id" = Uuid, Path), ("If-Match" = Option<String>, Header, description = "Its `ETag`. If it has changed since, the answer is 412.")),
    responses((status = 200, description = "Changed.", body = Versioned)))]
pub(super) async fn change_place(
    State(app): State<Commands>,
    Id(id): Id<PlaceId>,
    IfMatch(only_if): IfMatch,
    command: Command<SignedIn, PlaceFields>,
) -> ApiResult<Response> {
    Ok(versioned(
        StatusCode::OK,
        app.use_cases.places().change(command.context(), command.who.0, id, only_if, command.body.try_into()?).await?,
    ))
}

/// Close a place.
///
/// It is no longer found, and its vouchers are no longer sold. Its pending orders are cancelled. Paid vouchers stay
/// valid, and its owners and the admins are told how many there are. Closing it again changes nothing.
#[utoipa::path(delete, path = "/v1/places/{id}", tag = "Places", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("If-Match" = Option<String>, Header, description = "Its `ETag`. If it has changed since, the answer is 412.")),
    responses((status = 204, description = "Closed.")))]
pub(super) async fn close_place(
    State(app): State<Commands>,
    Id(id): Id<PlaceId>,
    IfMatch(only_if): IfMatch,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Response> {
    Ok(versioned(
        StatusCode::NO_CONTENT,
        app.use_cases.places().close(command.context(), command.who.0, id, only_if).await?,
    ))
}

/// Bring back a place that was closed, as it was.
///
/// Refused with `merged`.
#[utoipa::path(post, path = "/v1/places/{id}/reopen", tag = "Places", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "It is open.", body = Versioned)))]
pub(super) async fn reopen_place(
    State(app): State<Commands>,
    Id(id): Id<PlaceId>,
    command: Command<Admin, Empty>,
) -> ApiResult<Response> {
    Ok(versioned(StatusCode::OK, app.use_cases.places().reopen(command.context(), id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Merge {
    /// The place that stays.
    into_id: Uuid,
}

/// Merge a duplicate into another place.
///
/// Its posts and reviews, its vouchers with their orders, and its favourites move there, and its address redirects
/// there. Its staff, API keys, challenges and books do not move. This cannot be undone. Refused with `in_chain` or
/// `merged`.
#[utoipa::path(post, path = "/v1/admin/places/{id}/merge", tag = "Places", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), request_body = Merge, responses((status = 200, description = "The place that stays.", body = Identified)))]
pub(super) async fn merge_place(
    State(app): State<Commands>,
    Id(id): Id<PlaceId>,
    command: Command<Admin, Merge>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.places().merge(command.context(), id, command.body.into_id.into()).await?))
}

/// Make a place one of my favourites. Doing so again changes nothing.
#[utoipa::path(put, path = "/v1/places/{id}/favorite", tag = "Places", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "It is a favourite.", body = Identified)))]
pub(super) async fn add_favorite(
    State(app): State<Commands>,
    Id(id): Id<PlaceId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.places().set_favorite(command.context(), command.who.0.id, id, true).await?))
}

/// Take a place out of my favourites.
#[utoipa::path(delete, path = "/v1/places/{id}/favorite", tag = "Places", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It is no favourite.")))]
pub(super) async fn remove_favorite(
    State(app): State<Commands>,
    Id(id): Id<PlaceId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.places().set_favorite(command.context(), command.who.0.id, id, false).await?))
}
