//! The support desk: finding people and orders, and everything about one person on one page.

use askama::Template;
use futures_util::future::join_all;
use plaza_api::queries::List;
use plaza_api::queries::moderation::Report;
use plaza_api::queries::people::Person;
use plaza_api::queries::support::{Account, DataView, FoundUser, Happening};
use plaza_domain::Duty;
use uuid::Uuid;

use super::desk::open_or_closed;
use crate::failure::{Failure, Page, show};
use crate::order::Order;
use crate::visit::{Api, Id, SiteStaff, Visit};

#[derive(Template)]
#[template(path = "admin/people.html")]
struct PeoplePage {
    v: Visit,
    /// `None` until something is asked for, so that merely opening the page shows no one's data.
    people: Option<List<FoundUser>>,
    orders: List<Order>,
}

pub(super) async fn people(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    const FILTERS: [&str; 3] = ["q", "role", "suspended"];
    if !v.supports() {
        return Err(Failure::FORBIDDEN);
    }
    let people = match FILTERS.iter().any(|name| !v.is(name, "")) {
        true => Some(v.paged(v.passing(api.find_users(), &FILTERS)).await?),
        false => None,
    };
    let orders = if v.is("q", "") {
        List::default()
    } else {
        Order::list(&api, v.passing(api.find_any_orders(), &["q"])).await?
    };
    show(PeoplePage { v, people, orders })
}

#[derive(Template)]
#[template(path = "admin/person.html")]
struct PersonPage {
    v: Visit,
    account: Account,
    /// The name of each place where they work, with its id and their role.
    places: Vec<(String, Uuid, String)>,
    orders: List<Order>,
    reports: List<Report>,
    timeline: List<Happening>,
}

impl PersonPage {
    fn may_act(&self) -> bool {
        !self.v.is_me(&self.account.user.id) && (self.v.is_admin() || self.account.user.role == "user")
    }

    fn has_unused_voucher(&self) -> bool {
        self.orders.items.iter().any(|order| order.is_unused())
    }

    /// Returns who did something, if it was another person than the account's owner.
    fn other_actor(&self, happening: &Happening) -> Option<Uuid> {
        happening.actor.strip_prefix("user:")?.parse().ok().filter(|actor| *actor != self.account.user.id)
    }
}

/// Each list has its own cursor in the page's address.
pub(super) async fn person(SiteStaff(v): SiteStaff, Api(api): Api, Id(id): Id) -> Page {
    let account = api.get_account(id).await?;
    let (orders, reports, timeline) = futures_util::try_join!(
        api.find_any_orders().with("user_id", id).with("cursor", v.parameter("orders")).into_future(),
        api.list_reports_of(id).with("cursor", v.parameter("reports")).into_future(),
        api.get_timeline(id).with("limit", 50).with("cursor", v.parameter("timeline")).into_future(),
    )?;
    let places = join_all(account.places.iter().map(async |role| {
        let name = open_or_closed(&api, role.place_id).await.map(|(place, _)| place.title(&v).to_owned());
        (name.unwrap_or_else(|_| v.label("closed").to_string()), role.place_id, role.role.clone())
    }))
    .await;
    show(PersonPage { orders: Order::each(&api, orders).await, v, account, places, reports, timeline })
}

#[derive(Template)]
#[template(path = "admin/orders.html")]
struct OrdersPage {
    v: Visit,
    orders: List<Order>,
}

pub(super) async fn orders(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    if !v.has(Duty::Orders) {
        return Err(Failure::FORBIDDEN);
    }
    let orders = if v.is("q", "") {
        List::default()
    } else {
        Order::list(&api, v.passing(api.find_any_orders(), &["q"])).await?
    };
    show(OrdersPage { v, orders })
}

#[derive(Template)]
#[template(path = "admin/data_views.html")]
struct DataViewsPage {
    v: Visit,
    /// Each record, with the person who looked.
    views: Vec<(DataView, Person)>,
    next: Option<String>,
}

pub(super) async fn data_views(SiteStaff(v): SiteStaff, Api(api): Api) -> Page {
    let List { items, next } = v.passing(api.list_data_views(), &["user_id", "viewer_id", "cursor"]).await?;
    let viewers =
        join_all(items.iter().map(|view| super::staff::person(&api, view.viewer_id.unwrap_or_default()))).await;
    show(DataViewsPage { v, views: items.into_iter().zip(viewers).collect(), next })
}
