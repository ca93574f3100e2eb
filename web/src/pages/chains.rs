//! The lists of a chain's branches, and the page on which an owner manages a chain.

use askama::Template;
use futures_util::future::join_all;
use plaza_api::Reader;
use plaza_api::queries::List;
use plaza_api::queries::chains::Chain;
use plaza_api::queries::staff::StaffMember;
use uuid::Uuid;

use super::desk::Desk;
use crate::branches::Branches;
use crate::failure::{Failure, Page, show};
use crate::order::Order;
use crate::views::Place;
use crate::visit::{Api, Id, Visit};
use crate::voucher::Voucher;

#[derive(Template)]
#[template(path = "places/branches.html")]
struct BranchesPage {
    v: Visit,
    /// The name of the chain, or the title of the voucher that is valid at these places.
    title: String,
    places: List<Place>,
}

pub(super) async fn branches(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let title = api.get_chain(id).await?.name;
    show(BranchesPage { title, places: v.paged(api.list_branches(id)).await?.map(Place), v })
}

async fn valid_at(v: Visit, api: &Reader, title: String, seller: Option<Place>, branch_ids: &[Uuid]) -> Page {
    let branches = Branches::read(api, seller.as_ref(), branch_ids).await;
    show(BranchesPage { v, title, places: List { items: seller.into_iter().chain(branches).collect(), next: None } })
}

pub(super) async fn branches_of_voucher(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let mut voucher = Voucher::read(&api, api.get_voucher(id)).await?;
    valid_at(v, &api, voucher.title.clone(), voucher.place.take(), &voucher.branch_ids).await
}

pub(super) async fn branches_of_order(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let mut order = Order::read(&api, api.get_order(id)).await?;
    valid_at(v, &api, order.title.clone(), order.place.take(), &order.branch_ids).await
}

#[derive(Template)]
#[template(path = "manage/chain.html")]
struct ChainPage {
    v: Visit,
    desk: Desk,
    chain: Option<Chain>,
    branches: List<Place>,
    /// The ids of the places that the visitor owns.
    owned: Vec<Uuid>,
    /// The visitor's other places that are in no chain.
    unchained: Vec<Place>,
}

impl ChainPage {
    fn owns(&self, place: &Uuid) -> bool {
        self.v.is_admin() || self.owned.contains(place)
    }
}

pub(super) async fn manage(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Some(Desk::open(&v, &api, id).await?).filter(|desk| desk.is_owner).ok_or(Failure::FORBIDDEN)?;
    let roles: Vec<StaffMember> = api.list_my_roles().all().await?;
    let owned = Vec::from_iter(roles.iter().filter(|role| role.role == "owner").map(|role| role.place_id));
    let places = join_all(owned.iter().map(|place| api.get_place(*place).into_future())).await.into_iter().flatten();
    let unchained = places.filter(|place| place.id != id && place.chain_id.is_none()).map(Place).collect();
    let mut page = ChainPage { v, desk, chain: None, branches: List::default(), owned, unchained };
    if let Some(chain) = page.desk.place.chain_id {
        page.chain = Some(api.get_chain(chain).await?);
        page.branches = page.v.paged(api.list_branches(chain)).await?.map(Place);
    }
    show(page)
}
