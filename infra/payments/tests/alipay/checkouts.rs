use chrono::TimeDelta;
use plaza_domain::order::PaymentStatus;
use plaza_domain::{Currency, Money};
use plaza_payments::{Browser, Checkout, Method, Payer, PaymentProvider, ProviderError, china};
use plaza_stand_ins::alipay::{Mishap, SELLER_ID};

use crate::shop::{MERCHANT, PRICE, Shop, address_from, checkout_of};

#[tokio::test]
async fn a_desktop_and_a_phone_can_pay_with_keys_and_with_certificates() {
    for shop in [Shop::start().await, Shop::with_certificates().await] {
        assert_eq!(Browser::ALL.map(|it| shop.alipay.methods(it)), [&[Method::Page][..], &[Method::Wap], &[], &[]]);
        for method in [Method::Page, Method::Wap] {
            let payment = shop.payment(None);
            let (checkout, payer) = checkout_of(&payment);
            shop.stand_in.pay(&address_from(&shop.alipay, &checkout, &Payer { method, ..payer }).await).unwrap();
            let report = shop.inquire(&payment, false).await;
            assert_eq!((report.status, report.received), (PaymentStatus::Paid, Some(china::fen(PRICE))));
        }
    }
}

#[tokio::test]
async fn a_repeated_checkout_has_the_same_address_which_holds_only_public_parameters() {
    let shop = Shop::start().await;
    let payment = shop.payment(None);
    let address = shop.address(&payment).await;
    shop.wait_secs(60);
    assert_eq!(shop.address(&payment).await, address);
    let address: reqwest::Url = address.parse().unwrap();
    let names = Vec::from_iter(address.query_pairs().map(|(name, _)| name)).join(" ");
    assert_eq!(
        names,
        "app_id biz_content charset format method notify_url return_url sign sign_type timestamp version"
    );
}

#[tokio::test]
async fn any_title_becomes_a_subject_that_alipay_takes() {
    let shop = Shop::start().await;
    let long = "长".repeat(200);
    let cases = [("Tea & cake, 1/2 = \"50%\"\n🍰", "Tea cake 1 2 50"), ("🍰/🍵", "订单"), (&long, &long[..255])];
    for (title, subject) in cases {
        let payment = shop.payment(None);
        let (checkout, payer) = checkout_of(&payment);
        let checkout = Checkout { title: title.to_owned(), ..checkout };
        shop.stand_in.open(&address_from(&shop.alipay, &checkout, &payer).await).unwrap();
        assert_eq!(shop.trade(&payment).subject, subject);
    }
}

#[tokio::test]
async fn a_deadline_that_is_too_near_or_too_far_for_alipay_can_still_be_paid() {
    let shop = Shop::start().await;
    for time_to_pay in [TimeDelta::seconds(5), TimeDelta::days(40)] {
        let mut payment = shop.payment(None);
        payment.pay_by = payment.started_at + time_to_pay;
        assert!(shop.stand_in.pay(&shop.address(&payment).await).is_ok());
    }
}

#[tokio::test]
async fn a_checkout_is_refused_for_another_currency_or_an_account_that_the_token_is_not_for() {
    let shop = Shop::start().await;
    let refusal = async |account, price| {
        let (checkout, payer) = checkout_of(&shop.payment(account));
        match shop.alipay.checkout(&Checkout { price, ..checkout }, &payer).await {
            Err(ProviderError::Refused { code, .. }) => code,
            other => panic!("{:?}", other.map(|opened| opened.prompt)),
        }
    };
    let dollars = Money { amount: PRICE, currency: Currency::parse("currency", "USD").unwrap() };
    assert_eq!(refusal(None, dollars).await, "amount_not_possible");
    assert_eq!(refusal(Some("unknown"), china::fen(1)).await, "token_missing");
    assert_eq!(refusal(Some("2088000000000003"), china::fen(1)).await, "token_invalid");
    assert_eq!(refusal(Some(SELLER_ID), china::fen(1)).await, "account_is_sites_own");
    shop.stand_in.account().tokens.clear();
    assert_eq!(refusal(Some(MERCHANT), china::fen(1)).await, "auth_token_not_existed");
}

#[tokio::test]
async fn an_address_that_was_never_opened_counts_as_open_until_it_cannot_be_paid() {
    let shop = Shop::start().await;
    let payment = shop.payment(Some(MERCHANT));
    let address = shop.address(&payment).await;
    shop.wait_secs(15 * 60);
    assert_eq!(shop.inquire(&payment, true).await.status, PaymentStatus::Open);
    shop.wait_secs(5 * 60);
    let report = shop.inquire(&payment, true).await;
    assert_eq!((report.status, report.account), (PaymentStatus::Closed, payment.account));
    assert!(shop.stand_in.pay(&address).is_err());
}

#[tokio::test]
async fn closing_stops_an_unpaid_trade_and_leaves_a_paid_one() {
    let shop = Shop::start().await;
    let payment = shop.payment(None);
    let address = shop.address(&payment).await;
    shop.stand_in.open(&address).unwrap();
    assert_eq!(shop.inquire(&payment, false).await.status, PaymentStatus::Open);
    shop.stand_in.befall("trade.close", Mishap::Refused("ACQ.TRADE_STATUS_ERROR"));
    assert_eq!(shop.inquire(&payment, true).await.status, PaymentStatus::Open);
    assert_eq!(shop.inquire(&payment, true).await.status, PaymentStatus::Closed);
    assert_eq!(shop.stand_in.pay(&address).unwrap_err(), "ACQ.TRADE_HAS_CLOSE");
    assert_eq!(shop.inquire(&shop.paid(None).await, true).await.status, PaymentStatus::Paid);
}

#[tokio::test]
async fn a_wholly_refunded_trade_is_paid_only_if_the_site_knew_of_the_payment() {
    let shop = Shop::start().await;
    let mut payment = shop.paid(None).await;
    shop.stand_in.account().refund_in_dashboard(&china::number(payment.id), PRICE).unwrap();
    assert_eq!(shop.inquire(&payment, false).await.status, PaymentStatus::Paid);
    payment.received = None;
    assert_eq!(shop.inquire(&payment, false).await.status, PaymentStatus::Closed);
}
