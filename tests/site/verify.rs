//! `plaza verify` finds each kind of damage, and none where there is none.

use std::cell::Cell;

use futures_util::future::join;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Servers, TestApp, busy_challenge, busy_sale, eventually, every_read, used_sale};

/// Each difference, after the name of its check.
async fn differences(app: &TestApp) -> String {
    let output = app.cli(&["verify", "--json"]).await;
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let named = report["checks"].as_array().unwrap().iter().flat_map(|check| {
        let named = check["differences"]["named"].as_array().unwrap().iter();
        named.map(|named| format!("{}: {}\n", check["name"].as_str().unwrap(), named.as_str().unwrap()))
    });
    let named: String = named.collect();
    assert_eq!(output.status.code(), Some(i32::from(!named.is_empty())), "{named}");
    named
}

#[track_caller]
fn assert_names(found: &str, check: &str, words: &str) {
    assert!(
        found.lines().any(|line| line.starts_with(check) && line.contains(words)),
        "no {check} {words} in:\n{found}"
    );
}

fn last(kind: &str) -> String {
    format!("WHERE position = (SELECT max(position) FROM events WHERE event_type = '{kind}')")
}

fn edit(kind: &str, path: &str, value: &str) -> String {
    format!("UPDATE events SET payload = jsonb_set(payload::jsonb, '{{{path}}}', '{value}') {}", last(kind))
}

fn repeat(kind: &str) -> String {
    format!(
        "INSERT INTO events SELECT aggregate_type, aggregate_id,
             (SELECT max(sequence) + 1 FROM events WHERE aggregate_id = old.aggregate_id), event_type, '1', payload,
             metadata, (SELECT max(position) + 1 FROM events), gen_random_uuid(), now() FROM events old {}",
        last(kind)
    )
}

/// A site with every kind of order and participant, whose workers have stopped.
async fn quiet_site() -> (TestApp, String) {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--rate-limit-scale=1000"]).await;
    let worker = app.first_worker().await;
    let sale = busy_sale(&app).await;
    busy_challenge(&app).await;
    worker.stop().await;
    (app, sale)
}

#[tokio::test]
async fn an_empty_site_and_a_site_in_a_rush_have_no_differences() {
    assert_eq!(Servers::start().await.cli_json(&["verify"]).await["ok"], true);
    let app = TestApp::start().await;
    busy_sale(&app).await;
    let sale = app.voucher(json!({"per_user_limit": 100_000})).await;
    let selling = Cell::new(true);
    let rush = async {
        while selling.get() {
            app.admin.cancel(&app.admin.buy(&sale).await).await.expect(200);
            app.admin.buy(&app.voucher(json!({"price": 0})).await).await;
            app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"price": app.head().await})).await.expect(200);
        }
    };
    let verify = async {
        for _ in 0..3 {
            assert_eq!(differences(&app).await, "");
        }
        selling.set(false);
    };

    join(rush, verify).await;

    let keys: Vec<String> = app.redis(&["KEYS", &format!("*:voucher:{sale}")]).await;
    assert_eq!(keys.len(), 1, "a trial is removed");
}

#[tokio::test]
async fn each_kind_of_damage_to_the_log_is_named_and_never_repaired() {
    let (app, _) = quiet_site().await;
    app.sql("CREATE TABLE whole AS TABLE events").await;
    for (damage, check, words) in [
        ("DELETE FROM events WHERE position = 5".to_owned(), "log", "no event at position 5"),
        ("DELETE FROM events WHERE position < 3".to_owned(), "log", "no events at positions 1 to 2"),
        ("UPDATE events SET recorded_at = 'epoch' WHERE position = 5".to_owned(), "log", "position 5 is older"),
        ("UPDATE events SET metadata = '[]' WHERE position = 5".to_owned(), "log", "position 5: metadata"),
        (edit("PlaceCreated", "details", "7"), "log", "cannot read PlaceCreated"),
        (format!("UPDATE events SET sequence = 9 {}", last("OrderPaid")), "sequences", "sequence 9"),
        (edit("StockOpened", "stock", "2"), "stock", "is oversold: 3 of 2"),
        (repeat("StockReserved"), "stock", "has 2 units with the buyer"),
        (edit("OrderPlaced", "counted", "false"), "stock", "is placed 0 times, while stock"),
        (format!("DELETE FROM events {}", last("StockReleased")), "stock", "releases 0 units"),
        (repeat("OrderCancelled"), "orders", "cancelled or expired 2 times"),
        (edit("OrderPaid", "amount", "499"), "orders", "two purchases"),
        (edit("OrderPlaced", "amount", "1"), "orders", "costs 1 GBP, while its voucher costs 500 GBP"),
        (edit("OrderPaid", "payment_id", "null"), "money", "paid without a payment"),
        (repeat("OrderSurplusReceived"), "money", "2 times"),
        (edit("OrderRefundRequested", "refund,amount", "400"), "money", "could not take 500 GBP"),
        (repeat("OrderRefundConfirmed"), "money", "refunded 500 GBP more than the payment"),
        (edit("SlotsSet", "slots", "1"), "challenges", "has 2 of 1 slots taken"),
        (edit("SlotsSet", "slots", "3"), "challenges", "has 2 of 3 slots taken, and 1 waiting"),
        (repeat("PointsAwarded") + ";" + &repeat("PointsAwarded"), "challenges", "who wins in challenge"),
        (edit("PointsTakenBack", "points", "9"), "challenges", "loses 9 points"),
        (edit("PointsAwarded", "points", "11"), "challenges", "awards 11 points instead of 10"),
        (edit("PointsAwarded", "at", r#""2000-01-01T00:00:00Z""#), "challenges", "before its start"),
        (edit("ParticipantsMovedUp", "at", r#""2999-01-01T00:00:00Z""#), "challenges", "after sign-up has closed"),
        (
            "UPDATE events SET payload = jsonb_set(payload::jsonb, '{user_ids,0}', (SELECT payload::jsonb->'user_id' FROM events
                 WHERE event_type = 'ParticipantWaitlisted' ORDER BY position OFFSET 1 LIMIT 1))
             WHERE event_type = 'ParticipantsMovedUp'"
                .to_owned(),
            "challenges",
            "moves up out of turn",
        ),
        ("DELETE FROM events WHERE payload->>'points' = '7' AND event_type = 'PointsTakenBack'".to_owned(), "challenges", "1 awards stand"),
        (format!("DELETE FROM events WHERE position > {} - 2", app.head().await), "read model orders", "does not have"),
    ] {
        app.sql(&damage).await;
        assert_names(&differences(&app).await, check, words);
        app.sql("DELETE FROM events; INSERT INTO events TABLE whole").await;
    }

    assert_eq!(differences(&app).await, "");
    app.sql(&edit("StockOpened", "stock", "2")).await;
    let before = [app.rows("TABLE events").await, app.rows("TABLE vouchers").await];
    assert!(app.cli_error(&["verify", "--repair"]).await.contains("differences in: stock, read model vouchers"));
    assert_eq!([app.rows("TABLE events").await, app.rows("TABLE vouchers").await], before);
}

#[tokio::test]
async fn damage_to_refunds_and_redemptions_is_named() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let worker = app.first_worker().await;
    used_sale(&app).await;
    worker.stop().await;
    app.sql("CREATE TABLE whole AS TABLE events").await;

    for (damage, check, words) in [
        (repeat("OrderRedeemed"), "orders", "is in use 2 times"),
        (
            "UPDATE events SET payload = replace(payload::text, ':100,', ':500,')::json".to_owned(),
            "orders",
            "is redeemed, though",
        ),
        (format!("DELETE FROM events {}", last("OrderRefunded")), "orders", "its code still works"),
        (edit("OrderRefunded", "returns_unit", "false"), "stock", "is ended 0 times"),
        (edit("OrderRefundConfirmed", "refund,amount", "400"), "money", "requested 500, confirmed 400"),
    ] {
        app.sql(&damage).await;
        assert_names(&differences(&app).await, check, words);
        app.sql("DELETE FROM events; INSERT INTO events TABLE whole").await;
    }
    app.sql("UPDATE books SET refunded_amount = 1").await;
    assert_names(&differences(&app).await, "read model orders", "has refunded_amount 1 instead of 600");
}

#[tokio::test]
async fn damage_to_read_models_and_claims_is_named_and_repaired() {
    let (app, sale) = quiet_site().await;
    let before = every_read(&app, &sale).await;
    let key = async |pattern| app.redis::<Vec<String>>(&["KEYS", pattern]).await.remove(0);
    let page = key("*:voucher:*").await;
    app.sql(
        "UPDATE orders SET amount = 1 WHERE status = 'paid'; DELETE FROM orders WHERE status = 'expired';
         INSERT INTO places SELECT gen_random_uuid(), 0, created_at, 0, created_at, 1, category_key, details FROM places LIMIT 1;
         UPDATE vouchers SET taken = 9; UPDATE categories SET places = 9; DROP VIEW places;
         UPDATE participants SET status = 'joined'; DELETE FROM scores WHERE board = 'users:all';
         UPDATE notifications SET is_read = false WHERE is_read AND fact->>'type' = 'joined';
         UPDATE claims SET key = 'other' WHERE key = (SELECT min(key) FROM claims)",
    )
    .await;
    app.redis::<()>(&["HSET", &page, "taken", "7"]).await;
    app.redis::<()>(&["SET", &format!("{page}-copy"), "1"]).await;
    app.redis::<()>(&["DEL", &key("*:place:*").await]).await;

    let found = differences(&app).await;

    for (check, words) in [
        ("read model orders", "has amount 1 instead of 500"),
        ("read model orders", "is missing"),
        ("read model places", "is not in the log"),
        ("read model places", "the view places is missing"),
        ("read model vouchers", &format!("\"{sale}\" has taken 9 instead of 2")),
        ("read model voucher_pages", &format!("voucher:{sale} has 7 instead of 2 at taken")),
        ("read model voucher_pages", "-copy is not in the log"),
        ("read model voucher_pages", "is missing"),
        ("read model places", "has places 9 instead of 3"),
        ("read model challenges", r#"has status "joined" instead of "waiting""#),
        ("read model scores", "is missing"),
        ("read model notifications", "has is_read false instead of true"),
        ("claims", "\"other\" is not in the log"),
        ("claims", "is missing"),
    ] {
        assert_names(&found, check, words);
    }
    assert_eq!(found.lines().count(), 14, "{found}");
    assert_eq!(app.cli_json(&["verify", "--repair"]).await["ok"], true);
    assert_eq!((differences(&app).await, every_read(&app, &sale).await), (String::new(), before));

    app.redis::<()>(&["FLUSHALL"]).await;
    assert_names(&differences(&app).await, "read model voucher_pages", "no live generation");
    app.stack.redis.set_running(false);
    assert_names(&differences(&app).await, "read model voucher_pages", "cannot be checked");
}

#[tokio::test]
async fn a_snapshot_that_is_not_the_fold_of_its_events_is_named_and_removed() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(1000).await;
    futures_util::future::join_all(app.users(300).await.iter().map(|buyer| buyer.buy(&sale))).await;
    eventually("there is one", async || app.number("SELECT count(*) FROM aggregate_snapshots").await == 1).await;
    app.sql("CREATE TABLE whole AS TABLE aggregate_snapshots").await;
    assert_eq!(differences(&app).await, "");

    for (damage, words) in [
        (
            "state = convert_to(jsonb_set(convert_from(state, 'UTF8')::jsonb, '{taken}', '1')::text, 'UTF8')",
            "has 1 instead of",
        ),
        ("state = 'half'", "cannot be read"),
        ("commit_id = gen_random_uuid()", "that the log does not have"),
    ] {
        app.sql(&format!("UPDATE aggregate_snapshots SET {damage}")).await;
        assert_names(&differences(&app).await, &format!("snapshots: the snapshot of stock {sale}"), words);
        app.cli_json(&["verify", "--repair"]).await;
        app.sql("INSERT INTO aggregate_snapshots TABLE whole").await;
    }
}

#[tokio::test]
async fn damage_to_likes_follows_and_ratings_is_named() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let worker = app.first_worker().await;
    let [ann, bob, cy] = app.people(["Ann", "Bob", "Cy"]).await;
    let place = app.place().await;
    let review = ann.review(&place, 4).await;
    ann.follow(&bob).await.expect(200);
    bob.block(&ann).await.expect(200);
    cy.like(&review).await.expect(200);
    cy.delete("/v1/me").await.expect(204);
    eventually("the like is taken back", async || app.count("LikeTakenBack").await == 1).await;
    assert_eq!(differences(&app).await, "");
    worker.stop().await;
    app.sql("CREATE TABLE whole AS TABLE events").await;

    for (damage, words) in [
        (repeat("LikeTakenBack"), "comes out of turn"),
        (repeat("FollowStarted"), "leaves a follow beside a block"),
        (repeat("LikeGiven"), "who had left"),
        (edit("PostPublished", "rating", "2"), "4 stars from 1 people, and its posts give 2 from 1"),
    ] {
        app.sql(&damage).await;
        assert_names(&differences(&app).await, "people", words);
        app.sql("DELETE FROM events; INSERT INTO events TABLE whole").await;
    }
}

#[tokio::test]
async fn a_tampered_draw_a_skipped_waiter_and_units_that_are_spent_twice_are_named() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--rate-limit-scale=1000"]).await;
    let worker = app.first_worker().await;
    let users = app.users(4).await;
    let draw = app.draw(2).await;
    for user in &users {
        user.enter(&draw).await.expect(200);
    }
    app.advance_clock_and_settle(600).await;
    app.wait_for_events("OrderPlaced", 2).await;
    let sale = app.voucher(json!({"stock": 3, "per_user_limit": 3})).await;
    let (order, code) = users[0].buy_units_and_pay(&sale, 3).await;
    for user in &users[1..3] {
        user.enter(&sale).await.expect(200);
    }
    app.admin.refund(&order, json!({"quantity": 1})).await.expect(201);
    app.admin.redeem(&code).await.expect(201);
    app.settle().await;
    worker.stop().await;
    assert_eq!(differences(&app).await, "");
    app.sql("CREATE TABLE whole AS TABLE events").await;
    let give_unit = |sale: &str, user: &str| {
        format!(
            "UPDATE events SET payload = jsonb_set(payload::jsonb, '{{user_id}}', '\"{user}\"')
             WHERE event_type = 'StockReserved' AND aggregate_id = '{sale}' AND payload->>'awarded' = 'true'"
        )
    };
    let first_pick = "WHERE position = (SELECT min(position) FROM events WHERE payload->'pick' IS NOT NULL)";

    for (damage, check, words) in [
        (edit("DrawHeld", "seed", &format!("\"{}\"", "0".repeat(64))), "stock", "does not match its commitment"),
        (edit("DrawHeld", "tickets", "3"), "stock", "was held among 3 tickets, though 4 were entered"),
        (repeat("DrawHeld"), "stock", "was held 2 times"),
        (repeat("DrawEntered"), "stock", "took an entry after it was held"),
        (format!("DELETE FROM events {first_pick}"), "stock", "at turn 1, where its seed gives"),
        (give_unit(&draw, &app.admin.id), "stock", "who does not own it"),
        (give_unit(&sale, &users[2].id), "stock", "though someone has waited longer"),
        (give_unit(&sale, &users[3].id), "stock", "who does not wait"),
        (edit("StockReserved", "awarded", "false"), "stock", "ahead of those who wait"),
        (edit("OrderRedeemed", "units", "3"), "orders", "is in use 3 times"),
        (edit("OrderRedeemed", "branch_id", &format!("\"{draw}\"")), "orders", "where its voucher is not valid"),
        (edit("StockReleased", "quantity", "2"), "stock", "releases 2 units"),
    ] {
        app.sql(&damage).await;
        assert_names(&differences(&app).await, check, words);
        app.sql("DELETE FROM events; INSERT INTO events TABLE whole").await;
    }
}
