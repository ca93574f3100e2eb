//! Commissions, monthly statements and transfers.

use chrono::{Datelike, Months, TimeDelta, Utc};
use futures_util::future::join_all;
use plaza::settings::Role;
use plaza_clock::Clock;
use serde_json::{Value, json};

use crate::roles::put;
use crate::support::{Client, Servers, TestApp, each, fields, tally};

const TOTALS: &str = "paid_amount refunded_amount earned_amount commission_amount payable_amount unused_amount";

/// Returns a clock that shows noon in Beijing on the fifth of next month, so that no test straddles a day or a month.
pub fn early_in_a_month() -> Clock {
    let day = Utc::now().date_naive().with_day(5).unwrap() + Months::new(1);
    let clock = Clock::default();
    clock.advance(day.and_hms_opt(4, 0, 0).unwrap().and_utc() - Utc::now());
    clock
}

pub fn month_of(clock: &Clock) -> String {
    clock.day(clock.now()).format("%Y-%m").to_string()
}

async fn start() -> TestApp {
    let app =
        TestApp::launch(Servers::start().await, &Role::ALL, &["--rate-limit-scale=1000"], early_in_a_month()).await;
    app.node.caught_up().await.unwrap();
    app
}

async fn set_commission(app: &TestApp, place: &str, bps: i64) {
    put(&app.admin, &format!("/v1/admin/places/{place}/commission"), json!({ "bps": bps })).await.expect(200);
}

async fn deal(app: &TestApp, place: &str, price: i64) -> String {
    app.voucher(json!({"place_id": place, "price": price, "currency": "CNY"})).await
}

async fn totals(by: &Client, place: &str, month: &str) -> Value {
    by.read(&format!("/v1/places/{place}/statements/{month}")).await["items"][0].take()
}

/// Moves the clock to early in the next month. The sessions stay in use, so they do not end.
async fn next_month(app: &TestApp, people: &[&Client]) {
    let closed = app.count("MonthClosed").await;
    for days in [15, 16] {
        app.clock.advance(TimeDelta::days(days));
        join_all(people.iter().map(|person| person.read("/v1/me"))).await;
    }
    app.wait_for_events("MonthClosed", closed + 1).await;
}

#[tokio::test]
async fn an_order_keeps_the_commission_that_it_was_bought_with_and_earns_it_when_it_is_redeemed() {
    let app = start().await;
    let month = month_of(&app.clock);
    let place = app.place().await;
    let voucher = deal(&app, &place, 333).await;
    let buyer = app.user().await;
    let path = format!("/v1/admin/places/{place}/commission");
    let free = buyer.buy(&voucher).await;
    put(&app.admin, "/v1/admin/commission", json!({"bps": 500})).await.expect(200);
    let at_sites_rate = buyer.buy(&voucher).await;
    set_commission(&app, &place, 1050).await;
    let of_three_units = buyer.try_buy_units(&voucher, 3).await.id();
    app.admin.delete(&path).await.expect(204);
    for bps in [json!(-1), json!(10_001), json!(2.5), json!("5%")] {
        assert_eq!(put(&app.admin, &path, json!({ "bps": bps })).await.expect(422)["errors"][0]["field"], "bps");
    }
    assert_eq!(
        fields(&app.admin.read(&format!("/v1/places/{place}/commission")).await, "bps is_own"),
        json!([500, false])
    );

    let mut codes = Vec::new();
    for order in [&free, &at_sites_rate, &of_three_units] {
        codes.push(buyer.pay(order).await);
    }
    assert_eq!(fields(&totals(&app.admin, &place, &month).await, TOTALS), json!([1665, 0, 0, 0, 0, 1665]));
    for index in [0, 1, 2, 2, 2] {
        app.admin.redeem(&codes[index]).await.expect(201);
    }

    // Three units of 34.965 fen each make 104 fen, and not three times 34.
    let lines = app.admin.list(&format!("/v1/places/{place}/statements/{month}/orders"), 2).await;
    let line = |order: &str| {
        fields(lines.iter().find(|it| it["order_id"] == order).unwrap(), "commission_bps commission_amount")
    };
    assert_eq!(
        [line(&free), line(&at_sites_rate), line(&of_three_units)],
        [json!([0, 0]), json!([500, 16]), json!([1050, 104])]
    );
    assert_eq!(fields(&totals(&app.admin, &place, &month).await, TOTALS), json!([1665, 0, 1665, 120, 1545, 0]));
    let site = app.admin.read(&format!("/v1/admin/statements/{month}")).await;
    assert_eq!(
        (&site["closed"], fields(&site["items"][0], TOTALS)),
        (&json!(false), json!([1665, 0, 1665, 120, 1545, 0]))
    );
}

#[tokio::test]
async fn a_closed_month_never_changes_and_corrections_fall_in_the_next() {
    let app = start().await;
    let place = app.place().await;
    set_commission(&app, &place, 1000).await;
    let voucher = deal(&app, &place, 10_000).await;
    let buyer = app.user().await;
    let (used, code) = buyer.buy_and_pay(&voucher).await;
    let (_, later_code) = buyer.buy_and_pay(&voucher).await;
    app.admin.redeem(&code).await.expect(201);
    let transfer = json!({"amount": 4000, "currency": "CNY", "reference": "A-1"});
    let transfer = app.admin.post(&format!("/v1/admin/places/{place}/transfers"), transfer).await.id();
    let first = month_of(&app.clock);
    next_month(&app, &[&app.admin]).await;
    let second = month_of(&app.clock);
    let whole = async |month: &str| {
        let path = format!("/v1/places/{place}/statements/{month}");
        join_all(["", "/orders", "/transfers", "/csv"].map(async |part| app.admin.read(&format!("{path}{part}")).await))
            .await
    };
    let closed = whole(&first).await;
    assert_eq!(closed[0]["closed"], true);
    let balances = "settled_amount outstanding_balance unused_balance";
    assert_eq!(fields(&closed[0]["items"][0], balances), json!([4000, 5000, 10_000]));
    assert_eq!(fields(&totals(&app.admin, &place, &second).await, balances), json!([0, 5000, 10_000]));

    app.admin.refund(&used, json!({"amount": 2500, "even_if_redeemed": true})).await;
    app.admin.redeem(&later_code).await.expect(201);
    app.admin.delete(&format!("/v1/admin/transfers/{transfer}")).await.expect(204);
    app.admin.patch(&format!("/v1/vouchers/{voucher}"), json!({"title": "Renamed"})).await.expect(200);
    app.catch_up().await;

    let present = totals(&app.admin, &place, &second).await;
    assert_eq!(fields(&present, TOTALS), json!([0, 2500, 7500, 750, 6750, -10_000]));
    assert_eq!(fields(&present, balances), json!([-4000, 15_750, 0]));
    assert_eq!(whole(&first).await, closed);
    let open = whole(&second).await;
    app.cli_json(&["replay", "settlement"]).await;
    assert_eq!([whole(&first).await, whole(&second).await], [closed, open]);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_transfer_is_recorded_once_and_the_file_adds_up_to_the_statement() {
    let app = start().await;
    let month = month_of(&app.clock);
    let place = app.place().await;
    set_commission(&app, &place, 500).await;
    let voucher = app.voucher(json!({"place_id": place, "title": "=1+1, 茶", "price": 1250, "currency": "CNY"})).await;
    let (order, code) = app.user().await.buy_and_pay(&voucher).await;
    app.admin.redeem(&code).await.expect(201);
    let path = format!("/v1/admin/places/{place}/transfers");
    let record = |amount: i64, reference: &str| {
        app.admin.post(&path, json!({"amount": amount, "currency": "CNY", "reference": reference}))
    };

    let answers = join_all([record(1200, "ab 12"), record(1200, "AB12"), record(1200, "ＡＢ１２")]).await;

    assert_eq!(tally(&answers), "201: 1, 409 already_recorded: 2");
    let paid_back = record(-12, "back").await.id();
    assert_eq!(
        [record(0, "zero").await.status, record(i64::MIN, "huge").await.status, record(1, " ").await.status],
        [422; 3]
    );
    assert_eq!(
        fields(&totals(&app.admin, &place, &month).await, "settled_amount outstanding_balance"),
        json!([1188, 0])
    );
    let file = app.admin.read(&format!("/v1/places/{place}/statements/{month}/csv")).await;
    let rows = Vec::from_iter(file.as_str().unwrap().lines());
    assert_eq!(rows.len(), 4, "{file}");
    assert_eq!(
        rows[1],
        format!("order,{order},\"'=1+1, 茶\",500,CNY,12.50,0.00,12.50,0.62,0.00,11.88,0.00,0.00,0.00,0.00")
    );
    assert!(
        rows.contains(&&*format!("transfer,{paid_back},back,,CNY,0.00,0.00,0.00,0.00,0.00,0.00,-0.12,0.00,0.00,0.00"))
    );
    let of_all = app.admin.read(&format!("/v1/admin/statements/{month}/csv")).await;
    assert!(of_all.as_str().unwrap().contains("老街面馆,CNY,12.50,0.00,12.50,0.62,0.00,11.88,11.88,"), "{of_all}");

    let mistake = format!("/v1/admin/transfers/{paid_back}");
    app.admin.delete(&mistake).await.expect(204);
    assert_ne!(record(-21, "back").await.id(), paid_back);
    app.admin.delete(&mistake).await.expect(204);
    assert_eq!(totals(&app.admin, &place, &month).await["settled_amount"], 1179);
}

#[tokio::test]
async fn only_a_places_owners_and_finance_read_its_statement() {
    let app = start().await;
    let month = month_of(&app.clock);
    let [place, other] = [app.place().await, app.place().await];
    let owner = app.staff_of(&place, "owner").await;
    let others = [
        app.staff_of(&place, "staff").await,
        app.staff_of(&place, "cashier").await,
        app.staff_of(&other, "owner").await,
    ];

    for part in ["", "/orders", "/transfers", "/csv"] {
        let path = format!("/v1/places/{place}/statements/{month}{part}");
        owner.read(&path).await;
        assert_eq!(tally(&join_all(others.iter().map(|other| other.get(&path))).await), "403 forbidden: 3");
    }
    for month in ["2027-13", "27-01", "March", "9999-01"] {
        assert_eq!(
            owner.get(&format!("/v1/places/{place}/statements/{month}")).await.outcome(),
            "422 invalid",
            "{month}"
        );
    }
}

#[tokio::test]
async fn a_branch_earns_what_it_redeems_and_the_chains_commissions_add_up_to_the_orders() {
    let app = start().await;
    let month = month_of(&app.clock);
    let [head, branch] = [app.place().await, app.place().await];
    app.admin.post("/v1/chains", json!({"name": "Noodles", "place_ids": [head, branch]})).await.expect(201);
    set_commission(&app, &head, 1050).await;
    let voucher = app.voucher(json!({"place_id": head, "price": 333, "currency": "CNY", "branch_ids": [branch]})).await;
    let (_, code) = app.user().await.buy_units_and_pay(&voucher, 4).await;

    for place in [&branch, &head, &branch] {
        app.admin.post("/v1/redemptions", json!({"code": code, "place_id": place})).await.expect(201);
    }

    let both = [totals(&app.admin, &head, &month).await, totals(&app.admin, &branch, &month).await];
    assert_eq!(each(&both, "earned_amount"), json!([333, 666]));
    assert_eq!(each(&both, "commission_amount"), json!([35, 69]));
    assert_eq!(each(&both, "unused_balance"), json!([333, 0]));
    let account = json!({"account": "1900000222"});
    assert_eq!(
        put(&app.admin, &format!("/v1/admin/places/{branch}/accounts/wechat"), account).await.outcome(),
        "409 in_chain"
    );
}
