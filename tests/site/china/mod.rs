//! WeChat Pay and Alipay on one site, against their stand-ins.

mod any_order;
mod bills;
mod payments;
mod restore;
mod splits;

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use plaza::settings::Role;
use plaza_clock::Clock;
use plaza_stand_ins::alipay::{self, Alipay, Notification};
use plaza_stand_ins::wechat::{self, Callback, Notice, WechatPay, key_file};
use serde_json::{Value, json};

use crate::roles::put;
use crate::statements::{early_in_a_month, month_of};
use crate::support::{Answer, Client, Endpoint, Servers, TestApp, eventually, with};

const PROVIDERS: [&str; 2] = ["wechat", "alipay"];
const WECHAT_MERCHANT: &str = "1900000222";
const ALIPAY_MERCHANT: &str = "2088000000000222";
const DAY_SECS: i64 = 86_400;

struct Shop {
    app: TestApp,
    wechat: Arc<WechatPay>,
    alipay: Arc<Alipay>,
    /// The flags that set both providers up, without `--payments`.
    flags: Vec<String>,
    buyer: Client,
    _sign_in: Endpoint,
}

/// A payment that has been started, and that the buyer has opened at the provider.
#[derive(Clone, Debug)]
struct Trade {
    provider: &'static str,
    order: String,
    number: String,
}

/// What a provider would send to the site.
#[derive(Clone)]
enum News {
    Wechat(Notice),
    Alipay(Notification),
}

impl Deref for Shop {
    type Target = TestApp;

    fn deref(&self) -> &TestApp {
        &self.app
    }
}

/// Stands in for WeChat's sign-in API, at which each code works once.
async fn sign_in_endpoint() -> Endpoint {
    let endpoint = Endpoint::start().await;
    let used = Mutex::new(HashSet::new());
    endpoint.answer(move |call| {
        let is_new = used.lock().unwrap().insert(call.uri.to_string());
        Some(if is_new { json!({"openid": "oBuyer"}) } else { json!({"errcode": 40163}) }.to_string())
    });
    endpoint
}

impl Shop {
    async fn start() -> Self {
        Self::at(early_in_a_month()).await
    }

    async fn at(clock: Clock) -> Self {
        let now = || {
            let clock = clock.clone();
            move || clock.now().timestamp()
        };
        let (wechat, wechat_url) = WechatPay::start(now()).await.unwrap();
        let (alipay, alipay_url) = Alipay::start(now()).await.unwrap();
        wechat.account().refunds_at_once = true;
        let sign_in = sign_in_endpoint().await;
        let file = |name| key_file(name).display().to_string();
        let flags = [
            ("wechat-pay-url", &*wechat_url),
            ("wechat-api-url", &sign_in.url),
            ("wechat-app-id", wechat::APP_ID),
            ("wechat-app-secret", "secret"),
            ("wechat-mini-app-id", wechat::MINI_APP_ID),
            ("wechat-mini-app-secret", "secret"),
            ("wechat-mch-id", wechat::MCH_ID),
            ("wechat-mch-name", wechat::MCH_NAME),
            ("wechat-serial", wechat::SERIAL),
            ("wechat-private-key-file", &file("merchant-key.pem")),
            ("wechat-api-v3-key", wechat::API_V3_KEY),
            ("wechat-public-key-id", wechat::PUBLIC_KEY_ID),
            ("wechat-public-key-file", &file("provider-public.pem")),
            ("wechat-calls-per-sec", "1000"),
            ("alipay-url", &alipay_url),
            ("alipay-app-id", alipay::APP_ID),
            ("alipay-seller-id", alipay::SELLER_ID),
            ("alipay-private-key-file", &file("merchant-key.pem")),
            ("alipay-public-key-file", &file("provider-public.pem")),
            ("alipay-calls-per-sec", "1000"),
        ];
        let flags = Vec::from_iter(flags.map(|(name, value)| format!("--{name}={value}")));
        let all = [&["--rate-limit-scale=1000", "--payments=wechat,alipay"][..], &borrowed(&flags)].concat();
        let app = TestApp::launch(Servers::start().await, &Role::ALL, &all, clock).await;
        app.node.caught_up().await.unwrap();
        Self { buyer: app.user().await, app, wechat, alipay, flags, _sign_in: sign_in }
    }

    async fn restart_with(self, more: &[&str]) -> Self {
        let app = self.app.restart_with(&[more, &borrowed(&self.flags)].concat()).await;
        app.node.caught_up().await.unwrap();
        Self { buyer: app.anyone.signed_in(&self.buyer.id, self.buyer.token.as_ref().unwrap()), app, ..self }
    }

    /// Restores a backup on new servers. The providers keep all that they know, and the buyer is signed out.
    async fn restored_from(self, file: &str) -> Self {
        let servers = Servers::start().await;
        servers.cli_json(&["restore", file]).await;
        servers.cli_json(&["effects", "resume"]).await;
        let flags = [&["--rate-limit-scale=1000", "--payments=wechat,alipay"][..], &borrowed(&self.flags)].concat();
        let app = TestApp::launch(servers, &Role::ALL, &flags, self.clock.clone()).await;
        app.node.caught_up().await.unwrap();
        Self { app, ..self }
    }

    /// A refund takes more out of the merchant's account than the payment left there after the provider's fee.
    fn fund_merchant(&self) {
        self.wechat.account().available.insert(WECHAT_MERCHANT.to_owned(), 100_000);
        self.alipay.account().deposit(ALIPAY_MERCHANT, 100_000);
    }

    /// Creates a place with this commission. Its payments go to the site's accounts.
    async fn place_with(&self, bps: i64) -> String {
        let place = self.place().await;
        put(&self.admin, &format!("/v1/admin/places/{place}/commission"), json!({ "bps": bps })).await.expect(200);
        place
    }

    /// Creates a place with this commission, and with its own account at both providers.
    async fn merchant_with(&self, bps: i64) -> String {
        let place = self.place_with(bps).await;
        let token = self.alipay.account().authorize(ALIPAY_MERCHANT);
        let accounts = [json!({"account": WECHAT_MERCHANT}), json!({"account": ALIPAY_MERCHANT, "token": token})];
        for (provider, account) in PROVIDERS.into_iter().zip(accounts) {
            put(&self.admin, &format!("/v1/admin/places/{place}/accounts/{provider}"), account).await.expect(200);
        }
        place
    }

    /// Creates a voucher that costs 100 yuan.
    async fn deal(&self, place: &str, fields: Value) -> String {
        let voucher = json!({"place_id": place, "title": "双人套餐", "price": 10_000, "currency": "CNY"});
        self.admin.post("/v1/vouchers", with(voucher, fields)).await.id()
    }

    async fn try_open(&self, order: &str, provider: &'static str) -> Result<Trade, Answer> {
        let started = self.buyer.post(&format!("/v1/orders/{order}/payments"), json!({ "provider": provider })).await;
        let Some(id) = started.body["id"].as_str() else { return Err(started) };
        if provider == "alipay" {
            // A buyer who comes after the checkout has expired leaves no trade at Alipay.
            self.alipay.open(started.body["checkout_url"].as_str().unwrap()).ok();
        }
        Ok(Trade { provider, order: order.to_owned(), number: id.replace('-', "") })
    }

    async fn open(&self, order: &str, provider: &'static str) -> Trade {
        self.try_open(order, provider).await.unwrap()
    }

    /// Pays at the provider, and tells the site nothing.
    fn pay(&self, trade: &Trade) -> Option<News> {
        match trade.provider {
            "wechat" => self.wechat.account().pay(&trade.number).map(News::Wechat),
            _ => self.alipay.account().pay(&trade.number).ok().map(News::Alipay),
        }
    }

    async fn buy_and_pay(&self, voucher: &str, quantity: u32, provider: &'static str) -> Trade {
        let trade = self.open(&self.buyer.try_buy_units(voucher, quantity).await.id(), provider).await;
        assert!(self.deliver(&self.pay(&trade).unwrap()).await.status < 300);
        trade
    }

    async fn deliver(&self, news: &News) -> Answer {
        match news {
            News::Wechat(notice) => self.call_back(self.wechat.callback(notice)).await,
            News::Alipay(notification) => {
                self.anyone.send("POST", "/v1/payments/alipay/notify", notification.body()).await
            }
        }
    }

    async fn call_back(&self, callback: Callback) -> Answer {
        let names = ["wechatpay-serial", "wechatpay-timestamp", "wechatpay-nonce", "wechatpay-signature"];
        let add = |client: Client, name| client.with(name, callback.headers[name].to_str().unwrap());
        names.into_iter().fold(self.anyone.clone(), add).send("POST", "/v1/payments/wechat/notify", callback.body).await
    }

    async fn redeem(&self, trade: &Trade) -> Answer {
        self.admin.redeem(self.buyer.order(&trade.order).await["redemption_code"].as_str().unwrap()).await
    }

    /// Returns what the provider has sent back to the buyer.
    fn refunded(&self, trade: &Trade) -> i64 {
        if trade.provider == "alipay" {
            return self.alipay.account().trades.get(&trade.number).map_or(0, alipay::Trade::refunded);
        }
        let account = self.wechat.account();
        let made =
            account.refunds.values().filter(|it| it.trade == trade.number && it.state == wechat::RefundState::Success);
        made.map(|refund| refund.amount).sum()
    }

    /// Returns what the site holds from a trade's splits, and what is still frozen in the merchant's account.
    fn split(&self, trade: &Trade) -> [i64; 2] {
        if trade.provider == "alipay" {
            return self.alipay.account().trades.get(&trade.number).map_or([0, 0], |it| [it.commission(), it.frozen]);
        }
        let account = self.wechat.account();
        [account.commission(&trade.number), account.trades.get(&trade.number).and_then(|it| it.frozen).unwrap_or(0)]
    }

    /// Lets time pass until no reactor has a task, and makes every client see the result.
    async fn finish_tasks(&self, step_secs: i64) {
        let tasks =
            "SELECT (SELECT count(*) FROM reactor_work) + (SELECT count(*) FROM order_splits WHERE due_at <= '{now}')";
        eventually("the reactors are idle", async || {
            self.clock.advance(TimeDelta::seconds(step_secs));
            self.node.caught_up().await.unwrap();
            let head = self.head().await;
            let reactors = self
                .number("SELECT min(position) FROM reactor_progress WHERE name IN ('splits', 'refunds', 'inquiries')")
                .await;
            reactors >= head
                && self.number(&tasks.replace("{now}", &self.clock.now().to_string())).await == 0
                && self.head().await == head
        })
        .await;
        self.anyone.see_position(self.head().await);
    }

    /// Waits until the bills of all days so far are matched. It lets two days and a half pass, because only then does a
    /// bill that Alipay has not made count as empty.
    async fn match_bills(&self) {
        let today = plaza_payments::china::in_beijing(self.clock.now()).date_naive();
        self.clock.advance(TimeDelta::hours(60));
        self.wait_for_bills_of(today).await;
    }

    async fn wait_for_bills_of(&self, day: chrono::NaiveDate) {
        let open = format!(
            "SELECT 2 - count(*) FILTER (WHERE day = '{day}' AND account = '') + count(due_at) FROM provider_bills WHERE day <= '{day}'"
        );
        eventually("the bills are matched", async || {
            // A bill whose request was signed before the clock jumped is put off for a quarter of an hour.
            let put_off =
                format!("SELECT count(*) FROM provider_bills WHERE day <= '{day}' AND due_at > '{}'", self.clock.now());
            if self.number(&put_off).await > 0 {
                self.clock.advance(TimeDelta::minutes(15));
            }
            self.number(&open).await == 0
        })
        .await;
        self.finish_tasks(5).await;
    }

    /// Returns a place's statement of the present month.
    async fn statement(&self, place: &str) -> Value {
        self.admin.read(&format!("/v1/places/{place}/statements/{}", month_of(&self.clock))).await["items"][0].take()
    }

    async fn differences(&self) -> Vec<Value> {
        self.admin.list("/v1/admin/differences", 2).await
    }
}

fn borrowed(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}
