//! The buyer's orders, an order's page and the checkout.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::http::HeaderMap;
use plaza_api::Reader;
use plaza_api::queries::List;
use plaza_api::queries::orders::OrderRedemption;
use plaza_api::queries::payment_methods::PaymentMethod;
use plaza_domain::Duty;
use uuid::Uuid;

use super::desk::role_at;
use super::sign_in::is_in_wechat;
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
    /// Whether the visitor may pay it now.
    may_pay: bool,
    /// The ways to pay that work in the visitor's browser.
    ways: Vec<PaymentMethod>,
    is_in_wechat: bool,
}

/// Returns the ways to pay that a page can offer. Only a mini-program's own code can open its dialog.
async fn ways_to_pay(api: &Reader, order: Uuid) -> Result<Vec<PaymentMethod>, Failure> {
    // A buyer need not wait for the statements' read model, which has the merchant's accounts. Without waiting, though,
    // a replica may not have the order yet.
    let mut ways = match api.list_payment_methods(order).without_waiting().await {
        Ok(ways) => ways.items,
        Err(_) => api.list_payment_methods(order).await?.items,
    };
    ways.retain(|way| way.method != "mini_program");
    // On a phone, a QR code needs a second phone, so it comes last.
    if ways.iter().any(|way| way.method == "h5") {
        ways.sort_by_key(|way| way.method == "native");
    }
    Ok(ways)
}

impl OrderPage {
    /// Returns the text of a button, for when there are several ways to pay.
    fn label(&self, way: &PaymentMethod) -> &'static str {
        let is_on_phone = self.ways.iter().any(|other| other.method == "h5");
        match way.provider {
            "wechat" if way.method == "native" && is_on_phone => {
                self.v.t("Scan with WeChat on another phone", "用另一台手机微信扫码")
            }
            "wechat" => self.v.t("Pay with WeChat Pay", "微信支付"),
            "alipay" => self.v.t("Pay with Alipay", "支付宝支付"),
            "stripe" => self.v.t("Pay with Stripe", "通过 Stripe 支付"),
            "sandbox" => self.v.t("Pay with play money", "模拟支付"),
            _ => self.v.t("Pay another way", "其他支付方式"),
        }
    }

    fn branch_of(&self, redemption: &OrderRedemption) -> Option<&Place> {
        self.used_at.get(&redemption.place_id)
    }

    fn buyer_may_refund(&self) -> bool {
        let order = &self.order;
        self.v.is_me(&order.user_id) && order.is_unused() && order.refundable && !order.is_being_refunded()
    }
}

pub(super) async fn order(v: Visit, Api(api): Api, Id(id): Id, headers: HeaderMap) -> Page {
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
    let may_pay = order.state == "to_pay" && order.pay_by > v.now && (!is_others || v.is_admin());
    let ways = if may_pay { ways_to_pay(&api, id).await? } else { Vec::new() };
    let is_in_wechat = is_in_wechat(&headers);
    show(OrderPage {
        has_closed,
        is_staff,
        may_refund,
        may_settle,
        branches,
        used_at,
        may_pay,
        ways,
        is_in_wechat,
        order,
        v,
    })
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
