//! Buying and cancelling.

use axum::extract::State;
use axum::http::Method;
use plaza_commands::orders;
use plaza_commands::phone_rule::Activity;
use plaza_domain::api_key::Scope;
use plaza_domain::order::{self, OrderStatus};
use plaza_domain::time::Time;
use plaza_domain::{OrderId, VoucherId};
use plaza_limiter::Limit;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub(super) const BUY: Limit = Limit::new("buy", 5, 1);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(place_order))
        .limit(BUY)
        .rushed(Method::POST)
        .route(routes!(cancel_order))
        .scope(Scope::Refunds)
}

#[derive(Serialize, ToSchema)]
pub(super) struct PlacedOrder {
    id: Uuid,
    /// `pending`, or `paid` if the voucher is free.
    status: &'static str,
    #[schema(value_type = String, format = DateTime)]
    pay_by: Time,
    quantity: u32,
    /// The total, in minor units.
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CancelledOrder {
    id: Uuid,
    /// Always `cancelled`.
    status: &'static str,
}

impl From<OrderId> for CancelledOrder {
    fn from(id: OrderId) -> Self {
        Self { id: id.0, status: OrderStatus::Cancelled.into() }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewOrder {
    /// The voucher's `terms_version`, as the buyer saw it.
    terms_version: Option<u32>,
    #[schema(default = 1, minimum = 1, maximum = 100)]
    quantity: Option<u32>,
}

/// Buy one or more units of a voucher.
///
/// Refused with `sold_out`, `limit_reached`, `not_started`, `paused`, `ended`, `terms_changed`, `draw_only`,
/// `phone_required`, or `account_too_new`, which has `eligible_at`.
#[utoipa::path(post, path = "/v1/vouchers/{id}/orders", tag = "Orders", security(("bearer" = [])),
    params(("id" = Uuid, Path)), request_body = Option<NewOrder>,
    responses((status = 201, description = "The order is stored.", body = PlacedOrder)))]
pub(super) async fn place_order(
    State(app): State<Commands>,
    Id(voucher): Id<VoucherId>,
    command: Command<SignedIn, NewOrder>,
) -> ApiResult<Answer<PlacedOrder>> {
    app.use_cases.resources().phone_rule.admit(command.who.0, Activity::Orders)?;
    let quantity = order::quantity(command.body.quantity)?;
    let placed =
        app.use_cases.orders().place(command.context(), command.who.0, voucher, quantity, command.body.terms_version);
    let answer = |orders::PlacedOrder { id, status, pay_by, amount }| PlacedOrder {
        id: id.0,
        status: status.into(),
        pay_by,
        quantity,
        amount,
    };
    Ok(Answer::created(placed.await?.map(answer)))
}

/// Cancel an unpaid order.
///
/// For its buyer, its place's staff or an admin. Refused with `already_paid`, `refunded` or `order_expired`.
#[utoipa::path(post, path = "/v1/orders/{id}/cancel", tag = "Orders", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "Its units are free again.", body = CancelledOrder)))]
pub(super) async fn cancel_order(
    State(app): State<Commands>,
    Id(order): Id<OrderId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<CancelledOrder>> {
    Ok(Answer::ok(app.use_cases.orders().cancel(command.context(), command.who.0, order).await?))
}
