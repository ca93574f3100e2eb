//! From a sale to a voucher that has been paid for.

use askama::Template;
use uuid::Uuid;

use super::manage::role_at;
use crate::failure::{Failure, Page, go, show};
use crate::order::Order;
use crate::views::{List, Place, Voucher};
use crate::visit::{Id, Visit};

#[derive(Template)]
#[template(path = "orders/deals.html")]
struct DealsPage {
    v: Visit,
    status: &'static str,
    vouchers: List<Voucher>,
}

pub(super) async fn deals(v: Visit) -> Page {
    let status = v.choice("status", &["open", "upcoming"]);
    let vouchers = v.api.vouchers(v.passing(format!("/v1/vouchers?status={status}"), &["cursor"])).await?;
    show(DealsPage { v, status, vouchers })
}

#[derive(Template)]
#[template(path = "orders/sale.html")]
struct SalePage {
    v: Visit,
    voucher: Voucher,
}

pub(super) async fn sale(v: Visit, Id(id): Id) -> Page {
    show(SalePage { voucher: v.api.voucher(id).await?, v })
}

#[derive(Template)]
#[template(path = "orders/orders.html")]
struct OrdersPage {
    v: Visit,
    orders: List<Order>,
}

pub(super) async fn orders(v: Visit) -> Page {
    show(OrdersPage { orders: v.api.orders(v.passing("/v1/me/orders", &["status", "cursor"])).await?, v })
}

async fn order_with_place(v: &Visit, id: Uuid) -> Result<Order, Failure> {
    let order: Order = v.api.get(format!("/v1/orders/{id}")).await?;
    Ok(Order { place: v.api.place(Some(order.place_id)).await, ..order })
}

#[derive(Template)]
#[template(path = "orders/order.html")]
struct OrderPage {
    v: Visit,
    order: Order,
    is_staff: bool,
    is_owner: bool,
    has_closed: bool,
}

pub(super) async fn order(v: Visit, Id(id): Id) -> Page {
    let order = order_with_place(&v, id).await?;
    let has_closed = order.place.is_none()
        && matches!(v.api.find::<Place>(format!("/v1/places/{}", order.place_id)).await, Ok(None));
    let role = role_at(&v, order.place_id).await.ok();
    show(OrderPage { has_closed, is_staff: role.is_some(), is_owner: role.as_deref() == Some("owner"), order, v })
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

/// The sandbox's own. Like a real provider's, it is for anyone who has its address.
pub(super) async fn checkout(v: Visit, Id(payment): Id) -> Page {
    if !v.site.sandbox {
        return Err(Failure::NOT_FOUND);
    }
    let order = match v.parameter("order").parse() {
        Ok(id) => order_with_place(&v, id).await.ok(),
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

/// Where a provider sends a buyer back to. One who came from another app is not signed in here.
pub(super) async fn paid(v: Visit, Id(id): Id) -> Page {
    match order_with_place(&v, id).await {
        Ok(_) => go(&format!("/orders/{id}")),
        Err(_) => show(PaidPage { v, id }),
    }
}
