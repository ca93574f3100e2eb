//! A gateway of the operator's own, as `docs/gateway.md` describes it.

use axum::Json;
use chrono::TimeDelta;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Answer, Call, Endpoint, TestApp, eventually, state, with};

pub const SECRET: &str = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";
const OTHER_SECRET: &str = "whsec_YWJjZGVmZ2hpamFiY2RlZmdoaWphYmNkZWZnaGlqYWI=";

pub fn paid(payment: &Value, refunds: Value) -> Value {
    json!({"payment_id": payment, "status": "paid", "amount": 100, "currency": "CNY", "refunds": refunds})
}

pub async fn call_back(app: &TestApp, secret: &str, report: Value) -> Answer {
    let now = app.clock.now().timestamp().to_string();
    let body = report.to_string();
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
    let sale = app.voucher(json!({"price": 100, "currency": "CNY"})).await;
    let buyer = app.user().await;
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
        let asked = call.json();
        let refund = json!({"id": call.json()["id"], "amount": call.json()["amount"], "status": "confirmed"});
        Some(Json(match call.uri.path() {
            "/pay/checkouts" => json!({"checkout_url": "weixin://pay/1"}),
            "/pay/refunds" => paid(&asked["payment_id"], json!([refund])),
            _ => paid(&asked["payment_id"], json!([])),
        }))
    });
    let app = site_with(&gateway).await;
    let sale = app.voucher(json!({"price": 100, "currency": "CNY"})).await;
    let buyer = app.user().await;
    let order = buyer.buy(&sale).await;
    let payment = buyer.try_start_payment(&order).await.expect(201);
    let id = &payment["id"];
    let checkout = gateway.call(1).await.json();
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
    let id = json!(buyer.start_payment(&short).await);
    let pay_by = buyer.order(&short).await["pay_by"].clone();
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

#[tokio::test]
async fn once_a_site_is_live_its_sandbox_orders_are_tests_and_all_else_carries_over() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"price": 100, "currency": "CNY", "stock": 4, "per_user_limit": 4})).await;
    let buyer = app.user().await;
    let (unused, code) = buyer.buy_and_pay(&sale).await;
    let (refunded, _) = buyer.buy_and_pay(&sale).await;
    app.admin.redeem(&buyer.buy_and_pay(&sale).await.1).await.expect(201);
    app.admin.refund(&refunded, json!({"amount": 30})).await.expect(201);
    buyer.start_payment(&buyer.buy(&sale).await).await;
    let place = app.anyone.read(&format!("/v1/vouchers/{sale}")).await["place_id"].take();
    let transfers = format!("/v1/admin/places/{}/transfers", place.as_str().unwrap());
    app.admin.post(&transfers, json!({"amount": 95, "currency": "CNY", "reference": "practice"})).await.expect(201);
    app.settle().await;
    let gateway = Endpoint::start().await;
    gateway.answer(|_| Some(Json(json!({"checkout_url": "weixin://pay/1"}))));

    let [url, secrets] = [format!("--gateway-url={}", gateway.url), format!("--gateway-secrets={SECRET}")];
    let app = app.restart_with(&["--payments=gateway", &url, &secrets]).await;

    let buyer = buyer.via(&app.node.public_url).with("plaza-position", app.head().await);
    assert_eq!(app.admin.redeem(&code).await.outcome(), "409 test_order");
    assert_eq!(buyer.all("/v1/me/orders", "test").await, json!([true; 4].to_vec()));
    assert_eq!(buyer.order(&unused).await["redemption_code"], Value::Null);
    assert_eq!(app.settled_books().await, json!({"items": [], "next": null, "balances": []}));
    assert_eq!(
        (buyer.all("/v1/leaderboards/vouchers", "score").await, buyer.remaining(&sale).await),
        (json!([]), json!(4))
    );

    let real = buyer.buy(&sale).await;
    call_back(&app, SECRET, paid(&json!(buyer.start_payment(&real).await), json!([]))).await.expect(200);
    assert_eq!(app.balance().await, "earned 0, unused 100, owed 0, disputed 0");
    app.admin.post(&transfers, json!({"amount": 7, "currency": "CNY", "reference": "real"})).await.expect(201);
    let app = app.restart_with(&["--payments=gateway", &url, &secrets]).await;
    app.wait_for_events("TransferWithdrawn", 1).await;
    app.catch_up().await;
    assert_eq!(app.number("SELECT sum(settled)::bigint FROM statements").await, 7);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_discarded_refund_stays_owed_and_is_sent_again_under_its_own_id() {
    let gateway = Endpoint::start().await;
    gateway.answer(|_| Some(Json(json!({"checkout_url": "weixin://pay/1"}))));
    let [url, secrets] = [format!("--gateway-url={}", gateway.url), format!("--gateway-secrets={SECRET}")];
    let app = TestApp::with(&Role::ALL, &["--payments=gateway", &url, &secrets, "--reactor-attempts=1"]).await;
    let sale = app.voucher(json!({"price": 100, "currency": "CNY"})).await;
    let buyer = app.user().await;
    let order = buyer.buy(&sale).await;
    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"title": "One tea"})).await.expect(200);
    let payment = json!(buyer.start_payment(&order).await);
    assert_eq!(gateway.call(1).await.json()["title"], "Two teas");
    call_back(&app, SECRET, paid(&payment, json!([]))).await.expect(200);
    let refund = app.admin.refund(&order, json!({"amount": 30})).await.id();
    let parked = "SELECT id FROM reactor_work WHERE reactor = 'refunds' AND due_at IS NULL";
    eventually("it is parked", async || !app.rows(parked).await.is_empty()).await;

    app.cli_json(&["dead-letters", "discard", app.rows(parked).await.trim_matches(['(', ')'])]).await;

    let shown = app.settled_order(&order).await;
    assert_eq!(json!([shown["failed_refund_amount"], shown["refund_retry_at"]]), json!([30, null]));
    assert_eq!(app.balance().await, "earned 0, unused 70, owed 30, disputed 0");
    gateway.answer(move |call| {
        Some(Json(paid(&payment, json!([{"id": call.json()["id"], "amount": 30, "status": "confirmed"}]))))
    });
    assert_eq!(app.admin.refund(&order, json!({"amount": 30})).await.id(), refund);
    assert_eq!(app.balance().await, "earned 0, unused 70, owed 0, disputed 0");
    app.cli_json(&["verify"]).await;
}
