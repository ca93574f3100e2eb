//! What a place's owners and staff see.

use askama::Template;
use futures_util::future::join_all;
use uuid::Uuid;

use super::books;
use crate::drafts::{ChallengeDraft, Typed, VoucherDraft};
use crate::failure::{Failure, Page, show};
use crate::order::Order;
use crate::queries::Role;
use crate::views::{Challenge, List, Participant, Person, Place, Voucher};
use crate::visit::{Id, Visit};

/// Fails for one who has none there. An admin counts as every place's owner.
pub(super) async fn role_at(v: &Visit, place: Uuid) -> Result<String, Failure> {
    v.signed_in()?;
    if v.is_admin() {
        return Ok("owner".into());
    }
    let roles: Vec<Role> = v.api.all("/v1/me/roles").await?;
    roles.into_iter().find(|role| role.place_id == place).map(|role| role.role).ok_or(Failure::FORBIDDEN)
}

fn closed(v: &Visit, id: Uuid) -> Place {
    Place { id, name: v.t("A closed place", "已关闭的店铺").into(), ..Place::default() }
}

/// A place, for one who works there.
pub(super) struct Desk {
    pub place: Place,
    pub is_owner: bool,
    /// Its orders and books are still looked after.
    pub is_closed: bool,
}

impl Desk {
    /// A voucher's or a challenge's own page lies under that tab too.
    pub fn is_at(&self, v: &Visit, tab: &str) -> bool {
        let rest = v.path.strip_prefix(&format!("/manage/places/{}", self.place.id));
        rest.map_or(!tab.is_empty() && v.path.contains(tab), |rest| rest == tab)
    }

    pub async fn open(v: &Visit, id: Uuid) -> Result<Self, Failure> {
        let is_owner = role_at(v, id).await? == "owner";
        let place = v.api.find(format!("/v1/places/{id}")).await?;
        Ok(Self { is_closed: place.is_none(), place: place.unwrap_or_else(|| closed(v, id)), is_owner })
    }
}

#[derive(Template)]
#[template(path = "manage/places.html")]
struct PlacesPage {
    v: Visit,
    places: Vec<Place>,
    next: Option<String>,
    blank: Place,
}

pub(super) async fn places(v: Visit) -> Page {
    let roles: List<Role> = v.api.get(v.passing("/v1/me/roles", &["cursor"])).await?;
    let places = join_all(roles.items.iter().map(|role| v.api.find(format!("/v1/places/{}", role.place_id)))).await;
    let places = places
        .into_iter()
        .zip(&roles.items)
        .map(|(place, role)| Ok(place?.unwrap_or_else(|| closed(&v, role.place_id))));
    let places = places.collect::<Result<_, Failure>>()?;
    show(PlacesPage { v, places, next: roles.next, blank: Place::default() })
}

#[derive(Template)]
#[template(path = "manage/details.html")]
struct DetailsPage {
    v: Visit,
    desk: Desk,
    /// How many paid vouchers are unused. `None` if the books cannot be read, or the visitor cannot close the place.
    unused: Option<i64>,
}

impl DetailsPage {
    fn outstanding(&self) -> String {
        let v = &self.v;
        match self.unused {
            None => {
                v.t("Paid vouchers stay valid: honour or refund them.", "已付款的券仍然有效，请安排核销或退款。").into()
            }
            Some(0) => v.t("No paid voucher is outstanding.", "没有已付款未使用的券。").into(),
            Some(count) => v.count(
                &count,
                "# paid voucher is outstanding: honour or refund it.",
                "# paid vouchers are outstanding: honour or refund them.",
                "仍有 # 张已付款的券未使用，请安排核销或退款。",
            ),
        }
    }
}

pub(super) async fn details(v: Visit, Id(id): Id) -> Page {
    let desk = Desk::open(&v, id).await?;
    let balances = if desk.is_owner && !desk.is_closed { books::balances(&v, id).await.ok() } else { None };
    let unused = balances.map(|balances| balances.iter().map(|balance| balance.unused.count).sum());
    show(DetailsPage { v, desk, unused })
}

#[derive(Template)]
#[template(path = "manage/vouchers.html")]
struct VouchersPage {
    v: Visit,
    desk: Desk,
    vouchers: List<Voucher>,
    draft: VoucherDraft,
}

pub(super) async fn vouchers(v: Visit, Id(id): Id) -> Page {
    let desk = Desk::open(&v, id).await?;
    show(VouchersPage {
        draft: VoucherDraft::blank(),
        vouchers: v.api.get(v.passing(format!("/v1/places/{id}/vouchers"), &["cursor"])).await?,
        desk,
        v,
    })
}

#[derive(Template)]
#[template(path = "manage/sale.html")]
struct SalePage {
    v: Visit,
    desk: Desk,
    voucher: Voucher,
    orders: List<Order>,
    draft: VoucherDraft,
}

pub(super) async fn sale(v: Visit, Id(id): Id) -> Page {
    let orders = v.api.get(v.passing(format!("/v1/vouchers/{id}/orders"), &["status", "cursor"])).await?;
    let voucher: Voucher = v.api.get(format!("/v1/vouchers/{id}")).await?;
    show(SalePage {
        draft: VoucherDraft::of(&voucher, &v),
        desk: Desk::open(&v, voucher.place_id).await?,
        voucher,
        orders,
        v,
    })
}

#[derive(Template)]
#[template(path = "manage/challenges.html")]
struct ChallengesPage {
    v: Visit,
    desk: Desk,
    challenges: List<Challenge>,
    draft: ChallengeDraft,
}

pub(super) async fn challenges(v: Visit, Id(id): Id) -> Page {
    let desk = Desk::open(&v, id).await?;
    show(ChallengesPage {
        draft: ChallengeDraft::default(),
        challenges: v.api.get(v.passing(format!("/v1/challenges?place_id={id}"), &["cursor"])).await?,
        desk,
        v,
    })
}

#[derive(Template)]
#[template(path = "manage/results.html")]
struct ResultsPage {
    v: Visit,
    desk: Desk,
    challenge: Challenge,
    participants: List<Participant>,
    draft: ChallengeDraft,
}

pub(super) async fn results(v: Visit, Id(id): Id) -> Page {
    let participants = v.api.get(v.passing(format!("/v1/challenges/{id}/participants?limit=100"), &["cursor"])).await?;
    let challenge: Challenge = v.api.get(format!("/v1/challenges/{id}")).await?;
    show(ResultsPage {
        draft: ChallengeDraft::of(&challenge),
        desk: Desk::open(&v, challenge.place_id).await?,
        challenge,
        participants,
        v,
    })
}

#[derive(Template)]
#[template(path = "manage/staff.html")]
struct StaffPage {
    v: Visit,
    desk: Desk,
    staff: Vec<(Person, String)>,
    next: Option<String>,
}

pub(super) async fn staff(v: Visit, Id(id): Id) -> Page {
    let desk = Desk::open(&v, id).await?;
    let roles: List<Role> = v.api.get(v.passing(format!("/v1/places/{id}/staff"), &["cursor"])).await?;
    let staff = roles.items.into_iter().map(async |Role { user_id: id, role, .. }| {
        (v.api.get(format!("/v1/users/{id}")).await.unwrap_or(Person { id, name: None, avatar_url: None }), role)
    });
    show(StaffPage { staff: join_all(staff).await, next: roles.next, desk, v })
}

#[derive(Template)]
#[template(path = "manage/redeem.html")]
struct RedeemPage {
    v: Visit,
    desk: Desk,
}

pub(super) async fn redeem(v: Visit, Id(id): Id) -> Page {
    show(RedeemPage { desk: Desk::open(&v, id).await?, v })
}

#[derive(Template)]
#[template(path = "manage/unused.html")]
struct UnusedPage {
    v: Visit,
    desk: Desk,
    orders: List<Order>,
}

pub(super) async fn unused(v: Visit, Id(id): Id) -> Page {
    let desk = Desk::open(&v, id).await?;
    let orders = v.api.get(v.passing(format!("/v1/places/{id}/orders/unused"), &["cursor"])).await?;
    show(UnusedPage { v, desk, orders })
}

#[derive(Template)]
#[template(path = "manage/owed.html")]
struct OwedPage {
    v: Visit,
    desk: Desk,
    orders: List<Order>,
}

pub(super) async fn owed(v: Visit, Id(id): Id) -> Page {
    let desk = Desk::open(&v, id).await?;
    let orders = v.api.get(v.passing(format!("/v1/places/{id}/orders/owed"), &["cursor"])).await?;
    show(OwedPage { v, desk, orders })
}
