//! The terms of a sale.

use chrono::{FixedOffset, TimeDelta};
use serde_json::{Value, json};

use crate::support::TestApp;

#[tokio::test]
async fn a_sale_is_open_only_within_its_window_given_in_any_offset() {
    let app = TestApp::start().await;
    let [start, end] = [1, 2].map(|hours| app.clock.now() + TimeDelta::hours(hours));
    let in_beijing = start.with_timezone(&FixedOffset::east_opt(8 * 3600).unwrap());
    let sale = app.voucher(json!({"stock": 9, "starts_at": in_beijing, "ends_at": end})).await;

    let mut outcomes = Vec::new();
    for buyer in app.users(3).await {
        outcomes.push(buyer.try_buy(&sale).await.outcome());
        app.clock.advance(TimeDelta::hours(1));
    }

    assert_eq!(outcomes, ["409 not_started", "201", "409 ended"]);
    assert_eq!(app.anyone.read(&format!("/v1/vouchers/{sale}")).await["starts_at"], json!(start));
    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"ends_at": null})).await.expect(200);
    app.user().await.buy(&sale).await;
}

#[tokio::test]
async fn an_ordinary_voucher_has_no_stock_and_a_limit_only_if_it_is_given_one() {
    let app = TestApp::start().await;
    let open = app.voucher(json!({})).await;
    let limited = app.voucher(json!({"per_user_limit": 1})).await;
    let buyer = app.user().await;

    for _ in 0..3 {
        buyer.buy(&open).await;
    }
    buyer.buy(&limited).await;

    assert_eq!(buyer.try_buy(&limited).await.outcome(), "409 limit_reached");
    assert_eq!([app.anyone.remaining(&open).await, app.anyone.remaining(&limited).await], [Value::Null, Value::Null]);
    assert_eq!(
        app.admin.patch(&format!("/v1/vouchers/{open}"), json!({"stock": 5})).await.outcome(),
        "409 not_counted"
    );
}

#[tokio::test]
async fn a_change_is_made_whole_or_not_at_all_and_leaves_orders_their_price() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(1).await;
    let buyer = app.user().await;
    let path = format!("/v1/vouchers/{sale}");
    let order = buyer.buy(&sale).await;

    let refused = app.admin.patch(&path, json!({"title": "Never", "stock": 0})).await;
    assert_eq!(refused.outcome(), "409 stock_below_taken");
    app.admin.patch(&path, json!({"price": 700, "stock": 5})).await.expect(200);

    let page = app.anyone.read(&path).await;
    let shown = ["title", "price", "stock", "remaining", "per_user_limit"].map(|field| page[field].clone());
    assert_eq!(json!(shown), json!(["Two teas", 700, 5, 4, 1]));
    assert_eq!(buyer.order(&order).await["amount"], 500);
}

#[tokio::test]
async fn a_place_lists_its_own_vouchers_newest_first() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let mut made = Vec::new();
    for _ in 0..5 {
        made.insert(0, json!(app.voucher(json!({ "place_id": place })).await));
    }
    let elsewhere = app.voucher(json!({})).await;

    let listed = app.anyone.list(&format!("/v1/places/{place}/vouchers"), 2).await;

    assert_eq!(listed.iter().map(|voucher| voucher["id"].clone()).collect::<Vec<_>>(), made);
    assert_eq!(app.anyone.get(&format!("/v1/places/{elsewhere}/vouchers")).await.outcome(), "404 not_found");
    assert_eq!(app.admin.get(&format!("/v1/vouchers/{place}/orders")).await.outcome(), "404 not_found");
    assert_eq!(app.admin.try_buy(&place).await.outcome(), "404 not_found");
    let at_no_place = json!({"place_id": elsewhere, "title": "Lost", "price": 1, "currency": "GBP"});
    assert_eq!(app.admin.post("/v1/vouchers", at_no_place).await.outcome(), "404 not_found");
}

#[tokio::test]
async fn the_citys_vouchers_are_listed_as_on_sale_or_to_come() {
    let app = TestApp::start().await;
    let starting = async |secs| app.voucher(json!({"starts_at": app.in_secs(secs)})).await;
    let last = starting(9000).await;
    let soon = starting(600).await;
    let next = starting(3000).await;
    let older = starting(-60).await;
    let newer = app.flash_sale(1).await;
    let sold_out = app.flash_sale(1).await;
    app.admin.buy(&sold_out).await;
    app.voucher(json!({"paused": true})).await;
    let closed = app.place().await;
    app.voucher(json!({ "place_id": closed })).await;
    app.admin.delete(&format!("/v1/places/{closed}")).await.expect(204);
    let listed =
        async |status| crate::support::each(&app.anyone.list(&format!("/v1/vouchers?status={status}"), 1).await, "id");

    assert_eq!([listed("").await, listed("upcoming").await], [json!([newer, older]), json!([soon, next, last])]);
    app.advance_clock_and_settle(700).await;
    assert_eq!([listed("open").await, listed("upcoming").await], [json!([newer, older, soon]), json!([next, last])]);
}
