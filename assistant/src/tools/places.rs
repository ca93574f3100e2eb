//! Finding places, and reading the details of a place.

use plaza_clock::hours;
use plaza_domain::category::Category;
use plaza_domain::place::PlaceDetails;
use plaza_domain::{Invalid, Point};
use plaza_geo::{LatLon, Near, distance_m};
use plaza_projections::passages::Kind;
use plaza_projections::places::lat_lon;
use plaza_search::fold;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::output::price;
use super::{Asker, Failure, Outcome, Output, Row, Tool, Tools, given, limit, words};
use crate::retrieval::{Filter, Found, Ways, overlap_with};

const DEFAULT_RADIUS_M: f64 = 3000.0;
const DISHES_IN_A_LIST: usize = 10;
const DISHES_IN_DETAILS: usize = 80;

/// Finds places by name, kind, dish or description. Without a query, it gives the best rated.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchPlaces {
    /// A few words, best in the language of the city's own signs and menus.
    query: Option<String>,
    /// A district, or part of an address.
    area: Option<String>,
    /// For one person, in whole units of the local currency.
    max_price: Option<f64>,
    /// From 0 to 5.
    min_rating: Option<f64>,
    /// A place's id or name, "LAT,LON", or "me".
    near: Option<String>,
    /// In metres, from `near`. The default is 3000.
    radius: Option<f64>,
    limit: Option<u32>,
}

impl Tool for SearchPlaces {
    const NAME: &str = "search_places";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let text = words("query", given(&self.query).unwrap_or_default())?;
        let limit = limit(self.limit)?;
        let from = match given(&self.near) {
            Some(near) => Some(tools.spot(asker, "near", Some(near)).await?.1),
            None => None,
        };
        let max_price = self.max_price.filter(|it| *it > 0.0);
        let min_rating = self.min_rating.filter(|it| *it > 0.0);
        let within = from.zip(Some(radius(self.radius)?.unwrap_or(DEFAULT_RADIUS_M)));
        let filter = Filter { area: given(&self.area).map(fold), max_price, min_rating, within, ..Filter::default() };
        let vocabulary = tools.read_models.synonyms().vocabulary(asker.seen).await;
        let mut found = Vec::new();
        // All places of a kind fit a question for that kind equally well, so the nearest or the best rated come first.
        if let Some(asked) = vocabulary.kinds_asked_for(text) {
            let kinds = asked.kinds.iter().filter_map(|word| Some(Category::find(word)?.code)).collect();
            let open_at = asked.is_open.then(|| tools.clock.site_time());
            let filter = Filter { kinds, never_closes: asked.never_closes, open_at, ..filter.clone() };
            let all = tools.retrieval.query(Kind::Place, "", Ways::Keywords).await;
            found = tools.retrieval.search(asker.seen, &all, filter, limit).await?;
        }
        if found.is_empty() {
            let query = tools.retrieval.query(Kind::Place, text, Ways::Both).await.with_synonyms(&vocabulary);
            found = tools.retrieval.search(asker.seen, &query, filter, limit).await?;
        }
        let asked = overlap_with(text);
        Ok(found
            .iter()
            .map(|place| row(tools, place, from.or(asker.point.map(lat_lon)), &asked, DISHES_IN_A_LIST))
            .collect())
    }
}

/// Lists the places that are nearest to a point.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NearbyPlaces {
    /// A place's id or name, or "LAT,LON". The default is where the user is.
    near: Option<String>,
    /// Such as "cafe" or "便利店".
    category: Option<String>,
    /// In metres.
    radius: Option<f64>,
    limit: Option<u32>,
}

impl Tool for NearbyPlaces {
    const NAME: &str = "nearby_places";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let from = tools.spot(asker, "near", given(&self.near)).await?.1;
        let near = Near { from, radius_m: radius(self.radius)?, after: None, count: limit(self.limit)? };
        let category =
            given(&self.category).map(|typed| plaza_domain::place::category("category", typed)).transpose()?;
        let mut nearest = tools.read_models.places().nearest(asker.seen, category.as_deref(), near).await?;
        if let Some(known) = category.as_deref().and_then(Category::find).filter(|_| nearest.is_empty()) {
            nearest = tools.read_models.places().nearest(asker.seen, Some(known.code), near).await?;
        }
        let places = tools
            .read_models
            .passages()
            .get(asker.seen, Kind::Place, &Vec::from_iter(nearest.iter().map(|it| it.id)))
            .await?;
        Ok(places
            .into_iter()
            .map(|place| row(tools, &Found::whole(place), Some(from), |_| 0, DISHES_IN_A_LIST))
            .collect())
    }
}

/// Gives one place's address, hours, price, rating, number of reviews, phone and dishes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Details {
    /// Its id or name.
    place: String,
}

impl Tool for Details {
    const NAME: &str = "place_details";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let place = tools.place(asker, "place", &self.place).await?;
        let mut row = row(tools, &place, asker.point.map(lat_lon), |_| 0, DISHES_IN_DETAILS);
        if let Some(place) = &place.item.place {
            row.facts["phone"] = json!(place.phone);
            row.facts["website"] = json!(place.website);
        }
        Ok(Output::from_iter([row]))
    }
}

impl Tools {
    /// Finds a place by its id, or by the best match for its name.
    pub(super) async fn place(&self, asker: Asker, field: &str, typed: &str) -> Result<Found, Failure> {
        let typed = words(field, typed.trim())?;
        let mut found = Vec::new();
        if let Ok(id) = typed.parse() {
            found.extend(
                self.read_models.passages().get(asker.seen, Kind::Place, &[id]).await?.into_iter().map(Found::whole),
            );
        } else if !typed.is_empty() {
            let query = self.retrieval.query(Kind::Place, typed, Ways::Keywords).await;
            found = self.retrieval.search(asker.seen, &query, Filter::default(), 20).await?;
            let overlap = overlap_with(typed);
            let folded = fold(typed);
            let terms = overlap(typed);
            let is_exact = |place: &Found| fold(&place.item.title) == folded;
            // One shared word, or a dish with that name, is not enough to identify the place.
            let is_named = |place: &PlaceDetails| {
                place.other_names.values().chain([&place.name]).any(|name| 2 * overlap(name) > terms)
            };
            found.retain(|place| is_exact(place) || place.item.place.as_ref().is_some_and(is_named));
            found.sort_by_key(|place| !is_exact(place));
        }
        found
            .into_iter()
            .next()
            .ok_or_else(|| Invalid::new(field, "there is no such place; search for it first").into())
    }

    pub(super) async fn place_id(&self, asker: Asker, typed: &Option<String>) -> Result<Option<uuid::Uuid>, Failure> {
        let Some(typed) = given(typed) else { return Ok(None) };
        Ok(Some(self.place(asker, "place", typed).await?.id))
    }

    /// Resolves "me", coordinates or a place to a name and a point. The user's own position has no name.
    pub(super) async fn spot(
        &self,
        asker: Asker,
        field: &str,
        typed: Option<&str>,
    ) -> Result<(String, LatLon), Failure> {
        let Some(typed) = typed.filter(|typed| !typed.eq_ignore_ascii_case("me")) else {
            let unknown = Invalid::new(field, "where the user is is not known; name a place, or ask them");
            return Ok((String::new(), lat_lon(asker.point.ok_or(unknown)?)));
        };
        if let Some((lat, lon)) =
            typed.split_once([',', '，']).and_then(|(lat, lon)| lat.trim().parse().ok().zip(lon.trim().parse().ok()))
        {
            return Ok((format!("{lat}, {lon}"), lat_lon(Point::new(lat, lon)?)));
        }
        let Found { item, .. } = self.place(asker, field, typed).await?;
        let point = item.place.as_ref().and_then(|place| place.point);
        Ok((item.title.clone(), lat_lon(point.ok_or_else(|| Invalid::new(field, "this place has no coordinates"))?)))
    }
}

fn radius(asked: Option<f64>) -> Result<Option<f64>, Invalid> {
    match asked {
        Some(metres) if !(0.0..=20_000_000.0).contains(&metres) => {
            Err(Invalid::new("radius", "must be from 0 to 20,000,000"))
        }
        asked => Ok(asked.filter(|metres| *metres > 0.0)),
    }
}

/// Describes a place. The dishes that share the most terms with the question come first.
fn row(
    tools: &Tools,
    Found { id, item, .. }: &Found,
    from: Option<LatLon>,
    asked: impl Fn(&str) -> usize,
    dishes: usize,
) -> Row {
    let place = item.place.clone().unwrap_or_default();
    let mut menu = place.dishes.clone();
    menu.sort_by_cached_key(|dish| std::cmp::Reverse(asked(dish)));
    menu.truncate(dishes);
    let facts = json!({
        "category": place.category, "district": place.known_district(), "address": place.address, "rating": item.rating,
        "price_per_person": place.average_price.map(price), "hours": place.opening_hours, "dishes": menu,
        "review_count": item.review_count, "open_now": hours::is_open(place.opening_hours.as_deref(), tools.clock.site_time()),
        "keywords": Vec::from_iter(place.keywords.iter().take(DISHES_IN_A_LIST)),
        "point": place.point.map(|point| format!("{},{}", point.lat(), point.lon())),
        "distance_m": from.zip(place.point).map(|(from, to)| distance_m(from, lat_lon(to)).round() as u32),
    });
    Row { kind: "place", id: Some(*id), title: place.name, facts }
}
