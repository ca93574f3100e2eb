//! Alipay's payments for desktop and mobile sites, through version 2 of its gateway.

mod answer;
pub(crate) mod bill_file;
mod bills;
mod checkout;
mod client;
mod notification;
mod refunds;
mod splits;
mod trades;
mod trust;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use plaza_domain::order::{Payment, PaymentMode, PaymentStatusUpdate, Refund, Split, SplitOutcome};
use plaza_domain::time::{Day, Time};
use plaza_domain::{Currency, PaymentId};
use plaza_eventsourcing::Clock;
use reqwest::header::HeaderMap;
use uuid::Uuid;

use self::client::{Client, Seller};
pub use self::trust::AlipayTrust;
use crate::keys::PrivateKey;
use crate::{
    Authorizations, BillLine, Bills, Browser, CallbackError, Checkout, Method, Opened, Pacing, Payer, PaymentProvider,
    ProviderError, Urgency,
};

pub struct AlipaySettings {
    /// The whole address of the gateway, which ends with `gateway.do`.
    pub url: String,
    pub app_id: String,
    /// The PID of the site's own account.
    pub seller_id: String,
    pub private_key: PrivateKey,
    pub trust: AlipayTrust,
    pub notify_url: String,
    /// The page that the buyer returns to, with the placeholder `{order_id}`.
    pub return_url: String,
    pub site: Uuid,
    pub clock: Clock,
    pub pacing: Pacing,
    pub authorizations: Arc<dyn Authorizations>,
}

pub struct Alipay {
    client: Client,
    /// Downloads bills, which take longer than calls.
    downloader: reqwest::Client,
    seller_id: String,
    notify_url: String,
    return_url: String,
    site: Uuid,
    clock: Clock,
    authorizations: Arc<dyn Authorizations>,
    /// For each merchant's account, the token that Alipay has confirmed to be that account's.
    confirmed_tokens: Mutex<HashMap<String, String>>,
    /// When this node last sent a refund of a payment. Only the last few seconds are kept.
    last_refunds: Mutex<HashMap<PaymentId, Time>>,
}

impl Alipay {
    pub const NAME: &str = "alipay";
    pub const URL: &str = "https://openapi.alipay.com/gateway.do";

    pub fn new(settings: AlipaySettings) -> plaza_eventsourcing::Result<Self> {
        let AlipaySettings { url, app_id, private_key, trust, clock, pacing, .. } = settings;
        Ok(Self {
            downloader: plaza_http::client(&url, bills::DOWNLOAD_WITHIN)?,
            client: Client::new(&url, app_id, private_key, trust, clock.clone(), &pacing)?,
            seller_id: settings.seller_id,
            notify_url: settings.notify_url,
            return_url: settings.return_url,
            site: settings.site,
            clock,
            authorizations: settings.authorizations,
            confirmed_tokens: Mutex::default(),
            last_refunds: Mutex::default(),
        })
    }

    /// Returns a way to call Alipay for a merchant's account, or for the site's own. A missing token counts as an
    /// outage, which ends when the operator enters the token.
    async fn seller(&self, account: Option<&str>, urgency: Urgency) -> Result<Seller<'_>, ProviderError> {
        let Some(account) = account else { return Ok(self.client.seller(None, urgency)) };
        match self.authorizations.token(Self::NAME, account).await? {
            Some(token) => Ok(self.client.seller(Some(token), urgency)),
            None => Err(ProviderError::Unavailable(format!("the site has no token for the Alipay account {account}"))),
        }
    }
}

#[async_trait]
impl PaymentProvider for Alipay {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn mode(&self) -> PaymentMode {
        checkout::mode_of(&self.client.url)
    }

    fn methods(&self, browser: Browser) -> Vec<Method> {
        match browser {
            Browser::Desktop => vec![Method::Page],
            Browser::Phone => vec![Method::Wap],
            Browser::Wechat | Browser::MiniProgram => Vec::new(),
        }
    }

    fn currency(&self) -> Option<Currency> {
        Some(Currency::CNY)
    }

    fn has_merchant_accounts(&self) -> bool {
        true
    }

    async fn checkout(&self, checkout: &Checkout, payer: &Payer) -> Result<Opened, ProviderError> {
        self.open_checkout(checkout, payer).await
    }

    async fn inquire(
        &self,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        self.payment_status(payment, close, urgency).await
    }

    async fn refund(&self, payment: &Payment, refund: Refund) -> Result<PaymentStatusUpdate, ProviderError> {
        self.make_refund(payment, refund).await
    }

    /// A notification's age is not checked. Alipay repeats one for a day, and a repeated one changes nothing.
    async fn callback(
        &self,
        _: &HeaderMap,
        body: &[u8],
        _: Time,
    ) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        self.read_notification(body).await
    }

    async fn split(&self, payment: &Payment, split: Split) -> Result<SplitOutcome, ProviderError> {
        self.make_split(payment, split).await
    }

    async fn find_splits(&self, payment: &Payment, splits: &[Split]) -> Result<Vec<Split>, ProviderError> {
        self.made_splits(payment, splits).await
    }

    fn bills(&self) -> Bills {
        Bills::ForEachAccount
    }

    async fn bill(&self, day: Day, account: Option<&str>) -> Result<Option<Vec<BillLine>>, ProviderError> {
        self.fetch_bill(day, account).await
    }

    /// Asks about a trade that cannot exist. Alipay signs its answer that there is none.
    async fn check(&self) -> Result<bool, ProviderError> {
        match self.client.seller(None, Urgency::Awaited).trade(PaymentId(Uuid::nil())).await {
            Err(ProviderError::Refused { code, .. }) if code == answer::ONLY_FOR_MERCHANTS => Ok(true),
            trade => trade.map(|_| true),
        }
    }

    fn certificates(&self) -> Vec<(&'static str, Time)> {
        self.client.trust.expiries.clone()
    }
}
