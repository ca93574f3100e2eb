//! Alipay's own SDKs check what Plaza signs, and use the stand-in as they would use Alipay. Both scripts take the same
//! input, and report what they saw.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use plaza_domain::order::{PaymentStatus, SplitKind};
use plaza_payments::{Method, Payer, PaymentProvider, china};
use plaza_stand_ins::alipay::{APP_ID, SELLER_ID, key_file};
use serde_json::{Value, json};

use crate::shop::{MERCHANT, PRICE, Shop, address_from, checkout_of, refund_of, split_of};

/// Has Plaza use every method that it knows, on the day of the bill that the SDKs fetch. Returns a checkout's address.
async fn trade_for_a_day(shop: &Shop) -> String {
    let payment = shop.paid(Some(MERCHANT)).await;
    let split = split_of(&payment, 1000, SplitKind::Partial);
    let reversal = split_of(&payment, 100, SplitKind::Reversal { of: split.id });
    for split in [split, split_of(&payment, 0, SplitKind::Final), reversal] {
        shop.alipay.split(&payment, split).await.unwrap();
    }
    let refund = refund_of(&payment, 1000);
    for _ in 0..2 {
        shop.wait_secs(3);
        shop.alipay.refund(&payment, refund).await.unwrap();
    }
    let unpaid = shop.payment(Some(MERCHANT));
    let (checkout, payer) = checkout_of(&unpaid);
    let address = address_from(&shop.alipay, &checkout, &Payer { method: Method::Wap, ..payer }).await;
    shop.stand_in.open(&address).unwrap();
    shop.inquire(&unpaid, true).await;
    shop.wait_secs(33 * 3600);
    shop.alipay.bill("2027-03-02".parse().unwrap(), Some(MERCHANT)).await.unwrap();
    address
}

async fn run(runner: &str, script: &str, input: Value) -> Value {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut command = Command::new(package.join("../../scripts").join(runner));
    command.arg(package.join("tests/alipay").join(script)).arg(input.to_string());
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Runs a script, checks what both have in common, and returns its report.
async fn check_with(shop: &Shop, runner: &str, script: &str) -> Value {
    let address = trade_for_a_day(shop).await;
    let payment = shop.paid(None).await;
    let notification = shop.last_notification().with("subject", "五折 50%25+1");
    let input = {
        let account = shop.stand_in.account();
        json!({
            "gateway": shop.gateway,
            "keys": key_file(""),
            "uses_certificates": account.uses_certificates,
            "app_id": APP_ID,
            "site": SELLER_ID,
            "token": shop.token,
            "checkout": address,
            "notification": notification.body(),
            "calls": account.calls,
        })
    };
    let report = run(runner, script, input).await;

    let address: reqwest::Url = address.parse().unwrap();
    let (_, signature) = address.query_pairs().find(|(name, _)| name == "sign").unwrap();
    assert_eq!(report["checkout_signature"], *signature);
    assert_eq!(report["accepts_notification"], json!({"as_sent": true, "changed": false}));
    let expected = json!({
        "unknown": "ACQ.TRADE_NOT_EXIST",
        "closed": "TRADE_CLOSED",
        "paid": "TRADE_SUCCESS",
        "split_without_relation": "ACQ.ROYALTY_RECEIVER_INVALID",
        "split": "SUCCESS",
        "refund": "Y",
        "repeated_refund": "N",
        "refunded": "2.50",
        "bill": "PK",
        "wrong_private_key": "isv.invalid-signature",
        "believes_wrong_public_key": false,
    });
    let seen = Value::from_iter(expected.as_object().unwrap().keys().map(|key| (key, report["answers"][key].clone())));
    assert_eq!(seen, expected);
    let trade = shop.stand_in.account().trades["sdk_paid"].clone();
    assert_eq!((trade.kept(), trade.commission(), trade.frozen), (750, 100, 0));

    for body in report["notifications"].as_array().unwrap().iter().map(|body| body.as_str().unwrap()) {
        let update = shop.deliver(body).await.unwrap().unwrap();
        assert_eq!((update.payment_id, update.status), (payment.id, PaymentStatus::Paid));
        assert_eq!(update.received, Some(china::fen(PRICE)));
        assert!(shop.deliver(&body.replace("total_amount=100", "total_amount=900")).await.is_err());
    }
    report
}

#[tokio::test]
async fn the_node_sdk_agrees_with_keys_and_with_certificates() {
    let report = check_with(&Shop::start().await, "node", "sdk.js").await;
    assert_eq!(report["notifications"].as_array().unwrap().len(), 1);
    let report = check_with(&Shop::with_certificates().await, "node", "sdk.js").await;
    assert_eq!(report["answers"]["names_alipays_certificate"], true);
}

#[tokio::test]
async fn the_python_sdk_agrees_and_knows_every_field_that_plaza_sends() {
    let report = check_with(&Shop::start().await, "python", "sdk.py").await;
    assert_eq!(report["notifications"].as_array().unwrap().len(), 2);
    assert_eq!(report["knows_misspelt_field"], false);
    let checked = report["knows_all_fields"].as_array().unwrap();
    assert!(checked.iter().all(|call| call[1] == true), "{checked:?}");
    assert_eq!(BTreeSet::from_iter(checked.iter().map(|call| call[0].as_str())).len(), 11);
}
