//! A gateway of the operator's own, as `docs/gateway.md` describes it.

use axum::Json;
use chrono::TimeDelta;
use plaza::node::Role;
use serde_json::{Value, json};

use crate::support::{Answer, Call, Endpoint, TestApp, eventually, state, with};

const SECRET: &str = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";
const OTHER_SECRET: &str = "whsec_YWJjZGVmZ2hpamFiY2RlZmdoaWphYmNkZWZnaGlqYWI=";

fn paid(payment: &Value, refunds: Value) -> Value {
    json!({"payment_id": payment, "status": "paid", "amount": 100, "currency": "CNY", "refunds": refunds})
}

async fn call_back(app: &TestApp, secret: &str, report: Value) -> Answer {
    let (now, body) = (app.clock.now().timestamp().to_string(), report.to_string());
    let caller = app.anyone.with("webhook-signature", Call::signature(secret, "n1", &now, &body));
    caller
        .with("webhook-id", "n1")
        .with("webhook-timestamp", now)
        .send("POST", "/v1/payments/gateway/callback", body)
        .await
}

async fn site_with(gateway: &Endpoint) -> TestApp {
    let [url, secrets] = [format!("--gateway-url={}/pay/", gateway.url), format!("--gateway-secrets={SECRET}")];
    TestApp::with(&Role::ALL, &["--payments=gateway", &url, &secrets]).await
}

#[tokio::test]
async fn a_payment_that_cannot_be_asked_about_does_not_hide_a_later_one() {
    let gateway = Endpoint::start().await;
    gateway.answer(|_| Some(Json(json!({"checkout_url": "weixin://pay/1"}))));
    let app = site_with(&gateway).await;
    let (sale, buyer) = (app.voucher(json!({"price": 100, "currency": "CNY"})).await, app.user().await);
    let order = buyer.buy(&sale).await;
    let [first, second] = [json!(buyer.start_payment(&order).await), json!(buyer.start_payment(&order).await)];
    assert_ne!(first, second);

    gateway.answer(move |call| {
        Some(Json(if call.json()["payment_id"] == second { paid(&second, json!([])) } else { json!({}) }))
    });
    app.clock.advance(TimeDelta::seconds(40));

    eventually("it is paid", async || {
        app.clock.advance(TimeDelta::seconds(1));
        buyer.order(&order).await["status"] == "paid"
    })
    .await;
}

#[tokio::test]
async fn signed_reports_pay_and_refund_once_and_what_is_not_reported_is_asked_for() {
    let gateway = Endpoint::start().await;
    gateway.answer(|call| {
        let (asked, refund) =
            (call.json(), json!({"id": call.json()["id"], "amount": call.json()["amount"], "status": "confirmed"}));
        Some(Json(match call.uri.path() {
            "/pay/checkouts" => json!({"checkout_url": "weixin://pay/1"}),
            "/pay/refunds" => paid(&asked["payment_id"], json!([refund])),
            _ => paid(&asked["payment_id"], json!([])),
        }))
    });
    let app = site_with(&gateway).await;
    let (sale, buyer) = (app.voucher(json!({"price": 100, "currency": "CNY"})).await, app.user().await);
    let order = buyer.buy(&sale).await;
    let payment = buyer.try_start_payment(&order).await.expect(201);
    let (id, checkout) = (&payment["id"], gateway.call(1).await.json());
    assert_eq!(payment["checkout_url"], "weixin://pay/1");
    assert_eq!(
        checkout,
        with(
            checkout.clone(),
            json!({"payment_id": id, "order_id": order, "title": "Two teas", "amount": 100, "currency": "CNY"})
        )
    );
    let refund = |name: &str, amount: i64| paid(id, json!([{"id": name, "amount": amount, "status": "confirmed"}]));

    assert_eq!(call_back(&app, OTHER_SECRET, paid(id, json!([]))).await.outcome(), "400 bad_signature");
    for (report, outcome) in [
        (json!({"payment_id": id, "status": "paid"}), "400 unreadable"),
        (paid(&json!(order), json!([])), "404 not_found"),
        (refund("r1", 30), "200"),
        (refund("r2", 20), "200"),
        (refund("r1", 30), "200"),
        (json!({"payment_id": id, "status": "closed"}), "200"),
        (with(paid(id, json!([])), json!({"amount": 140})), "409 payment_mismatch"),
        (refund("r1", 31), "409 refund_mismatch"),
        (refund("r3", 51), "409 exceeds_payment"),
    ] {
        assert_eq!(call_back(&app, SECRET, report.clone()).await.outcome(), outcome, "{report}");
    }
    assert_eq!(state(&buyer.order(&order).await), ("paid", 50));
    app.admin.refund(&order, json!({})).await.expect(201);
    assert_eq!(state(&app.settled_order(&order).await), ("refunded", 100));

    let short = buyer.buy(&sale).await;
    let (id, pay_by) = (json!(buyer.start_payment(&short).await), buyer.order(&short).await["pay_by"].clone());
    for (report, is_put_off) in [(json!({"status": "processing"}), true), (json!({"amount": 60}), false)] {
        call_back(&app, SECRET, with(paid(&id, json!([])), report)).await.expect(200);
        assert_eq!(buyer.order(&short).await["pay_by"] != pay_by, is_put_off);
    }
    buyer.cancel(&short).await.expect(200);

    let silent = buyer.buy(&sale).await;
    buyer.start_payment(&silent).await;
    eventually("it is paid", async || {
        app.clock.advance(TimeDelta::seconds(1));
        buyer.order(&silent).await["status"] == "paid"
    })
    .await;
    assert!(gateway.calls().iter().all(|call| call.is_signed_with(SECRET)));
    assert_eq!(app.anyone.post("/v1/payments/stripe/webhook", json!({})).await.status, 404);
}
