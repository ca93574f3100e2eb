//! Stand-ins for the payment providers that the buyers choose between.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use plaza_stand_ins::alipay::{self, Alipay};
use plaza_stand_ins::stripe::{Stripe, WEBHOOK_SECRET};
use plaza_stand_ins::wechat::{self, WechatPay, key_file};
use serde_json::{Value, json};
use uuid::Uuid;

/// The shop's own accounts, from which the site's commission is split off.
const WECHAT_MERCHANT: &str = "1900000222";
const ALIPAY_MERCHANT: &str = "2088000000000222";
pub const COMMISSION_BPS: i64 = 1250;
/// What each account holds at the start, so that no refund fails for lack of money.
const FUNDS: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Stripe,
    Wechat,
    Alipay,
}

pub struct Providers {
    pub stripe: Arc<Stripe>,
    pub wechat: Arc<WechatPay>,
    pub alipay: Arc<Alipay>,
    urls: [String; 3],
}

/// A provider's signed request that tells the site of a payment.
pub struct Callback {
    pub path: &'static str,
    /// Whole lines, each with its line break.
    pub headers: String,
    pub body: String,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Stripe, Self::Wechat, Self::Alipay];

    pub fn name(self) -> &'static str {
        ["stripe", "wechat", "alipay"][self as usize]
    }
}

impl Providers {
    pub async fn start() -> Result<Arc<Self>> {
        let now = || UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let (stripe, stripe_url) = Stripe::start(now).await?;
        let (wechat, wechat_url) = WechatPay::start(now).await?;
        let (alipay, alipay_url) = Alipay::start(now).await?;
        stripe.account().is_live = true;
        {
            let mut account = wechat.account();
            account.refunds_at_once = true;
            account.settles_after_secs = 0;
            account.available.extend([WECHAT_MERCHANT, wechat::MCH_ID].map(|id| (id.to_owned(), FUNDS)));
        }
        [ALIPAY_MERCHANT, alipay::SELLER_ID].into_iter().for_each(|id| alipay.account().deposit(id, FUNDS));
        Ok(Arc::new(Self { stripe, wechat, alipay, urls: [stripe_url, wechat_url, alipay_url] }))
    }

    /// Returns a node's settings. Its key tells Stripe's stand-in which node is calling.
    pub fn settings(&self, node: usize) -> Vec<(&'static str, String)> {
        let [stripe_url, wechat_url, alipay_url] = &self.urls;
        let [private_key, public_key] =
            ["merchant-key.pem", "provider-public.pem"].map(|it| key_file(it).display().to_string());
        let settings = [
            ("PLAZA_PAYMENTS", "stripe,wechat,alipay"),
            ("PLAZA_STRIPE_URL", stripe_url),
            ("PLAZA_STRIPE_KEY", &format!("sk_live_{node}")),
            ("PLAZA_STRIPE_WEBHOOK_SECRETS", WEBHOOK_SECRET),
            ("PLAZA_STRIPE_SWEEP_SECS", "60"),
            ("PLAZA_STRIPE_CALLS_PER_SEC", "500"),
            ("PLAZA_WECHAT_PAY_URL", wechat_url),
            ("PLAZA_WECHAT_APP_ID", wechat::APP_ID),
            ("PLAZA_WECHAT_MCH_ID", wechat::MCH_ID),
            ("PLAZA_WECHAT_MCH_NAME", wechat::MCH_NAME),
            ("PLAZA_WECHAT_SERIAL", wechat::SERIAL),
            ("PLAZA_WECHAT_PRIVATE_KEY_FILE", &private_key),
            ("PLAZA_WECHAT_API_V3_KEY", wechat::API_V3_KEY),
            ("PLAZA_WECHAT_PUBLIC_KEY_ID", wechat::PUBLIC_KEY_ID),
            ("PLAZA_WECHAT_PUBLIC_KEY_FILE", &public_key),
            ("PLAZA_WECHAT_CALLS_PER_SEC", "500"),
            ("PLAZA_ALIPAY_URL", alipay_url),
            ("PLAZA_ALIPAY_APP_ID", alipay::APP_ID),
            ("PLAZA_ALIPAY_SELLER_ID", alipay::SELLER_ID),
            ("PLAZA_ALIPAY_PRIVATE_KEY_FILE", &private_key),
            ("PLAZA_ALIPAY_PUBLIC_KEY_FILE", &public_key),
            ("PLAZA_ALIPAY_CALLS_PER_SEC", "500"),
        ];
        settings.map(|(name, value)| (name, value.to_owned())).into()
    }

    /// Returns the requests that give a place its commission and its own accounts, as ends of paths and bodies.
    pub fn merchant_terms(&self) -> [(&'static str, Value); 3] {
        let token = self.alipay.account().authorize(ALIPAY_MERCHANT);
        [
            ("commission", json!({ "bps": COMMISSION_BPS })),
            ("accounts/wechat", json!({ "account": WECHAT_MERCHANT })),
            ("accounts/alipay", json!({"account": ALIPAY_MERCHANT, "token": token})),
        ]
    }

    /// Opens a checkout as its buyer, and returns the provider's name for the payment.
    pub fn open(&self, provider: Provider, payment: Uuid, checkout_url: &str) -> String {
        let number = payment.simple().to_string();
        match provider {
            Provider::Stripe => return checkout_url.rsplit('/').next().unwrap_or_default().to_owned(),
            // A fault has outlasted the checkout. Plaza would go on asking about a trade that Alipay does not know for a
            // quarter of an hour, and a closed trade spares the run that wait.
            Provider::Alipay if self.alipay.open(checkout_url).is_err() => {
                let mut closed = alipay::Trade::default();
                closed.number.clone_from(&number);
                closed.seller_id = ALIPAY_MERCHANT.to_owned();
                closed.status = "TRADE_CLOSED";
                self.alipay.account().trades.insert(number.clone(), closed);
            }
            _ => {}
        }
        number
    }

    /// Returns `None` if the checkout has been closed.
    pub fn pay(&self, provider: Provider, name: &str) -> Option<Callback> {
        Some(match provider {
            Provider::Stripe => {
                let body = self.stripe.account().complete(name, false)?.to_string();
                let headers = format!("stripe-signature: {}\r\n", self.stripe.sign(&body));
                Callback { path: "/v1/payments/stripe/webhook", headers, body }
            }
            Provider::Wechat => {
                let notice = self.wechat.account().pay(name)?;
                let wechat::Callback { headers, body, .. } = self.wechat.callback(&notice);
                let lines =
                    headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap_or_default()));
                Callback { path: "/v1/payments/wechat/notify", headers: lines.collect(), body }
            }
            Provider::Alipay => {
                let notification = self.alipay.account().pay(name).ok()?;
                Callback { path: "/v1/payments/alipay/notify", headers: String::new(), body: notification.body() }
            }
        })
    }
}
