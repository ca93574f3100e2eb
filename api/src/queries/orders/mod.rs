//! Reading orders.

mod answer;
mod desk;

use axum::Json;
use axum::extract::State;
use plaza_domain::api_key::Scope;
use plaza_domain::order::RedemptionCode;
use plaza_domain::staff::StaffRole;
use plaza_domain::{Caller, Invalid, OrderId, PlaceId, VoucherId};
use plaza_projections::orders::{OrderFilter, OrdersOf};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;
use uuid::Uuid;

pub use self::answer::{Order, OrderRedemption, OrderRefund};
use super::reader::calls;
use super::request::{List, Parameters, Seen, cursor, page};
use super::{Cost, Queries, QueryRoutes};
use crate::access::{HandlesOrders, SignedIn};
use crate::parameters::{self, choice, flag, given};
use crate::path::Id;
use crate::problem::{ApiResult, Problem};
use crate::qr::{Qr, QrQuery};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(get_order))
        .scope(Scope::Orders)
        .route(routes!(find_order))
        .scope(Scope::Orders)
        .route(routes!(get_order_qr))
        .costly(Cost::List)
        .route(routes!(list_my_orders))
        .exported()
        .route(routes!(list_voucher_orders))
        .scope(Scope::Orders)
        .route(routes!(list_unused_orders))
        .scope(Scope::Orders)
        .route(routes!(list_owed_orders))
        .scope(Scope::Orders)
        .route(routes!(list_all_owed_orders))
        .route(routes!(desk::find_any_orders))
}

calls! {
    have_i_ordered(voucher: Uuid) -> bool;
    get_order(id: Uuid) -> Order;
    find_order(place: Uuid) -> Order;
    list_my_orders() -> List<Order>;
    list_voucher_orders(voucher: Uuid) -> List<Order>;
    list_unused_orders(place: Uuid) -> List<Order>;
    list_owed_orders(place: Uuid) -> List<Order>;
    list_all_owed_orders() -> List<Order>;
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct OrdersQuery {
    /// Only orders with this status: `pending`, `paid`, `redeemed`, `cancelled`, `expired`, `refunded` or `voided`.
    status: Option<String>,
    #[param(format = Uuid)]
    voucher_id: Option<String>,
    /// Only orders that are to be paid, are unused, or have money owing.
    #[param(value_type = Option<bool>)]
    held: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

impl OrdersQuery {
    async fn run(&self, app: &Queries, caller: Caller, Seen(seen): Seen, of: OrdersOf) -> ApiResult<List<Order>> {
        let status = choice("status", &self.status, "pending, paid, redeemed, cancelled, expired, refunded or voided")?;
        let voucher = parameters::id("voucher_id", &self.voucher_id)?;
        let filter = OrderFilter { status, voucher, is_held: flag("held", &self.held)? };
        let found = app.read_models.orders_for(seen, caller, of, filter, page(&self.limit, &self.cursor)?).await?;
        let now = app.clock.now();
        Ok(List { items: found.items, next: cursor(found.next) }.map(|order| Order::new(order, now)))
    }

    async fn for_staff(
        &self,
        app: &Queries,
        caller: Caller,
        seen: Seen,
        place: PlaceId,
        of: OrdersOf,
    ) -> ApiResult<List<Order>> {
        StaffRole::Staff.admit(app.read_models.places().role_of(caller, place).await?)?;
        let orders = self.run(app, caller, seen, of).await?;
        if orders.items.is_empty() && !app.read_models.places().has_ever_had(place).await? {
            return Err(Problem::not_found("place"));
        }
        Ok(orders)
    }
}

/// One order.
///
/// For its buyer, its place's staff, finance, support or an admin. For anyone else it is not found, so that its id
/// reveals nothing.
#[utoipa::path(get, path = "/v1/orders/{id}", tag = "Orders", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The order.", body = Order)))]
pub(super) async fn get_order(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<OrderId>,
) -> ApiResult<Json<Order>> {
    let order = app.read_models.order_for(seen, caller, id).await?;
    let order = Order::new(order.ok_or_else(|| Problem::not_found("order"))?, app.clock.now());
    app.data_views.record_orders(caller, vec![order.user_id.into()]).await?;
    Ok(Json(order))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct FindQuery {
    /// The order's redemption code, its id, or the address of its page.
    q: Option<String>,
}

/// Find one of a place's orders by what its buyer can show. This does not redeem it.
#[utoipa::path(get, path = "/v1/places/{id}/orders/find", tag = "Orders", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path), FindQuery), responses((status = 200, description = "The order.", body = Order)))]
pub(super) async fn find_order(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<FindQuery>,
) -> ApiResult<Json<Order>> {
    let models = &app.read_models;
    StaffRole::Staff.admit(models.places().role_of(caller, place).await?)?;
    let typed = given(&query.q).unwrap_or_default();
    let order = match (typed.split(['/', '?']).find_map(|part| part.parse().ok()), RedemptionCode::parse(typed)) {
        (Some(id), _) => models.order_for(seen, caller, OrderId(id)).await?,
        (None, Ok(code)) => models.order_with_code(seen, caller, code).await?,
        (None, Err(_)) => return Err(Invalid::new("q", "must be an order's code or its id").into()),
    };
    let order = order.filter(|order| order.seller_id() == place).ok_or_else(|| Problem::not_found("order"))?;
    Ok(Json(Order::new(order, app.clock.now())))
}

/// An order's redemption code as a QR image.
///
/// For its buyer or an admin, while it has a code.
#[utoipa::path(get, path = "/v1/orders/{id}/qr", tag = "Orders", security(("bearer" = [])), params(("id" = Uuid, Path), QrQuery),
    responses((status = 200, description = "The image.", content((Vec<u8> = "image/png"), (String = "image/svg+xml")))))]
pub(super) async fn get_order_qr(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<OrderId>,
    Parameters(query): Parameters<QrQuery>,
) -> ApiResult<Qr> {
    let code = app.read_models.code_for(seen, caller, id).await?;
    query.image(&code.ok_or_else(|| Problem::not_found("paid order"))?)
}

/// List my orders, newest first.
#[utoipa::path(get, path = "/v1/me/orders", tag = "Orders", security(("bearer" = [])), params(OrdersQuery),
    responses((status = 200, description = "A page of orders.", body = List<Order>)))]
pub(super) async fn list_my_orders(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    Parameters(query): Parameters<OrdersQuery>,
) -> ApiResult<Json<List<Order>>> {
    Ok(Json(query.run(&app, caller, seen, OrdersOf::User(caller.id)).await?))
}

/// List a voucher's orders, newest first.
#[utoipa::path(get, path = "/v1/vouchers/{id}/orders", tag = "Orders", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path), OrdersQuery),
    responses((status = 200, description = "A page of orders.", body = List<Order>)))]
pub(super) async fn list_voucher_orders(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    Id(voucher): Id<VoucherId>,
    Parameters(query): Parameters<OrdersQuery>,
) -> ApiResult<Json<List<Order>>> {
    let place =
        app.read_models.vouchers().get(None, voucher).await?.ok_or_else(|| Problem::not_found("voucher"))?.place_id;
    Ok(Json(query.for_staff(&app, caller, seen, place, OrdersOf::Voucher(voucher)).await?))
}

/// List a place's vouchers that are paid and not yet used, newest first.
///
/// The place may have closed.
#[utoipa::path(get, path = "/v1/places/{id}/orders/unused", tag = "Orders", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path), OrdersQuery),
    responses((status = 200, description = "A page of orders.", body = List<Order>)))]
pub(super) async fn list_unused_orders(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<OrdersQuery>,
) -> ApiResult<Json<List<Order>>> {
    Ok(Json(query.for_staff(&app, caller, seen, place, OrdersOf::Unused(place)).await?))
}

/// List a place's orders on which money is owed to the buyer, newest first.
#[utoipa::path(get, path = "/v1/places/{id}/orders/owed", tag = "Orders", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path), OrdersQuery),
    responses((status = 200, description = "A page of orders.", body = List<Order>)))]
pub(super) async fn list_owed_orders(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    seen: Seen,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<OrdersQuery>,
) -> ApiResult<Json<List<Order>>> {
    Ok(Json(query.for_staff(&app, caller, seen, place, OrdersOf::Owed(Some(place))).await?))
}

/// List all orders on which money is owed to the buyer, newest first.
#[utoipa::path(get, path = "/v1/admin/orders/owed", tag = "Orders", security(("bearer" = ["admin"]), ("bearer" = ["finance"]), ("bearer" = ["support"])), params(OrdersQuery),
    responses((status = 200, description = "A page of orders.", body = List<Order>)))]
pub(super) async fn list_all_owed_orders(
    State(app): State<Queries>,
    HandlesOrders(caller): HandlesOrders,
    seen: Seen,
    Parameters(query): Parameters<OrdersQuery>,
) -> ApiResult<Json<List<Order>>> {
    let owed = query.run(&app, caller, seen, OrdersOf::Owed(None)).await?;
    app.data_views.record_orders(caller, owed.items.iter().map(|order| order.user_id.into()).collect()).await?;
    Ok(Json(owed))
}

/// Tells a sale's page whether the visitor's orders are worth listing. It is not a route.
async fn have_i_ordered(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(voucher): Id<VoucherId>,
) -> ApiResult<Json<bool>> {
    Ok(Json(app.read_models.orders().has_ordered(seen, caller.id, voucher).await?))
}
