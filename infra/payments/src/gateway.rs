//! The client of a payment gateway that the operator runs, with any provider behind it. `docs/gateway.md` specifies the
//! protocol.

use std::time::Duration;

use async_trait::async_trait;
use plaza_domain::order::{
    DisputeStatus, DisputeStatusUpdate, Payment, PaymentStatus, PaymentStatusUpdate, Refund, RefundStatus,
    RefundStatusUpdate,
};
use plaza_domain::time::Time;
use plaza_domain::{Currency, Invalid, Money, PaymentId};
use plaza_eventsourcing::Clock;
use plaza_secrets::signature::Secrets;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::pacing::Pacer;
use super::provider::{dispute_id, reason, refund_id};
use super::{CallbackError, Checkout, Opened, Pacing, Payer, PaymentProvider, Prompt, ProviderError, Urgency};

const ANSWER_WITHIN: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 256 << 10;

pub struct Gateway {
    http: reqwest::Client,
    url: String,
    secrets: Secrets,
    /// The page that the buyer returns to, with the placeholder `{order_id}`.
    return_url: String,
    clock: Clock,
    pacer: Pacer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Report {
    payment_id: PaymentId,
    status: PaymentStatus,
    amount: Option<i64>,
    currency: Option<String>,
    refunds: Option<Vec<ReportedRefund>>,
    disputes: Option<Vec<ReportedDispute>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportedDispute {
    id: String,
    amount: i64,
    status: DisputeStatus,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportedRefund {
    id: String,
    amount: i64,
    status: RefundStatus,
    reason: Option<String>,
}

fn read(body: &[u8]) -> Result<PaymentStatusUpdate, String> {
    let report = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body));
    let Report { payment_id, status, amount, currency, refunds, disputes } =
        report.map_err(|error| format!("{error:.300}"))?;
    let checked = || {
        let received = match (status, amount.zip(currency)) {
            (PaymentStatus::Paid, Some((amount, code))) => {
                Some(Money::new("amount", amount, Currency::parse("currency", &code)?)?)
            }
            (PaymentStatus::Paid, None) => {
                return Err(Invalid::new("amount", "is needed, with currency, for a payment that is paid"));
            }
            _ => None,
        };
        let refunds = refunds.into_iter().flatten().map(|refund| {
            if refund.id.is_empty() || !(1..=received.map_or(0, |money| money.amount)).contains(&refund.amount) {
                return Err(Invalid::new("refunds", "each needs an id, and an amount from 1 to what was paid"));
            }
            Ok(RefundStatusUpdate {
                id: refund_id(payment_id, &refund.id),
                amount: refund.amount,
                status: refund.status,
                reason: reason(refund.reason.as_deref()),
            })
        });
        let disputes = disputes.into_iter().flatten().map(|ReportedDispute { id, amount, status }| {
            if id.is_empty() || !(1..=received.map_or(0, |money| money.amount)).contains(&amount) {
                return Err(Invalid::new("disputes", "each needs an id, and an amount from 1 to what was paid"));
            }
            Ok(DisputeStatusUpdate { id: dispute_id(payment_id, &id), amount, status })
        });
        Ok(PaymentStatusUpdate {
            received,
            disputes: disputes.collect::<Result<_, _>>()?,
            refunds: refunds.collect::<Result<_, _>>()?,
            ..PaymentStatusUpdate::new(payment_id, status)
        })
    };
    checked().map_err(|invalid| invalid.to_string())
}

fn refused(detail: impl std::fmt::Display) -> ProviderError {
    ProviderError::Refused { code: "refused".into(), detail: format!("{detail:.300}") }
}

impl Gateway {
    pub const NAME: &str = "gateway";

    pub fn new(
        url: String,
        secrets: Secrets,
        return_url: String,
        clock: Clock,
        pacing: &Pacing,
    ) -> plaza_eventsourcing::Result<Self> {
        let pacer = Pacer::start(Self::NAME.to_owned(), pacing);
        Ok(Self { http: plaza_http::client(&url, ANSWER_WITHIN)?, url, secrets, return_url, clock, pacer })
    }

    async fn call(&self, path: &str, id: String, body: Value) -> Result<Vec<u8>, ProviderError> {
        self.pacer.before_sending().await;
        let request = self.http.post(format!("{}/{path}", self.url));
        let request =
            self.secrets.sign(request, &format!("{path}_{id}"), self.clock.now(), body.to_string().into_bytes());
        match plaza_http::send(request, MAX_ANSWER_BYTES).await.map_err(ProviderError::Unavailable)? {
            answer if answer.status.is_success() => Ok(answer.body),
            answer if [400, 422].contains(&answer.status.as_u16()) => {
                Err(refused(String::from_utf8_lossy(&answer.body)))
            }
            answer if answer.status.as_u16() == 429 => Err(ProviderError::Busy),
            answer => Err(ProviderError::Unavailable(format!("it answered {}", answer.status))),
        }
    }

    async fn report(
        &self,
        path: &str,
        id: String,
        payment: &Payment,
        body: Value,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let report = read(&self.call(path, id, body).await?)
            .map_err(|cause| refused(format_args!("its answer is no report: {cause}")))?;
        (report.payment_id == payment.id)
            .then_some(report)
            .ok_or_else(|| refused("its answer is about another payment"))
    }
}

#[async_trait]
impl PaymentProvider for Gateway {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    async fn checkout_turn(&self, rank: u128) -> Result<(), ProviderError> {
        self.pacer.turn(Urgency::Awaited, rank).await
    }

    async fn checkout(&self, checkout: &Checkout, _: &Payer) -> Result<Opened, ProviderError> {
        let id = checkout.payment_id.to_string();
        let mut body = json!(checkout);
        body["return_url"] = self.return_url.replace("{order_id}", &checkout.order_id.to_string()).into();
        let answer: Value =
            serde_json::from_slice(&self.call("checkouts", id.clone(), body).await?).unwrap_or_default();
        let url = answer["checkout_url"].as_str().ok_or_else(|| refused("its answer has no checkout_url"))?;
        Ok(Opened { prompt: Prompt::Page(url.to_owned()), reference: Some(id) })
    }

    async fn inquire(
        &self,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        self.pacer.turn(urgency, 0).await?;
        self.report(
            "inquiries",
            uuid::Uuid::now_v7().to_string(),
            payment,
            json!({"payment_id": payment.id, "close": close}),
        )
        .await
    }

    async fn refund(&self, payment: &Payment, refund: Refund) -> Result<PaymentStatusUpdate, ProviderError> {
        self.pacer.turn(Urgency::Refund, 0).await?;
        let report = self.report("refunds", refund.id.to_string(), payment, json!(refund)).await?;
        report
            .refunds
            .iter()
            .any(|it| it.id == refund.id)
            .then_some(report)
            .ok_or_else(|| refused("its answer lacks the refund"))
    }

    async fn callback(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Time,
    ) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        self.secrets.verify(headers, now, body).map_err(CallbackError::Forged)?;
        read(body).map(Some).map_err(CallbackError::Unreadable)
    }
}
