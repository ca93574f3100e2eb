//! Putting vouchers on sale.

mod fields;

use axum::extract::State;
use plaza_domain::VoucherId;
use plaza_domain::api_key::Scope;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use self::fields::{NewVoucher, VoucherChange};
use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::limits::MANAGE;
use crate::path::Id;
use crate::problem::ApiResult;
use crate::version::IfMatch;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(create_voucher))
        .limit(MANAGE)
        .scope(Scope::Vouchers)
        .route(routes!(change_voucher))
        .limit(MANAGE)
        .scope(Scope::Vouchers)
        .route(routes!(add_stock))
        .limit(MANAGE)
        .scope(Scope::Vouchers)
}

/// Put a voucher on sale.
#[utoipa::path(post, path = "/v1/vouchers", tag = "Vouchers", security(("bearer" = ["staff"])),
    request_body = NewVoucher, responses((status = 201, description = "The new voucher.", body = Identified)))]
pub(super) async fn create_voucher(
    State(app): State<Commands>,
    command: Command<SignedIn, NewVoucher>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::created(
        app.use_cases
            .vouchers()
            .create(command.context(), command.who.0, command.body.parsed(app.use_cases.resources().clock.zone())?)
            .await?,
    ))
}

/// Change a voucher.
///
/// Orders keep the terms that they were given, but gain a longer validity. Refused with `stock_below_taken`, or with
/// `not_counted` for a voucher that was made without a stock or a limit and is now to get one.
#[utoipa::path(patch, path = "/v1/vouchers/{id}", tag = "Vouchers", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path), ("If-Match" = Option<String>, Header, description = "Its `version`. If it has changed since, the answer is 412.")),
    request_body = VoucherChange,
    responses((status = 200, description = "Changed.", body = Identified)))]
pub(super) async fn change_voucher(
    State(app): State<Commands>,
    Id(id): Id<VoucherId>,
    IfMatch(only_if): IfMatch,
    command: Command<SignedIn, VoucherChange>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(
        app.use_cases
            .vouchers()
            .change(
                command.context(),
                command.who.0,
                id,
                only_if,
                command.body.parsed(app.use_cases.resources().clock.zone())?,
            )
            .await?,
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"quantity": 10}))]
pub(super) struct StockAddition {
    #[schema(minimum = 1)]
    quantity: u32,
}

/// Add units to a sale's stock.
///
/// Two additions at the same time both count. Refused with `not_counted` or `no_stock` if the voucher has no stock.
#[utoipa::path(post, path = "/v1/vouchers/{id}/stock", tag = "Vouchers", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path)), request_body = StockAddition,
    responses((status = 200, description = "Added.", body = Identified)))]
pub(super) async fn add_stock(
    State(app): State<Commands>,
    Id(id): Id<VoucherId>,
    command: Command<SignedIn, StockAddition>,
) -> ApiResult<Answer<Identified>> {
    let vouchers = app.use_cases.vouchers();
    Ok(Answer::ok(vouchers.add_stock(command.context(), command.who.0, id, command.body.quantity).await?))
}
