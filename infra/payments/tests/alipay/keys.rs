use chrono::Datelike;
use plaza_payments::keys::{PrivateKey, PublicKey};
use plaza_payments::{Alipay, AlipaySettings, AlipayTrust, PaymentProvider, ProviderError, Urgency};
use plaza_stand_ins::alipay::Mishap;

use crate::shop::{MERCHANT, Shop, certificates, key_text};

fn key_trust(name: &str) -> AlipayTrust {
    AlipayTrust::Key(PublicKey::parse(&key_text(name)).unwrap())
}

fn outage<T: std::fmt::Debug>(result: Result<T, ProviderError>) -> String {
    match result {
        Err(ProviderError::Unavailable(why)) => why,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn keys_and_certificates_that_are_mixed_up_are_refused_at_the_start() {
    let shop = Shop::start().await;
    for (trust, complaint) in [
        (key_trust("merchant-public.pem"), "the app's own public key"),
        (certificates("alipay-app-cert.pem", "alipay-app-cert.pem"), "the app's own public key"),
        (certificates("alipay-cert.pem", "alipay-cert.pem"), "does not belong to its private key"),
        (certificates("alipay-app-cert.pem", "alipay-root-cert.pem"), "has no RSA key"),
    ] {
        let error = Alipay::new(AlipaySettings { trust, ..shop.settings() }).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn the_check_passes_with_the_right_keys_and_names_what_is_wrong_otherwise() {
    let shop = Shop::start().await;
    assert!(shop.alipay.check().await.unwrap() && shop.alipay.certificates().is_empty());
    let check = async |settings| outage(Alipay::new(settings).unwrap().check().await);
    let other_app = AlipaySettings { app_id: "2021".to_owned(), ..shop.settings() };
    assert_eq!(check(other_app).await, "Alipay's answer is not signed: invalid_app_id");
    let private_key = PrivateKey::parse(&key_text("provider-key.pem")).unwrap();
    let swapped = AlipaySettings { private_key, trust: key_trust("merchant-public.pem"), ..shop.settings() };
    assert!(check(swapped).await.contains("does not match the key that is set as Alipay's"));
    shop.stand_in.account().is_only_for_merchants = true;
    assert!(shop.alipay.check().await.unwrap());

    let shop = Shop::with_certificates().await;
    assert!(shop.alipay.check().await.unwrap());
    assert_eq!(Vec::from_iter(shop.alipay.certificates().iter().map(|(_, end)| end.year())), [2127, 2127]);
    assert_eq!(check(shop.settings()).await, "Alipay answered app_cert_not_exist");
}

#[tokio::test]
async fn only_an_answer_that_alipay_has_signed_is_believed() {
    let shop = Shop::start().await;
    let payment = shop.paid(None).await;
    let inquire = async |mishap| {
        shop.stand_in.befall("trade.query", mishap);
        shop.alipay.inquire(&payment, false, Urgency::Awaited).await
    };
    assert!(outage(inquire(Mishap::Unsigned).await).contains("not signed"));
    assert!(outage(inquire(Mishap::Tampered).await).contains("does not match"));
    assert!(outage(inquire(Mishap::Failed).await).contains("system_error"));
    assert!(matches!(inquire(Mishap::RateLimited).await, Err(ProviderError::Busy)));
    assert_eq!(inquire(Mishap::InGbk).await.unwrap().received, payment.received);
}

#[tokio::test]
async fn a_token_that_was_withdrawn_is_an_outage_whose_message_does_not_show_it() {
    let shop = Shop::start().await;
    let payment = shop.paid(Some(MERCHANT)).await;
    shop.stand_in.account().tokens.clear();
    let inquiry = shop.alipay.inquire(&payment, false, Urgency::Awaited).await;
    assert_eq!(outage(inquiry), "Alipay answered invalid_app_auth_token");
}
