//! Sales that open again and again, each time with fresh stock.

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, each, fields, tally, with};

async fn go_to(app: &TestApp, time: &str) {
    app.clock.advance(time.parse::<DateTime<Utc>>().unwrap() - app.clock.now());
    app.catch_up().await;
}

async fn in_london_at(time: &str) -> TestApp {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--timezone=Europe/London"]).await;
    go_to(&app, time).await;
    app.with_new_admin().await
}

/// Returns when the open or next round opens and closes, when the next round opens, and the units that are left.
async fn round(app: &TestApp, sale: &str) -> Value {
    let voucher = app.anyone.read(&format!("/v1/vouchers/{sale}")).await;
    json!([voucher["round"]["opens_at"], voucher["round"]["closes_at"], voucher["next_round_at"], voucher["remaining"]])
}

#[tokio::test]
async fn a_daily_sale_opens_at_the_same_local_hour_across_a_clock_change_with_fresh_stock_and_allowances() {
    // London's clocks go forward on Sunday 30 March 2098.
    let app = in_london_at("2098-03-29T09:00:00Z").await;
    let sale = app.voucher(json!({"stock": 2, "repeat": {"at": "10:00", "until": "12:00"}})).await;
    let users = app.users(6).await;
    let listed = async |status: &str| app.anyone.all(&format!("/v1/vouchers?status={status}"), "id").await;
    let lists = async || [listed("open").await, listed("upcoming").await];
    let repeat = app.anyone.read(&format!("/v1/vouchers/{sale}")).await["repeat"].take();
    assert_eq!(fields(&repeat, "at until time_zone"), json!(["10:00", "12:00", "Europe/London"]));
    assert_eq!(users[0].try_buy(&sale).await.outcome(), "409 not_started");
    assert_eq!(lists().await, [json!([]), json!([sale])]);

    go_to(&app, "2098-03-29T10:00:00Z").await;
    assert_eq!(lists().await, [json!([sale]), json!([])]);
    let (saturdays, _) = users[0].buy_and_pay(&sale).await;
    assert_eq!(users[0].try_buy(&sale).await.outcome(), "409 limit_reached");
    users[1].buy_and_pay(&sale).await;
    assert_eq!(users[2].try_buy(&sale).await.outcome(), "409 sold_out");
    let expected = json!(["2098-03-29T10:00:00Z", "2098-03-29T12:00:00Z", "2098-03-30T09:00:00Z", 0]);
    assert_eq!((round(&app, &sale).await, lists().await), (expected, [json!([]), json!([sale])]));

    go_to(&app, "2098-03-30T08:55:00Z").await;
    assert_eq!(users[2].try_buy(&sale).await.outcome(), "409 not_started");
    let expected = json!(["2098-03-30T09:00:00Z", "2098-03-30T11:00:00Z", "2098-03-30T09:00:00Z", 2]);
    assert_eq!(round(&app, &sale).await, expected);

    go_to(&app, "2098-03-30T09:00:00Z").await;
    users[0].buy(&sale).await;
    // A unit of Saturday's round adds nothing to Sunday's stock, nor to its buyer's allowance.
    app.admin.refund(&saturdays, json!({})).await.expect(201);
    app.catch_up().await;
    assert_eq!(app.anyone.remaining(&sale).await, 1);
    assert_eq!(users[0].try_buy(&sale).await.outcome(), "409 limit_reached");
    go_to(&app, "2098-03-30T11:00:00Z").await;
    assert_eq!(users[2].try_buy(&sale).await.outcome(), "409 not_started");

    // The first buyers of a round arrive together, on two nodes, and the stock is renewed only once.
    go_to(&app, "2098-04-02T09:00:00Z").await;
    let other = app.another_node(&[Role::Commands]).await;
    let buyers = [&users[..3], &Vec::from_iter(users[3..].iter().map(|user| user.via(&other.public_url)))].concat();
    assert_eq!(tally(&join_all(buyers.iter().map(|buyer| buyer.try_buy(&sale))).await), "201: 2, 409 sold_out: 4");

    let before = round(&app, &sale).await;
    assert_eq!(before, json!(["2098-04-02T09:00:00Z", "2098-04-02T11:00:00Z", "2098-04-03T09:00:00Z", 0]));
    app.cli_json(&["verify"]).await;
    app.cli_json(&["replay", "vouchers", "voucher_pages"]).await;
    assert_eq!(round(&app, &sale).await, before);
}

#[tokio::test]
async fn a_round_may_last_past_midnight_has_its_own_waiting_list_and_is_not_renewed_by_an_edit() {
    // London's clocks go back at 02:00 on Sunday 26 October 2098, so that night's round lasts an hour longer.
    let app = in_london_at("2098-10-24T12:00:00Z").await;
    let place = app.place().await;
    let voucher = json!({"place_id": place, "title": "Late tea", "price": 500, "currency": "GBP"});
    for wrong in [
        json!({"repeat": {"at": "10:00"}}),
        json!({"stock": 1, "repeat": {"at": "25:00"}}),
        json!({"stock": 1, "repeat": {"at": "10:00", "days": []}}),
        json!({"stock": 1, "repeat": {"at": "10:00", "days": ["someday"]}}),
        json!({"stock": 1, "repeat": {"at": "10:00"}, "draw": {"closes_at": app.in_secs(600)}}),
    ] {
        let answer = app.admin.post("/v1/vouchers", with(voucher.clone(), wrong.clone())).await;
        assert_eq!(answer.outcome(), "422 invalid", "{wrong}");
    }
    let nightly = |at: &str| json!({"at": at, "until": "03:00", "days": ["sat"]});
    let sale = app.voucher(json!({"stock": 1, "repeat": nightly("22:00"), "ends_at": "2098-11-05T00:00:00Z"})).await;
    let path = format!("/v1/vouchers/{sale}");
    let [ann, bob, cy] = app.people(["Ann", "Bob", "Cy"]).await;
    let expected = json!(["2098-10-25T21:00:00Z", "2098-10-26T03:00:00Z", "2098-10-25T21:00:00Z", 1]);
    assert_eq!(round(&app, &sale).await, expected);
    assert_eq!(bob.enter(&sale).await.outcome(), "409 not_started");

    go_to(&app, "2098-10-26T02:50:00Z").await;
    ann.buy(&sale).await;
    app.admin.patch(&path, json!({"repeat": nightly("23:00")})).await.expect(200);
    assert_eq!(cy.try_buy(&sale).await.outcome(), "409 sold_out");
    assert_eq!(bob.enter(&sale).await.expect(200)["status"], "waiting");

    // Ann's order expires after the round has closed, so Bob gets nothing.
    go_to(&app, "2098-10-26T03:10:00Z").await;
    assert_eq!(fields(&bob.entry(&sale).await, "status order_id"), json!(["lost", null]));

    go_to(&app, "2098-11-01T23:00:00Z").await;
    assert_eq!(round(&app, &sale).await, json!(["2098-11-01T23:00:00Z", "2098-11-02T03:00:00Z", null, 1]));
    assert_eq!(app.anyone.read(&path).await["waiting"], 0);
    let order = cy.buy(&sale).await;
    for user in [&ann, &bob] {
        user.enter(&sale).await.expect(200);
    }
    assert_eq!(fields(&bob.entry(&sale).await, "status ahead"), json!(["waiting", 1]));
    cy.cancel(&order).await.expect(200);
    assert_eq!(each(&ann.list("/v1/me/orders", 5).await, "awarded"), json!(["waiting_list", null]));

    go_to(&app, "2098-11-08T23:00:00Z").await;
    assert_eq!(cy.try_buy(&sale).await.outcome(), "409 ended");
    app.cli_json(&["verify"]).await;
}
