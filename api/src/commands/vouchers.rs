//! Putting vouchers on sale.

use axum::extract::State;
use plaza_commands::vouchers;
use plaza_domain::api_key::Scope;
use plaza_domain::stock::Quota;
use plaza_domain::voucher::{DEFAULT_PAY_WITHIN_SECS, Rights, Terms, TermsChange};
use plaza_domain::{Currency, Invalid, Money, VoucherId, time};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::nullable;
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

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"place_id": Uuid::nil(), "title": "Two teas", "price": 300, "currency": "GBP", "stock": 100}))]
pub(super) struct NewVoucher {
    place_id: Uuid,
    title: String,
    /// In minor units. An order of a free voucher is paid at once.
    price: i64,
    /// ISO 4217.
    currency: String,
    /// Makes it a flash sale.
    stock: Option<u32>,
    /// How many one person may hold. With a stock it defaults to 1. The pages show 1000000000 as no limit.
    per_user_limit: Option<u32>,
    #[schema(format = DateTime)]
    starts_at: Option<String>,
    #[schema(format = DateTime)]
    ends_at: Option<String>,
    #[schema(default = 900, minimum = 1)]
    pay_within_secs: Option<u32>,
    /// The first instant at which it can be redeemed.
    #[schema(format = DateTime)]
    valid_from: Option<String>,
    /// The first instant at which it can be neither redeemed nor bought.
    #[schema(format = DateTime)]
    valid_until: Option<String>,
    /// Whether a buyer can have it refunded while it is unused.
    #[schema(default = false)]
    refundable: Option<bool>,
    #[schema(default = false)]
    paused: Option<bool>,
}

/// An absent field stays as it is. `null` removes a time.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"stock": 200}))]
pub(super) struct VoucherChange {
    #[serde(default, deserialize_with = "nullable")]
    title: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    price: Option<i64>,
    #[serde(default, deserialize_with = "nullable")]
    currency: Option<String>,
    /// The whole stock, with the units that are taken.
    #[serde(default, deserialize_with = "nullable")]
    stock: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    per_user_limit: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    starts_at: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    ends_at: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    pay_within_secs: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    valid_from: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    valid_until: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    refundable: Option<bool>,
    /// It is not sold meanwhile. What was bought can still be paid for and redeemed.
    #[serde(default, deserialize_with = "nullable")]
    paused: Option<bool>,
}

impl TryFrom<NewVoucher> for vouchers::NewVoucher {
    type Error = Invalid;

    fn try_from(voucher: NewVoucher) -> Result<Self, Invalid> {
        let price = Money::new("price", voucher.price, Currency::parse("currency", &voucher.currency)?)?;
        let terms = Terms {
            starts_at: time::optional("starts_at", voucher.starts_at)?,
            ends_at: time::optional("ends_at", voucher.ends_at)?,
            pay_within_secs: voucher.pay_within_secs.unwrap_or(DEFAULT_PAY_WITHIN_SECS),
            rights: Rights {
                valid_from: time::optional("valid_from", voucher.valid_from)?,
                valid_until: time::optional("valid_until", voucher.valid_until)?,
                refundable: voucher.refundable.unwrap_or(false),
            },
            paused: voucher.paused.unwrap_or(false),
            ..Terms::new(voucher.title, price)
        };
        Ok(Self {
            place_id: voucher.place_id.into(),
            terms,
            quota: Quota::optional(voucher.stock, voucher.per_user_limit)?,
        })
    }
}

impl TryFrom<VoucherChange> for vouchers::VoucherChange {
    type Error = Invalid;

    fn try_from(change: VoucherChange) -> Result<Self, Invalid> {
        let terms = TermsChange {
            title: change.title,
            price: change.price,
            currency: change.currency.map(|typed| Currency::parse("currency", &typed)).transpose()?,
            starts_at: time::change("starts_at", change.starts_at)?,
            ends_at: time::change("ends_at", change.ends_at)?,
            pay_within_secs: change.pay_within_secs,
            valid_from: time::change("valid_from", change.valid_from)?,
            valid_until: time::change("valid_until", change.valid_until)?,
            refundable: change.refundable,
            paused: change.paused,
        };
        Ok(Self { terms, stock: change.stock, per_user_limit: change.per_user_limit })
    }
}

/// Put a voucher on sale.
#[utoipa::path(post, path = "/v1/vouchers", tag = "Vouchers", security(("bearer" = ["staff"])),
    request_body = NewVoucher, responses((status = 201, description = "The new voucher.", body = Identified)))]
pub(super) async fn create_voucher(
    State(app): State<Commands>,
    command: Command<SignedIn, NewVoucher>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::created(
        app.use_cases.vouchers().create(command.context(), command.who.0, command.body.try_into()?).await?,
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
            .change(command.context(), command.who.0, id, only_if, command.body.try_into()?)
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
