//! Refunds by staff and by buyers.

use futures_util::future::join_all;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, each, state, tally};

#[tokio::test]
async fn refunds_that_race_through_two_nodes_never_pass_what_was_paid() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let other = app.another_node(&[Role::Commands]).await;
    let staff = app.staff_of(&place, "staff").await;
    let sale = app.voucher(json!({"place_id": place, "stock": 1})).await;
    let buyer = app.user().await;
    let (order, code) = buyer.buy_and_pay(&sale).await;
    let on_each_node = [staff.clone(), staff.via(&other.public_url)];

    let answers =
        join_all(on_each_node.iter().cycle().take(10).map(|staff| staff.refund(&order, json!({"amount": 150})))).await;

    assert_eq!(tally(&answers), "201: 3, 409 exceeds_payment: 7");
    assert_eq!((state(&app.settled_order(&order).await), app.anyone.remaining(&sale).await), (("paid", 450), json!(0)));
    assert_eq!(staff.refund(&order, json!({})).await.expect(201)["amount"], 50);
    assert_eq!(staff.redeem(&code).await.outcome(), "409 refunded");
    let refunded = app.settled_order(&order).await;
    assert_eq!((state(&refunded), &refunded["redemption_code"]), (("refunded", 500), &Value::Null));
    assert_eq!(each(refunded["refunds"].as_array().unwrap(), "status"), json!(["confirmed"; 4].to_vec()));
    assert_eq!(staff.refund(&order, json!({"amount": 1})).await.outcome(), "409 refunded");
    assert_eq!(app.anyone.list("/v1/leaderboards/vouchers", 5).await, Vec::<Value>::new());
    buyer.buy(&sale).await;
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_buyer_gets_an_unused_voucher_refunded_if_it_was_sold_so() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"refundable": true})).await;
    let buyer = app.user().await;
    let (unused, _) = buyer.buy_and_pay(&sale).await;
    let (used, code) = buyer.buy_and_pay(&sale).await;
    let unpaid = buyer.buy(&sale).await;
    app.admin.redeem(&code).await.expect(201);
    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"refundable": false})).await.expect(200);
    let (later, _) = buyer.buy_and_pay(&sale).await;

    for (by, order, body, outcome) in [
        (&app.user().await, &unused, json!({}), "404 not_found"),
        (&buyer, &unused, json!({"amount": 100}), "422 invalid"),
        (&app.admin, &unused, json!({"amount": 0}), "422 invalid"),
        (&buyer, &used, json!({"even_if_redeemed": true}), "409 already_redeemed"),
        (&buyer, &unpaid, json!({}), "409 not_paid"),
        (&buyer, &later, json!({}), "409 not_refundable"),
    ] {
        assert_eq!(by.refund(order, body).await.outcome(), outcome);
    }
    let twice = buyer.with("idempotency-key", "once");
    assert_eq!(twice.refund(&unused, json!({})).await.id(), twice.refund(&unused, json!({})).await.id());

    let refunded = app.settled_order(&unused).await;
    assert_eq!((state(&refunded), &refunded["refunds"][0]["origin"]), (("refunded", 500), &json!("buyer")));
}

#[tokio::test]
async fn a_unit_comes_back_only_if_it_was_not_used_and_the_sale_is_on() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"stock": 3, "ends_at": app.in_secs(600)})).await;
    let buyers = app.users(3).await;
    let orders = join_all(buyers.iter().map(|buyer| buyer.buy_and_pay(&sale))).await;
    let remaining_after = async |(order, _): &(String, String)| {
        app.admin.refund(order, json!({"even_if_redeemed": true})).await.expect(201);
        assert_eq!(state(&app.settled_order(order).await), ("refunded", 500));
        app.anyone.with("plaza-position", app.head().await).remaining(&sale).await
    };
    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"paused": true})).await.expect(200);
    app.admin.redeem(&orders[1].1).await.expect(201);

    assert_eq!([remaining_after(&orders[0]).await, remaining_after(&orders[1]).await], [1, 1]);
    app.advance_clock_and_settle(600).await;
    assert_eq!(remaining_after(&orders[2]).await, 1);

    let free = app.voucher(json!({"stock": 1, "price": 0, "refundable": true})).await;
    let order = buyers[0].buy(&free).await;
    assert_eq!(buyers[0].refund(&order, json!({})).await.expect(201)["status"], "confirmed");
    assert_eq!(buyers[0].refund(&order, json!({})).await.outcome(), "409 refunded");
    assert_eq!(app.anyone.remaining(&free).await, 1);
    app.cli_json(&["verify"]).await;
}
