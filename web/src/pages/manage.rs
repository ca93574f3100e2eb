//! What a place's owners and staff see.

use askama::Template;
use axum::http::StatusCode;
use futures_util::future::try_join_all;
use plaza_api::Invitation;
use plaza_api::queries::List;
use plaza_api::queries::participation::Participant;

use super::desk::{Desk, open_or_closed};
use crate::drafts::{ChallengeDraft, Typed, VoucherDraft};
use crate::failure::{Page, go, show};
use crate::order::Order;
use crate::views::{Challenge, Place, WithPlace};
use crate::visit::{Api, Id, Visit};
use crate::voucher::Voucher;

#[derive(Template)]
#[template(path = "manage/places.html")]
struct PlacesPage {
    v: Visit,
    /// Each place, with whether it has closed.
    places: Vec<(Place, bool)>,
    next: Option<String>,
    blank: Place,
    invitations: Vec<WithPlace<Invitation>>,
}

pub(super) async fn places(v: Visit, Api(api): Api) -> Page {
    let roles = v.paged(api.list_my_roles()).await?;
    let places = try_join_all(roles.items.iter().map(|role| open_or_closed(&api, role.place_id))).await?;
    let invitations = WithPlace::list(&api, api.list_my_invitations()).await?.items;
    show(PlacesPage { v, places, invitations, next: roles.next, blank: Place::default() })
}

#[derive(Template)]
#[template(path = "manage/details.html")]
struct DetailsPage {
    v: Visit,
    desk: Desk,
    /// How many paid vouchers are unused, for the warning about closing the place. `None` if the books cannot be read,
    /// or if the visitor cannot close the place.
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
                count,
                "# paid voucher is outstanding: honour or refund it.",
                "# paid vouchers are outstanding: honour or refund them.",
                "仍有 # 张已付款的券未使用，请安排核销或退款。",
            ),
        }
    }
}

pub(super) async fn details(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open_for_anyone(&v, &api, id).await?;
    if desk.is_cashier {
        return go(&format!("/manage/places/{id}/redeem"));
    }
    let books = if desk.is_owner && !desk.is_closed { api.get_books(id).with("limit", 1).await.ok() } else { None };
    let unused = books.map(|books| books.balances.iter().map(|balance| balance.unused.count).sum());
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

pub(super) async fn vouchers(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    let vouchers = v.paged(api.list_vouchers(id)).await?.map(Voucher::alone);
    let draft = VoucherDraft { branches: desk.other_branches(&api).await?, ..VoucherDraft::blank() };
    show(VouchersPage { v, desk, vouchers, draft })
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

pub(super) async fn sale(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let orders = v.passing(api.list_voucher_orders(id), &["status", "cursor"]).await?.map(Order::alone);
    let voucher = Voucher::alone(api.get_voucher(id).await?);
    let desk = Desk::open(&v, &api, voucher.place_id).await?;
    let draft = VoucherDraft { branches: desk.other_branches(&api).await?, ..VoucherDraft::of(&voucher, &v) };
    show(SalePage { v, desk, voucher, orders, draft })
}

#[derive(Template)]
#[template(path = "manage/challenges.html")]
struct ChallengesPage {
    v: Visit,
    desk: Desk,
    challenges: List<Challenge>,
    draft: ChallengeDraft,
}

pub(super) async fn challenges(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    let challenges = v.paged(api.list_challenges().with("place_id", id)).await?.map(Challenge::alone);
    show(ChallengesPage { v, desk, challenges, draft: ChallengeDraft::default() })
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

pub(super) async fn results(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let participants = v.paged(api.list_participants(id).with("limit", 100)).await?;
    let challenge = Challenge::alone(api.get_challenge(id).await?);
    let desk = Desk::open(&v, &api, challenge.place_id).await?;
    show(ResultsPage { draft: ChallengeDraft::of(&challenge), v, desk, challenge, participants })
}

#[derive(Template)]
#[template(path = "manage/redeem.html")]
struct RedeemPage {
    v: Visit,
    desk: Desk,
}

pub(super) async fn redeem(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    show(RedeemPage { desk: Desk::open_for_anyone(&v, &api, id).await?, v })
}

#[derive(Template)]
#[template(path = "manage/find.html")]
struct FindPage {
    v: Visit,
    desk: Desk,
    /// Whether something was searched for, and no order was found.
    is_missing: bool,
}

/// Leads to the order that has the code or the id in the parameter `q`.
pub(super) async fn find(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    match v.passing(api.find_order(id), &["q"]).await {
        Ok(order) => go(&format!("/orders/{}", order.id)),
        Err(problem) if [StatusCode::NOT_FOUND, StatusCode::UNPROCESSABLE_ENTITY].contains(&problem.status()) => {
            show(FindPage { is_missing: !v.is("q", ""), v, desk })
        }
        Err(problem) => Err(problem.into()),
    }
}

#[derive(Template)]
#[template(path = "manage/unused.html")]
struct UnusedPage {
    v: Visit,
    desk: Desk,
    orders: List<Order>,
}

pub(super) async fn unused(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    let orders = v.paged(api.list_unused_orders(id)).await?.map(Order::alone);
    show(UnusedPage { v, desk, orders })
}

#[derive(Template)]
#[template(path = "manage/owed.html")]
struct OwedPage {
    v: Visit,
    desk: Desk,
    orders: List<Order>,
}

pub(super) async fn owed(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let desk = Desk::open(&v, &api, id).await?;
    let orders = v.paged(api.list_owed_orders(id)).await?.map(Order::alone);
    show(OwedPage { v, desk, orders })
}
