//! Places: by id, in lists, by distance, and as favourites. Only the queries in `closed` return closed places.

mod api_keys;
mod chains;
mod closed;
mod districts;
mod merges;
mod nearby;
mod projection;
mod proposals;
mod ratings;
mod sitemap;
mod staff;

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use plaza_cache::Cache;
use plaza_domain::chain::{Chains, ChainsEvent};
use plaza_domain::place::{Place, PlaceDetails, PlaceEvent};
use plaza_domain::reviews::{Reviews, Tally};
use plaza_domain::time::Time;
use plaza_domain::{PlaceId, Point, UserId};
use plaza_eventsourcing::projection::{PostgresModel, ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Result, Timed, events_of};
use plaza_geo::{LatLon, Near, Neighbour};
use plaza_search::{Document, fold};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use api_keys::ApiKeyView;
pub use chains::ChainView;
pub use districts::DistrictView;
pub use merges::{DuplicatePair, Found};
pub use proposals::{OWN_PROPOSALS, ProposalView};
pub use staff::StaffView;

use self::nearby::Nearby;
use crate::cached_rows::{CachedRow, CachedRows};
use crate::{Page, PageRequest, PersonalData, ReadModels, Seen, Stores};

events_of!(Subscribed: Chains, Place, Reviews);

#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct PlaceView {
    #[sqlx(try_from = "Uuid")]
    pub id: PlaceId,
    /// The position by which the place is sorted in the list that it was read from.
    position: i64,
    pub created_at: Time,
    pub updated_at: Time,
    pub version: i64,
    #[sqlx(json)]
    pub details: PlaceDetails,
    #[sqlx(try_from = "i64")]
    pub reviewers: u32,
    #[sqlx(try_from = "i64")]
    stars: u32,
    /// How many people gave 1 to 5 stars.
    pub rating_counts: [i32; 5],
    pub chain_id: Option<Uuid>,
    merged_into: Option<Uuid>,
}

impl PlaceView {
    /// Returns the mean rating of the place's reviews. Without reviews, returns the rating that was entered for the
    /// place.
    pub fn rating(&self) -> Option<f64> {
        Tally { people: self.reviewers, stars: self.stars }.mean().or(self.details.rating)
    }
}

impl CachedRow for PlaceView {
    type Id = PlaceId;

    const SPEC: Spec = Spec { aggregates: Subscribed::AGGREGATES, ..projection::Tables::SPEC };
    const FILTER: (usize, f64) = (250_000, 0.001);
    // A merged place is cached too, so that a request for an unknown id needs no query to rule out a redirect.
    const IS_SHOWN: &str = "(details IS NOT NULL OR merged_into IS NOT NULL)";
    const COLUMNS: &str =
        "id, places.position, created_at, changed, updated_at, places.version, reviewers, stars, rating_counts,
                           chain_id, merged_into, coalesce(details, last_details) AS details";

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = PlaceId> {
        match Subscribed::of(event) {
            Subscribed::Place(id, _) | Subscribed::Reviews(id, _) => Some(id),
            Subscribed::Chains(
                _,
                ChainsEvent::BranchJoined { place_id, .. } | ChainsEvent::BranchLeft { place_id, .. },
            ) => Some(*place_id),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Category {
    /// The category's name, as the oldest place in the category spells it.
    pub name: String,
    pub places: i64,
    key: String,
}

#[derive(Clone)]
pub struct Places {
    pub model: Arc<ReadModel>,
    pub cache: Arc<Cache<CachedRows<PlaceView>>>,
    pub nearby: Arc<Nearby>,
}

pub fn lat_lon(point: Point) -> LatLon {
    LatLon { lat: point.lat(), lon: point.lon() }
}

/// The places that a person has kept as favourites.
pub const OWN_FAVORITES: PersonalData = PersonalData {
    model: |models| &models.places().model,
    select: "SELECT place_id FROM favorites WHERE user_id = $1",
};
/// The places at which a person has a role.
pub const OWN_ROLES: PersonalData =
    PersonalData { model: |models| &models.places().model, select: "SELECT place_id FROM staff WHERE user_id = $1" };

impl ReadModels {
    pub fn places(&self) -> &Places {
        self.shared(Places::new)
    }
}

impl Places {
    pub(crate) fn new(stores: &Stores) -> Self {
        let model = stores.in_postgres::<projection::Tables>();
        let cache = CachedRows::cache(stores, model.clone());
        Self { cache, nearby: Nearby::new(stores, model.clone()).into(), model }
    }

    pub async fn get(&self, seen: Seen, id: PlaceId) -> Result<Option<Arc<PlaceView>>> {
        Ok(self.cache.find(seen, id).await?.filter(|place| place.merged_into.is_none()))
    }

    /// Tells whether a place with this id was ever created, even if it has closed since.
    pub async fn has_ever_had(&self, id: PlaceId) -> Result<bool> {
        let query = |pool| sqlx::query("SELECT FROM places WHERE id = $1").bind(id.0).fetch_optional(pool).timed();
        Ok(self.model.find(None, query).await?.is_some())
    }

    /// Lists places, oldest first.
    pub async fn list(&self, seen: Seen, category: Option<&str>, page: PageRequest) -> Result<Page<PlaceView>> {
        let filter = if category.is_some() { "category_key = $3" } else { "details IS NOT NULL AND $3::text IS NULL" };
        let select = format!("SELECT * FROM places WHERE {filter} AND position > $1 ORDER BY position LIMIT $2");
        let query = || sqlx::query_as(&select).bind(page.after.unwrap_or(0)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().bind(category.map(fold)).fetch_all(pool).timed());
        Ok(page.page(rows.await?, |place: &PlaceView| place.position))
    }

    /// Lists places by distance, nearest first, each with its distance in metres.
    pub async fn near(
        &self,
        seen: Seen,
        (from, radius_m): (Point, Option<f64>),
        category: Option<&str>,
        page: PageRequest<Neighbour>,
    ) -> Result<Page<(Arc<PlaceView>, f64), Neighbour>> {
        let near = Near { from: lat_lon(from), radius_m, after: page.after, count: page.rows() as usize };
        let Page { items, next } = page.page(self.nearest(seen, category, near).await?, |neighbour| *neighbour);
        let places = try_join_all(items.iter().map(|neighbour| self.get(seen, PlaceId(neighbour.id)))).await?;
        let found =
            places.into_iter().zip(items).filter_map(|(place, at)| Some((place?, at.distance_mm as f64 / 1000.0)));
        Ok(Page { items: found.collect(), next })
    }

    pub async fn nearest(&self, seen: Seen, category: Option<&str>, near: Near) -> Result<Vec<Neighbour>> {
        self.nearby.nearest(seen, category.map(fold).as_deref(), near).await
    }

    /// Lists categories. The category with the most places comes first.
    pub async fn categories(
        &self,
        seen: Seen,
        page: PageRequest<(i64, String)>,
    ) -> Result<Page<Category, (i64, String)>> {
        let select = "SELECT *, coalesce((SELECT details->>'category' FROM places WHERE category_key = key ORDER BY position LIMIT 1), key) AS name
                      FROM categories WHERE (-places, key) > ($1, $2) ORDER BY -places, key LIMIT $3";
        let (fewer, key) = page.after.as_ref().map_or((i64::MIN, ""), |(places, key)| (places.saturating_neg(), key));
        let query = || sqlx::query_as(select).bind(fewer).bind(key.replace('\0', "")).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |category: &Category| (category.places, category.key.clone())))
    }

    pub async fn is_favorite(&self, seen: Seen, user: UserId, place: PlaceId) -> Result<bool> {
        let select = "SELECT EXISTS (SELECT FROM favorites WHERE user_id = $1 AND place_id = $2)";
        self.model
            .select(seen, |pool| sqlx::query_scalar(select).bind(user.0).bind(place.0).fetch_one(pool).timed())
            .await
    }

    /// Lists a user's favourite places, the most recently added first.
    pub async fn favorites(&self, seen: Seen, user: UserId, page: PageRequest) -> Result<Page<PlaceView>> {
        let select = "SELECT id, favorites.position, created_at, updated_at, version, details, reviewers, stars,
                             rating_counts, chain_id, merged_into
                      FROM favorites JOIN places ON id = place_id
                      WHERE user_id = $1 AND favorites.position < $2 AND details IS NOT NULL
                      ORDER BY favorites.position DESC LIMIT $3";
        let query = || sqlx::query_as(select).bind(user.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |place: &PlaceView| place.position))
    }
}

/// Returns a place's search document after this event, or `None` if the place has closed.
pub(crate) fn document(id: PlaceId, event: &PlaceEvent, reviews: Tally) -> Option<Document> {
    let details = event.after()?;
    let district = details.known_district().map(str::to_owned);
    let PlaceDetails { name, other_names, category, point, address, opening_hours, rating, dishes, keywords, .. } =
        details.clone();
    let texts =
        [("keywords", keywords.join("\n")), ("dishes", dishes.join("\n")), ("address", address.unwrap_or_default())]
            .into_iter()
            .filter(|(_, texts)| !texts.is_empty());
    let mut known = HashSet::from([name.clone()]);
    let other_names = other_names.into_values().filter(|other| known.insert(other.clone())).collect();
    Some(Document {
        kind: "place".to_owned(),
        id: id.0,
        name,
        other_names,
        category: Some(category),
        district,
        status: Some("open".to_owned()),
        rating: reviews.mean().or(rating),
        written: None,
        opening_hours,
        until_ms: None,
        point: point.map(lat_lon),
        texts: texts.map(|(field, texts)| (field.to_owned(), texts)).collect(),
    })
}
