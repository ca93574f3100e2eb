//! The admins' list of likely duplicates, and the page that confirms a merge.

use askama::Template;
use plaza_api::Reader;
use plaza_api::queries::List;
use plaza_api::queries::staff::StaffMember;

use crate::failure::{Failure, Page, show};
use crate::views::Place;
use crate::visit::{Api, SiteStaff, Visit};

struct Pair {
    first: Place,
    second: Place,
    metres: f64,
}

#[derive(Template)]
#[template(path = "admin/duplicates.html")]
struct DuplicatesPage {
    v: Visit,
    pairs: List<Pair>,
}

pub(super) async fn duplicates(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let pairs = v.passing(api.list_duplicates(), &["radius", "cursor"]).await?;
    let pairs = pairs.map(|pair| Pair { first: Place(pair.first), second: Place(pair.second), metres: pair.distance });
    show(DuplicatesPage { v, pairs })
}

#[derive(Template)]
#[template(path = "admin/merge.html")]
struct MergePage {
    v: Visit,
    /// The place that would disappear and the place that would stay, if the parameters name two different places.
    pair: Option<(Candidate, Candidate)>,
}

/// A place, with what a merge would put at stake.
struct Candidate {
    place: Place,
    has_owner: bool,
    /// How many paid vouchers are unused.
    unused: i64,
}

impl Candidate {
    async fn read(api: &Reader, place: Place) -> Result<Self, Failure> {
        let staff: Vec<StaffMember> = api.list_staff(place.id).all().await?;
        let books = api.get_books(place.id).with("limit", 1).await?;
        let unused = books.balances.iter().map(|balance| balance.unused.count).sum();
        Ok(Self { place, has_owner: staff.iter().any(|member| member.role == "owner"), unused })
    }
}

/// Reads the open place whose id or page's address was pasted.
async fn pasted(api: &Reader, text: &str) -> Result<Option<Candidate>, Failure> {
    let Some(id) = text.split(['/', '?', '#', ' ']).find_map(|part| part.parse().ok()) else { return Ok(None) };
    match api.get_place(id).await {
        Ok(place) => Ok(Some(Candidate::read(api, Place(place)).await?)),
        Err(problem) if problem.status().is_server_error() => Err(problem.into()),
        Err(_) => Ok(None),
    }
}

pub(super) async fn merge(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    if !v.is_admin() {
        return Err(Failure::FORBIDDEN);
    }
    let from = pasted(&api, v.parameter("from")).await?;
    let into = pasted(&api, v.parameter("into")).await?;
    show(MergePage { v, pair: from.zip(into).filter(|(from, into)| from.place.id != into.place.id) })
}
