//! What Plaza asks of a payment provider.

use async_trait::async_trait;
use plaza_domain::order::{Payment, PaymentMode, PaymentStatusUpdate, Refund};
use plaza_domain::time::Time;
use plaza_domain::{DisputeId, Money, OrderId, PaymentId, RefundId, Refusal};
use plaza_eventsourcing::CommandError;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// It is a payment's receipt, so a repeated request gives the provider the very same.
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

pub struct Opened {
    /// The page on which the buyer pays.
    pub url: String,
    /// Without one, the provider is never asked about this payment.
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
    /// An outage. The same call will be made again, for as long as it lasts.
    #[error("the payment provider is not answering: {0}")]
    Unavailable(String),
    /// It failed at this call, and gives that answer again for as long as it keeps the key.
    #[error("the payment provider repeats its failure at this request")]
    RepeatsFailure,
    /// It understood the call and turned it down.
    #[error("the payment provider refused: {detail}")]
    Refused { code: String, detail: String },
}

impl From<ProviderError> for CommandError<Refusal> {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::Unavailable(_) | ProviderError::RepeatsFailure => Self::Unavailable(error.to_string()),
            ProviderError::Refused { .. } => Self::Fault(error.to_string()),
        }
    }
}

#[derive(Debug)]
pub enum CallbackError {
    /// Its signature is missing, wrong or too old.
    Forged(&'static str),
    /// It is signed, but is no notice.
    Unreadable(String),
    /// The provider had to be asked about it, and that failed.
    Provider(ProviderError),
}

/// Any call may be repeated after a crash, so an implementation passes the payment's or the refund's id on as the
/// provider's idempotency key.
#[async_trait]
pub trait PaymentProvider: Send + Sync {
    /// Stored in events.
    fn name(&self) -> &'static str;

    fn mode(&self) -> PaymentMode {
        PaymentMode::Live
    }

    async fn checkout(&self, checkout: &Checkout) -> Result<Opened, ProviderError>;

    /// All that it knows of a payment. With `close`, it first stops the buyer from paying, if it still can.
    async fn inquire(&self, payment: &Payment, close: bool) -> Result<PaymentStatusUpdate, ProviderError>;

    /// The report has this refund. One that is certain never to be made is in it as failed, and is no error.
    async fn refund(&self, payment: &Payment, refund: Refund) -> Result<PaymentStatusUpdate, ProviderError>;

    /// Checks and reads a call from the provider. `None` if it is not about this site's payments.
    async fn callback(
        &self,
        _headers: &HeaderMap,
        _body: &[u8],
        _now: Time,
    ) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        Err(CallbackError::Forged("this provider sends no notices"))
    }

    /// What its notices since some time have said, or would have.
    async fn news(&self, _since: Time, _after: Option<&str>) -> Result<News, ProviderError> {
        Ok(News::default())
    }
}

/// A refund's id is Plaza's own if the provider has that, and otherwise derives from the provider's.
pub(super) fn refund_id(payment: PaymentId, named: &str) -> RefundId {
    named
        .parse::<Uuid>()
        .map_or_else(|_| plaza_domain::pair::of_bytes(payment.0.as_bytes(), named.as_bytes()), RefundId)
}

pub(super) fn dispute_id(payment: PaymentId, named: &str) -> DisputeId {
    plaza_domain::pair::of_bytes(payment.0.as_bytes(), named.as_bytes())
}

/// A provider's word for a failure, if it is a code. Free text could name a person, and the log keeps it for ever.
pub(super) fn reason(given: Option<&str>) -> Option<String> {
    let is_code = |code: &&str| code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    given.filter(is_code).map(str::to_ascii_lowercase)
}
