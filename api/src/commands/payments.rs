//! Paying.

use axum::extract::State;
use axum::http::HeaderMap;
use plaza_commands::payments::{self, PaymentRequest};
use plaza_domain::order::{PaymentStatus, PaymentStatusUpdate};
use plaza_domain::{Actor, OrderId, PaymentId};
use plaza_limiter::Limit;
use plaza_payments::{BridgeParameters, Prompt, Sandbox};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::callbacks::{CALLBACK, ReceivedPayment};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{Anyone, SignedIn};
use crate::body::Empty;
use crate::parameters::{browser, choice, given};
use crate::path::Id;
use crate::problem::ApiResult;
use crate::qr;

const PAY: Limit = Limit::new("pay", 50, 1);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(start_payment)).limit(PAY)
}

/// Returns the routes that exist only while the payment provider is the sandbox.
pub fn sandbox_routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(confirm_sandbox_payment)).limit(CALLBACK)
}

/// What is left out is chosen by the browser's `User-Agent`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPayment {
    /// One of the site's providers, such as `wechat` or `alipay`.
    provider: Option<String>,
    /// `native`, `h5`, `jsapi` or `mini_program` for WeChat Pay, `page` or `wap` for Alipay, and `page` for all others.
    method: Option<String>,
    /// For `jsapi` and `mini_program`: a code from WeChat's consent page or from `wx.login`. A buyer who has signed in
    /// with WeChat in the same app needs none.
    wechat_code: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct StartedPayment {
    id: Uuid,
    provider: &'static str,
    method: &'static str,
    /// Where the buyer pays. For `native`, `jsapi` and `mini_program`, it is the order's page on this site.
    checkout_url: String,
    /// For `native`: the text of the QR code that the buyer scans.
    #[serde(skip_serializing_if = "Option::is_none")]
    code_url: Option<String>,
    /// That QR code, as a `data:` URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    code_image: Option<String>,
    /// For `jsapi` and `mini_program`: the argument of `getBrandWCPayRequest` or `wx.requestPayment`.
    #[serde(skip_serializing_if = "Option::is_none")]
    bridge: Option<WechatBridge>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct WechatBridge {
    app_id: String,
    time_stamp: String,
    nonce_str: String,
    package: String,
    sign_type: &'static str,
    pay_sign: String,
}

impl StartedPayment {
    fn new(
        payments::StartedPayment { id, provider, method, prompt }: payments::StartedPayment,
        order_page: String,
    ) -> Self {
        let method = method.into();
        let bare = Self {
            id: id.0,
            provider,
            method,
            checkout_url: order_page,
            code_url: None,
            code_image: None,
            bridge: None,
        };
        match prompt {
            Prompt::Page(checkout_url) => Self { checkout_url, ..bare },
            Prompt::QrCode(text) => Self { code_image: qr::data_url(&text), code_url: Some(text), ..bare },
            Prompt::Bridge(BridgeParameters { app_id, time_stamp, nonce_str, package, sign_type, pay_sign }) => Self {
                bridge: Some(WechatBridge { app_id, time_stamp, nonce_str, package, sign_type, pay_sign }),
                ..bare
            },
        }
    }
}

/// Start paying for an order.
///
/// For its buyer or an admin. Refused with `already_paid`, `order_cancelled`, `order_expired`, `refunded`,
/// `too_many_payments`, `no_payment_method`, or `payment_refused` if the provider will not take this payment.
///
/// When more people pay at once than the provider allows, the request waits in line for up to 12 s. It then gets a 429
/// `payment_queue`. Repeat it: the order keeps its place, and does not expire meanwhile.
#[utoipa::path(post, path = "/v1/orders/{id}/payments", tag = "Payments", security(("bearer" = [])),
    params(("id" = Uuid, Path)), request_body = Option<NewPayment>,
    responses((status = 201, description = "The payment.", body = StartedPayment)))]
pub(super) async fn start_payment(
    State(app): State<Commands>,
    Id(order): Id<OrderId>,
    headers: HeaderMap,
    command: Command<SignedIn, NewPayment>,
) -> ApiResult<Answer<StartedPayment>> {
    let NewPayment { provider, method, wechat_code } = &command.body;
    let request = PaymentRequest {
        provider: given(provider).map(str::to_owned),
        method: choice("method", method, "page, wap, native, h5, jsapi or mini_program")?,
        browser: browser(&headers),
        address: command.address,
        wechat_code: given(wechat_code).map(str::to_owned),
    };
    let started = app.use_cases.payments().start(command.context(), command.who.0, order, request).await?;
    Ok(Answer::created(started.map(|it| StartedPayment::new(it, format!("{}/orders/{order}", app.public_url)))))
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
    let cause = command.metadata(Actor::Provider(Sandbox::NAME));
    let report = PaymentStatusUpdate::new(payment_id, PaymentStatus::Paid);
    Ok(Answer::ok(app.use_cases.payments().record(cause.into(), Sandbox::NAME, report).await?.map(Some)))
}
