//! Stripe Checkout.

mod amounts;
mod client;
mod objects;
mod signature;

use async_trait::async_trait;
use chrono::TimeDelta;
use plaza_domain::PaymentId;
use plaza_domain::order::{
    Payment, PaymentMode, PaymentStatus, PaymentStatusUpdate, Refund, RefundStatus, RefundStatusUpdate,
};
use plaza_domain::time::Time;
use reqwest::header::HeaderMap;
use ring::hmac;
use serde::Deserialize;

use self::amounts::to_stripe;
use self::client::{Client, Endpoint};
use self::objects::{Dispute, Event, List, Session};
use super::provider::reason;
use super::{CallbackError, Checkout, News, Opened, Pacing, Payer, PaymentProvider, Prompt, ProviderError, Urgency};

/// Stripe accepts sessions of 30 minutes to 24 hours. The margins allow for clock differences and repeated requests.
const SHORTEST_SESSION: TimeDelta = TimeDelta::minutes(35);
const LONGEST_SESSION: TimeDelta = TimeDelta::minutes(24 * 60 - 5);
const EVENTS: [&str; 12] = [
    "charge.dispute.created",
    "charge.dispute.updated",
    "charge.dispute.closed",
    "charge.dispute.funds_withdrawn",
    "charge.dispute.funds_reinstated",
    "checkout.session.completed",
    "checkout.session.async_payment_succeeded",
    "checkout.session.async_payment_failed",
    "checkout.session.expired",
    "refund.created",
    "refund.updated",
    "refund.failed",
];
const MAX_REFUND_PAGES: usize = 6;

pub struct StripeSettings {
    pub url: String,
    pub key: String,
    /// A callback may be signed with any of these secrets.
    pub webhook_secrets: Vec<String>,
    /// The page that the buyer returns to, with the placeholder `{order_id}`.
    pub return_url: String,
    pub site: uuid::Uuid,
    /// The rate limit of each endpoint.
    pub pacing: Pacing,
}

pub struct Stripe {
    client: Client,
    secrets: Vec<hmac::Key>,
    return_url: String,
    site: String,
}

fn cannot_take(money: plaza_domain::Money) -> ProviderError {
    let detail = format!("Stripe cannot take exactly {} {}", money.decimal(), money.currency);
    ProviderError::Refused { code: "amount_not_possible".into(), detail }
}

impl Stripe {
    pub const NAME: &str = "stripe";
    pub const URL: &str = "https://api.stripe.com";

    pub fn new(
        StripeSettings { url, key, webhook_secrets, return_url, site, pacing }: StripeSettings,
    ) -> plaza_eventsourcing::Result<Self> {
        let secrets =
            webhook_secrets.iter().map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())).collect();
        Ok(Self { client: Client::new(url, key, &pacing)?, secrets, return_url, site: site.to_string() })
    }

    async fn session(&self, payment: &Payment, urgency: Urgency) -> Result<Session, ProviderError> {
        let id = payment.reference.as_deref().unwrap_or("unknown");
        let call = self.client.call(Endpoint::GetSession, urgency).await?;
        call.get(&format!("checkout/sessions/{id}"), &[("expand[0]", "payment_intent")]).await
    }

    /// Returns the payment status of a session, including all of the payment's refunds.
    async fn whole_report(
        &self,
        payment: PaymentId,
        session: &Session,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let mut report = session.report(payment)?;
        let Some(intent) = session.intent().filter(|_| report.status == PaymentStatus::Paid) else { return Ok(report) };
        let mut last: Option<String> = None;
        for _ in 0..MAX_REFUND_PAGES {
            let query = [("payment_intent", intent), ("limit", "100")]
                .into_iter()
                .chain(last.as_deref().map(|id| ("starting_after", id)));
            let call = self.client.call(Endpoint::ListRefunds, urgency).await?;
            let page: List<objects::Refund> = call.get("refunds", &Vec::from_iter(query)).await?;
            for refund in &page.data {
                report.refunds.push(refund.report(payment)?);
            }
            last = page.data.last().filter(|_| page.has_more).map(|refund| refund.id.clone());
            if last.is_none() {
                break;
            }
        }
        Ok(report)
    }

    async fn report_of(&self, event: &Event, urgency: Urgency) -> Result<Option<PaymentStatusUpdate>, ProviderError> {
        let kind = &*event.r#type;
        let object = &event.data["object"];
        if event.livemode != self.client.is_live() || !EVENTS.contains(&kind) {
            return Ok(None);
        }
        let unreadable =
            |error: serde_json::Error| ProviderError::Refused { code: "unreadable".into(), detail: error.to_string() };
        // A refund or a dispute names only its payment intent, so the session is looked up. Refunds are read again from
        // Stripe, because their events can arrive in any order.
        if !kind.starts_with("checkout.") {
            let Some(intent) = object["payment_intent"].as_str() else { return Ok(None) };
            let call = self.client.call(Endpoint::ListSessions, urgency).await?;
            let found: List<Session> = call.get("checkout/sessions", &[("payment_intent", intent)]).await?;
            let own = found.data.iter().find_map(|session| Some((session.payment_of(&self.site)?, session)));
            let Some((payment, session)) = own else { return Ok(None) };
            let mut report = self.whole_report(payment, session, urgency).await?;
            if let Some(received) = report.received.filter(|_| kind.starts_with("charge.dispute.")) {
                report.disputes.push(Dispute::deserialize(object).map_err(unreadable)?.report(payment, received));
            }
            return Ok(Some(report));
        }
        let session = Session::deserialize(object).map_err(unreadable)?;
        let report = session.payment_of(&self.site).map(|payment| session.report(payment)).transpose()?;
        Ok(report.map(|report| {
            if kind.ends_with("_failed") {
                PaymentStatusUpdate { status: PaymentStatus::Closed, ..report }
            } else {
                report
            }
        }))
    }
}

#[async_trait]
impl PaymentProvider for Stripe {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn mode(&self) -> PaymentMode {
        if self.client.is_live() { PaymentMode::Live } else { PaymentMode::Test }
    }

    async fn checkout_turn(&self, rank: u128) -> Result<(), ProviderError> {
        self.client.pacer(Endpoint::CreateSession).turn(Urgency::Awaited, rank).await
    }

    /// Opens a Checkout session. A session usually lasts longer than its order's deadline, and an inquiry then closes
    /// it.
    async fn checkout(&self, checkout: &Checkout, _: &Payer) -> Result<Opened, ProviderError> {
        let Checkout { order_id, payment_id, title, price, started_at, pay_by } = checkout;
        let order = order_id.to_string();
        let payment = payment_id.to_string();
        let expires_at = *started_at + (*pay_by - *started_at).clamp(SHORTEST_SESSION, LONGEST_SESSION);
        let return_url = self.return_url.replace("{order_id}", &order);
        let form = [
            ("mode", "payment"),
            ("line_items[0][quantity]", "1"),
            ("line_items[0][price_data][currency]", &price.currency.as_str().to_ascii_lowercase()),
            (
                "line_items[0][price_data][unit_amount]",
                &to_stripe(*price).ok_or_else(|| cannot_take(*price))?.to_string(),
            ),
            ("line_items[0][price_data][product_data][name]", &format!("{title:.250}")),
            // The Stripe account's own defaults must not change the amount, or make Stripe refuse the session.
            ("adaptive_pricing[enabled]", "false"),
            ("automatic_tax[enabled]", "false"),
            ("managed_payments[enabled]", "false"),
            ("expires_at", &expires_at.timestamp().to_string()),
            ("success_url", &return_url),
            ("cancel_url", &return_url),
            ("client_reference_id", &order),
            ("metadata[plaza_site]", &self.site),
            ("metadata[plaza_payment]", &payment),
            ("payment_intent_data[metadata][plaza_order]", &order),
            ("payment_intent_data[metadata][plaza_payment]", &payment),
        ];
        let call = self.client.call_in_turn(Endpoint::CreateSession, Urgency::Awaited);
        let session: Session = call.post("checkout/sessions", &format!("checkout-{payment}"), &form).await?;
        let url = session.url.ok_or_else(|| ProviderError::Unavailable("the session has no address".into()))?;
        Ok(Opened { prompt: Prompt::Page(url), reference: Some(session.id) })
    }

    async fn inquire(
        &self,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let mut session = self.session(payment, urgency).await?;
        if close && session.is_open() {
            let path = format!("checkout/sessions/{}/expire", session.id);
            let key = format!("expire-{}", payment.id);
            session = match self.client.call(Endpoint::ExpireSession, urgency).await?.post(&path, &key, &[]).await {
                // The buyer completed the session before it could be closed.
                Err(ProviderError::Refused { .. }) => self.session(payment, urgency).await?,
                expired => expired?,
            };
        }
        self.whole_report(payment.id, &session, urgency).await
    }

    /// Checks first whether the refund exists. Stripe forgets an idempotency key after a day, and repeats a 500
    /// response even if the refund was made.
    async fn refund(&self, payment: &Payment, refund: Refund) -> Result<PaymentStatusUpdate, ProviderError> {
        let session = self.session(payment, Urgency::Refund).await?;
        let mut report = self.whole_report(payment.id, &session, Urgency::Refund).await?;
        if report.refunds.iter().any(|made| made.id == refund.id) {
            return Ok(report);
        }
        let make = async {
            let id = refund.id.to_string();
            let amount = to_stripe(refund.money).ok_or_else(|| cannot_take(refund.money))?.to_string();
            let form = [
                ("payment_intent", session.intent().unwrap_or_default()),
                ("amount", &amount),
                ("metadata[plaza_refund]", &id),
            ];
            let call = self.client.call(Endpoint::CreateRefund, Urgency::Refund).await?;
            call.post::<objects::Refund>("refunds", &format!("refund-{id}"), &form).await
        };
        match make.await {
            Ok(made) => report.refunds.push(made.report(payment.id)?),
            Err(ProviderError::Refused { code, .. }) if code != "idempotency_error" => {
                let amount = refund.money.amount;
                let reason = reason(Some(&code));
                report.refunds.push(RefundStatusUpdate { id: refund.id, amount, status: RefundStatus::Failed, reason });
            }
            Err(error) => return Err(error),
        }
        Ok(report)
    }

    async fn callback(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Time,
    ) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        let header = headers.get("stripe-signature").and_then(|value| value.to_str().ok()).unwrap_or_default();
        signature::verify(&self.secrets, header, body, now).map_err(CallbackError::Forged)?;
        let event = serde_json::from_slice(body).map_err(|error| CallbackError::Unreadable(error.to_string()))?;
        self.report_of(&event, Urgency::Awaited).await.map_err(CallbackError::Provider)
    }

    async fn news(&self, since: Time, after: Option<&str>) -> Result<News, ProviderError> {
        let since = since.timestamp().to_string();
        let query =
            [("limit", "100"), ("created[gte]", &since)].into_iter().chain(EVENTS.map(|kind| ("types[]", kind)));
        let call = self.client.call(Endpoint::ListEvents, Urgency::Tidying).await?;
        let page: List<Event> =
            call.get("events", &Vec::from_iter(query.chain(after.map(|id| ("starting_after", id))))).await?;
        let mut news = News {
            reports: Vec::new(),
            next: page.data.last().filter(|_| page.has_more).map(|event| event.id.clone()),
        };
        for event in &page.data {
            match self.report_of(event, Urgency::Tidying).await {
                Err(error @ ProviderError::Refused { .. }) => {
                    tracing::error!(event = event.id, %error, "an event of Stripe's was not taken in")
                }
                report => news.reports.extend(report?),
            }
        }
        Ok(news)
    }
}
