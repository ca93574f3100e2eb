//! Choosing a provider, paying and refunding.

use chrono::TimeDelta;
use plaza_clock::Clock;
use plaza_stand_ins::wechat::{APP_ID, MINI_APP_ID, key_file};
use serde_json::{Value, json};

use super::{News, PROVIDERS, Shop, borrowed};
use crate::support::{fields, state};

const DESKTOP: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/130.0";
const PHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148 Safari/604.1";
const WECHAT: &str = "Mozilla/5.0 (Linux; Android 14) Mobile Safari/537.36 MicroMessenger/8.0.50";

async fn methods(shop: &Shop, order: &str, browser: &str) -> String {
    let listed = shop.buyer.with("user-agent", browser).read(&format!("/v1/orders/{order}/payment-methods")).await;
    let name = |item: &Value| format!("{} {}", item["provider"], item["method"]).replace('"', "");
    Vec::from_iter(listed["items"].as_array().unwrap().iter().map(name)).join(", ")
}

#[tokio::test]
async fn each_browser_is_offered_the_methods_that_work_in_it() {
    let shop = Shop::start().await;
    let place = shop.place().await;
    let order = shop.buyer.buy(&shop.deal(&place, json!({})).await).await;
    let path = format!("/v1/orders/{order}/payments");
    let start = async |browser: &str, body: Value| shop.buyer.with("user-agent", browser).post(&path, body).await;

    assert_eq!(methods(&shop, &order, DESKTOP).await, "wechat native, alipay page");
    assert_eq!(methods(&shop, &order, PHONE).await, "wechat h5, wechat native, alipay wap");
    assert_eq!(methods(&shop, &order, WECHAT).await, "wechat jsapi");
    assert_eq!(shop.user().await.get(&format!("/v1/orders/{order}/payment-methods")).await.status, 404);

    let native = start(DESKTOP, json!({})).await.expect(201);
    assert_eq!(fields(&native, "provider method"), json!(["wechat", "native"]));
    assert!(native["checkout_url"].as_str().unwrap().ends_with(&format!("/orders/{order}")));
    assert!(native["code_url"].as_str().unwrap().starts_with("weixin://"));
    assert!(native["code_image"].as_str().unwrap().starts_with("data:image/"));
    for (body, method) in [(json!({}), "h5"), (json!({"provider": "Alipay"}), "wap")] {
        let started = start(PHONE, body).await.expect(201);
        assert!(started["method"] == method && started["checkout_url"] != native["checkout_url"], "{started}");
    }
    let dialog = start(WECHAT, json!({"wechat_code": "one"})).await.expect(201);
    assert_eq!(fields(&dialog["bridge"], "appId signType"), json!([APP_ID, "RSA"]));
    let in_mini_program = start(WECHAT, json!({"method": "mini_program", "wechat_code": "two"})).await.expect(201);
    assert_eq!(in_mini_program["bridge"]["appId"], MINI_APP_ID);

    let started = shop.count("OrderPaymentStarted").await;
    for (body, field) in [
        (json!({"wechat_code": "one"}), "wechat_code"),
        (json!({"provider": "stripe"}), "provider"),
        (json!({"provider": "alipay", "method": "native"}), "method"),
    ] {
        assert_eq!(start(WECHAT, body).await.expect(422)["errors"][0]["field"], field);
    }
    assert_eq!(start(WECHAT, json!({"provider": "alipay"})).await.outcome(), "409 no_payment_method");
    let in_pounds = shop.buyer.buy(&shop.deal(&place, json!({"currency": "GBP"})).await).await;
    assert_eq!(methods(&shop, &in_pounds, DESKTOP).await, "");
    assert_eq!(shop.buyer.try_start_payment(&in_pounds).await.outcome(), "409 no_payment_method");
    assert_eq!(shop.count("OrderPaymentStarted").await, started);
}

#[tokio::test]
async fn only_a_signed_callback_pays_and_a_lost_one_is_made_up_for_by_asking() {
    let shop = Shop::start().await;
    let voucher = shop.deal(&shop.place().await, json!({})).await;
    for (provider, expected) in PROVIDERS.into_iter().zip([(204, ""), (200, "success")]) {
        let trade = shop.open(&shop.buyer.buy(&voucher).await, provider).await;
        let news = shop.pay(&trade).unwrap();
        let forged = match &news {
            News::Wechat(notice) => shop.call_back(shop.wechat.callback(notice).wrongly_signed()).await,
            News::Alipay(notification) => {
                let body = notification.body().replace("total_amount=100.00", "total_amount=1.00");
                shop.anyone.send("POST", "/v1/payments/alipay/notify", body).await
            }
        };
        assert_eq!(forged.outcome(), "400 bad_signature");

        for _ in 0..2 {
            let answer = shop.deliver(&news).await;
            assert_eq!((answer.status, answer.body.as_str().unwrap()), expected);
        }
        assert_eq!(state(&shop.buyer.order(&trade.order).await), ("paid", 0));

        let silent = shop.open(&shop.buyer.buy(&voucher).await, provider).await;
        let abandoned = shop.open(&shop.buyer.buy(&voucher).await, provider).await;
        shop.pay(&silent).unwrap();
        shop.clock.advance(TimeDelta::seconds(900));
        shop.finish_tasks(5).await;
        assert_eq!(state(&shop.buyer.order(&silent.order).await), ("paid", 0));
        assert_eq!(state(&shop.buyer.order(&abandoned.order).await), ("expired", 0));
        assert!(shop.pay(&abandoned).is_none());
    }
    assert_eq!(shop.count("OrderPaid").await, 4);
}

#[tokio::test]
async fn an_order_that_is_paid_with_both_providers_refunds_the_second_payment() {
    let shop = Shop::start().await;
    let voucher = shop.deal(&shop.place().await, json!({})).await;
    for [first, second] in [PROVIDERS, ["alipay", "wechat"]] {
        let order = shop.buyer.buy(&voucher).await;
        let trades = [shop.open(&order, first).await, shop.open(&order, second).await];

        for news in trades.each_ref().map(|trade| shop.pay(trade).unwrap()) {
            shop.deliver(&news).await;
        }
        shop.finish_tasks(5).await;

        assert_eq!(trades.each_ref().map(|trade| shop.refunded(trade)), [0, 10_000]);
        assert_eq!(shop.buyer.order(&order).await["status"], "paid");
    }
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_provider_that_takes_no_new_payments_still_finishes_and_refunds_its_own() {
    let shop = Shop::start().await;
    let voucher = shop.deal(&shop.place().await, json!({})).await;
    let paid = shop.buy_and_pay(&voucher, 1, "wechat").await;
    let begun = shop.open(&shop.buyer.buy(&voucher).await, "wechat").await;

    let shop = shop.restart_with(&["--payments=alipay"]).await;

    shop.deliver(&shop.pay(&begun).unwrap()).await.expect(204);
    assert_eq!(shop.buyer.order(&begun.order).await["status"], "paid");
    let order = shop.buyer.buy(&voucher).await;
    assert_eq!(methods(&shop, &order, DESKTOP).await, "alipay page");
    assert_eq!(shop.try_open(&order, "wechat").await.unwrap_err().outcome(), "422 invalid");
    assert!(shop.admin.refund(&paid.order, json!({})).await.status < 300);
    shop.finish_tasks(5).await;
    assert_eq!((shop.refunded(&paid), state(&shop.buyer.order(&paid.order).await)), (10_000, ("refunded", 10_000)));
}

#[tokio::test]
async fn a_site_can_refuse_money_for_places_without_an_account_of_their_own() {
    let shop = Shop::start().await.restart_with(&["--payments=wechat,alipay", "--require-merchant-accounts"]).await;
    let without = shop.buyer.buy(&shop.deal(&shop.place().await, json!({})).await).await;
    let with = shop.buyer.buy(&shop.deal(&shop.merchant_with(500).await, json!({})).await).await;

    assert_eq!(methods(&shop, &without, DESKTOP).await, "");
    assert_eq!(shop.buyer.try_start_payment(&without).await.outcome(), "409 no_payment_method");
    assert_eq!(methods(&shop, &with, DESKTOP).await, "wechat native, alipay page");
}

#[tokio::test]
async fn doctor_makes_a_signed_call_to_each_provider_and_notices_a_wrong_key() {
    let shop = Shop::at(Clock::default()).await;
    let doctor = async |flags: &[String]| {
        let arguments = [&["doctor", "--payments=wechat,alipay"][..], &borrowed(flags)].concat();
        let output = shop.cli(&arguments).await;
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    };
    let swapped = |from: &str, to: &str| {
        let [from, to] = [from, to].map(|name| key_file(name).display().to_string());
        Vec::from_iter(shop.flags.iter().map(|flag| flag.replace(&from, &to)))
    };
    let accepted = |said: &str| said.matches("accepts the site's signature").count();

    let (_, said) = doctor(&shop.flags).await;
    assert_eq!(accepted(&said), 2, "{said}");

    for flags in
        [swapped("merchant-key.pem", "provider-key.pem"), swapped("provider-public.pem", "alipay-app-cert.pem")]
    {
        let (is_sound, said) = doctor(&flags).await;
        assert_eq!((is_sound, accepted(&said)), (false, 0), "{said}");
    }
    let mixed = Vec::from_iter(["doctor", "--payments=wechat,sandbox"].into_iter().chain(borrowed(&shop.flags)));
    assert!(String::from_utf8(shop.cli(&mixed).await.stdout).unwrap().contains("mixes real money"));
    let without_key = shop.flags.iter().map(String::as_str).filter(|flag| !flag.starts_with("--wechat-api-v3-key"));
    let retired = shop.cli(&Vec::from_iter(["doctor", "--payments=alipay"].into_iter().chain(without_key))).await;
    assert!(!retired.status.success() && String::from_utf8(retired.stdout).unwrap().contains("cannot refund"));
    assert!(shop.wechat.account().trades.is_empty() && shop.alipay.account().trades.is_empty());
}
