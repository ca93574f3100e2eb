//! Setting the terms for merchants, recording transfers, and dealing with the providers' bills.

use axum::extract::State;
use axum::http::StatusCode;
use plaza_commands::settlement::MerchantAccount;
use plaza_domain::merchant_terms::AccountProvider;
use plaza_domain::time::parse_day;
use plaza_domain::transfer::TransferDetails;
use plaza_domain::{Commission, Currency, DifferenceId, PlaceId, TransferId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{Admin, Finance};
use crate::body::Empty;
use crate::path::{Id, PathValues};
use crate::problem::{ApiResult, Problem};

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(set_site_commission))
        .route(routes!(set_commission, remove_commission))
        .route(routes!(set_merchant_account, remove_merchant_account))
        .route(routes!(record_transfer))
        .route(routes!(withdraw_transfer))
        .route(routes!(fetch_bills))
        .route(routes!(resolve_difference))
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"bps": 500}))]
pub(super) struct CommissionRate {
    /// In hundredths of a percent, so 500 is 5%.
    #[schema(minimum = 0, maximum = 10_000)]
    bps: i64,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"account": "1900000109"}))]
pub(super) struct NewMerchantAccount {
    /// WeChat Pay's `sub_mchid`, or Alipay's PID.
    account: String,
    /// For Alipay, the `app_auth_token` with which the merchant has authorised the site's app. It is never shown again.
    token: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"amount": 95_000, "currency": "CNY", "reference": "20270402-0017"}))]
pub(super) struct NewTransfer {
    /// In minor units. It is negative if the merchant paid the site.
    amount: i64,
    currency: String,
    /// The bank's number for the transfer. It stays in the log for ever, so it must name no person.
    #[schema(max_length = 64)]
    reference: String,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WantedBills {
    /// `wechat` or `alipay`.
    provider: String,
    /// In Beijing time.
    #[schema(format = Date)]
    day: String,
}

/// Set the site's commission.
///
/// It applies to later orders of all places that have no commission of their own.
#[utoipa::path(put, path = "/v1/admin/commission", tag = "Settlement", security(("bearer" = ["admin"]), ("bearer" = ["finance"])),
    request_body = CommissionRate, responses((status = 200, description = "It is set.", body = CommissionRate)))]
pub(super) async fn set_site_commission(
    State(app): State<Commands>,
    command: Command<Finance, CommissionRate>,
) -> ApiResult<Answer<CommissionRate>> {
    let set = app.use_cases.set_site_commission(command.context(), Commission::new(command.body.bps)?).await?;
    Ok(Answer::ok(set.map(|()| command.body)))
}

/// Set a place's own commission.
///
/// An order keeps the commission that it was bought with.
#[utoipa::path(put, path = "/v1/admin/places/{id}/commission", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path)), request_body = CommissionRate,
    responses((status = 200, description = "It is set.", body = CommissionRate)))]
pub(super) async fn set_commission(
    State(app): State<Commands>,
    Id(place): Id<PlaceId>,
    command: Command<Finance, CommissionRate>,
) -> ApiResult<Answer<CommissionRate>> {
    let set = app.use_cases.set_commission(command.context(), place, Some(Commission::new(command.body.bps)?)).await?;
    Ok(Answer::ok(set.map(|_| command.body)))
}

/// Give a place the site's commission again.
#[utoipa::path(delete, path = "/v1/admin/places/{id}/commission", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It has none of its own.")))]
pub(super) async fn remove_commission(
    State(app): State<Commands>,
    Id(place): Id<PlaceId>,
    command: Command<Finance, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.set_commission(command.context(), place, None).await?))
}

fn account_path(path: Option<(Uuid, String)>) -> ApiResult<(PlaceId, AccountProvider)> {
    let (place, provider) = path.ok_or_else(|| Problem::not_found("place"))?;
    Ok((place.into(), AccountProvider::parse(&provider)?))
}

/// Have a place's later payments go to the merchant's own account at a provider.
///
/// The site's commission is then split off at the provider. Refused with `in_chain` for a branch, because a chain uses
/// the account of its head.
#[utoipa::path(put, path = "/v1/admin/places/{id}/accounts/{provider}", tag = "Settlement", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path), ("provider" = String, Path, example = "wechat")), request_body = NewMerchantAccount,
    responses((status = 200, description = "It is set.", body = Identified)))]
pub(super) async fn set_merchant_account(
    State(app): State<Commands>,
    PathValues(path): PathValues<(Uuid, String)>,
    command: Command<Admin, NewMerchantAccount>,
) -> ApiResult<Answer<Identified>> {
    let (place, provider) = account_path(path)?;
    let account = MerchantAccount::new(provider, &command.body.account, command.body.token.as_deref())?;
    Ok(Answer::ok(app.use_cases.set_merchant_account(command.context(), place, provider, Some(account)).await?))
}

/// Have a place's later payments go to the site's account again.
///
/// Earlier payments are still split and refunded at the merchant's account.
#[utoipa::path(delete, path = "/v1/admin/places/{id}/accounts/{provider}", tag = "Settlement", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path), ("provider" = String, Path, example = "wechat")),
    responses((status = 204, description = "The place has no account there.")))]
pub(super) async fn remove_merchant_account(
    State(app): State<Commands>,
    PathValues(path): PathValues<(Uuid, String)>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<()>> {
    let (place, provider) = account_path(path)?;
    Ok(Answer::no_content(app.use_cases.set_merchant_account(command.context(), place, provider, None).await?))
}

/// Record a transfer between the site and a place's merchant.
///
/// Plaza moves no money for it. It counts as settled in the present month. Refused with `already_recorded`.
#[utoipa::path(post, path = "/v1/admin/places/{id}/transfers", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path)), request_body = NewTransfer,
    responses((status = 201, description = "It is recorded.", body = Identified)))]
pub(super) async fn record_transfer(
    State(app): State<Commands>,
    Id(place): Id<PlaceId>,
    command: Command<Finance, NewTransfer>,
) -> ApiResult<Answer<Identified>> {
    let NewTransfer { amount, currency, reference } = &command.body;
    let currency = Currency::parse("currency", currency)?;
    let details = TransferDetails::new(place, *amount, currency, reference, app.use_cases.orders().mode)?;
    Ok(Answer::created(app.use_cases.record_transfer(command.context(), details).await?))
}

/// Withdraw the record of a transfer.
///
/// Its amount is taken back in the present month. Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/admin/transfers/{id}", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It no longer counts.")))]
pub(super) async fn withdraw_transfer(
    State(app): State<Commands>,
    Id(id): Id<TransferId>,
    command: Command<Finance, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.withdraw_transfer(command.context(), id).await?))
}

/// Have a provider's bills of one day fetched and matched now.
///
/// Plaza does that by itself once for each day. Matching a bill again counts nothing twice.
#[utoipa::path(post, path = "/v1/admin/bills", tag = "Settlement", security(("bearer" = ["admin"]), ("bearer" = ["finance"])),
    request_body = WantedBills, responses((status = 202, description = "A worker will do it.", body = WantedBills)))]
pub(super) async fn fetch_bills(
    State(app): State<Commands>,
    command: Command<Finance, WantedBills>,
) -> ApiResult<Answer<WantedBills>> {
    let provider = AccountProvider::parse(&command.body.provider)?;
    let asked = app.use_cases.fetch_bills(command.context(), provider, parse_day("day", &command.body.day)?).await?;
    Ok(Answer::new(StatusCode::ACCEPTED, asked.map(|()| command.body)))
}

/// Mark a difference between a bill and the log as dealt with.
///
/// Doing so again changes nothing.
#[utoipa::path(post, path = "/v1/admin/differences/{id}/resolve", tag = "Settlement",
    security(("bearer" = ["admin"]), ("bearer" = ["finance"])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "It is resolved.", body = Identified)))]
pub(super) async fn resolve_difference(
    State(app): State<Commands>,
    Id(id): Id<DifferenceId>,
    command: Command<Finance, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.resolve_difference(command.context(), command.who.0, id).await?))
}
