//! Paying.

use axum::extract::State;
use plaza_commands::payments::{self, Gateway, Sandbox, Stripe};
use plaza_commands::{Committed, Context};
use plaza_domain::order::{PaymentReport, PaymentStatus};
use plaza_domain::{Actor, OrderId, PaymentId};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::Commands;
use super::answer::Answer;
use super::body::Empty;
use super::request::{Command, Signed};
use crate::access::{Anyone, SignedIn};
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

#[derive(Serialize, ToSchema)]
pub(super) struct StartedPayment {
    id: Uuid,
    /// Where the buyer pays.
    checkout_url: String,
}

impl From<payments::StartedPayment> for StartedPayment {
    fn from(payment: payments::StartedPayment) -> Self {
        Self { id: payment.id.0, checkout_url: payment.checkout_url }
    }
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

/// Start paying for an order.
///
/// For its buyer or an admin. Refused with `already_paid`, `order_cancelled`, `order_expired`, `refunded`,
/// `too_many_payments`, or `payment_refused` if the provider will not take this amount.
#[utoipa::path(post, path = "/v1/orders/{id}/payments", tag = "Payments", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 201, description = "The payment.", body = StartedPayment)))]
pub(super) async fn start_payment(
    State(app): State<Commands>,
    Id(order): Id<OrderId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<StartedPayment>> {
    Ok(Answer::created(app.use_cases.payments.start(command.context(), command.who.0, order).await?))
}

/// Report, as the sandbox provider, that a payment's money arrived.
///
/// For anyone who has the payment's id. It succeeds even when late or repeated: money that the order cannot take is
/// refunded, once.
#[utoipa::path(post, path = "/v1/payments/sandbox/{payment_id}/confirm", tag = "Payments", security(()),
    params(("payment_id" = Uuid, Path)), responses((status = 200, description = "Recorded.", body = ReceivedPayment)))]
pub(super) async fn confirm_sandbox_payment(
    State(app): State<Commands>,
    Id(payment_id): Id<PaymentId>,
    command: Command<Anyone, Empty>,
) -> ApiResult<Answer<ReceivedPayment>> {
    let cause = command.cause(Actor::Provider(Sandbox::NAME));
    let report = PaymentReport::new(payment_id, PaymentStatus::Paid);
    Ok(Answer::ok(app.use_cases.payments.record(cause.into(), report).await?.map(Some)))
}

/// Take one of Stripe's events.
///
/// For Stripe, whose signature it needs. Not found unless Stripe is the provider.
#[utoipa::path(post, path = "/v1/payments/stripe/webhook", tag = "Payments", security(()),
    params(("Stripe-Signature" = String, Header)), request_body(content = Object),
    responses((status = 200, description = "Recorded, or of no concern.", body = ReceivedPayment)))]
pub(super) async fn stripe_webhook(State(app): State<Commands>, signed: Signed) -> ApiResult<Answer<ReceivedPayment>> {
    Ok(Answer::ok(match notice(&app, Stripe::NAME, signed).await? {
        (context, Some(report)) => app.use_cases.payments.record_if_known(context, report).await?,
        (_, None) => Committed { value: None, position: app.log.head().await?.position },
    }))
}

/// Take a gateway's report on a payment.
///
/// For the operator's gateway, signed by the Standard Webhooks specification. Not found unless that is the provider.
/// Refused with `exceeds_payment`, `payment_mismatch` or `refund_mismatch`.
#[utoipa::path(post, path = "/v1/payments/gateway/callback", tag = "Payments", security(()),
    params(("webhook-id" = String, Header), ("webhook-timestamp" = i64, Header), ("webhook-signature" = String, Header)),
    request_body(content = Object, example = json!({"payment_id": Uuid::nil(), "status": "paid", "amount": 300, "currency": "GBP"})),
    responses((status = 200, description = "Recorded.", body = ReceivedPayment)))]
pub(super) async fn gateway_callback(
    State(app): State<Commands>,
    signed: Signed,
) -> ApiResult<Answer<ReceivedPayment>> {
    let (context, report) = notice(&app, Gateway::NAME, signed).await?;
    let report = report.ok_or_else(|| Problem::not_found("payment"))?;
    let recorded = app.use_cases.payments.record_if_known(context, report).await?;
    recorded.value.is_some().then(|| Answer::ok(recorded)).ok_or_else(|| Problem::not_found("payment"))
}

async fn notice(
    app: &Commands,
    provider: &'static str,
    Signed(command): Signed,
) -> ApiResult<(Context, Option<PaymentReport>)> {
    let (payments, (headers, body)) = (&app.use_cases.payments, &command.body);
    if payments.provider_name() != provider {
        return Err(Problem::not_found("payment provider on this site"));
    }
    Ok((command.cause(Actor::Provider(provider)).into(), payments.read_notice(headers, body).await?))
}
