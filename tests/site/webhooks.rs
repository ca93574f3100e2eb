//! Webhooks. Every address here is one of the test's own servers on loopback.

use axum::http::StatusCode;
use chrono::TimeDelta;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Endpoint, TestApp, each, eventually, with};

const HOOKS: &str = "/v1/admin/webhooks";

async fn site() -> TestApp {
    TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--webhook-networks=127.0.0.0/8"]).await
}

/// A new endpoint for new places, unless the test says otherwise, with its webhook's path and secret.
async fn hook(app: &TestApp, fields: Value) -> (Endpoint, String, String) {
    let endpoint = Endpoint::start().await;
    let made = app
        .admin
        .post(HOOKS, with(json!({"url": endpoint.url, "event_types": ["placecreated"]}), fields))
        .await
        .expect(201);
    (endpoint, format!("{HOOKS}/{}", made["id"].as_str().unwrap()), made["secret"].as_str().unwrap().to_owned())
}

/// Waits until the newest delivery has had so many attempts.
async fn delivery(app: &TestApp, path: &str, attempts: usize) -> Value {
    let newest = async || app.admin.read(&format!("{path}/deliveries")).await["items"][0].clone();
    eventually(&format!("it has {attempts} attempts"), async || {
        newest().await["attempts"].as_array().is_some_and(|all| all.len() == attempts)
    })
    .await;
    newest().await
}

#[tokio::test]
async fn the_chosen_events_come_signed_while_another_endpoint_hangs() {
    let app = site().await;
    let place = app.place().await;
    let buyer = app.user().await;
    let (slow, ..) = hook(&app, json!({"event_types": ["*"]})).await;
    slow.answer(|_| None::<()>);
    let (endpoint, path, secret) =
        hook(&app, json!({"event_types": ["order.OrderPaid", "voucher.*"], "place_id": place})).await;
    buyer.buy_and_pay(&app.flash_sale(1).await).await;
    slow.call(1).await;

    let sale = app.voucher(json!({"place_id": place})).await;
    endpoint.call(1).await;
    let (order, _) = buyer.buy_and_pay(&sale).await;

    let call = endpoint.call(2).await;
    let message = call.json();
    assert_eq!(
        json!([message["type"], message["aggregate_id"], message["data"]["amount"]]),
        json!(["order.OrderPaid", order, 500])
    );
    assert!(call.is_signed_with(&secret));
    assert_eq!(
        app.number("SELECT count(*) FROM webhook_deliveries WHERE attempts @> '[{\"status\": null}]'").await,
        0,
        "the slow one still hangs"
    );
    assert_eq!(
        each(&app.admin.list(&format!("{path}/deliveries"), 1).await, "event_type"),
        json!(["order.OrderPaid", "voucher.VoucherCreated"])
    );

    let replace = async || {
        app.admin.with("idempotency-key", "once").post(&format!("{path}/secret"), json!({})).await.expect(200)["secret"]
            .take()
    };
    let new = replace().await;
    assert_eq!(replace().await, new);
    for (number, old_one_signs) in [(3, true), (4, false)] {
        buyer.buy_and_pay(&sale).await;
        let call = endpoint.call(number).await;
        assert_eq!([call.is_signed_with(new.as_str().unwrap()), call.is_signed_with(&secret)], [true, old_one_signs]);
        app.clock.advance(TimeDelta::days(1));
    }
}

#[tokio::test]
async fn a_mended_endpoint_need_not_wait_for_the_next_attempt() {
    let app = site().await;
    let (endpoint, path, _) = hook(&app, json!({})).await;
    endpoint.answer(|_| Some(StatusCode::INTERNAL_SERVER_ERROR));
    app.place().await;
    delivery(&app, &path, 1).await;
    app.clock.advance(TimeDelta::seconds(6));
    assert_eq!(delivery(&app, &path, 2).await["status"], "pending");

    endpoint.answer(|_| Some(()));
    app.admin.post(&format!("{path}/redeliveries"), json!({})).await.expect(202);

    assert_eq!(delivery(&app, &path, 3).await["status"], "delivered");
}

#[tokio::test]
async fn a_failure_is_tried_for_days_under_one_id_and_can_then_be_sent_again() {
    let app = site().await;
    let (endpoint, path, _) = hook(&app, json!({})).await;
    let elsewhere = Endpoint::start().await;
    let started = app.clock.now();
    let url = elsewhere.url.clone();
    endpoint.answer(move |_| Some((StatusCode::TEMPORARY_REDIRECT, [("location", url.clone())], "moved\0")));
    app.place().await;

    for attempts in 1..10 {
        let next = delivery(&app, &path, attempts).await["next_attempt_at"]
            .as_str()
            .unwrap()
            .parse::<chrono::DateTime<chrono::Utc>>();
        app.clock.advance(next.unwrap() - app.clock.now());
    }

    let failed = delivery(&app, &path, 10).await;
    assert_eq!(
        json!([failed["status"], failed["attempts"][0]["status"], failed["attempts"][0]["error"]]),
        json!(["failed", 307, "moved"])
    );
    assert!((75..84).contains(&(app.clock.now() - started).num_hours()) && elsewhere.calls().is_empty());
    assert_eq!(app.admin.read(&path).await["disabled_because"], "it took nothing for three days");

    endpoint.answer(|_| Some(()));
    app.admin.patch(&path, json!({"enabled": true})).await.expect(200);
    for (attempts, body) in [(11, json!({})), (12, json!({"delivery_id": failed["id"]}))] {
        app.admin.post(&format!("{path}/redeliveries"), body).await.expect(202);
        assert_eq!(delivery(&app, &path, attempts).await["status"], "delivered");
    }
    let calls = endpoint.calls();
    assert!(
        calls.len() == 12
            && calls
                .iter()
                .all(|call| call.header("webhook-id") == calls[0].header("webhook-id") && call.body == calls[0].body)
    );
}

#[tokio::test]
async fn nothing_is_sent_after_a_410_in_a_pause_or_while_effects_wait_and_nothing_is_missed() {
    let app = site().await;
    let gone = hook(&app, json!({})).await;
    let busy = hook(&app, json!({})).await;
    let witness = hook(&app, json!({})).await.0;
    gone.0.answer(|_| Some(StatusCode::GONE));
    busy.0.answer(|_| Some((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "900")])));
    app.place().await;
    for (endpoint, path, _) in [&gone, &busy] {
        delivery(&app, path, 1).await;
        endpoint.answer(|_| Some(()));
    }

    app.clock.advance(TimeDelta::seconds(600));
    for number in 2..4 {
        app.place().await;
        witness.call(number).await;
    }
    assert_eq!([gone.0.calls().len(), busy.0.calls().len()], [1, 1]);
    assert_eq!(app.admin.read(&gone.1).await["disabled_because"], "it answered 410");

    app.cli_json(&["effects", "pause"]).await;
    app.clock.advance(TimeDelta::seconds(300));
    app.admin.patch(&gone.1, json!({"enabled": true})).await.expect(200);
    app.cli_json(&["verify"]).await;
    assert_eq!([gone.0.calls().len(), busy.0.calls().len()], [1, 1]);
    app.cli_json(&["effects", "resume"]).await;
    for (endpoint, path, _) in [&gone, &busy] {
        endpoint.call(4).await;
        app.admin.delete(path).await.expect(204);
    }
    assert_eq!(app.admin.list(HOOKS, 1).await.len(), 1);
}

#[tokio::test]
async fn loopback_is_refused_by_address_and_by_name_when_it_is_set_and_when_it_is_called() {
    let app = TestApp::start().await;
    let endpoint = Endpoint::start().await;
    let made = async |url: &str| app.admin.post(HOOKS, json!({ "url": url })).await;

    for (url, reason) in
        [(endpoint.url.clone(), "127.0.0.1"), (endpoint.url.replace("127.0.0.1", "localhost"), "private address")]
    {
        assert!(made(&url).await.expect(422)["detail"].as_str().unwrap().contains(reason));
        // As if its name had led elsewhere when it was set.
        let id = uuid::Uuid::now_v7();
        app.sql(&format!(
            "INSERT INTO webhooks (id, url, event_types, secret, position, created_at) VALUES ('{id}', '{url}', '{{*}}', '{}', 0, now())",
            plaza_secrets::signature::new_secret()
        ))
        .await;
        assert!(
            delivery(&app, &format!("{HOOKS}/{id}"), 1).await["attempts"][0]["error"]
                .as_str()
                .unwrap()
                .contains(reason)
        );
    }

    assert!(endpoint.calls().is_empty());
}
