//! The books.

use chrono::{TimeZone, Utc};
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, each};

#[tokio::test]
async fn each_sum_stands_on_its_local_day_in_its_currency_as_json_and_for_excel() {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000"]).await;
    // 23:00 in Shanghai.
    app.clock.advance(Utc.with_ymd_and_hms(2098, 3, 1, 15, 0, 0).unwrap() - app.clock.now());
    let app = app.with_new_admin().await;
    let place = app.admin.post("/v1/places", json!({"name": "=老街面馆", "category": "restaurant"})).await.id();
    let owner = app.staff_of(&place, "owner").await;
    let buyer = app.user().await;
    let noodles =
        app.voucher(json!({"place_id": place, "title": "@牛肉面, \"大\";=1", "currency": "CNY", "price": 2350})).await;
    let tea = app.voucher(json!({"place_id": place, "currency": "JPY"})).await;
    let (first, code) = buyer.buy_and_pay(&noodles).await;
    let (second, _) = buyer.buy_and_pay(&noodles).await;
    let late = buyer.start_payment(&buyer.buy(&noodles).await).await;
    buyer.buy(&app.voucher(json!({"place_id": place, "currency": "CNY", "price": 0})).await).await;
    buyer.buy_and_pay(&tea).await;
    buyer.buy_and_pay(&app.flash_sale(1).await).await;
    owner.redeem(&code).await.expect(201);
    app.advance_clock_and_settle(3600).await;
    buyer.confirm(&late).await;
    owner.refund(&second, json!({"amount": 50})).await.expect(201);
    owner.delete(&format!("/v1/redemptions/{first}")).await.expect(204);
    app.settle().await;
    let path = format!("/v1/places/{place}/books");

    let lines = owner.list(&path, 1).await;

    let sums = |line: &Value| {
        let sums = ["ordered", "sold", "paid", "refunded", "redeemed"]
            .map(|name| format!("{} {}", line[name]["count"], line[name]["amount"]));
        format!("{} {}: {}, net {}", line["day"], line["currency"], sums.join(", "), line["net_amount"])
            .replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(lines.iter().map(sums)),
        [
            "2098-03-01 CNY: 4 7050, 3 4700, 2 4700, 0 0, 1 2350, net 4700",
            "2098-03-01 JPY: 1 500, 1 500, 1 500, 0 0, 0 0, net 500",
            "2098-03-02 CNY: 0 0, 0 0, 1 2350, 2 2400, -1 -2350, net -50",
        ]
    );
    assert_eq!(owner.list(&format!("{path}?from=2098/3/2&to=2098-03-02"), 5).await, lines[2..]);
    assert_eq!(owner.list(&format!("{path}?by=voucher"), 1).await.len(), 4);
    assert_eq!(
        each(&app.admin.list("/v1/admin/books?to=2098-03-01", 2).await, "currency"),
        json!(["CNY", "JPY", "GBP"])
    );

    let file = owner
        .request("GET", &format!("{path}?by=voucher&format=CSV"), Vec::new())
        .await
        .unwrap()
        .bytes()
        .await
        .unwrap();
    assert!(file.starts_with(b"\xef\xbb\xbfday,") && file.ends_with(b"\r\n"));
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(&file[..]).deserialize().map(Result::unwrap).collect();
    let cells = |row: usize| ["place_name", "voucher_title", "paid_amount", "net_amount"].map(|name| &*rows[row][name]);
    assert_eq!(
        [cells(2), cells(3)],
        [["'=老街面馆", "Two teas", "500", "500"], ["'=老街面馆", "'@牛肉面, \"大\";'=1", "23.50", "-0.50"]]
    );

    app.cli_json(&["replay", "orders"]).await;
    assert_eq!(owner.list(&path, 20).await, lines);
}

#[tokio::test]
async fn a_merchant_earns_what_was_redeemed_less_what_was_refunded_of_it_whenever_that_happened() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"price": 100})).await;
    let buyer = app.user().await;
    let orders = futures_util::future::join_all((0..4).map(|_| buyer.buy_and_pay(&sale))).await;
    for (_, code) in &orders[..2] {
        app.admin.redeem(code).await.expect(201);
    }
    app.advance_clock_and_settle(86_400).await;

    for (order, _) in &orders[1..3] {
        app.admin.refund(order, json!({"even_if_redeemed": true})).await.expect(201);
    }

    let lines = app.settled_books().await["items"].take();
    assert_eq!(each(lines.as_array().unwrap(), "earned_amount"), json!([200, -100]));
    assert_eq!(app.balance().await, "earned 100, unused 100, owed 0, disputed 0");
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_voided_voucher_stops_working_and_its_fee_is_earned() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"stock": 1, "refundable": true})).await;
    let buyer = app.user().await;
    let (order, code) = buyer.buy_and_pay(&sale).await;
    let path = format!("/v1/orders/{order}/void");
    assert_eq!(buyer.post(&path, json!({"fee": 0})).await.status, 403);
    assert_eq!(app.admin.post(&path, json!({"fee": 501})).await.status, 422);

    let voided = app.admin.post(&path, json!({"fee": 100})).await.expect(200);

    assert_eq!(voided["refund"]["amount"], 400);
    for refused in [
        app.admin.redeem(&code).await,
        app.admin.post(&path, json!({"fee": 0})).await,
        buyer.refund(&order, json!({})).await,
    ] {
        assert_eq!(refused.outcome(), "409 voided");
    }
    let shown = app.settled_order(&order).await;
    assert_eq!(
        json!([shown["status"], shown["cancellation_fee"], shown["redemption_code"]]),
        json!(["voided", 100, null])
    );
    assert_eq!(app.balance().await, "earned 100, unused 0, owed 0, disputed 0");
    assert_eq!(app.anyone.remaining(&sale).await, 1);

    app.admin.refund(&order, json!({})).await.expect(201);
    assert_eq!(app.balance().await, "earned 0, unused 0, owed 0, disputed 0");
    app.cli_json(&["verify"]).await;
}
