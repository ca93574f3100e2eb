//! The waiting list of a sold-out sale.

use futures_util::future::{join, join_all};
use plaza::settings::Role;
use serde_json::json;

use super::statuses;
use crate::support::{TestApp, each, fields, tally};

#[tokio::test]
async fn however_a_unit_is_freed_it_goes_to_the_first_who_waits_in_the_same_commit() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"stock": 5, "per_user_limit": 5, "refundable": true})).await;
    let path = format!("/v1/vouchers/{sale}");
    let buyer = app.user().await;
    let waiting = app.users(9).await;
    let (paid, _) = buyer.buy_units_and_pay(&sale, 3).await;
    let cancelled = buyer.buy(&sale).await;
    assert_eq!(waiting[0].enter(&sale).await.outcome(), "409 not_sold_out");
    buyer.buy(&sale).await;
    assert_eq!(buyer.enter(&sale).await.outcome(), "409 limit_reached");
    for user in waiting.iter().chain(&waiting[..1]) {
        assert_eq!(user.enter(&sale).await.expect(200)["status"], "waiting");
    }
    assert_eq!(
        fields(&waiting[8].entry(&sale).await, "title status ahead ticket"),
        json!(["Two teas", "waiting", 8, null])
    );
    let assert_served = async |count: usize| {
        let expected = [vec!["won"; count], vec!["waiting"; 9 - count]].concat();
        assert_eq!(statuses(&waiting, &sale).await, json!(expected));
        assert_eq!(fields(&app.anyone.read(&path).await, "remaining waiting"), json!([0, 9 - count]));
    };
    assert_served(0).await;

    app.admin.patch(&path, json!({"price": 600, "pay_within_secs": 3600})).await.expect(200);
    for _ in 0..2 {
        buyer.cancel(&cancelled).await.expect(200);
    }
    assert_served(1).await;
    let won = waiting[0].order(&waiting[0].won_order(&sale).await).await;
    assert_eq!(fields(&won, "status awarded amount"), json!(["pending", "waiting_list", 600]));
    assert_eq!(waiting[0].all("/v1/me/notifications", "type").await, json!(["order_won"]));
    app.advance_clock_and_settle(900).await;
    app.catch_up().await;
    assert_served(2).await;
    buyer.refund(&paid, json!({"quantity": 1})).await.expect(201);
    assert_served(3).await;
    app.admin.post(&format!("/v1/orders/{paid}/void"), json!({"fee": 0})).await.expect(200);
    assert_served(5).await;
    app.admin.post(&format!("{path}/stock"), json!({"quantity": 1})).await.expect(200);
    assert_served(6).await;
    app.admin.patch(&path, json!({"stock": 7})).await.expect(200);
    assert_served(7).await;

    // A paused sale keeps its free units for those who wait.
    app.admin.patch(&path, json!({"paused": true})).await.expect(200);
    waiting[0].cancel(won["id"].as_str().unwrap()).await.expect(200);
    assert_eq!(statuses(&waiting[7..], &sale).await, json!(["waiting", "waiting"]));
    assert_eq!(buyer.enter(&sale).await.outcome(), "409 paused");
    app.admin.patch(&path, json!({"paused": false})).await.expect(200);
    assert_served(8).await;

    assert_eq!(waiting[8].entry(&sale).await["ahead"], 0);
    let awarded_alone = "SELECT count(*) FROM events award WHERE payload->>'awarded' = 'true' AND NOT EXISTS (
        SELECT FROM events WHERE commit_id = award.commit_id AND position < award.position
                             AND event_type NOT IN ('StockReserved', 'OrderPlaced'))";
    assert_eq!(app.number(awarded_alone).await, 0);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn no_passer_by_gets_a_freed_unit_even_when_more_are_freed_than_one_commit_hands_out() {
    let app = TestApp::start().await;
    let other = app.another_node(&[Role::Commands]).await;
    let sale = app.flash_sale(4).await;
    let buyers = app.users(4).await;
    let waiting = app.users(510).await;
    let passers_by = Vec::from_iter(app.users(8).await.iter().map(|user| user.via(&other.public_url)));
    let orders = join_all(buyers.iter().map(|buyer| buyer.buy(&sale))).await;
    for user in &waiting[..5] {
        user.enter(&sale).await.expect(200);
    }
    for some in waiting[5..].chunks(101) {
        assert_eq!(tally(&join_all(some.iter().map(|user| user.enter(&sale))).await), "200: 101");
    }
    let rush = || join_all(passers_by.iter().map(|user| user.try_buy(&sale)));

    let cancellations = join_all(buyers.iter().zip(&orders).map(|(buyer, order)| buyer.cancel(order)));
    let (cancellations, attempts) = join(cancellations, rush()).await;

    assert_eq!([tally(&cancellations), tally(&attempts)], ["200: 4", "409 sold_out: 8"]);
    assert_eq!(statuses(&waiting[..5], &sale).await, json!(["won", "won", "won", "won", "waiting"]));

    app.admin.post(&format!("/v1/vouchers/{sale}/stock"), json!({"quantity": 506})).await.expect(200);

    assert_eq!(tally(&rush().await), "409 sold_out: 8");
    app.wait_for_events("OrderPlaced", 514).await;
    assert_eq!(app.number("SELECT count(DISTINCT user_id) FROM orders WHERE status = 'pending'").await, 510);
    assert_eq!(fields(&app.anyone.read(&format!("/v1/vouchers/{sale}")).await, "remaining waiting"), json!([0, 0]));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn whoever_leaves_a_waiting_list_loses_their_turn_and_everyone_loses_when_the_sale_ends() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"stock": 1, "ends_at": app.in_secs(600)})).await;
    let closing = app.place().await;
    let at_closing_place = app.voucher(json!({"place_id": closing, "stock": 0})).await;
    let [buyer, returner, leaver, stayer] = app.people(["Buyer", "Returner", "Leaver", "Stayer"]).await;
    let order = buyer.buy(&sale).await;
    for user in [&returner, &leaver, &stayer] {
        user.enter(&sale).await.expect(200);
    }
    assert_eq!(buyer.enter(&app.voucher(json!({})).await).await.outcome(), "409 not_sold_out");
    assert_eq!(buyer.enter(&closing).await.outcome(), "404 not_found");

    returner.withdraw(&sale).await;
    assert_eq!(returner.list("/v1/me/entries", 5).await.len(), 0);
    returner.enter(&sale).await.expect(200);
    assert_eq!(returner.entry(&sale).await["ahead"], 2);
    leaver.delete("/v1/me").await.expect(204);
    app.wait_for_events("EntryWithdrawn", 2).await;
    assert_eq!(returner.entry(&sale).await["ahead"], 1);
    buyer.cancel(&order).await.expect(200);

    // Withdrawing after a win changes nothing: the winner cancels the order instead.
    stayer.withdraw(&sale).await;
    assert_eq!(statuses([&stayer, &returner], &sale).await, json!(["won", "waiting"]));
    assert_eq!(stayer.enter(&sale).await.outcome(), "409 limit_reached");

    returner.enter(&at_closing_place).await.expect(200);
    app.admin.delete(&format!("/v1/places/{closing}")).await.expect(204);
    app.advance_clock_and_settle(900).await;
    app.catch_up().await;
    let entries = returner.list("/v1/me/entries", 1).await;
    assert_eq!(each(&entries, "voucher_id"), json!([at_closing_place, sale]));
    assert_eq!(each(&entries, "status"), json!(["lost", "lost"]));
    assert_eq!((buyer.enter(&sale).await.outcome().as_str(), app.count("OrderPlaced").await), ("409 ended", 2));
    app.cli_json(&["verify"]).await;
}
