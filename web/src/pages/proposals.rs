//! Suggesting a place or a correction, asking to own a place, and the lists of these proposals.

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::proposals::Proposal;

use crate::drafts::Typed;
use crate::failure::{Page, show};
use crate::views::Place;
use crate::visit::{Api, Id, SiteStaff, Visit};

#[derive(Template)]
#[template(path = "proposals/suggest.html")]
struct SuggestPage {
    v: Visit,
    place: Place,
    is_new: bool,
}

pub(super) async fn suggest(v: Visit) -> Page {
    v.signed_in()?;
    show(SuggestPage { v, place: Place::default(), is_new: true })
}

pub(super) async fn correct(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    v.signed_in()?;
    show(SuggestPage { v, place: Place(api.get_place(id).await?), is_new: false })
}

#[derive(Template)]
#[template(path = "proposals/claim.html")]
struct ClaimPage {
    v: Visit,
    place: Place,
    is_new: bool,
}

pub(super) async fn apply(v: Visit) -> Page {
    v.signed_in()?;
    show(ClaimPage { v, place: Place::default(), is_new: true })
}

pub(super) async fn claim(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    v.signed_in()?;
    show(ClaimPage { v, place: Place(api.get_place(id).await?), is_new: false })
}

#[derive(Template)]
#[template(path = "proposals/mine.html")]
struct MinePage {
    v: Visit,
    proposals: List<Proposal>,
}

pub(super) async fn mine(v: Visit, Api(api): Api) -> Page {
    show(MinePage { proposals: v.paged(api.list_my_proposals()).await?, v })
}

#[derive(Template)]
#[template(path = "admin/proposals.html")]
struct QueuePage {
    v: Visit,
    proposals: List<Proposal>,
}

pub(super) async fn queue(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    show(QueuePage { proposals: v.paged(api.list_proposals()).await?, v })
}
