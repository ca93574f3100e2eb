//! Refunding, voiding, and returning money that is still owed.

use axum::extract::State;
use axum::http::StatusCode;
use plaza_commands::refunds;
use plaza_domain::OrderId;
use plaza_domain::api_key::Scope;
use plaza_domain::order::{self, OrderStatus};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(refund_order))
        .scope(Scope::Refunds)
        .route(routes!(void_order))
        .scope(Scope::Refunds)
        .route(routes!(retry_refunds))
        .scope(Scope::Refunds)
        .route(routes!(settle_refunds))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"amount": 100}))]
pub(super) struct NewRefund {
    /// In minor units. Without it or `quantity`, all unused units are refunded.
    amount: Option<i64>,
    /// How many unused units to refund. They stop working at once.
    #[schema(minimum = 1, maximum = 100)]
    quantity: Option<u32>,
    /// For money that the order could not take, if its refund has failed.
    payment_id: Option<Uuid>,
    /// Staff need this to refund all of a voucher that has been used.
    #[schema(default = false)]
    even_if_redeemed: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct BegunRefund {
    id: Uuid,
    amount: i64,
    currency: String,
    /// `requested`, or `confirmed` if the voucher was free. The order's `refunds` show how it goes on.
    status: &'static str,
}

impl From<refunds::BegunRefund> for BegunRefund {
    fn from(refunds::BegunRefund { id, money, status }: refunds::BegunRefund) -> Self {
        Self { id: id.0, amount: money.amount, currency: money.currency.into(), status: status.into() }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"fee": 100}))]
pub(super) struct Voiding {
    /// What the place keeps, in minor units. It may be 0, or all that is left of the price.
    fee: i64,
}

#[derive(Serialize, ToSchema)]
pub(super) struct VoidedOrder {
    id: Uuid,
    /// Always `voided`.
    status: &'static str,
    /// `null` if the fee is all that was left.
    refund: Option<BegunRefund>,
}

/// Refund an order, in whole or in part.
///
/// For its place's staff or an admin, and for its buyer if the voucher was `refundable` and has unused units. After a
/// refund of an amount the voucher still works; to end it, void the order. Refused with `not_paid`, `not_refundable`,
/// `refunded`, `too_few_units`,
/// `voided`, `disputed`, `exceeds_payment`, `already_redeemed`, `other_provider` or `too_many_refunds`.
#[utoipa::path(post, path = "/v1/orders/{id}/refunds", tag = "Orders", security(("bearer" = [])),
    params(("id" = Uuid, Path)), request_body = NewRefund,
    responses((status = 201, description = "The refund is stored, and goes to the provider.", body = BegunRefund)))]
pub(super) async fn refund_order(
    State(app): State<Commands>,
    Id(order): Id<OrderId>,
    command: Command<SignedIn, NewRefund>,
) -> ApiResult<Answer<BegunRefund>> {
    let NewRefund { amount, quantity, payment_id, even_if_redeemed } = command.body;
    let asked = refunds::NewRefund {
        amount,
        units: quantity.map(|_| order::quantity(quantity)).transpose()?,
        payment_id: payment_id.map(Into::into),
        even_if_redeemed: even_if_redeemed.unwrap_or(false),
    };
    Ok(Answer::created(app.use_cases.refunds().request(command.context(), command.who.0, order, asked).await?))
}

/// Void an order's unused units, and keep a cancellation fee.
///
/// Its code stops working at once, and the rest of its price is refunded. Refused with `not_paid`, `already_redeemed`,
/// `refunded`, `voided`, `disputed`, `test_order` or `other_provider`.
#[utoipa::path(post, path = "/v1/orders/{id}/void", tag = "Orders", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path)), request_body = Voiding,
    responses((status = 200, description = "It is void.", body = VoidedOrder)))]
pub(super) async fn void_order(
    State(app): State<Commands>,
    Id(order): Id<OrderId>,
    command: Command<SignedIn, Voiding>,
) -> ApiResult<Answer<VoidedOrder>> {
    let voided = app.use_cases.refunds().void(command.context(), command.who.0, order, command.body.fee).await?;
    let status = OrderStatus::Voided.into();
    Ok(Answer::ok(voided.map(|refund| VoidedOrder { id: order.0, status, refund: refund.map(Into::into) })))
}

/// Ask the provider again for all that is owed on an order.
///
/// A refund that failed is replaced by a new one. One that is stuck or was discarded is sent again under its own id, so
/// repeating this never returns money twice. Refused with `nothing_owed`, `test_order`, `other_provider` or
/// `too_many_refunds`.
#[utoipa::path(post, path = "/v1/orders/{id}/refunds/retry", tag = "Orders",
    security(("bearer" = ["staff"]), ("bearer" = ["finance"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path)), responses((status = 202, description = "It goes to the provider.", body = Identified)))]
pub(super) async fn retry_refunds(
    State(app): State<Commands>,
    Id(order): Id<OrderId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::new(StatusCode::ACCEPTED, app.use_cases.refunds().retry(command.context(), command.who.0, order).await?))
}

/// Record that the money of an order's failed refunds was returned in some other way, such as in cash.
///
/// It becomes a confirmed refund with the origin `outside`. Refused with `nothing_failed` or `test_order`.
#[utoipa::path(post, path = "/v1/orders/{id}/refunds/settle", tag = "Orders",
    security(("bearer" = ["owner"]), ("bearer" = ["finance"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "It is no longer owed.", body = Identified)))]
pub(super) async fn settle_refunds(
    State(app): State<Commands>,
    Id(order): Id<OrderId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.refunds().settle(command.context(), command.who.0, order).await?))
}
