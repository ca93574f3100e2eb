//! Finding places, and one place.

use std::collections::BTreeMap;

use askama::Template;
use serde::Deserialize;
use uuid::Uuid;

use super::manage::role_at;
use crate::failure::{Page, show};
use crate::views::{Challenge, List, Place, Post, Voucher};
use crate::visit::{Id, Visit};

#[derive(Deserialize)]
struct Category {
    name: String,
    count: i64,
}

#[derive(Template)]
#[template(path = "places/home.html")]
struct HomePage {
    v: Visit,
    categories: List<Category>,
    upcoming: List<Voucher>,
    open: List<Voucher>,
    challenges: List<Challenge>,
    posts: List<Post>,
    /// Whether a part is missing, because its store did not answer.
    is_partial: bool,
}

pub(super) async fn home(v: Visit) -> Page {
    let (categories, upcoming, open, challenges, posts) = futures_util::join!(
        v.api.get("/v1/categories?limit=12"),
        v.api.vouchers("/v1/vouchers?status=upcoming&limit=6"),
        v.api.vouchers("/v1/vouchers?limit=6"),
        v.api.get("/v1/challenges?status=upcoming&limit=3"),
        v.api.posts("/v1/posts?sort=hot&limit=6"),
    );
    let is_partial = categories.is_err() || upcoming.is_err() || open.is_err() || challenges.is_err() || posts.is_err();
    show(HomePage {
        v,
        categories: categories.unwrap_or_default(),
        upcoming: upcoming.unwrap_or_default(),
        open: open.unwrap_or_default(),
        challenges: challenges.unwrap_or_default(),
        posts: posts.unwrap_or_default(),
        is_partial,
    })
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "type")]
    kind: String,
    id: Uuid,
    name: String,
    category: Option<String>,
    district: Option<String>,
    address: Option<String>,
    status: Option<String>,
    rating: Option<f64>,
    distance: Option<f64>,
    /// The API has escaped these.
    highlights: BTreeMap<String, String>,
}

impl Hit {
    fn marked_name(&self) -> Option<&String> {
        self.highlights.get("name")
    }

    /// What matched, where that is not shown anyway.
    fn excerpt(&self) -> Option<&String> {
        let is_shown = |field: &str| ["name", "category", "district", "address"].contains(&field);
        self.highlights.iter().find(|(field, _)| !is_shown(field)).map(|(_, html)| html)
    }
}

#[derive(Deserialize)]
struct FacetValue {
    value: String,
    count: i64,
}

#[derive(Deserialize)]
struct Hits {
    items: Vec<Hit>,
    next: Option<String>,
    total: i64,
    facets: BTreeMap<String, Vec<FacetValue>>,
}

#[derive(Template)]
#[template(path = "places/search.html")]
struct SearchPage {
    v: Visit,
    hits: Hits,
}

impl Hits {
    fn offers(&self, facet: &str, value: &str) -> bool {
        self.facets.get(facet).into_iter().flatten().any(|it| it.value.eq_ignore_ascii_case(value))
    }
}

impl SearchPage {
    /// The same search without its point.
    fn anywhere(&self) -> String {
        self.v.passing("/search", &["q", "type", "category", "district", "min_rating"])
    }
}

pub(super) async fn search(v: Visit) -> Page {
    let filters = ["q", "type", "category", "district", "min_rating", "lat", "lon", "radius", "sort", "cursor"];
    show(SearchPage { hits: v.api.get(v.passing("/v1/search", &filters)).await?, v })
}

#[derive(Deserialize)]
struct Favorite {
    favorite: bool,
}

#[derive(Template)]
#[template(path = "places/place.html")]
struct PlacePage {
    v: Visit,
    place: Place,
    vouchers: Vec<Voucher>,
    challenges: Vec<Challenge>,
    posts: List<Post>,
    is_favorite: bool,
    may_manage: bool,
    is_partial: bool,
}

impl PlacePage {
    /// The newest that a review has.
    fn picture(&self) -> Option<&String> {
        self.posts.items.iter().find_map(|post| Some(&post.images.first()?.url))
    }
}

pub(super) async fn place(v: Visit, Id(id): Id) -> Page {
    let (place, vouchers, challenges, posts, favorite, role) = futures_util::join!(
        v.api.get(format!("/v1/places/{id}")),
        v.api.get::<List<Voucher>>(format!("/v1/places/{id}/vouchers?limit=100")),
        v.api.get::<List<Challenge>>(format!("/v1/challenges?place_id={id}&limit=100")),
        v.api.posts(v.passing(format!("/v1/posts?sort=new&place_id={id}"), &["cursor"])),
        v.api.get::<Favorite>(format!("/v1/places/{id}/favorite")),
        role_at(&v, id),
    );
    let is_partial = vouchers.is_err() || challenges.is_err() || posts.is_err();
    let mut vouchers = vouchers.unwrap_or_default().items;
    let mut challenges = challenges.unwrap_or_default().items;
    vouchers.retain(|voucher| voucher.state(&v) != "ended");
    challenges.retain(|challenge| ["upcoming", "running"].contains(&challenge.status.as_str()));
    let is_favorite = favorite.is_ok_and(|it| it.favorite);
    let may_manage = role.is_ok();
    show(PlacePage {
        v,
        place: place?,
        vouchers,
        challenges,
        posts: posts.unwrap_or_default(),
        is_favorite,
        may_manage,
        is_partial,
    })
}
