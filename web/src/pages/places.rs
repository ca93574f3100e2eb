//! The home page, the search page and a place's page.

use askama::Template;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use plaza_api::queries::List;
use plaza_api::queries::directions::Directions;
use plaza_api::queries::places::Category;
use plaza_api::queries::search::{FacetValue, Hit, Hits};

use super::desk::role_at;
use crate::failure::{Page, show};
use crate::views::{Challenge, Place, Post};
use crate::visit::{Api, Id, Visit, address};
use crate::voucher::Voucher;

/// How many of a chain's other branches a place's page names.
const BRANCHES_SHOWN: usize = 4;

#[derive(Template)]
#[template(path = "places/home.html")]
struct HomePage {
    v: Visit,
    categories: List<Category>,
    upcoming: List<Voucher>,
    open: List<Voucher>,
    challenges: List<Challenge>,
    posts: List<Post>,
    /// Whether a section of the page is missing because its query failed.
    is_partial: bool,
}

pub(super) async fn home(v: Visit, Api(api): Api) -> Page {
    let (categories, upcoming, open, challenges, posts) = futures_util::join!(
        api.list_categories().with("limit", 12).into_future(),
        Voucher::list(&api, api.list_on_sale().with("status", "upcoming").with("limit", 6)),
        Voucher::list(&api, api.list_on_sale().with("limit", 6)),
        Challenge::list(&api, api.list_challenges().with("status", "upcoming").with("limit", 3)),
        Post::list(&api, api.list_posts().with("sort", "hot").with("limit", 6)),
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

#[derive(Template)]
#[template(path = "places/search.html")]
struct SearchPage {
    v: Visit,
    hits: Hits,
}

impl SearchPage {
    fn facet(&self, name: &str) -> &[FacetValue] {
        match name {
            "type" => &self.hits.facets.r#type,
            "category" => &self.hits.facets.category,
            _ => &self.hits.facets.district,
        }
    }

    fn offers(&self, facet: &str, value: &str) -> bool {
        self.facet(facet).iter().any(|offered| offered.value.eq_ignore_ascii_case(value))
    }

    /// Returns the icon of a hit that is no place.
    fn icon(&self, hit: &Hit) -> &'static str {
        match hit.r#type.as_str() {
            "voucher" => "ticket",
            "challenge" => "flag",
            _ => "chat",
        }
    }

    /// Returns the hit's name as HTML, with the matches marked. The API has already escaped the name.
    fn marked_name<'a>(&self, hit: &'a Hit) -> Option<&'a String> {
        hit.highlights.get("name")
    }

    /// Returns the text that matched, as HTML, unless the page shows that field anyway.
    fn excerpt<'a>(&self, hit: &'a Hit) -> Option<&'a String> {
        let is_shown = |field: &str| ["name", "category", "district", "address", "venue"].contains(&field);
        hit.highlights.iter().find(|(field, _)| !is_shown(field)).map(|(_, html)| html)
    }

    /// Returns the URL of the same search without its location.
    fn anywhere(&self) -> String {
        address(
            "/search",
            ["q", "type", "category", "district", "min_rating", "open_now"].map(|name| (name, self.v.parameter(name))),
        )
    }
}

pub(super) async fn search(v: Visit, Api(api): Api) -> Page {
    let filters =
        ["q", "type", "category", "district", "min_rating", "open_now", "lat", "lon", "radius", "sort", "cursor"];
    show(SearchPage { hits: v.passing(api.search_all().with("language", v.t("en", "zh")), &filters).await?, v })
}

#[derive(Template)]
#[template(path = "places/place.html")]
struct PlacePage {
    v: Visit,
    place: Place,
    vouchers: Vec<Voucher>,
    /// Those that are running, and then those that are still to come.
    challenges: Vec<Challenge>,
    posts: List<Post>,
    directions: Option<Directions>,
    /// The first few of the other places in its chain.
    branches: Vec<Place>,
    is_favorite: bool,
    may_manage: bool,
    is_partial: bool,
}

impl PlacePage {
    /// Returns the URL of the place's first picture, or else of the newest picture among the posts that the page shows.
    fn picture(&self) -> Option<&String> {
        let of_posts = self.posts.items.iter().flat_map(|post| &post.images);
        self.place.cover.iter().chain(&self.place.images).chain(of_posts).next().map(|image| &image.url)
    }
}

pub(super) async fn place(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let place = match api.get_place(id).await {
        Ok(place) => Place(place),
        Err(problem) => {
            let into = api.where_merged(id).await.ok().flatten().ok_or(problem)?;
            return Ok((StatusCode::MOVED_PERMANENTLY, [(header::LOCATION, format!("/places/{into}"))]).into_response());
        }
    };
    let branches = async {
        let Some(chain) = place.chain_id else { return Ok(List::default()) };
        api.list_branches(chain).with("limit", BRANCHES_SHOWN + 1).await
    };
    let reviews = v.passing(api.list_posts().with("sort", "new").with("place_id", id), &["verified", "cursor"]);
    let challenges = |status| api.list_challenges().with("place_id", id).with("status", status).all();
    let (directions, branches, vouchers, running, upcoming, posts, favorite, role) = futures_util::join!(
        api.get_directions(id).into_future(),
        branches,
        api.list_vouchers(id).with("current", true).all(),
        challenges("running"),
        challenges("upcoming"),
        Post::list(&api, reviews),
        api.get_favorite(id).into_future(),
        role_at(&v, &api, id),
    );
    let is_partial = vouchers.is_err() || running.is_err() || upcoming.is_err() || posts.is_err() || branches.is_err();
    let branches = branches.unwrap_or_default().items.into_iter().filter(|branch| branch.id != id);
    let vouchers = vouchers.into_iter().flatten().map(Voucher::alone).collect();
    let challenges = [running, upcoming].into_iter().flatten().flatten().map(Challenge::alone).collect();
    let is_favorite = favorite.is_ok_and(|it| it.favorite);
    let may_manage = role.is_ok();
    show(PlacePage {
        v,
        place,
        directions: directions.ok(),
        branches: branches.take(BRANCHES_SHOWN).map(Place).collect(),
        vouchers,
        challenges,
        posts: posts.unwrap_or_default(),
        is_favorite,
        may_manage,
        is_partial,
    })
}
