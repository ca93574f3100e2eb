use chrono::TimeDelta;
use plaza_domain::order::PaymentStatus;
use plaza_payments::china::{fen, number};
use plaza_payments::{Browser, Checkout, Method, Payer, PaymentProvider, Prompt};
use plaza_stand_ins::wechat::{APP_ID, Balance, MCH_ID, MINI_APP_ID, Mishap, TradeState};
use serde_json::{Value, json};

use crate::site::{PRICE, SHOP, Site, payer, refusal};

/// Opens a checkout, and returns its prompt and the request that WeChat Pay received.
async fn open(site: &Site, checkout: &Checkout, payer: &Payer) -> (Prompt, Value) {
    let opened = site.plaza.checkout(checkout, payer).await.unwrap();
    assert_eq!(opened.reference, Some(checkout.payment_id.to_string().replace('-', "")));
    (opened.prompt, site.wechat.account().trades[&opened.reference.unwrap()].request.clone())
}

#[tokio::test]
async fn each_browser_is_offered_the_methods_that_work_in_it() {
    let site = Site::start().await;
    let offered = Browser::ALL.map(|browser| site.plaza.methods(browser));
    assert_eq!(
        offered,
        [&[Method::Native][..], &[Method::H5, Method::Native], &[Method::Jsapi], &[Method::MiniProgram]]
    );

    let site = Site::with(|settings| settings.mini_app_id = None).await;
    assert_eq!(site.plaza.methods(Browser::MiniProgram), []);
    let opened = site.plaza.checkout(&site.checkout(), &payer(Method::MiniProgram, None)).await;
    assert_eq!(refusal(opened), "method_not_possible");
}

#[tokio::test]
async fn every_method_works_for_the_site_and_for_a_merchant() {
    let site = Site::start().await;
    for (account, app_field, open_id_field) in [(None, "appid", "openid"), (Some(SHOP), "sp_appid", "sp_openid")] {
        let (prompt, request) = open(&site, &site.checkout(), &payer(Method::Native, account)).await;
        assert!(matches!(prompt, Prompt::QrCode(text) if text.starts_with("weixin://")));
        assert_eq!(request["sub_mchid"].as_str(), account);
        assert_eq!(request["settle_info"]["profit_sharing"] == true, account.is_some());

        let checkout = site.checkout();
        let (prompt, request) = open(&site, &checkout, &payer(Method::H5, account)).await;
        let back = format!("&redirect_url=https%3A%2F%2Fplaza.example%2Forders%2F{}", checkout.order_id);
        assert!(matches!(prompt, Prompt::Page(url) if url.ends_with(&back)));
        assert_eq!(request["scene_info"]["payer_client_ip"], "203.0.113.7");

        for (method, app_id) in [(Method::Jsapi, APP_ID), (Method::MiniProgram, MINI_APP_ID)] {
            let (prompt, request) = open(&site, &site.checkout(), &payer(method, account)).await;
            let Prompt::Bridge(bridge) = prompt else { panic!("{prompt:?}") };
            assert_eq!((&*bridge.app_id, bridge.sign_type), (app_id, "RSA"));
            assert!(bridge.package.starts_with("prepay_id=wx"));
            assert_eq!((&request[app_field], &request["payer"]), (&json!(app_id), &json!({open_id_field: "oAnn"})));
        }
    }
}

#[tokio::test]
async fn a_checkout_that_cannot_work_is_refused_without_a_call() {
    let site = Site::start().await;
    let mut in_pounds = site.checkout();
    in_pounds.price.currency = "GBP".to_owned().try_into().unwrap();
    let unknown = Payer { open_id: None, ..payer(Method::Jsapi, None) };

    assert_eq!(refusal(site.plaza.checkout(&in_pounds, &payer(Method::Native, None)).await), "currency_not_possible");
    assert_eq!(refusal(site.plaza.checkout(&site.checkout(), &unknown).await), "open_id_missing");
    assert_eq!(refusal(site.plaza.checkout(&site.checkout(), &payer(Method::Wap, None)).await), "method_not_possible");
    assert!(site.wechat.requests().is_empty());
}

#[tokio::test]
async fn a_merchant_that_has_not_authorized_the_site_is_refused() {
    let site = Site::start().await;
    site.wechat.account().strangers.insert(SHOP.into());
    assert_eq!(refusal(site.plaza.checkout(&site.checkout(), &payer(Method::Native, Some(SHOP))).await), "NO_AUTH");
}

#[tokio::test]
async fn a_checkout_can_be_repeated_later_and_after_a_lost_answer() {
    let site = Site::start().await;
    let checkout = site.checkout();
    site.wechat.befall("/native", Mishap::DoneButFailed);
    let first = open(&site, &checkout, &payer(Method::Native, None)).await;
    site.clock.advance(TimeDelta::minutes(14));

    assert_eq!(open(&site, &checkout, &payer(Method::Native, None)).await, first);
    assert_eq!(site.wechat.account().trades.len(), 1);
}

#[tokio::test]
async fn a_checkout_that_is_repeated_after_its_trade_has_ended_leads_back_to_the_order() {
    let site = Site::start().await;
    for state in [TradeState::Paid, TradeState::Closed] {
        let checkout = site.checkout();
        open(&site, &checkout, &payer(Method::Native, None)).await;
        site.wechat.account().trades.get_mut(&number(checkout.payment_id.0)).unwrap().state = state;

        let (prompt, _) = open(&site, &checkout, &payer(Method::Native, None)).await;

        assert!(matches!(&prompt, Prompt::Page(url) if url.ends_with(&checkout.order_id.to_string())), "{prompt:?}");
    }
}

#[tokio::test]
async fn a_title_is_cut_to_127_bytes_and_loses_what_wechat_refuses() {
    let site = Site::start().await;
    let cases = [
        ("火".repeat(60), Some("火".repeat(42))),
        ("a".repeat(128), Some("a".repeat(127))),
        ("🍲 火锅\u{3000}for\r\ntwo,`☕\u{fe0f}𠮷\u{0}".into(), Some("火锅 for two,☕".into())),
        ("🍲🍲".into(), None),
    ];
    for (title, expected) in cases {
        let checkout = Checkout { title, ..site.checkout() };
        let (_, request) = open(&site, &checkout, &payer(Method::Native, None)).await;
        assert_eq!(request["description"], expected.unwrap_or(checkout.order_id.to_string()));
    }
}

#[tokio::test]
async fn a_trade_ends_with_its_order_but_lasts_from_six_minutes_to_seven_days() {
    let site = Site::start().await;
    let started_at = "2030-03-10T04:00:00.250Z".parse().unwrap();
    for (seconds, end) in [(900, "10T12:15"), (15, "10T12:06"), (-5, "10T12:06"), (30 * 86_400, "17T12:00")] {
        let checkout = Checkout { started_at, pay_by: started_at + TimeDelta::seconds(seconds), ..site.checkout() };
        let (_, request) = open(&site, &checkout, &payer(Method::Native, None)).await;
        assert_eq!(request["time_expire"], format!("2030-03-{end}:00+08:00"));
    }
}

#[tokio::test]
async fn an_inquiry_finds_a_payment_with_the_whole_price_even_if_a_coupon_paid_a_part() {
    let site = Site::start().await;
    for account in [None, Some(SHOP)] {
        let mut payment = site.opened(account).await;
        let open = site.inquire(&payment, false).await;
        assert_eq!((open.status, open.received), (PaymentStatus::Open, None));

        site.wechat.account().trades.get_mut(&number(payment.id.0)).unwrap().discount = 500;
        site.pay(&mut payment);
        let paid = site.inquire(&payment, true).await;
        assert_eq!((paid.status, paid.received), (PaymentStatus::Paid, Some(fen(PRICE))));
        assert_eq!(paid.account.as_deref(), account);
    }
    let account = site.wechat.account();
    assert_eq!(account.balance(MCH_ID), Balance { available: 9940, frozen: 0 });
    assert_eq!(account.balance(SHOP), Balance { available: 0, frozen: 9940 });
}

#[tokio::test]
async fn a_closed_trade_cannot_be_paid() {
    let site = Site::start().await;
    for account in [None, Some(SHOP)] {
        let payment = site.opened(account).await;
        assert_eq!(site.inquire(&payment, true).await.status, PaymentStatus::Closed);
        assert_eq!(site.inquire(&payment, true).await.status, PaymentStatus::Closed);
        assert_eq!(site.wechat.account().trades[&number(payment.id.0)].state, TradeState::Closed);
        assert!(site.wechat.account().pay(&number(payment.id.0)).is_none());
    }
}

#[tokio::test]
async fn a_buyer_who_pays_between_the_inquiry_and_the_closing_has_paid() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    let number = number(payment.id.0);
    site.wechat.befall(&number, Mishap::Answered(json!({"out_trade_no": number, "trade_state": "NOTPAY"})));

    assert_eq!(site.inquire(&payment, true).await.status, PaymentStatus::Paid);
    assert!(site.wechat.requests().iter().any(|request| request.target.ends_with("/close")));
}

#[tokio::test]
async fn a_trade_that_wechat_does_not_know_is_open_until_the_deadline() {
    let site = Site::start().await;
    let payment = site.opened(None).await;
    site.wechat.account().trades.clear();

    assert_eq!(site.inquire(&payment, false).await.status, PaymentStatus::Open);
    assert_eq!(site.inquire(&payment, true).await.status, PaymentStatus::Closed);
}
