//! Checks against two SDKs that share no code with Plaza or with the stand-in: `wechatpayv3` for Python, and
//! `wechatpay-axios-plugin` for Node.js. Their scripts take one task as JSON, and answer in JSON.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use plaza_domain::order::{PaymentStatus, RefundStatus};
use plaza_eventsourcing::Clock;
use plaza_payments::china::{fen, number};
use plaza_payments::keys::PublicKey;
use plaza_payments::{CallbackError, Method, PaymentProvider, Prompt};
use plaza_stand_ins::wechat::{self, Callback, Mishap, RefundState};
use serde_json::{Value, json};

use crate::site::{PRICE, SHOP, Site, key, payer, refund_of};

#[derive(Clone, Copy)]
enum Sdk {
    Python,
    Node,
}

/// Returns a site whose clock is the machine's, because an SDK signs with that.
async fn site_in_real_time() -> Site {
    let site = Site::on(Clock::default(), |_| {}).await;
    site.wechat.account().settles_after_secs = 0;
    site
}

impl Sdk {
    async fn run(self, site: &Site, task: &str, given: Value) -> Value {
        let (runner, script) = match self {
            Self::Python => ("python", "sdk.py"),
            Self::Node => ("node", "sdk.js"),
        };
        let settings = json!({
            "url": site.url, "mchid": wechat::MCH_ID, "name": wechat::MCH_NAME, "appid": wechat::APP_ID, "shop": SHOP,
            "serial": wechat::SERIAL, "key_id": wechat::PUBLIC_KEY_ID, "api_v3_key": wechat::API_V3_KEY,
            "merchant_key": key("merchant-key.pem"), "merchant_public": key("merchant-public.pem"),
            "provider_key": key("provider-key.pem"), "provider_public": key("provider-public.pem"),
        });
        let input = json!({"task": task, "settings": settings, "given": given}).to_string();
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut command = Command::new(here.join("../../scripts").join(runner));
        command.arg(here.join("tests/wechat").join(script)).stdin(Stdio::piped()).stdout(Stdio::piped());
        let output = tokio::task::spawn_blocking(move || {
            let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
            // If the script ends early, its own error says more than the broken pipe does.
            let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
            child.wait_with_output().unwrap()
        });
        let output = output.await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The SDK makes each of Plaza's signatures again, and gets another one as soon as the signed text is changed.
    async fn agrees_with_plazas_signatures(self) {
        let site = site_in_real_time().await;
        let mut payment = site.opened(Some(SHOP)).await;
        site.pay(&mut payment);
        site.plaza.refund(&payment, refund_of(&payment, 100)).await.unwrap();
        site.inquire(&site.opened(None).await, true).await;
        site.wechat.account().bill[0].at -= 2 * 86_400;
        let day = site.wechat.account().bill[0].day();
        assert_eq!(site.plaza.bill(day, None).await.unwrap().unwrap().len(), 1);
        let opened = site.plaza.checkout(&site.checkout(), &payer(Method::Jsapi, None)).await.unwrap();
        let Prompt::Bridge(bridge) = opened.prompt else { panic!("{:?}", opened.prompt) };

        let requests = site.wechat.requests();
        let given = |change: &str| {
            let requests = requests.iter().map(|request| {
                let wechat::Request { method, target, authorization, body } = request;
                json!({"method": method, "target": target, "authorization": authorization, "body": body.clone() + change})
            });
            let lines = [&bridge.app_id, &bridge.time_stamp, &bridge.nonce_str, &(bridge.package.clone() + change)];
            json!({"requests": Vec::from_iter(requests), "bridge": lines, "pay_sign": bridge.pay_sign})
        };
        assert_eq!(requests.len(), 10);
        assert_eq!(
            self.run(&site, "signatures", json!([given(""), given(" ")])).await,
            json!([vec![true; 11], vec![false; 11]])
        );

        let sealed = PublicKey::parse(&key("merchant-public.pem")).unwrap().encrypt(wechat::MCH_NAME).unwrap();
        assert_eq!(self.run(&site, "decrypt", json!(sealed)).await, wechat::MCH_NAME);
    }

    /// The SDK builds and signs each request, and verifies each answer.
    async fn works_as_a_client_of_the_stand_in(self) {
        let site = site_in_real_time().await;
        let opened = self.run(&site, "open", json!(null)).await;
        let expected = json!({
            "direct": ["code_url", "h5_url", "prepay_id", "NOTPAY", "CLOSED"],
            "partner": ["code_url", "h5_url", "prepay_id", "NOTPAY", "CLOSED"],
            "wrong_key": "SIGN_ERROR",
        });
        assert_eq!(opened, expected);

        for number in ["direct-native", "partner-native"] {
            site.wechat.account().pay(number).unwrap();
        }
        site.wechat.account().bill.iter_mut().for_each(|entry| entry.at -= 2 * 86_400);
        let day = site.wechat.account().bill[0].day();
        site.wechat.befall("/direct-h5", Mishap::WronglySigned);
        let settled = self.run(&site, "settle", json!(day)).await;
        let expected = json!({
            "direct": ["SUCCESS", "PROCESSING", 100],
            "partner": ["SUCCESS", "PROCESSING", 100],
            "sharing": ["PARAM_ERROR", "PROCESSING", "SUCCESS", "PROCESSING", "SUCCESS", "SUCCESS"],
            "bill": [["direct-native", "100.00", "0.60000"], ["partner-native", "100.00", "0.60000"]],
            "believes_wrong_signature": false,
        });
        assert_eq!(settled, expected);
        let account = site.wechat.account();
        assert_eq!((account.commission("partner-native"), account.balance(SHOP).frozen), (700, 0));
        assert_eq!(account.refunded(RefundState::Processing), 200);
    }
}

/// Returns the notices about a payment and its refund, first in direct mode and then in partner mode.
async fn notices(site: &Site) -> Vec<wechat::Notice> {
    for account in [None, Some(SHOP)] {
        let mut payment = site.opened(account).await;
        site.pay(&mut payment);
        let refund = refund_of(&payment, 100);
        site.plaza.refund(&payment, refund).await.unwrap();
        site.wechat.account().end_refund(&number(refund.id.0), RefundState::Success);
    }
    site.wechat.account().notices.clone()
}

async fn python_reads_the_callbacks_that_plaza_reads() {
    let site = site_in_real_time().await;
    let mut given = Vec::new();
    let mut expected = Vec::new();
    for notice in notices(&site).await {
        let genuine = site.wechat.callback(&notice);
        let changed = Callback { body: genuine.body.replace("EV-", "EX-"), ..genuine.clone() };
        for (callback, content) in
            [(genuine.clone(), notice.resource), (changed, json!(null)), (genuine.wrongly_signed(), json!(null))]
        {
            assert_eq!(site.deliver(&callback).await.is_ok_and(|report| report.is_some()), !content.is_null());
            let headers = callback.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
            given.push(json!({"headers": Value::from_iter(headers), "body": callback.body}));
            expected.push(content);
        }
    }
    assert_eq!(Sdk::Python.run(&site, "read_callbacks", json!(given)).await, json!(expected));
}

async fn plaza_reads_the_callbacks_that_node_makes() {
    let site = site_in_real_time().await;
    let notices = notices(&site).await;
    let given =
        Value::from_iter(notices.iter().map(|it| json!({"event_type": it.event_type, "resource": it.resource})));
    let made = Sdk::Node.run(&site, "make_callbacks", given).await;
    let deliver = async |made: &Value| {
        let header =
            |(name, value): (&String, &Value)| (name.parse().unwrap(), value.as_str().unwrap().parse().unwrap());
        let headers = made["headers"].as_object().unwrap().iter().map(header).collect();
        site.deliver(&Callback { url: String::new(), headers, body: made["body"].as_str().unwrap().into() }).await
    };
    for (index, account) in [None, None, Some(SHOP), Some(SHOP)].into_iter().enumerate() {
        let report = deliver(&made[index]["genuine"]).await.unwrap().unwrap();
        assert_eq!((report.status, report.received), (PaymentStatus::Paid, Some(fen(PRICE))));
        assert_eq!(report.account.as_deref(), account);
        let refunds = Vec::from_iter(report.refunds.iter().map(|refund| (refund.amount, refund.status)));
        assert_eq!(refunds, Vec::from_iter((index % 2 == 1).then_some((100, RefundStatus::Confirmed))));
        assert!(matches!(deliver(&made[index]["wrong_signer"]).await, Err(CallbackError::Forged(_))));
        assert!(matches!(deliver(&made[index]["wrong_cipher_key"]).await, Err(CallbackError::Unreadable(_))));
    }
}

// Each SDK has one test, so that two tests never install the same packages at the same time.

#[tokio::test]
async fn the_python_sdk_agrees_with_plaza_and_with_the_stand_in() {
    Sdk::Python.agrees_with_plazas_signatures().await;
    python_reads_the_callbacks_that_plaza_reads().await;
    Sdk::Python.works_as_a_client_of_the_stand_in().await;
}

#[tokio::test]
async fn the_node_sdk_agrees_with_plaza_and_with_the_stand_in() {
    Sdk::Node.agrees_with_plazas_signatures().await;
    plaza_reads_the_callbacks_that_node_makes().await;
    Sdk::Node.works_as_a_client_of_the_stand_in().await;
}
