//! What Plaza asks of a payment provider.

use std::net::IpAddr;

use async_trait::async_trait;
use plaza_domain::order::{Payment, PaymentMode, PaymentStatusUpdate, Refund, Split, SplitOutcome};
use plaza_domain::time::{Day, Time};
use plaza_domain::{Currency, DisputeId, Money, OrderId, PaymentId, RefundId, Refusal};
use plaza_eventsourcing::CommandError;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{BillLine, Browser, Method, Urgency};

/// What a provider needs to open a checkout. It is stored in the payment's idempotency record, so a repeated request
/// sends the provider exactly the same values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkout {
    pub order_id: OrderId,
    pub payment_id: PaymentId,
    pub title: String,
    #[serde(flatten)]
    pub price: Money,
    pub started_at: Time,
    pub pay_by: Time,
}

/// Who pays a checkout, in which way, and to whom. It has personal data, so it is not stored.
#[derive(Clone, Debug)]
pub struct Payer {
    pub method: Method,
    pub address: IpAddr,
    /// The buyer's id at the WeChat app in which they pay. It is set for the methods that need it.
    pub open_id: Option<String>,
    /// The merchant's own account. The provider is asked to freeze a payment to it, so that it can be split.
    pub account: Option<String>,
}

/// What the buyer's browser or app must do to pay.
#[derive(Clone, Debug, PartialEq)]
pub enum Prompt {
    /// Go to this address.
    Page(String),
    /// Show this text as a QR code.
    QrCode(String),
    /// Pass these signed parameters to WeChat's bridge.
    Bridge(BridgeParameters),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BridgeParameters {
    pub app_id: String,
    pub time_stamp: String,
    pub nonce_str: String,
    pub package: String,
    pub sign_type: &'static str,
    pub pay_sign: String,
}

pub struct Opened {
    pub prompt: Prompt,
    /// The provider's id for the checkout. Without it, the provider is never asked about this payment.
    pub reference: Option<String>,
}

/// One page of what has happened at a provider.
#[derive(Default)]
pub struct News {
    pub reports: Vec<PaymentStatusUpdate>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ProviderError {
    /// An outage. The same call is retried for as long as the outage lasts.
    #[error("the payment provider is not answering: {0}")]
    Unavailable(String),
    /// The call was not carried out, because of the provider's rate limit.
    #[error("too many calls are waiting for the payment provider")]
    Busy,
    /// The provider failed at this call, and repeats that answer for as long as it remembers the idempotency key.
    #[error("the payment provider repeats its failure at this request")]
    RepeatsFailure,
    /// The provider understood the call and refused it.
    #[error("the payment provider refused: {detail}")]
    Refused { code: String, detail: String },
}

impl From<ProviderError> for CommandError<Refusal> {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Unavailable(_) | ProviderError::RepeatsFailure => Self::Unavailable(error.to_string()),
            ProviderError::Busy => Self::Busy,
            ProviderError::Refused { .. } => Self::Fault(error.to_string()),
        }
    }
}

#[derive(Debug)]
pub enum CallbackError {
    /// The callback's signature is missing, wrong or too old.
    Forged(&'static str),
    /// The request is correctly signed, but its body is not a valid callback.
    Unreadable(String),
    /// The provider had to be asked for details of the callback, and that call failed.
    Provider(ProviderError),
}

/// Which daily bills a provider has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bills {
    None,
    /// One bill covers the site's account and those of all merchants.
    ForSite,
    /// The site's account and each merchant's account have a bill of their own.
    ForEachAccount,
}

/// Finds the token with which a merchant has let the site act for its account.
#[async_trait]
pub trait Authorizations: Send + Sync {
    async fn token(&self, provider: &str, account: &str) -> Result<Option<String>, ProviderError>;
}

/// A payment provider. Any call may be repeated after a crash, so an implementation uses the payment's or the refund's
/// id as the provider's idempotency key.
#[async_trait]
pub trait PaymentProvider: Send + Sync {
    /// The provider's name, which is stored in events.
    fn name(&self) -> &'static str;

    fn mode(&self) -> PaymentMode {
        PaymentMode::Live
    }

    /// Returns the ways to pay that work in this browser, the best first.
    fn methods(&self, _browser: Browser) -> Vec<Method> {
        vec![Method::Page]
    }

    /// Returns the only currency that the provider takes, if it takes only one.
    fn currency(&self) -> Option<Currency> {
        None
    }

    /// Whether the provider can pay into a merchant's own account, and split such a payment.
    fn has_merchant_accounts(&self) -> bool {
        false
    }

    /// Waits until the provider's rate limit allows another checkout. Of those who wait, the lowest `rank` goes first.
    async fn checkout_turn(&self, _rank: u128) -> Result<(), ProviderError> {
        Ok(())
    }

    /// Opens a checkout. The caller must first have waited for [`Self::checkout_turn`].
    async fn checkout(&self, checkout: &Checkout, payer: &Payer) -> Result<Opened, ProviderError>;

    /// Returns all that the provider knows about a payment. With `close`, the checkout is first closed, if that is
    /// still possible.
    async fn inquire(
        &self,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError>;

    /// Makes a refund, and returns a payment status that includes it. A refund that will certainly never be made is
    /// included as failed, and is not an error.
    async fn refund(&self, payment: &Payment, refund: Refund) -> Result<PaymentStatusUpdate, ProviderError>;

    /// Verifies and reads a callback from the provider. Returns `None` if it is not about this site's payments.
    async fn callback(
        &self,
        _headers: &HeaderMap,
        _body: &[u8],
        _now: Time,
    ) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        Err(CallbackError::Forged("this provider sends no notices"))
    }

    /// Returns one page of the payment statuses that the provider's callbacks have carried since a time, including
    /// callbacks that never arrived.
    async fn news(&self, _since: Time, _after: Option<&str>) -> Result<News, ProviderError> {
        Ok(News::default())
    }

    /// Makes a split, or tells what has become of it. It is called again for as long as the outcome is pending.
    async fn split(&self, _payment: &Payment, _split: Split) -> Result<SplitOutcome, ProviderError> {
        Ok(SplitOutcome::Failed { reason: Some("not_supported".to_owned()) })
    }

    /// Returns those of these splits that the provider has made, each with its true amount. It changes nothing.
    async fn find_splits(&self, _payment: &Payment, _splits: &[Split]) -> Result<Vec<Split>, ProviderError> {
        Ok(Vec::new())
    }

    fn bills(&self) -> Bills {
        Bills::None
    }

    /// Returns the payments and refunds of one day in Beijing time, or `None` if that bill is not ready yet. A day
    /// without any has an empty bill. `account` is set only with [`Bills::ForEachAccount`].
    async fn bill(&self, _day: Day, _account: Option<&str>) -> Result<Option<Vec<BillLine>>, ProviderError> {
        Ok(Some(Vec::new()))
    }

    /// Makes a signed call that changes nothing, to show that both sides accept each other's keys. Returns `false` if
    /// the provider has no such check.
    async fn check(&self) -> Result<bool, ProviderError> {
        Ok(false)
    }

    /// Returns the name and the end of each certificate that the provider's client depends on.
    fn certificates(&self) -> Vec<(&'static str, Time)> {
        Vec::new()
    }
}

/// Returns Plaza's id for a refund that the provider names. A UUID is Plaza's own id. For any other name, an id is
/// derived from the name.
pub(super) fn refund_id(payment: PaymentId, named: &str) -> RefundId {
    named
        .parse::<Uuid>()
        .map_or_else(|_| plaza_domain::pair::of_bytes(payment.0.as_bytes(), named.as_bytes()), RefundId)
}

/// Returns a split with the amount that it has moved, if a provider's answer to a query shows any.
pub(super) fn found_split(
    split: Split,
    answer: Result<Option<SplitOutcome>, ProviderError>,
) -> Result<Option<Split>, ProviderError> {
    match answer {
        Ok(Some(SplitOutcome::Made { amount })) if amount > 0 => Ok(Some(Split { amount, ..split })),
        // A merchant who has not allowed splits has none, and a refund must not wait for that permission.
        Ok(_) | Err(ProviderError::Refused { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

pub(super) fn dispute_id(payment: PaymentId, named: &str) -> DisputeId {
    plaza_domain::pair::of_bytes(payment.0.as_bytes(), named.as_bytes())
}

/// Returns a provider's reason for a failure, if it is a code. Free text is dropped, because it could name a person and
/// the log keeps it for ever.
pub(super) fn reason(given: Option<&str>) -> Option<String> {
    let is_code = |code: &&str| code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    given.filter(is_code).map(str::to_ascii_lowercase)
}
