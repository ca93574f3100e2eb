//! A client and a stand-in that share a clock.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::TimeDelta;
use plaza_domain::order::{Payment, PaymentStatusUpdate, Refund, Split, SplitKind};
use plaza_domain::{OrderId, PaymentId, RefundId, SplitId};
use plaza_eventsourcing::Clock;
use plaza_payments::keys::{self, PrivateKey, PublicKey};
use plaza_payments::{
    Alipay, AlipaySettings, AlipayTrust, Authorizations, CallbackError, Checkout, Method, Pacing, Payer,
    PaymentProvider, Prompt, ProviderError, Urgency, china,
};
use plaza_stand_ins::alipay::{self as stand_in, APP_ID, SELLER_ID, Trade};
use uuid::Uuid;

pub const MERCHANT: &str = "2088000000000002";
pub const PRICE: i64 = 10_000;
pub const SITE: Uuid = Uuid::from_u128(1);

pub struct Shop {
    pub alipay: Alipay,
    pub stand_in: Arc<stand_in::Alipay>,
    pub gateway: String,
    pub clock: Clock,
    /// The token of [`MERCHANT`].
    pub token: String,
}

/// Has the one token for every account but `unknown`.
struct OneToken(String);

#[async_trait]
impl Authorizations for OneToken {
    async fn token(&self, _: &str, account: &str) -> Result<Option<String>, ProviderError> {
        Ok((account != "unknown").then(|| self.0.clone()))
    }
}

pub fn key_text(name: &str) -> String {
    std::fs::read_to_string(stand_in::key_file(name)).unwrap()
}

pub fn certificates(app: &str, alipay: &str) -> AlipayTrust {
    let [app, alipay, root] =
        [app, alipay, "alipay-root-cert.pem"].map(|it| keys::certificates(&key_text(it)).unwrap());
    AlipayTrust::Certificates { app, alipay, root }
}

fn settings(gateway: &str, clock: &Clock, token: &str) -> AlipaySettings {
    AlipaySettings {
        url: gateway.to_owned(),
        app_id: APP_ID.to_owned(),
        seller_id: SELLER_ID.to_owned(),
        private_key: PrivateKey::parse(&key_text("merchant-key.pem")).unwrap(),
        trust: AlipayTrust::Key(PublicKey::parse(&key_text("provider-public.pem")).unwrap()),
        notify_url: "https://plaza.test/v1/payments/alipay/notify".to_owned(),
        return_url: "https://plaza.test/orders/{order_id}".to_owned(),
        site: SITE,
        clock: clock.clone(),
        pacing: Pacing { calls_per_sec: 1000, redis: None },
        authorizations: Arc::new(OneToken(token.to_owned())),
    }
}

pub fn refund_of(payment: &Payment, amount: i64) -> Refund {
    Refund { id: RefundId(Uuid::now_v7()), payment_id: payment.id, money: china::fen(amount) }
}

pub fn split_of(payment: &Payment, amount: i64, kind: SplitKind) -> Split {
    Split { id: SplitId(Uuid::new_v4()), payment_id: payment.id, amount, kind }
}

pub fn checkout_of(payment: &Payment) -> (Checkout, Payer) {
    let checkout = Checkout {
        order_id: OrderId(Uuid::from_u128(7)),
        payment_id: payment.id,
        title: "双人套餐 (A)".to_owned(),
        price: china::fen(PRICE),
        started_at: payment.started_at,
        pay_by: payment.pay_by,
    };
    let address = [127, 0, 0, 1].into();
    (checkout, Payer { method: Method::Page, address, open_id: None, account: payment.account.clone() })
}

pub async fn address_from(alipay: &Alipay, checkout: &Checkout, payer: &Payer) -> String {
    match alipay.checkout(checkout, payer).await.unwrap().prompt {
        Prompt::Page(address) => address,
        other => panic!("{other:?}"),
    }
}

impl Shop {
    /// It starts at half past one on 2 March in Beijing, when it is still 1 March in UTC.
    pub async fn start() -> Self {
        #[allow(deprecated, reason = "ring is the provider that Plaza uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let clock = Clock::starting_at("2027-03-01T17:30:00Z".parse().unwrap());
        let its_clock = clock.clone();
        let (stand_in, gateway) = stand_in::Alipay::start(move || its_clock.now().timestamp()).await.unwrap();
        let token = stand_in.account().authorize(MERCHANT);
        Self { alipay: Alipay::new(settings(&gateway, &clock, &token)).unwrap(), stand_in, gateway, clock, token }
    }

    pub async fn with_certificates() -> Self {
        let shop = Self::start().await;
        shop.stand_in.account().uses_certificates = true;
        let trust = certificates("alipay-app-cert.pem", "alipay-cert.pem");
        Self { alipay: Alipay::new(AlipaySettings { trust, ..shop.settings() }).unwrap(), ..shop }
    }

    pub fn settings(&self) -> AlipaySettings {
        settings(&self.gateway, &self.clock, &self.token)
    }

    pub fn wait_secs(&self, secs: i64) {
        self.clock.advance(TimeDelta::seconds(secs));
    }

    /// Returns a payment that starts now, and has a quarter of an hour.
    pub fn payment(&self, account: Option<&str>) -> Payment {
        let now = self.clock.now();
        let mut payment = Payment::new(PaymentId(Uuid::now_v7()), "alipay".into(), now, now + TimeDelta::minutes(15));
        payment.account = account.map(str::to_owned);
        payment
    }

    pub async fn address(&self, payment: &Payment) -> String {
        let (checkout, payer) = checkout_of(payment);
        address_from(&self.alipay, &checkout, &payer).await
    }

    pub async fn paid(&self, account: Option<&str>) -> Payment {
        let mut payment = self.payment(account);
        self.stand_in.pay(&self.address(&payment).await).unwrap();
        payment.received = Some(china::fen(PRICE));
        payment
    }

    pub async fn inquire(&self, payment: &Payment, close: bool) -> PaymentStatusUpdate {
        self.alipay.inquire(payment, close, Urgency::Awaited).await.unwrap()
    }

    pub async fn deliver(&self, body: &str) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        self.alipay.callback(&Default::default(), body.as_bytes(), self.clock.now()).await
    }

    pub fn last_notification(&self) -> stand_in::Notification {
        self.stand_in.account().notifications.last().unwrap().clone()
    }

    pub fn trade(&self, payment: &Payment) -> Trade {
        self.stand_in.account().trades[&china::number(payment.id)].clone()
    }
}
