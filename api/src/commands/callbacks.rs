//! What payment providers tell Plaza.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use plaza_commands::Committed;
use plaza_domain::merchant_terms::AccountProvider;
use plaza_domain::{Actor, OrderId};
use plaza_limiter::Limit;
use plaza_payments::{Gateway, Stripe};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::request::Signed;
use super::{CommandRoutes, Commands};
use crate::problem::{ApiResult, POSITION, Problem};

pub(super) const CALLBACK: Limit = Limit::new("callback", 5000, 1);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(wechat_notification))
        .limit(CALLBACK)
        .route(routes!(alipay_notification))
        .limit(CALLBACK)
        .route(routes!(stripe_webhook))
        .limit(CALLBACK)
        .route(routes!(gateway_callback))
        .limit(CALLBACK)
}

#[derive(Serialize, ToSchema)]
pub(super) struct ReceivedPayment {
    /// `null` for a notice that is not about this site's payments.
    order_id: Option<Uuid>,
}

impl From<Option<OrderId>> for ReceivedPayment {
    fn from(order: Option<OrderId>) -> Self {
        Self { order_id: order.map(Into::into) }
    }
}

/// Take WeChat Pay's notification of a payment or a refund.
///
/// For WeChat Pay, whose signature it needs. Not found unless WeChat Pay is set up.
#[utoipa::path(post, path = "/v1/payments/wechat/notify", tag = "Payments", security(()),
    params(("Wechatpay-Serial" = String, Header), ("Wechatpay-Timestamp" = i64, Header), ("Wechatpay-Nonce" = String, Header),
        ("Wechatpay-Signature" = String, Header)),
    request_body(content = Object), responses((status = 204, description = "Recorded, or of no concern.")))]
pub(super) async fn wechat_notification(State(app): State<Commands>, signed: Signed) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(record(&app, AccountProvider::Wechat.into(), signed).await?))
}

/// Take Alipay's notification of a trade.
///
/// For Alipay, whose signature it needs. Not found unless Alipay is set up.
#[utoipa::path(post, path = "/v1/payments/alipay/notify", tag = "Payments", security(()),
    request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "The word `success`.", body = String, content_type = "text/plain")))]
pub(super) async fn alipay_notification(State(app): State<Commands>, signed: Signed) -> ApiResult<Response> {
    let recorded = record(&app, AccountProvider::Alipay.into(), signed).await?;
    Ok(([(POSITION, recorded.position)], "success").into_response())
}

/// Take one of Stripe's events.
///
/// For Stripe, whose signature it needs. Not found unless Stripe is set up.
#[utoipa::path(post, path = "/v1/payments/stripe/webhook", tag = "Payments", security(()),
    params(("Stripe-Signature" = String, Header)), request_body(content = Object),
    responses((status = 200, description = "Recorded, or of no concern.", body = ReceivedPayment)))]
pub(super) async fn stripe_webhook(State(app): State<Commands>, signed: Signed) -> ApiResult<Answer<ReceivedPayment>> {
    Ok(Answer::ok(record(&app, Stripe::NAME, signed).await?))
}

/// Take a gateway's report on a payment.
///
/// For the operator's gateway, signed by the Standard Webhooks specification. Not found unless a gateway is set up.
/// Refused with `exceeds_payment`, `payment_mismatch` or `refund_mismatch`.
#[utoipa::path(post, path = "/v1/payments/gateway/callback", tag = "Payments", security(()),
    params(("webhook-id" = String, Header), ("webhook-timestamp" = i64, Header), ("webhook-signature" = String, Header)),
    request_body(content = Object, example = json!({"payment_id": Uuid::nil(), "status": "paid", "amount": 300, "currency": "GBP"})),
    responses((status = 200, description = "Recorded.", body = ReceivedPayment)))]
pub(super) async fn gateway_callback(
    State(app): State<Commands>,
    signed: Signed,
) -> ApiResult<Answer<ReceivedPayment>> {
    let recorded = record(&app, Gateway::NAME, signed).await?;
    recorded.value.is_some().then(|| Answer::ok(recorded)).ok_or_else(|| Problem::not_found("payment"))
}

/// Verifies and records a callback. Returns its order, unless it is about no payment of this site.
async fn record(app: &Commands, name: &'static str, Signed(command): Signed) -> ApiResult<Committed<Option<OrderId>>> {
    let payments = app.use_cases.payments();
    let provider = payments.providers().get(name).ok_or_else(|| Problem::not_found("payment provider on this site"))?;
    let (headers, body) = &command.body;
    Ok(match provider.callback(headers, body, app.use_cases.resources().clock.now()).await? {
        Some(status) => payments.record_if_known(command.metadata(Actor::Provider(name)).into(), name, status).await?,
        None => Committed { value: None, position: app.log.head().await?.position },
    })
}
