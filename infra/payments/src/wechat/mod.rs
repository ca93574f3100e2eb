//! WeChat Pay's API v3. A payment goes to the site's own account in direct mode, and to a merchant's in partner mode.

pub(crate) mod bill;
mod callback;
mod client;
mod refunds;
mod signature;
mod splits;
mod trades;

use async_trait::async_trait;
use plaza_domain::Currency;
use plaza_domain::order::{Payment, PaymentStatusUpdate, Refund, Split, SplitOutcome};
use plaza_domain::time::{Day, Time};
use plaza_eventsourcing::{Clock, Error};
use reqwest::header::HeaderMap;
use ring::aead::{AES_256_GCM, LessSafeKey, UnboundKey};
use uuid::Uuid;

use self::client::{Client, Endpoint};
use self::signature::Keys;
use crate::keys::{PrivateKey, PublicKey};
use crate::{
    BillLine, Bills, Browser, CallbackError, Checkout, Method, Opened, Pacing, Payer, PaymentProvider, ProviderError,
    Urgency,
};

/// Plaza never gives a trade this number.
const UNUSED_TRADE_NUMBER: &str = "plaza-doctor";

pub struct WechatPaySettings {
    pub url: String,
    pub app_id: String,
    pub mini_app_id: Option<String>,
    pub mch_id: String,
    /// The site's registered company name. Without it, Plaza cannot add the site as the receiver of splits.
    pub mch_name: Option<String>,
    /// The serial number of the certificate that belongs to the private key.
    pub serial: String,
    pub private_key: PrivateKey,
    /// The key with which WeChat Pay encrypts callbacks.
    pub api_v3_key: [u8; 32],
    /// WeChat Pay's keys, by the name that `Wechatpay-Serial` gives them. The first is preferred.
    pub public_keys: Vec<(String, PublicKey)>,
    /// The name and the end of each certificate that these keys came from.
    pub certificates: Vec<(&'static str, Time)>,
    pub notify_url: String,
    /// The page that the buyer returns to, with the placeholder `{order_id}`.
    pub return_url: String,
    pub site: Uuid,
    pub clock: Clock,
    /// The rate limit of each endpoint.
    pub pacing: Pacing,
}

pub struct WechatPay {
    client: Client,
    app_id: String,
    mini_app_id: Option<String>,
    mch_name: Option<String>,
    api_v3_key: LessSafeKey,
    certificates: Vec<(&'static str, Time)>,
    notify_url: String,
    return_url: String,
    site: Uuid,
}

/// An answer's signature does not cover the request, so Plaza checks that the answer names what was asked about.
fn about_another(what: &str) -> ProviderError {
    ProviderError::Unavailable(format!("its answer is about another {what}"))
}

impl WechatPay {
    pub const NAME: &str = "wechat";
    pub const URL: &str = "https://api.mch.weixin.qq.com";

    pub fn new(settings: WechatPaySettings) -> plaza_eventsourcing::Result<Self> {
        let WechatPaySettings { mch_id, serial, private_key, public_keys, notify_url, .. } = settings;
        if public_keys.is_empty() {
            return Err(Error::Unusable("it needs WeChat Pay's public key or a platform certificate".into()));
        }
        if notify_url.contains('?') {
            return Err(Error::Unusable("WeChat Pay sends no callback to an address that has a query".into()));
        }
        let api_v3_key = UnboundKey::new(&AES_256_GCM, &settings.api_v3_key).expect("AES-256 has keys of 32 bytes");
        let keys = Keys { mch_id, serial, private_key, public_keys };
        Ok(Self {
            client: Client::new(&settings.url, keys, settings.clock, &settings.pacing)?,
            app_id: settings.app_id,
            mini_app_id: settings.mini_app_id,
            mch_name: settings.mch_name,
            api_v3_key: LessSafeKey::new(api_v3_key),
            certificates: settings.certificates,
            notify_url,
            return_url: settings.return_url,
            site: settings.site,
        })
    }

    fn mch_id(&self) -> &str {
        &self.client.keys.mch_id
    }
}

#[async_trait]
impl PaymentProvider for WechatPay {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn methods(&self, browser: Browser) -> Vec<Method> {
        match browser {
            Browser::Desktop => vec![Method::Native],
            Browser::Phone => vec![Method::H5, Method::Native],
            Browser::Wechat => vec![Method::Jsapi],
            Browser::MiniProgram => Vec::from_iter(self.mini_app_id.as_ref().map(|_| Method::MiniProgram)),
        }
    }

    fn currency(&self) -> Option<Currency> {
        Some(Currency::CNY)
    }

    fn has_merchant_accounts(&self) -> bool {
        true
    }

    async fn checkout_turn(&self, rank: u128) -> Result<(), ProviderError> {
        self.client.pacer(Endpoint::Checkout).turn(Urgency::Awaited, rank).await
    }

    async fn checkout(&self, checkout: &Checkout, payer: &Payer) -> Result<Opened, ProviderError> {
        self.open_trade(checkout, payer).await
    }

    /// WeChat Pay cannot list a trade's refunds. Those that were made elsewhere come by callback or with the bill.
    async fn inquire(
        &self,
        payment: &Payment,
        close: bool,
        urgency: Urgency,
    ) -> Result<PaymentStatusUpdate, ProviderError> {
        let mut report = self.trade_status(payment, close, urgency).await?;
        for refund in &payment.open_refunds {
            report.refunds.extend(self.find_refund(payment, *refund, urgency).await?);
        }
        Ok(report)
    }

    async fn refund(&self, payment: &Payment, refund: Refund) -> Result<PaymentStatusUpdate, ProviderError> {
        self.make_refund(payment, refund).await
    }

    async fn callback(
        &self,
        headers: &HeaderMap,
        body: &[u8],
        now: Time,
    ) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        self.client.keys.verify(headers, body, now).map_err(CallbackError::Forged)?;
        self.read_callback(body)
    }

    async fn split(&self, payment: &Payment, split: Split) -> Result<SplitOutcome, ProviderError> {
        self.make_split(payment, split).await
    }

    async fn find_splits(&self, payment: &Payment, splits: &[Split]) -> Result<Vec<Split>, ProviderError> {
        self.made_splits(payment, splits).await
    }

    fn bills(&self) -> Bills {
        Bills::ForSite
    }

    async fn bill(&self, day: Day, _account: Option<&str>) -> Result<Option<Vec<BillLine>>, ProviderError> {
        self.fetch_bill(day).await
    }

    /// Asks about a trade that does not exist. A service provider may be refused for naming no merchant, but a refusal
    /// is signed too, and WeChat Pay signs only after it has accepted Plaza's signature.
    async fn check(&self) -> Result<bool, ProviderError> {
        match self.find_trade(UNUSED_TRADE_NUMBER, None, Urgency::Awaited).await {
            Ok(_) | Err(ProviderError::Refused { .. }) => Ok(true),
            Err(error) => Err(error),
        }
    }

    fn certificates(&self) -> Vec<(&'static str, Time)> {
        self.certificates.clone()
    }
}
