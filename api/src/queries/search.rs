//! Searching.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use futures_util::future::join_all;
use plaza_clock::{SiteTime, hours};
use plaza_domain::{Crs, Invalid, Language, Point, UserId, place};
use plaza_geo::LatLon;
use plaza_projections::places::lat_lon;
use plaza_search::{Document, Request, Results, Sort};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{Seen, cursor, limit, page};
use super::{Cost, Queries, QueryRoutes, QueryState};
use crate::access::Viewer;
use crate::parameters::{Parameters, around, crs, flag, given, number, text};
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(search_all)).costly(Cost::Search).route(routes!(suggest)).costly(Cost::Search)
}

calls! {
    search_all() -> Hits;
}

const TYPES: [&str; 4] = ["place", "voucher", "challenge", "post"];
const STATUSES: [&str; 4] = ["open", "upcoming", "running", "ended"];
const MAX_TEXT_CHARS: usize = 1000;
const DEFAULT_SUGGESTIONS: u32 = 8;

#[derive(Serialize, ToSchema)]
pub struct Hit {
    pub r#type: String,
    pub id: Uuid,
    pub name: String,
    /// With `language`, a place's name in that language, if it is another than `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_name: Option<String>,
    pub category: Option<String>,
    pub district: Option<String>,
    pub address: Option<String>,
    /// The name of the place that offers a voucher or holds a challenge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place_name: Option<String>,
    /// A place's is `open`, and a challenge's `upcoming`, `running` or `ended`.
    pub status: Option<String>,
    /// By the place's opening hours. `null` if that is not known.
    pub open_now: Option<bool>,
    pub rating: Option<f64>,
    pub lat: Option<f64>,
    pub lon: Option<f64>,
    /// In metres, from the point that was given.
    pub distance: Option<f64>,
    /// For each field that matched, its text as HTML: escaped, and with `<mark>` around what matched.
    pub highlights: BTreeMap<String, String>,
}

#[derive(Serialize, ToSchema)]
pub struct FacetValue {
    pub value: String,
    pub count: u64,
}

/// The 100 commonest values of each among all hits.
#[derive(Serialize, ToSchema)]
pub struct Facets {
    pub r#type: Vec<FacetValue>,
    pub category: Vec<FacetValue>,
    pub district: Vec<FacetValue>,
}

#[derive(Serialize, ToSchema)]
pub struct Hits {
    pub items: Vec<Hit>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
    pub total: u64,
    pub facets: Facets,
    /// The words of `q` that were dropped, because nothing has them together with the others.
    pub ignored_words: Vec<String>,
    /// Whether `q` asks for what is nearby, as 附近的超市 does, and no point was given. Search again with `lat` and `lon`.
    pub needs_location: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Suggestions {
    items: Vec<Hit>,
    /// Always `null`.
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct SearchQuery {
    /// Plain text. Without it, everything is found.
    q: Option<String>,
    /// `place`, `voucher`, `challenge` or `post`.
    r#type: Option<String>,
    category: Option<String>,
    district: Option<String>,
    #[param(value_type = Option<f64>, minimum = 0, maximum = 5)]
    min_rating: Option<String>,
    /// A place's is `open`, and a challenge's `upcoming`, `running` or `ended`.
    status: Option<String>,
    /// Only what is open now by its opening hours.
    #[param(value_type = Option<bool>)]
    open_now: Option<String>,
    /// Find nothing, instead of dropping words of `q`.
    #[param(value_type = Option<bool>)]
    all_words: Option<String>,
    #[param(value_type = Option<f64>, minimum = -90, maximum = 90)]
    lat: Option<String>,
    #[param(value_type = Option<f64>, minimum = -180, maximum = 180)]
    lon: Option<String>,
    /// In metres.
    #[param(value_type = Option<f64>, minimum = 0)]
    radius: Option<String>,
    /// The system of `lat` and `lon`, and of the answer's points: `wgs84` (the default), `gcj02` or `bd09`.
    crs: Option<String>,
    /// `relevance`, `distance` or `rating`. A search with a point is by distance unless this says otherwise.
    sort: Option<String>,
    /// `zh` or `en`. Gives places a `local_name`.
    language: Option<String>,
    #[param(value_type = Option<u32>, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

fn one_of(field: &str, parameter: &Option<String>, known: &[&str]) -> Result<Option<String>, Invalid> {
    match text(field, parameter)? {
        Some(typed) if !known.iter().any(|known| known.eq_ignore_ascii_case(&typed)) => {
            Err(Invalid::new(field, format!("must be one of {}", known.join(", "))))
        }
        typed => Ok(typed),
    }
}

impl SearchQuery {
    fn request(&self, now: SiteTime, is_suggestion: bool) -> Result<(Request, Crs), Invalid> {
        let crs = crs(&self.crs)?;
        let page = page(&self.limit, &self.cursor)?;
        let kind = one_of("type", &self.r#type, &TYPES)?;
        let around = around(crs, [&self.lat, &self.lon, &self.radius])?;
        if is_suggestion && page.after.is_some() {
            return Err(Invalid::new("cursor", "is not taken here: suggestions have one page"));
        }
        let typed = given(&self.q).unwrap_or_default();
        if typed.chars().count() > MAX_TEXT_CHARS {
            return Err(Invalid::new("q", format!("must be at most {MAX_TEXT_CHARS} characters long")));
        }
        let sort = match (given(&self.sort).map(str::to_ascii_lowercase).as_deref(), around) {
            (None, Some(_)) if !is_suggestion => Sort::Distance,
            (None | Some("relevance"), _) => Sort::Relevance,
            (Some("distance"), Some(_)) => Sort::Distance,
            (Some("distance"), None) => return Err(Invalid::new("lat", "is needed, with lon, to sort by distance")),
            (Some("rating"), _) => Sort::Rating,
            _ => return Err(Invalid::new("sort", "must be relevance, distance or rating")),
        };
        let request = Request {
            text: typed.to_owned(),
            facets: [kind, text("category", &self.category)?, text("district", &self.district)?],
            status: one_of("status", &self.status, &STATUSES)?,
            min_rating: number("min_rating", &self.min_rating)?
                .map(|typed| place::rating("min_rating", typed))
                .transpose()?,
            near: around.map(|(point, _)| lat_lon(point)),
            radius_m: around.and_then(|(_, radius_m)| radius_m),
            now,
            is_open: flag("open_now", &self.open_now)?,
            needs_all_words: flag("all_words", &self.all_words)?,
            sort,
            limit: if is_suggestion { limit(&self.limit, DEFAULT_SUGGESTIONS)? } else { page.limit } as usize,
            after: page.after,
            is_suggestion,
        };
        Ok((request, crs))
    }
}

impl Hit {
    /// Sets a place's `local_name`. The hit stays as it is if the place cannot be read.
    async fn translate(&mut self, app: &QueryState, language: Language) {
        if let Ok(Some(place)) = app.read_models.places().get(None, self.id.into()).await {
            let local = place::name_in(&place.details.other_names, language);
            self.local_name = local.filter(|local| **local != self.name).cloned();
        }
    }

    fn new(hit: plaza_search::Hit, near: Option<LatLon>, crs: Crs, now: SiteTime) -> Self {
        let Document { kind, id, name, category, district, status, rating, point, texts, opening_hours, .. } =
            hit.document;
        let first = |name: &str| Some(texts.iter().find(|(field, _)| field == name)?.1.lines().next()?.to_owned());
        let distance = near.zip(point).map(|(from, to)| (plaza_geo::distance_m(from, to) * 1000.0).round() / 1000.0);
        let point = point.and_then(|point| Point::new(point.lat, point.lon).ok()).map(|point| crs.write(point));
        let lat = point.map(Point::lat);
        let lon = point.map(Point::lon);
        let highlights = hit.highlights;
        Self {
            r#type: kind,
            id,
            name,
            local_name: None,
            category,
            district,
            address: first("address"),
            place_name: first("venue"),
            status,
            open_now: hours::is_open(opening_hours.as_deref(), now),
            rating,
            lat,
            lon,
            distance,
            highlights,
        }
    }
}

async fn find(
    app: &QueryState,
    seen: Option<i64>,
    viewer: Option<UserId>,
    query: &SearchQuery,
    is_suggestion: bool,
) -> ApiResult<Hits> {
    let now = app.clock.site_time();
    let (request, crs) = query.request(now, is_suggestion)?;
    let language = given(&query.language).map(|typed| Language::parse("language", typed)).transpose()?;
    let search =
        app.read_models.search().ok_or_else(|| Problem::unavailable("unavailable", "this node has no index"))?;
    let near = request.near;
    let Results { hits, next, total, facets, ignored, wants_nearby } =
        app.read_models.hits_for(seen, viewer, search, request).await?;
    let [r#type, category, district] =
        facets.map(|values| values.into_iter().map(|(value, count)| FacetValue { value, count }).collect());
    let mut items = Vec::from_iter(hits.into_iter().map(|hit| Hit::new(hit, near, crs, now)));
    if let Some(language) = language {
        join_all(items.iter_mut().filter(|hit| hit.r#type == "place").map(|hit| hit.translate(app, language))).await;
    }
    Ok(Hits {
        items,
        next: cursor(next),
        total,
        facets: Facets { r#type, category, district },
        ignored_words: ignored,
        needs_location: wants_nearby && near.is_none(),
    })
}

/// Search places, vouchers, challenges and posts, in Chinese, pinyin or Latin letters.
#[utoipa::path(get, path = "/v1/search", tag = "Search", security((), ("bearer" = [])), params(SearchQuery),
    responses((status = 200, description = "A page of hits, 20 unless `limit` says otherwise.", body = Hits)))]
pub(super) async fn search_all(
    State(app): State<Queries>,
    viewer: Viewer,
    Seen(seen): Seen,
    Parameters(query): Parameters<SearchQuery>,
) -> ApiResult<Json<Hits>> {
    Ok(Json(find(&app, seen, viewer.id(), &query, false).await?))
}

/// Suggest names while a user types.
///
/// Only names are looked at. Each comes once, with its best or nearest hit.
#[utoipa::path(get, path = "/v1/search/suggestions", tag = "Search", security(()), params(SearchQuery),
    responses((status = 200, description = "8 hits at most, unless `limit` says otherwise.", body = Suggestions)))]
pub(super) async fn suggest(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Parameters(query): Parameters<SearchQuery>,
) -> ApiResult<Json<Suggestions>> {
    Ok(Json(Suggestions { items: find(&app, seen, None, &query, true).await?.items, next: None }))
}
