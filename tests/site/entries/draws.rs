//! Draws, and how anyone can check them.

use data_encoding::HEXLOWER;
use futures_util::future::join_all;
use plaza::settings::Role;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::statuses;
use crate::support::{Client, TestApp, each, fields, python, tally, with};

/// Returns every ticket in its drawn order. This follows the published algorithm, and shares no code with Plaza.
fn drawn_order(seed: &str, tickets: usize) -> Vec<usize> {
    let mut order = Vec::new();
    let mut attempt = 0;
    while order.len() < tickets {
        let hash = digest(&SHA256, format!("{seed}:{attempt}").as_bytes());
        let number = u128::from_be_bytes(hash.as_ref()[..16].try_into().unwrap());
        let ticket = 1 + (number % tickets as u128) as usize;
        if !order.contains(&ticket) {
            order.push(ticket);
        }
        attempt += 1;
    }
    order
}

async fn public_draw(app: &TestApp, sale: &str) -> Value {
    app.anyone.read(&format!("/v1/vouchers/{sale}/draw")).await
}

/// Runs the example that repeats a draw, and returns its exit code and its output.
async fn check_draw(app: &TestApp, sale: &str) -> (Option<i32>, String) {
    let mut script = python("examples/check_draw.py");
    script.args([&app.node.public_url, sale]).env("no_proxy", "*");
    let output = tokio::task::spawn_blocking(move || script.output().unwrap()).await.unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn the_seed_is_secret_until_entries_close_and_then_anyone_can_repeat_the_draw() {
    let app = TestApp::start().await;
    let other = app.another_node(&[Role::Commands, Role::Workers]).await;
    let sale = app.draw(3).await;
    let path = format!("/v1/vouchers/{sale}");
    let commitment = public_draw(&app, &sale).await["commitment"].take();
    let users = app.users(12).await;
    let on_both = Vec::from_iter(users.iter().flat_map(|user| [user.clone(), user.via(&other.public_url)]));

    let answers = join_all(on_both.iter().map(|user| user.enter(&sale))).await;

    assert_eq!(tally(&answers), "200: 24");
    assert!(answers.chunks(2).all(|twice| twice[0].body == twice[1].body && twice[0].body["status"] == "entered"));
    let holder = |ticket: usize| &on_both[answers.iter().position(|it| it.body["ticket"] == ticket).unwrap() / 2 * 2];
    assert_eq!(users[0].try_buy(&sale).await.outcome(), "409 draw_only");
    let open = public_draw(&app, &sale).await;
    assert_eq!(fields(&open, "commitment tickets seed drawn"), json!([commitment, 12, null, []]));
    let voucher = app.admin.read(&path).await;
    assert_eq!(json!([voucher["draw"]["drawn"], voucher["waiting"], voucher["remaining"]]), json!([false, 12, 3]));
    let mut known_before = json!([
        open,
        voucher,
        users[0].read("/v1/me/export").await,
        app.admin.read(&format!("/v1/admin/streams/stock/{sale}")).await,
        app.admin.read(&format!("/v1/admin/streams/voucher/{sale}")).await,
    ])
    .to_string();
    for table in ["events", "vouchers", "receipts"] {
        known_before += &app.rows(&format!("TABLE {table}")).await;
    }

    app.advance_clock_and_settle(600).await;
    app.wait_for_events("OrderPlaced", 3).await;

    let held = public_draw(&app, &sale).await;
    let seed = held["seed"].as_str().unwrap();
    assert_eq!((seed.len(), json!(HEXLOWER.encode(digest(&SHA256, seed.as_bytes()).as_ref()))), (64, commitment));
    assert!(!known_before.contains(seed) && known_before.contains(held["commitment"].as_str().unwrap()));
    assert!(users.iter().all(|user| !held.to_string().contains(&user.id)));
    let order = drawn_order(seed, 12);
    assert_eq!(each(held["drawn"].as_array().unwrap(), "ticket"), json!(order[..3]));
    let in_order = Vec::from_iter(order.iter().map(|ticket| holder(*ticket)));
    assert_eq!(statuses(in_order.clone(), &sale).await, json!([vec!["won"; 3], vec!["waiting"; 9]].concat()));
    let winner = in_order[0];
    let won = winner.won_order(&sale).await;
    assert_eq!(fields(&winner.order(&won).await, "status awarded quantity amount"), json!(["pending", "draw", 1, 500]));
    let told = winner.list("/v1/me/notifications", 5).await;
    assert_eq!([each(&told, "type"), each(&told, "order_id")], [json!(["order_won"]), json!([won])]);
    let voucher = app.anyone.read(&path).await;
    assert_eq!(json!([voucher["draw"]["drawn"], voucher["waiting"], voucher["remaining"]]), json!([true, 9, 0]));
    assert_eq!(app.count("DrawHeld").await, 1);
    assert_ne!(public_draw(&app, &app.draw(3).await).await["commitment"], held["commitment"]);

    let (code, said) = check_draw(&app, &sale).await;
    assert_eq!(code, Some(0), "{said}");
    app.cli_json(&["verify"]).await;
    let entries = async || join_all(users.iter().map(|user| user.list("/v1/me/entries", 5))).await;
    let before = entries().await;
    app.cli_json(&["replay", "--all"]).await;
    assert_eq!((public_draw(&app, &sale).await, entries().await), (held, before));
}

#[tokio::test]
async fn what_winners_leave_goes_to_the_next_in_the_drawn_order_then_to_latecomers_and_only_then_on_sale() {
    let app = TestApp::start().await;
    let sale = app.draw(2).await;
    let users = app.users(7).await;
    let [latecomer, passer_by] = app.people(["Late", "Passer-by"]).await;
    for user in &users {
        user.enter(&sale).await.expect(200);
    }
    app.advance_clock_and_settle(600).await;
    app.wait_for_events("OrderPlaced", 2).await;
    let order = drawn_order(public_draw(&app, &sale).await["seed"].as_str().unwrap(), 7);
    let drawn: Vec<&Client> = order.iter().map(|ticket| &users[ticket - 1]).collect();
    assert_eq!(latecomer.enter(&sale).await.expect(200)["status"], "waiting");
    drawn[2].withdraw(&sale).await;
    drawn[4].delete("/v1/me").await.expect(204);
    app.wait_for_events("EntryWithdrawn", 2).await;
    let give_up = async |user: &Client| user.cancel(&user.won_order(&sale).await).await.expect(200);

    drawn[0].pay(&drawn[0].won_order(&sale).await).await;
    give_up(drawn[1]).await;

    let rest = [drawn[1], drawn[2], drawn[3], drawn[5], drawn[6], &latecomer];
    assert_eq!(statuses(rest, &sale).await, json!(["won", null, "won", "waiting", "waiting", "waiting"]));
    assert_eq!(passer_by.try_buy(&sale).await.outcome(), "409 sold_out");
    app.advance_clock_and_settle(900).await;
    app.catch_up().await;
    assert_eq!(statuses(rest, &sale).await, json!(["won", null, "won", "won", "waiting", "waiting"]));

    // Someone who withdrew cannot get their ticket back once they know the order.
    assert_eq!(drawn[2].enter(&sale).await.expect(200)["status"], "waiting");
    for user in [drawn[5], drawn[6]] {
        give_up(user).await;
    }
    assert_eq!(latecomer.order(&latecomer.won_order(&sale).await).await["awarded"], "waiting_list");
    for user in [&latecomer, drawn[2]] {
        assert_eq!(passer_by.try_buy(&sale).await.outcome(), "409 sold_out");
        give_up(user).await;
    }
    passer_by.buy(&sale).await;

    let published = public_draw(&app, &sale).await["drawn"].take();
    assert_eq!(each(published.as_array().unwrap(), "ticket"), json!(order));
    assert_eq!(
        each(published.as_array().unwrap(), "outcome"),
        json!(["won", "won", "skipped", "won", "skipped", "won", "won"])
    );
    let (code, said) = check_draw(&app, &sale).await;
    assert_eq!(code, Some(0), "{said}");
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_draw_takes_entries_only_in_its_window_and_is_held_when_a_worker_is_back() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--rate-limit-scale=1000"]).await;
    let worker = app.first_worker().await;
    let voucher = json!({"place_id": app.place().await, "title": "Tea", "price": 0, "currency": "GBP"});
    let closing = |secs: i64| json!({"closes_at": app.in_secs(secs)});
    for wrong in [
        json!({"draw": closing(600)}),
        json!({"stock": 3, "draw": closing(-1)}),
        json!({"stock": 3, "draw": closing(600), "starts_at": app.in_secs(700)}),
        json!({"stock": 3, "draw": closing(600), "ends_at": app.in_secs(500)}),
        json!({"stock": 3, "draw": closing(600), "valid_until": app.in_secs(500)}),
    ] {
        let answer = app.admin.post("/v1/vouchers", with(voucher.clone(), wrong.clone())).await;
        assert_eq!(answer.outcome(), "422 invalid", "{wrong}");
    }
    let plain = app.flash_sale(1).await;
    assert_eq!(app.admin.patch(&format!("/v1/vouchers/{plain}"), json!({"draw": closing(600)})).await.status, 422);
    assert_eq!(app.anyone.get(&format!("/v1/vouchers/{plain}/draw")).await.outcome(), "404 not_found");
    let terms = json!({"stock": 3, "starts_at": app.in_secs(300), "draw": closing(600)});
    let sale = app.voucher(with(voucher, terms)).await;
    let path = format!("/v1/vouchers/{sale}");
    let unwanted = app.draw(1).await;
    let [ann, bob, cy, di] = app.people(["Ann", "Bob", "Cy", "Di"]).await;
    ann.enter(&unwanted).await.expect(200);
    ann.withdraw(&unwanted).await;
    let commitment = public_draw(&app, &sale).await["commitment"].take();
    assert_eq!(ann.enter(&sale).await.outcome(), "409 not_started");

    app.advance_clock_and_settle(300).await;
    assert_eq!(app.admin.patch(&path, json!({"draw": null})).await.outcome(), "422 invalid");
    app.admin.patch(&path, json!({"draw": closing(900)})).await.expect(200);
    for (user, ticket) in [(&ann, 1), (&bob, 2)] {
        assert_eq!(user.enter(&sale).await.expect(200), json!({"status": "entered", "ticket": ticket}));
        user.withdraw(&sale).await;
        user.withdraw(&sale).await;
    }
    assert_eq!(ann.get_entry(&sale).await.outcome(), "404 not_found");
    app.advance_clock_and_settle(600).await;
    assert_eq!([cy.enter(&sale).await.body["ticket"].take(), ann.enter(&sale).await.body["ticket"].take()], [3, 1]);
    assert_eq!(fields(&public_draw(&app, &sale).await, "commitment tickets seed"), json!([commitment, 3, null]));
    assert_eq!(app.anyone.read(&path).await["waiting"], 2);
    app.wait_for_events("DrawHeld", 1).await;
    worker.stop().await;

    app.clock.advance(chrono::TimeDelta::seconds(300));
    assert_eq!([di.enter(&sale).await.outcome(), bob.enter(&sale).await.outcome()], ["409 entries_closed"; 2]);
    assert_eq!(di.try_buy(&sale).await.outcome(), "409 draw_only");
    assert_eq!(app.admin.patch(&path, json!({"draw": closing(900)})).await.outcome(), "422 invalid");
    let _worker = app.another_node(&[Role::Workers]).await;

    app.wait_for_events("OrderPlaced", 2).await;
    assert_eq!(statuses([&ann, &bob, &cy], &sale).await, json!(["won", null, "won"]));
    assert_eq!(fields(&ann.order(&ann.won_order(&sale).await).await, "status awarded"), json!(["paid", "draw"]));
    // Units that no entrant wanted go on sale.
    assert_eq!(di.enter(&sale).await.outcome(), "409 not_sold_out");
    di.buy(&sale).await;
    di.buy(&unwanted).await;
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn draws_and_refunds_of_lapsed_units_wait_while_effects_are_paused_and_only_a_draw_on_sale_is_held() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let kept = app.draw(1).await;
    let ended = app.draw(1).await;
    let paused = app.draw(1).await;
    for sale in [&kept, &ended, &paused] {
        user.enter(sale).await.expect(200);
    }
    app.admin.patch(&format!("/v1/vouchers/{paused}"), json!({"paused": true})).await.expect(200);
    user.buy_and_pay(&app.voucher(json!({"valid_until": app.in_secs(600), "refund_on_lapse": true})).await).await;
    app.cli_json(&["effects", "pause"]).await;

    app.advance_clock_and_settle(700).await;

    app.admin.patch(&format!("/v1/vouchers/{ended}"), json!({"ends_at": app.in_secs(-1)})).await.expect(200);
    // The schedulers look for work while this runs.
    app.cli_json(&["verify"]).await;
    assert_eq!([app.count("DrawHeld").await, app.count("OrderRefundRequested").await], [0, 0]);

    app.cli_json(&["effects", "resume"]).await;

    app.wait_for_events("OrderRefundConfirmed", 1).await;
    app.wait_for_events("DrawHeld", 1).await;
    assert_eq!(user.all("/v1/me/entries", "status").await, json!(["entered", "lost", "won"]));
    for sale in [&ended, &paused] {
        assert_eq!(public_draw(&app, sale).await["seed"], Value::Null);
    }

    app.admin.patch(&format!("/v1/vouchers/{paused}"), json!({"paused": false})).await.expect(200);

    app.wait_for_events("DrawHeld", 2).await;
}

#[tokio::test]
async fn a_repeated_request_for_a_draw_gets_its_first_answer_after_entries_have_closed() {
    let app = TestApp::start().await;
    let draw = json!({
        "place_id": app.place().await, "title": "Two teas", "price": 500, "currency": "GBP", "stock": 3,
        "draw": {"closes_at": app.in_secs(600)},
    });
    let open = async |key: &str| app.admin.with("idempotency-key", key).post("/v1/vouchers", draw.clone()).await;
    let sale = open("first").await.id();

    app.advance_clock_and_settle(601).await;

    assert_eq!(open("first").await.id(), sale);
    assert_eq!(open("second").await.outcome(), "422 invalid");
}
