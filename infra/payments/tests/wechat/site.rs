//! A client and a stand-in that share a clock.

use std::sync::Arc;

use chrono::TimeDelta;
use plaza_domain::order::{Payment, PaymentStatusUpdate, Refund};
use plaza_domain::{OrderId, PaymentId, RefundId};
use plaza_eventsourcing::Clock;
use plaza_payments::china::{fen, number};
use plaza_payments::keys::{PrivateKey, PublicKey};
use plaza_payments::{
    CallbackError, Checkout, Method, Pacing, Payer, PaymentProvider, ProviderError, Urgency, WechatPay,
    WechatPaySettings,
};
use plaza_stand_ins::wechat::{self, Callback, Mishap, Notice};
use serde_json::json;
use uuid::Uuid;

pub const SHOP: &str = "1900000200";
pub const PRICE: i64 = 10_000;

pub struct Site {
    pub plaza: WechatPay,
    pub wechat: Arc<wechat::WechatPay>,
    pub url: String,
    pub clock: Clock,
}

pub fn key(name: &str) -> String {
    std::fs::read_to_string(wechat::key_file(name)).unwrap()
}

pub fn payer(method: Method, account: Option<&str>) -> Payer {
    let address = "::ffff:203.0.113.7".parse().unwrap();
    Payer { method, address, open_id: Some("oAnn".into()), account: account.map(str::to_owned) }
}

pub fn refund_of(payment: &Payment, amount: i64) -> Refund {
    Refund { id: RefundId(Uuid::now_v7()), payment_id: payment.id, money: fen(amount) }
}

pub fn refusal<T>(result: Result<T, ProviderError>) -> String {
    match result.err() {
        Some(ProviderError::Refused { code, .. }) => code,
        other => panic!("expected a refusal, but got {other:?}"),
    }
}

pub fn outage<T>(result: Result<T, ProviderError>) -> String {
    match result.err() {
        Some(ProviderError::Unavailable(why)) => why,
        other => panic!("expected an outage, but got {other:?}"),
    }
}

impl Site {
    /// The time is noon in Beijing.
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(change: impl FnOnce(&mut WechatPaySettings)) -> Self {
        Self::on(Clock::starting_at("2030-03-10T04:00:00Z".parse().unwrap()), change).await
    }

    pub async fn on(clock: Clock, change: impl FnOnce(&mut WechatPaySettings)) -> Self {
        #[allow(deprecated, reason = "ring is the provider that Plaza uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let shared = clock.clone();
        let (wechat, url) = wechat::WechatPay::start(move || shared.now().timestamp()).await.unwrap();
        let mut settings = WechatPaySettings {
            url: url.clone(),
            app_id: wechat::APP_ID.into(),
            mini_app_id: Some(wechat::MINI_APP_ID.into()),
            mch_id: wechat::MCH_ID.into(),
            mch_name: Some(wechat::MCH_NAME.into()),
            serial: wechat::SERIAL.into(),
            private_key: PrivateKey::parse(&key("merchant-key.pem")).unwrap(),
            api_v3_key: wechat::API_V3_KEY.as_bytes().try_into().unwrap(),
            public_keys: vec![(wechat::PUBLIC_KEY_ID.into(), PublicKey::parse(&key("provider-public.pem")).unwrap())],
            certificates: Vec::new(),
            notify_url: "https://plaza.example/v1/payments/wechat/notify".into(),
            return_url: "https://plaza.example/orders/{order_id}".into(),
            site: Uuid::from_u128(1),
            clock: clock.clone(),
            pacing: Pacing { calls_per_sec: 1000, redis: None },
        };
        change(&mut settings);
        Self { plaza: WechatPay::new(settings).unwrap(), wechat, url, clock }
    }

    pub fn checkout(&self) -> Checkout {
        let started_at = self.clock.now();
        Checkout {
            order_id: OrderId(Uuid::now_v7()),
            payment_id: PaymentId(Uuid::now_v7()),
            title: "双人套餐".into(),
            price: fen(PRICE),
            started_at,
            pay_by: started_at + TimeDelta::minutes(15),
        }
    }

    pub async fn opened(&self, account: Option<&str>) -> Payment {
        let checkout = self.checkout();
        let opened = self.plaza.checkout(&checkout, &payer(Method::Native, account)).await.unwrap();
        let payment = json!({
            "id": checkout.payment_id, "provider": "wechat", "account": account, "reference": opened.reference,
            "status": "open", "started_at": checkout.started_at, "pay_by": checkout.pay_by,
            "last_begun_at": checkout.started_at, "open_refunds": [],
        });
        serde_json::from_value(payment).unwrap()
    }

    pub fn pay(&self, payment: &mut Payment) -> Notice {
        payment.received = Some(fen(PRICE));
        self.wechat.account().pay(&number(payment.id.0)).unwrap()
    }

    /// Returns a payment that was paid long enough ago to be split.
    pub async fn paid(&self, account: Option<&str>) -> Payment {
        let mut payment = self.opened(account).await;
        self.pay(&mut payment);
        self.clock.advance(TimeDelta::minutes(3));
        payment
    }

    pub async fn inquire(&self, payment: &Payment, close: bool) -> PaymentStatusUpdate {
        self.plaza.inquire(payment, close, Urgency::Awaited).await.unwrap()
    }

    pub async fn deliver(&self, callback: &Callback) -> Result<Option<PaymentStatusUpdate>, CallbackError> {
        self.plaza.callback(&callback.headers, callback.body.as_bytes(), self.clock.now()).await
    }

    pub async fn notify(&self, notice: &Notice) -> Option<PaymentStatusUpdate> {
        self.deliver(&self.wechat.callback(notice)).await.unwrap()
    }

    /// Lets a mishap befall a call, and also the second try that Plaza makes at once.
    pub fn befall_twice(&self, path: &str, mishap: fn() -> Mishap) {
        self.wechat.befall(path, mishap());
        self.wechat.befall(path, mishap());
    }
}
