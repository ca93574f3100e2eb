//! What an order is said to be, and the reminder before its voucher lapses.

use serde_json::{Value, json};

use crate::support::{Client, TestApp, each, eventually, late_payment};

const DAY: i64 = 86_400;

async fn reminded_orders(buyer: &Client) -> Value {
    let all = buyer.list("/v1/me/notifications", 100).await;
    each(all.iter().filter(|notification| notification["type"] == "order_lapsing_soon"), "order_id")
}

#[tokio::test]
async fn an_order_is_ready_exactly_while_the_till_takes_its_code() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"valid_from": app.in_secs(100), "valid_until": app.in_secs(200)})).await;
    let buyer = app.user().await;
    let unpaid = buyer.buy(&sale).await;
    let (order, code) = buyer.buy_and_pay(&sale).await;
    let state_and_till = async || {
        let state = buyer.order(&order).await["state"].clone();
        json!([state, app.admin.redeem(&code).await.outcome()])
    };

    assert_eq!(buyer.order(&unpaid).await["state"], "to_pay");
    assert_eq!(state_and_till().await, json!(["not_yet_valid", "409 not_yet_valid"]));
    let told = buyer.all("/v1/me/notifications", "text").await;
    assert!(told[0].as_str().unwrap().contains("起可以使用"), "{told}");
    app.advance_clock_and_settle(101).await;
    assert_eq!(state_and_till().await, json!(["ready", "201"]));
    assert_eq!(state_and_till().await, json!(["redeemed", "409 already_redeemed"]));
    app.admin.delete(&format!("/v1/redemptions/{order}")).await.expect(204);
    app.advance_clock_and_settle(100).await;
    assert_eq!(state_and_till().await, json!(["lapsed", "409 out_of_date"]));
    assert_eq!(buyer.all(&format!("/v1/me/orders?held&voucher_id={sale}"), "id").await, json!([order]));

    let late = late_payment(&app, &app.voucher(json!({})).await).await;
    assert_eq!(app.settled_order(&late).await["refunds"][0]["surplus_reason"], "late");
}

#[tokio::test]
async fn a_buyer_is_reminded_once_before_an_unused_voucher_lapses_and_again_after_an_extension() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"valid_until": app.in_secs(10 * DAY)})).await;
    let extend = async |secs| {
        app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"valid_until": app.in_secs(secs)})).await.expect(200);
    };
    let buyer = app.user().await;
    let (unused, _) = buyer.buy_and_pay(&sale).await;
    let (_, used_code) = buyer.buy_and_pay(&sale).await;
    app.admin.redeem(&used_code).await.expect(201);
    extend(12 * DAY).await;

    app.advance_clock_and_settle(8 * DAY).await;
    assert_eq!(reminded_orders(&buyer).await, json!([]));
    app.advance_clock_and_settle(DAY + 60).await;
    eventually("the first reminder", async || reminded_orders(&buyer).await == json!([unused])).await;
    extend(5 * DAY).await;
    app.advance_clock_and_settle(3 * DAY).await;
    eventually("the second reminder", async || reminded_orders(&buyer).await == json!([unused, unused])).await;

    app.advance_clock_and_settle(DAY).await;
    assert_eq!(reminded_orders(&buyer).await, json!([unused, unused]));
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);
}

#[tokio::test]
async fn staff_find_their_own_places_orders_by_code_or_id_without_redeeming_them() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let clerk = app.staff_of(&place, "staff").await;
    let (order, code) = app.user().await.buy_and_pay(&app.voucher(json!({ "place_id": place })).await).await;
    let (elsewhere, other_code) = clerk.buy_and_pay(&app.voucher(json!({})).await).await;
    let find = async |typed: &str| clerk.get(&format!("/v1/places/{place}/orders/find?q={typed}")).await;

    for typed in [code.to_lowercase(), order.to_uppercase(), format!("https://city.example/orders/{order}")] {
        let found = find(&typed).await.expect(200);
        assert_eq!(json!([found["id"], found["state"], found["redemption_code"]]), json!([order, "ready", null]));
    }
    for typed in [&*elsewhere, &other_code, "0000-0000-0000"] {
        assert_eq!(find(typed).await.outcome(), "404 not_found");
    }
    assert_eq!(find("tea").await.outcome(), "422 invalid");
}

#[tokio::test]
async fn a_closed_place_keeps_its_name_for_its_staff_and_its_vouchers_crowd_out_no_others() {
    let app = TestApp::start().await;
    let open = app.voucher(json!({})).await;
    let place = app.admin.post("/v1/places", json!({"name": "Last Café", "category": "cafe"})).await.id();
    let sale = app.voucher(json!({ "place_id": place })).await;
    app.user().await.buy_and_pay(&sale).await;

    app.admin.delete(&format!("/v1/places/{place}")).await.expect(204);
    app.settle().await;

    assert_eq!(app.anyone.read(&format!("/v1/vouchers/{sale}")).await["place_closed"], true);
    assert_eq!(app.anyone.read("/v1/vouchers?limit=1").await["items"][0]["id"], *open);
    assert_eq!(app.admin.all("/v1/admin/places/closed", "name").await, json!(["Last Café"]));
    assert_eq!(app.admin.all("/v1/admin/books", "place_name").await, json!(["Last Café"]));
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);
    app.admin.post(&format!("/v1/places/{place}/reopen"), json!({})).await.expect(200);
    assert_eq!(app.admin.all("/v1/admin/places/closed", "name").await, json!([]));
}
