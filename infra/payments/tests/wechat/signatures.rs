use chrono::TimeDelta;
use plaza_eventsourcing::Clock;
use plaza_payments::china::number;
use plaza_payments::keys::{self, PrivateKey, PublicKey};
use plaza_payments::{PaymentProvider, ProviderError, Urgency, WechatPaySettings};
use plaza_stand_ins::wechat::{Mishap, PLATFORM_SERIAL};
use serde_json::json;

use crate::site::{Site, key, outage};

#[tokio::test]
async fn the_check_passes_with_the_right_keys_and_changes_nothing() {
    let site = Site::start().await;
    assert!(site.plaza.check().await.unwrap());
    site.wechat.befall("", Mishap::Refused("NO_AUTH"));
    assert!(site.plaza.check().await.unwrap());
    assert!(site.wechat.requests().iter().all(|request| request.method == "GET"));
}

#[tokio::test]
async fn a_wrong_key_or_clock_is_an_outage_and_not_a_refusal() {
    type Change = fn(&mut WechatPaySettings);
    let cases: [(Change, &str); 5] = [
        (|settings| settings.private_key = PrivateKey::parse(&key("provider-key.pem")).unwrap(), "SIGN_ERROR"),
        (|settings| settings.serial = "01".into(), "SIGN_ERROR"),
        (|settings| settings.clock = Clock::starting_at(settings.clock.now() - TimeDelta::minutes(6)), "timestamp"),
        (|settings| settings.public_keys[0].1 = settings.private_key.public_key(), "the signature is wrong"),
        (|settings| settings.public_keys[0].0 = "PUB_KEY_ID_1".into(), "not in the settings"),
    ];
    for (change, expected) in cases {
        let why = outage(Site::with(change).await.plaza.check().await);
        assert!(why.contains(expected), "{why}");
    }
}

#[tokio::test]
async fn an_answer_or_a_refusal_counts_only_if_it_is_correctly_signed() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    let mishaps: [fn() -> Mishap; 2] = [|| Mishap::Unsigned, || Mishap::WronglySigned];
    for (mishap, expected) in mishaps.into_iter().zip(["missing", "wrong"]) {
        site.befall_twice("", mishap);
        let why = outage(site.plaza.inquire(&payment, false, Urgency::Awaited).await);
        assert!(why.contains("200") && why.contains(expected), "{why}");

        site.befall_twice("", mishap);
        let why = outage(site.plaza.check().await);
        assert!(why.contains("404") && why.contains(expected), "{why}");
    }
}

#[tokio::test]
async fn one_wrongly_signed_answer_is_overcome_at_once() {
    let site = Site::start().await;
    site.wechat.befall("", Mishap::WronglySigned);
    assert!(site.plaza.check().await.unwrap());
}

#[tokio::test]
async fn a_signed_answer_about_another_trade_or_without_an_amount_is_not_believed() {
    let site = Site::start().await;
    let payment = site.opened(None).await;
    let other = json!({"out_trade_no": "another", "trade_state": "SUCCESS", "amount": {"total": 10_000}});
    let bare = json!({"out_trade_no": number(payment.id.0), "trade_state": "SUCCESS"});
    for (answer, expected) in [(other, "another trade"), (bare, "no amount")] {
        site.wechat.befall("", Mishap::Answered(answer));
        assert!(outage(site.plaza.inquire(&payment, false, Urgency::Awaited).await).contains(expected));
    }
}

#[tokio::test]
async fn a_rate_limit_and_a_system_error_are_not_refusals() {
    let site = Site::start().await;
    site.wechat.befall("", Mishap::RateLimited);
    assert!(matches!(site.plaza.check().await, Err(ProviderError::Busy)));
    site.befall_twice("", || Mishap::Failed);
    assert!(outage(site.plaza.check().await).contains("SYSTEM_ERROR"));
}

#[tokio::test]
async fn a_merchant_with_both_kinds_of_key_accepts_the_one_that_the_message_names() {
    let certificate = keys::certificates(&key("wechat-platform-cert.pem")).unwrap().remove(0).tbs_certificate;
    let serial = hex::encode(certificate.serial_number.as_bytes());
    let site = Site::with(|settings| {
        settings.public_keys[0].1 = settings.private_key.public_key();
        settings
            .public_keys
            .push((format!("00{serial}"), PublicKey::of(&certificate.subject_public_key_info).unwrap()));
    })
    .await;
    assert!(outage(site.plaza.check().await).contains("the signature is wrong"));

    site.wechat.account().signs_with = PLATFORM_SERIAL;
    assert!(site.plaza.check().await.unwrap());
}
