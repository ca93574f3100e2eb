//! `Idempotency-Key`.

use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza::settings::Role;
use plaza_eventsourcing::log::idempotency;
use serde_json::json;

use crate::support::{Client, TestApp};

fn keyed(client: &Client) -> Client {
    client.with("idempotency-key", "the key")
}

#[tokio::test]
async fn repeats_at_once_and_on_two_nodes_all_get_the_first_answer() {
    let app = TestApp::start().await;
    let other = app.another_node(&[Role::Commands]).await;
    let sale = app.flash_sale(5).await;
    let buyer = keyed(&app.user().await);
    let on_each_node = [buyer.clone(), buyer.via(&other.public_url)];

    let mut answers = join_all(on_each_node.iter().cycle().take(10).map(|buyer| buyer.try_buy(&sale))).await;
    answers.push(buyer.send("POST", &format!("/v1/vouchers/{sale}/orders"), "{ }").await);

    for answer in &answers {
        assert_eq!((answer.status, &answer.body, answer.position()), (201, &answers[0].body, answers[0].position()));
    }
    assert_eq!(app.anyone.remaining(&sale).await, 4);
}

#[tokio::test]
async fn a_key_is_for_one_user_and_one_request() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(5).await;
    let another_sale = app.flash_sale(5).await;
    let buyer = keyed(&app.user().await);
    let order = buyer.buy(&sale).await;

    assert_ne!(keyed(&app.user().await).buy(&sale).await, order);
    assert_eq!(buyer.try_buy(&another_sale).await.outcome(), "422 idempotency_key_reused");
    assert_eq!(buyer.patch("/v1/me", json!({"name": "New"})).await.outcome(), "422 idempotency_key_reused");

    let add_place = async |body: &str| keyed(&app.admin).send("POST", "/v1/places", body).await;
    let place = add_place(r#"{"name":"Pool","category":"sport"}"#).await.id();
    assert_eq!(add_place(r#"{ "category": "sport", "name": "Pool" }"#).await.id(), place);
    assert_eq!(add_place(r#"{"name":"Gym","category":"sport"}"#).await.outcome(), "422 idempotency_key_reused");
}

#[tokio::test]
async fn a_refusal_stores_nothing_so_its_repeat_can_succeed() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(0).await;
    let buyer = keyed(&app.user().await);
    assert_eq!(buyer.try_buy(&sale).await.outcome(), "409 sold_out");

    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"stock": 1})).await.expect(200);

    assert_eq!(buyer.try_buy(&sale).await.outcome(), "201");
}

#[tokio::test]
async fn a_repeat_does_not_undo_what_came_between() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let order = user.buy(&app.flash_sale(1).await).await;
    let rename = user.with("idempotency-key", "rename");
    let pay = user.with("idempotency-key", "pay");
    let renamed = rename.patch("/v1/me", json!({"name": "First"})).await.expect(200);
    let payment = pay.try_start_payment(&order).await.expect(201);

    user.patch("/v1/me", json!({"name": "Second"})).await.expect(200);
    user.cancel(&order).await.expect(200);

    assert_eq!(rename.patch("/v1/me", json!({"name": "First"})).await.expect(200), renamed);
    assert_eq!(pay.try_start_payment(&order).await.expect(201), payment);
    assert_eq!(user.read("/v1/me").await["name"], "Second");
}

#[tokio::test]
async fn a_receipt_is_kept_for_a_day() {
    let app = TestApp::start().await;
    let voucher = app.voucher(json!({})).await;
    let buyer = keyed(&app.user().await);
    let order = buyer.buy(&voucher).await;

    let mut repeated = Vec::new();
    for hours in [23, 25] {
        idempotency::delete_expired(&app.pool(), app.clock.now() + TimeDelta::hours(hours)).await.unwrap();
        repeated.push(buyer.buy(&voucher).await == order);
    }

    assert_eq!(repeated, [true, false]);
}
