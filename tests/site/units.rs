//! Orders of several units, which are redeemed and refunded one at a time.

use futures_util::future::{join, join_all};
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, each, fields, state, tally, with};

/// Returns an order's status, how many of its units are unused, redeemed and refunded, and its refunded amount.
async fn units(app: &TestApp, order: &str) -> Value {
    let names = "status unused_quantity redeemed_quantity refunded_quantity refunded_amount";
    fields(&app.settled_order(order).await, names)
}

#[tokio::test]
async fn the_stock_and_each_buyers_limit_count_units_and_an_unpaid_order_gives_all_of_them_back() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"stock": 7, "per_user_limit": 4})).await;
    let [ann, bob, cy] = app.people(["Ann", "Bob", "Cy"]).await;
    let once = ann.with("idempotency-key", "three");

    let placed = once.try_buy_units(&sale, 3).await.expect(201);

    assert_eq!(fields(&placed, "status quantity amount"), json!(["pending", 3, 1500]));
    assert_eq!(once.try_buy_units(&sale, 3).await.expect(201), placed);
    assert_eq!(once.try_buy_units(&sale, 1).await.outcome(), "422 idempotency_key_reused");
    for (quantity, outcome) in [(0, "422 invalid"), (101, "422 invalid"), (2, "409 limit_reached")] {
        assert_eq!(ann.try_buy_units(&sale, quantity).await.outcome(), outcome);
    }
    let race = join_all([bob.try_buy_units(&sale, 3), cy.try_buy_units(&sale, 3)]).await;
    assert_eq!((tally(&race).as_str(), app.anyone.remaining(&sale).await), ("201: 1, 409 sold_out: 1", json!(1)));
    ann.cancel(placed["id"].as_str().unwrap()).await.expect(200);
    assert_eq!(app.anyone.remaining(&sale).await, 4);

    let (paid, _) = ann.buy_units_and_pay(&sale, 4).await;
    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"price": 700})).await.expect(200);
    app.advance_clock_and_settle(900).await;

    app.catch_up().await;
    assert_eq!(app.anyone.remaining(&sale).await, 3);
    assert_eq!(fields(&ann.order(&paid).await, "quantity unit_price amount state"), json!([4, 500, 2000, "ready"]));
    let books = app.settled_books().await;
    assert_eq!(books["balances"][0]["unused"], json!({"count": 4, "amount": 2000}));
    let total = |sum: &str| -> i64 {
        books["items"].as_array().unwrap().iter().map(|line| line[sum]["count"].as_i64().unwrap()).sum()
    };
    assert_eq!([total("ordered"), total("sold"), total("paid")], [10, 4, 1]);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn units_are_redeemed_and_refunded_one_at_a_time_and_a_till_can_ask_before_it_spends_another() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let staff = app.staff_of(&place, "staff").await;
    let sale = app.voucher(json!({"place_id": place, "stock": 6, "per_user_limit": 6, "refundable": true})).await;
    let buyer = app.user().await;
    let (order, code) = buyer.buy_units_and_pay(&sale, 6).await;
    let redeem = async |more: Value| staff.post("/v1/redemptions", with(json!({ "code": code }), more)).await;
    let counts = "quantity redeemed_quantity unused_quantity amount";

    let first = redeem(json!({"only_first": true})).await.expect(201);
    assert_eq!(fields(&first, counts), json!([1, 1, 5, 500]));
    let again = redeem(json!({"only_first": true})).await.expect(409);
    assert_eq!(fields(&again, "code redeemed_at"), json!(["partly_redeemed", first["redeemed_at"]]));
    assert_eq!(redeem(json!({"quantity": 6})).await.outcome(), "409 too_few_units");
    assert_eq!(redeem(json!({"quantity": 0})).await.outcome(), "422 invalid");

    // A till that lost the answer sends its request again, and spends nothing more.
    let till = staff.with("idempotency-key", "two more");
    let second = till.post("/v1/redemptions", json!({"code": code, "quantity": 2})).await.expect(201);
    assert_eq!(till.post("/v1/redemptions", json!({"code": code, "quantity": 2})).await.expect(201), second);
    assert_eq!(fields(&second, counts), json!([2, 3, 3, 1000]));
    assert_eq!(units(&app, &order).await, json!(["paid", 3, 3, 0, 0]));

    assert_eq!(buyer.refund(&order, json!({"quantity": 4})).await.outcome(), "409 too_few_units");
    assert_eq!(staff.refund(&order, json!({"quantity": 1, "amount": 500})).await.outcome(), "422 invalid");
    assert_eq!(buyer.refund(&order, json!({"quantity": 1})).await.expect(201)["amount"], 500);
    assert_eq!(app.anyone.remaining(&sale).await, 1);
    assert_eq!(units(&app, &order).await, json!(["paid", 2, 3, 1, 500]));
    assert_eq!(app.balance().await, "earned 1500, unused 1000, owed 0, disputed 0");

    // Undoing the first redemption leaves the second, however often it is asked for.
    for _ in 0..2 {
        staff.delete(&format!("/v1/redemptions/{}", first["id"].as_str().unwrap())).await.expect(204);
    }
    assert_eq!(units(&app, &order).await, json!(["paid", 3, 2, 1, 500]));

    // An amount comes off the value of the unused units.
    staff.refund(&order, json!({"amount": 300})).await.expect(201);
    assert_eq!(redeem(json!({})).await.expect(201)["amount"], 400);
    assert_eq!(buyer.refund(&order, json!({})).await.expect(201)["amount"], 800);

    assert_eq!(units(&app, &order).await, json!(["redeemed", 0, 3, 3, 1600]));
    assert_eq!(redeem(json!({})).await.outcome(), "409 already_redeemed");
    assert_eq!(app.anyone.remaining(&sale).await, 3);
    assert_eq!(app.balance().await, "earned 1400, unused 0, owed 0, disputed 0");
    let before = buyer.order(&order).await;
    let redemptions = before["redemptions"].as_array().unwrap();
    assert_eq!(each(redemptions, "quantity"), json!([1, 2, 1]));
    assert_eq!(each(redemptions, "undone_by"), json!([staff.id, null, null]));
    app.cli_json(&["verify"]).await;
    app.cli_json(&["replay", "orders"]).await;
    assert_eq!(buyer.order(&order).await, before);
}

#[tokio::test]
async fn tills_and_refunds_that_race_through_two_nodes_spend_each_unit_once_and_a_void_ends_only_the_unused() {
    let app = TestApp::start().await;
    let other = app.another_node(&[Role::Commands]).await;
    let sale = app.voucher(json!({"stock": 20, "per_user_limit": 20})).await;
    let buyer = app.user().await;
    let here = &app.admin;
    let there = &app.admin.via(&other.public_url);
    let (order, code) = buyer.buy_units_and_pay(&sale, 5).await;

    let scans = join_all([here, there, here, there].map(|till| till.redeem(&code)));
    let refunds = join_all([there, here, there, here].map(|staff| staff.refund(&order, json!({"quantity": 1}))));
    let (scans, refunds) = join(scans, refunds).await;

    let [used, refunded] = [scans, refunds].map(|answers| answers.iter().filter(|it| it.status == 201).count());
    assert_eq!(used + refunded, 5);
    assert_eq!(units(&app, &order).await, json!(["redeemed", 0, used, refunded, refunded * 500]));
    assert_eq!(app.anyone.remaining(&sale).await, 20 - used);

    let (order, code) = buyer.buy_units_and_pay(&sale, 3).await;
    let careful = json!({"code": code, "only_first": true});
    let scans = join_all([here, there, here, there].map(|till| till.post("/v1/redemptions", careful.clone()))).await;
    assert_eq!(tally(&scans), "201: 1, 409 partly_redeemed: 3");

    let void = async |fee: i64| here.post(&format!("/v1/orders/{order}/void"), json!({ "fee": fee })).await;
    assert_eq!(void(1001).await.outcome(), "422 invalid");
    assert_eq!(void(100).await.expect(200)["refund"]["amount"], 900);
    assert_eq!(there.redeem(&code).await.outcome(), "409 voided");
    assert_eq!(app.anyone.remaining(&sale).await, 19 - used);
    assert_eq!(app.balance().await, format!("earned {}, unused 0, owed 0, disputed 0", used * 500 + 600));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn unused_units_are_refunded_once_when_they_lapse_if_they_were_bought_with_that_promise() {
    let app = TestApp::start().await;
    let lapsing = json!({"valid_until": app.in_secs(3600), "refund_on_lapse": true});
    let sale = app.voucher(lapsing.clone()).await;
    let extended = app.voucher(lapsing).await;
    let buyer = app.user().await;
    let (unused, _) = buyer.buy_units_and_pay(&sale, 2).await;
    let (partly_used, code) = buyer.buy_units_and_pay(&sale, 3).await;
    app.admin.redeem(&code).await.expect(201);
    let (used, code) = buyer.buy_and_pay(&sale).await;
    app.admin.redeem(&code).await.expect(201);
    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"refund_on_lapse": false})).await.expect(200);
    let (without_promise, _) = buyer.buy_and_pay(&sale).await;
    let (later, _) = buyer.buy_and_pay(&extended).await;
    app.admin.patch(&format!("/v1/vouchers/{extended}"), json!({"valid_until": app.in_secs(7200)})).await.expect(200);

    app.advance_clock_and_settle(3600).await;

    app.wait_for_events("OrderRefundConfirmed", 2).await;
    let refunded = buyer.order(&unused).await;
    assert_eq!((state(&refunded), &refunded["refunds"][0]["origin"]), (("refunded", 1000), &json!("lapse")));
    assert_eq!(units(&app, &partly_used).await, json!(["redeemed", 0, 1, 2, 1000]));
    assert_eq!(units(&app, &used).await, json!(["redeemed", 0, 1, 0, 0]));
    assert_eq!(units(&app, &later).await, json!(["paid", 1, 0, 0, 0]));

    app.advance_clock_and_settle(3600).await;

    app.wait_for_events("OrderRefundConfirmed", 3).await;
    assert_eq!(units(&app, &later).await, json!(["refunded", 0, 0, 1, 500]));
    assert_eq!(units(&app, &without_promise).await, json!(["paid", 1, 0, 0, 0]));
    assert_eq!(app.balance().await, "earned 1000, unused 500, owed 0, disputed 0");
    assert_eq!(app.count("OrderRefundRequested").await, 3);
    app.cli_json(&["verify"]).await;
}
