//! Reading places.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use plaza_clock::{SiteTime, hours};
use plaza_domain::staff::StaffRole;
use plaza_domain::time::Time;
use plaza_domain::{Crs, Language, PlaceId, Point, category};
use plaza_projections::places::{self, Found, PlaceView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Seen, page};
use super::{Queries, QueryRoutes};
use crate::access::{Admin, Finance, SignedIn};
use crate::parameters::{Parameters, around, crs, text};
use crate::path::Id;
use crate::picture::Image;
use crate::problem::{ApiResult, Problem};
use crate::version::{ETag, etag};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_places))
        .route(routes!(get_place))
        .route(routes!(get_closed_place))
        .route(routes!(list_closed_places))
        .route(routes!(list_categories))
        .route(routes!(list_favorites))
        .exported()
        .route(routes!(get_favorite))
}

calls! {
    get_place(id: Uuid) -> Place;
    where_merged(id: Uuid) -> Option<Uuid>;
    get_closed_place(id: Uuid) -> Place;
    get_place_for_finance(id: Uuid) -> Place;
    list_closed_places() -> List<Place>;
    list_categories() -> List<Category>;
    list_favorites() -> List<Place>;
    get_favorite(place: Uuid) -> Favorite;
}

#[derive(Default, Serialize, ToSchema)]
pub struct Place {
    pub id: Uuid,
    pub name: String,
    /// Names by language tag.
    pub other_names: BTreeMap<String, String>,
    pub category: String,
    pub lat: Option<f64>,
    pub lon: Option<f64>,
    /// The system of `lat` and `lon`: `wgs84`, `gcj02` or `bd09`.
    pub crs: &'static str,
    /// In metres, in a list around a point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distance: Option<f64>,
    pub address: Option<String>,
    /// As it was given, or else from the place's point or address.
    pub district: Option<String>,
    pub phone: Option<String>,
    pub opening_hours: Option<String>,
    /// By its opening hours. `null` if it has none, or if they are not understood.
    pub open_now: Option<bool>,
    pub website: Option<String>,
    /// For one person, in minor units.
    pub average_price: Option<i64>,
    pub currency: Option<String>,
    /// From 0 to 5: the mean of its reviews, or without any the one that an admin or an import gave it.
    pub rating: Option<f64>,
    /// How many people's reviews count.
    pub review_count: u32,
    /// How many of them gave 1, 2, 3, 4 and 5 stars.
    #[schema(value_type = Vec<u32>)]
    pub rating_counts: [u32; 5],
    pub dishes: Vec<String>,
    pub keywords: Vec<String>,
    /// Plain text.
    pub description: Option<String>,
    pub cover: Option<Image>,
    /// Its gallery.
    pub images: Vec<Image>,
    pub chain_id: Option<Uuid>,
    /// As in its `ETag`.
    pub version: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Time,
}

impl Place {
    pub(super) fn new(view: &PlaceView, crs: Crs, now: SiteTime) -> Self {
        let details = &view.details;
        let point = view.details.point.map(|point| crs.write(point));
        Self {
            id: view.id.0,
            name: details.name.clone(),
            other_names: details.other_names.clone(),
            category: details.category.clone(),
            lat: point.map(Point::lat),
            lon: point.map(Point::lon),
            crs: crs.into(),
            distance: None,
            address: details.address.clone(),
            district: details.known_district().map(str::to_owned),
            phone: details.phone.clone(),
            opening_hours: details.opening_hours.clone(),
            open_now: hours::is_open(details.opening_hours.as_deref(), now),
            website: details.website.clone(),
            average_price: details.average_price.map(|price| price.amount),
            currency: details.average_price.as_ref().map(|price| price.currency.into()),
            rating: view.rating(),
            review_count: view.reviewers,
            dishes: details.dishes.clone(),
            keywords: details.keywords.clone(),
            rating_counts: view.rating_counts.map(i32::unsigned_abs),
            description: details.description.clone(),
            cover: details.cover.map(Into::into),
            images: details.images.iter().map(|picture| (*picture).into()).collect(),
            chain_id: view.chain_id,
            version: view.version,
            created_at: view.created_at,
            updated_at: view.updated_at,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Category {
    pub name: String,
    /// The category's name in English, which is `name` itself if Plaza does not know the category.
    pub english: String,
    /// The same in Chinese.
    pub chinese: String,
    /// Of its places.
    pub count: i64,
}

impl From<places::Category> for Category {
    fn from(category: places::Category) -> Self {
        let [english, chinese] =
            [Language::English, Language::Chinese].map(|it| category::Category::label(&category.name, it));
        Self { name: category.name, english, chinese, count: category.places }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PlaceQuery {
    /// The system of the answer's point: `wgs84` (the default), `gcj02` or `bd09`.
    crs: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PlacesQuery {
    /// Case, width, accents and traditional characters do not matter.
    category: Option<String>,
    #[param(value_type = Option<f64>, minimum = -90, maximum = 90)]
    lat: Option<String>,
    #[param(value_type = Option<f64>, minimum = -180, maximum = 180)]
    lon: Option<String>,
    /// In metres. Without it, there is no limit.
    #[param(value_type = Option<f64>, minimum = 0)]
    radius: Option<String>,
    /// The system of `lat` and `lon`, and of the answer's points: `wgs84` (the default), `gcj02` or `bd09`.
    crs: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PointsQuery {
    /// The system of the answer's points: `wgs84` (the default), `gcj02` or `bd09`.
    pub crs: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    pub limit: Option<String>,
    pub cursor: Option<String>,
}

/// List places: nearest first if a point is given, and otherwise oldest first.
#[utoipa::path(get, path = "/v1/places", tag = "Places", security(()), params(PlacesQuery),
    responses((status = 200, description = "A page of places.", body = List<Place>)))]
pub(super) async fn list_places(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Parameters(query): Parameters<PlacesQuery>,
) -> ApiResult<Json<List<Place>>> {
    let places = app.read_models.places();
    let category = text("category", &query.category)?;
    let crs = crs(&query.crs)?;
    let Some(around) = around(crs, [&query.lat, &query.lon, &query.radius])? else {
        let found = places.list(seen, category.as_deref(), page(&query.limit, &query.cursor)?).await?;
        return Ok(Json(List::of(&found, |place| Place::new(place, crs, app.clock.site_time()))));
    };
    let found = places.near(seen, around, category.as_deref(), page(&query.limit, &query.cursor)?).await?;
    Ok(Json(List::of(&found, |(place, metres)| Place {
        distance: Some(*metres),
        ..Place::new(place, crs, app.clock.site_time())
    })))
}

/// One place. One that has closed is not found, and one that was merged redirects with a 301.
#[utoipa::path(get, path = "/v1/places/{id}", tag = "Places", security(()), params(("id" = Uuid, Path), PlaceQuery),
    responses((status = 200, description = "The place.", body = Place, headers(("ETag" = String, description = "For `If-Match`.")))))]
pub(super) async fn get_place(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<PlaceId>,
    Parameters(query): Parameters<PlaceQuery>,
) -> ApiResult<(ETag, Json<Place>)> {
    let crs = crs(&query.crs)?;
    let places = app.read_models.places();
    let place = match places.find(seen, id).await? {
        Some(Found::Open(place)) => place,
        Some(Found::MergedInto(other)) => return Err(Problem::merged(other, query.crs.map(|_| crs))),
        None => return Err(Problem::not_found("place")),
    };
    Ok((etag(place.version), Json(Place::new(&place, crs, app.clock.site_time()))))
}

/// Tells a page where a merged place has gone. It is not a route.
async fn where_merged(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<PlaceId>,
) -> ApiResult<Json<Option<Uuid>>> {
    let found = app.read_models.places().find(seen, id).await?;
    Ok(Json(if let Some(Found::MergedInto(other)) = found { Some(other.0) } else { None }))
}

/// A place whether it is open or closed, for the page of its statement. A closed place may still be owed money.
async fn get_place_for_finance(
    State(app): State<Queries>,
    _: Finance,
    Seen(seen): Seen,
    Id(id): Id<PlaceId>,
) -> ApiResult<Json<Place>> {
    let places = app.read_models.places();
    let show = |place: &PlaceView| Json(Place::new(place, Crs::Wgs84, app.clock.site_time()));
    if let Some(closed) = places.get_closed(seen, id).await? {
        return Ok(show(&closed));
    }
    let open = places.get(seen, id).await?.ok_or_else(|| Problem::not_found("place"))?;
    Ok(show(&open))
}

/// A closed place, as it last was. One that is open is not found.
#[utoipa::path(get, path = "/v1/places/{id}/closed", tag = "Places", security(("bearer" = ["cashier"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "The place.", body = Place)))]
pub(super) async fn get_closed_place(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<PlaceId>,
) -> ApiResult<Json<Place>> {
    let places = app.read_models.places();
    StaffRole::Cashier.admit(places.role_of(caller, id).await?)?;
    let place = places.get_closed(seen, id).await?.ok_or_else(|| Problem::not_found("closed place"))?;
    Ok(Json(Place::new(&place, Crs::Wgs84, app.clock.site_time())))
}

/// List the closed places, the latest first.
#[utoipa::path(get, path = "/v1/admin/places/closed", tag = "Places", security(("bearer" = ["admin"])), params(PageQuery),
    responses((status = 200, description = "A page of places.", body = List<Place>)))]
pub(super) async fn list_closed_places(
    State(app): State<Queries>,
    _: Admin,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Place>>> {
    let found = app.read_models.places().list_closed(seen, query.page()?).await?;
    Ok(Json(List::of(&found, |place| Place::new(place, Crs::Wgs84, app.clock.site_time()))))
}

/// List categories, the largest first.
#[utoipa::path(get, path = "/v1/categories", tag = "Places", security(()), params(PageQuery),
    responses((status = 200, description = "A page of categories.", body = List<Category>)))]
pub(super) async fn list_categories(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Category>>> {
    Ok(Json(app.read_models.places().categories(seen, query.page()?).await?.into()))
}

/// List my favourite places, the last added first.
#[utoipa::path(get, path = "/v1/me/favorites", tag = "Places", security(("bearer" = [])), params(PointsQuery),
    responses((status = 200, description = "A page of places.", body = List<Place>)))]
pub(super) async fn list_favorites(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PointsQuery>,
) -> ApiResult<Json<List<Place>>> {
    let crs = crs(&query.crs)?;
    let found = app.read_models.places().favorites(seen, me.id, page(&query.limit, &query.cursor)?).await?;
    Ok(Json(List::of(&found, |place| Place::new(place, crs, app.clock.site_time()))))
}

#[derive(Serialize, ToSchema)]
pub struct Favorite {
    pub favorite: bool,
}

/// Whether a place is one of my favourites.
#[utoipa::path(get, path = "/v1/places/{id}/favorite", tag = "Places", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "Whether it is.", body = Favorite)))]
pub(super) async fn get_favorite(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<PlaceId>,
) -> ApiResult<Json<Favorite>> {
    Ok(Json(Favorite { favorite: app.read_models.places().is_favorite(seen, me.id, id).await? }))
}
