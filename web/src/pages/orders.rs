//! The buyer's orders, an order's page and the checkout.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use plaza_api::queries::List;
use plaza_api::queries::orders::OrderRedemption;
use plaza_domain::Duty;
use uuid::Uuid;

use super::desk::role_at;
use crate::branches::Branches;
use crate::failure::{Failure, Page, go, show};
use crate::order::Order;
use crate::views::Place;
use crate::visit::{Api, Id, Visit};

#[derive(Template)]
#[template(path = "orders/orders.html")]
struct OrdersPage {
    v: Visit,
    orders: List<Order>,
}

pub(super) async fn orders(v: Visit, Api(api): Api) -> Page {
    show(OrdersPage { orders: Order::list(&api, v.passing(api.list_my_orders(), &["status", "cursor"])).await?, v })
}

#[derive(Template)]
#[template(path = "orders/order.html")]
struct OrderPage {
    v: Visit,
    order: Order,
    is_staff: bool,
    /// Whether the visitor may refund it, as the place's staff or as the site's.
    may_refund: bool,
    may_settle: bool,
    has_closed: bool,
    branches: Branches,
    /// The other branches at which units were redeemed.
    used_at: BTreeMap<Uuid, Place>,
}

impl OrderPage {
    fn branch_of(&self, redemption: &OrderRedemption) -> Option<&Place> {
        self.used_at.get(&redemption.place_id)
    }

    fn buyer_may_refund(&self) -> bool {
        let order = &self.order;
        self.v.is_me(&order.user_id) && order.is_unused() && order.refundable && !order.is_being_refunded()
    }
}

pub(super) async fn order(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    let order = Order::read(&api, api.get_order(id)).await?;
    let has_closed = order.place.is_none() && matches!(api.get_place(order.place_id).optional().await, Ok(None));
    let role = role_at(&v, &api, order.place_id).await.ok().filter(|role| role != "cashier");
    let is_others = !v.is_me(&order.user_id);
    let may_refund = role.is_some() || (is_others && v.has(Duty::Orders));
    let may_settle = role.as_deref() == Some("owner") || (is_others && v.has(Duty::Books));
    let branches = Branches::first(&api, order.place.as_ref(), &order.branch_ids).await;

    let mut used_at = BTreeMap::new();
    for branch in BTreeSet::from_iter(order.uses().map(|it| it.place_id).filter(|place| *place != order.place_id)) {
        used_at.extend(api.get_place(branch).await.map(|place| (branch, Place(place))));
    }
    let is_staff = role.is_some();
    show(OrderPage { has_closed, is_staff, may_refund, may_settle, branches, used_at, order, v })
}

#[derive(Template)]
#[template(path = "orders/checkout.html")]
struct CheckoutPage {
    v: Visit,
    payment: Uuid,
    order: Option<Order>,
}

impl CheckoutPage {
    fn is_over(&self) -> bool {
        self.order.as_ref().is_some_and(|order| order.status != "pending" || order.test)
    }
}

/// The checkout page of the payment sandbox. As with a real provider, anyone who knows the URL may pay.
pub(super) async fn checkout(v: Visit, Api(api): Api, Id(payment): Id) -> Page {
    if !v.site.sandbox {
        return Err(Failure::NOT_FOUND);
    }
    let order = match v.parameter("order").parse() {
        Ok(id) => Order::read(&api, api.get_order(id)).await.ok(),
        Err(_) => None,
    };
    show(CheckoutPage { v, payment, order })
}

#[derive(Template)]
#[template(path = "orders/paid.html")]
struct PaidPage {
    v: Visit,
    id: Uuid,
}

/// The page to which a payment provider sends the buyer back. A buyer who paid in another app may arrive without being
/// signed in, and then gets a page without the order's details.
pub(super) async fn paid(v: Visit, Api(api): Api, Id(id): Id) -> Page {
    match api.get_order(id).await {
        Ok(_) => go(&format!("/orders/{id}?from=checkout")),
        Err(_) => show(PaidPage { v, id }),
    }
}
