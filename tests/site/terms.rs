//! An order keeps what it was bought on, whatever becomes of its voucher and its place.

use serde_json::{Value, json};

use crate::support::{TestApp, each, state};

#[tokio::test]
async fn a_new_title_changes_no_order_notification_or_redemption_from_before_it() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({})).await;
    let buyer = app.user().await;
    let (_, code) = buyer.buy_and_pay(&sale).await;
    let pending = buyer.buy(&sale).await;

    app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"title": "One tea"})).await.expect(200);
    buyer.confirm(&buyer.start_payment(&pending).await).await;
    buyer.buy_and_pay(&sale).await;

    assert_eq!(buyer.all("/v1/me/orders", "title").await, json!(["One tea", "Two teas", "Two teas"]));
    assert_eq!(buyer.all("/v1/me/notifications", "title").await, json!(["One tea", "Two teas", "Two teas"]));
    assert_eq!(app.admin.redeem(&code).await.expect(201)["title"], "Two teas");
    assert!(!app.rows("SELECT payload FROM events WHERE aggregate_type = 'order'").await.contains("tea"));
}

#[tokio::test]
async fn terms_that_the_buyer_has_not_seen_are_not_bought() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(5).await;
    let buyer = app.user().await;
    let path = format!("/v1/vouchers/{sale}");
    let mut versions = Vec::new();
    for change in [
        json!({"stock": 9, "pay_within_secs": 60}),
        json!({"price": 600}),
        json!({"refundable": true}),
        json!({"valid_until": app.in_secs(9000)}),
        json!({"title": "One tea"}),
        json!({"title": "One tea"}),
    ] {
        app.admin.patch(&path, change).await.expect(200);
        versions.push(buyer.read(&path).await["terms_version"].take());
    }
    assert_eq!(versions, [1, 2, 3, 4, 5, 5]);

    let buy = async |version: u32| buyer.post(&format!("{path}/orders"), json!({ "terms_version": version })).await;
    assert_eq!((buy(4).await.outcome(), buyer.remaining(&sale).await), ("409 terms_changed".into(), json!(9)));
    assert_eq!(buyer.order(&buy(5).await.id()).await["terms_version"], 5);
}

#[tokio::test]
async fn closing_a_place_ends_its_pending_orders_and_tells_its_owner_and_the_admins_what_is_outstanding() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let clerk = app.staff_of(&place, "staff").await;
    let sale = app.voucher(json!({"place_id": place, "stock": 9, "per_user_limit": 9})).await;
    let buyer = app.user().await;
    let (unused, _) = buyer.buy_and_pay(&sale).await;
    clerk.redeem(&buyer.buy_and_pay(&sale).await.1).await.expect(201);
    let idle = buyer.buy(&sale).await;
    let paying = buyer.buy(&sale).await;
    let payment = buyer.start_payment(&paying).await;

    owner.delete(&format!("/v1/places/{place}")).await.expect(204);
    assert_eq!(buyer.try_start_payment(&idle).await.outcome(), "409 order_cancelled");
    buyer.confirm(&payment).await;

    crate::support::eventually("it is reported", async || app.count("ClosureReported").await == 1).await;
    assert_eq!(state(&app.settled_order(&paying).await), ("cancelled", 500));
    assert_eq!(state(&app.settled_order(&idle).await), ("cancelled", 0));
    for (who, expected) in [(&owner, json!([[1, 500]])), (&app.admin, json!([[1, 500]])), (&clerk, json!([]))] {
        let told = who.with("plaza-position", app.head().await).list("/v1/me/notifications", 20).await;
        assert_eq!(Value::from_iter(told.iter().map(|it| json!([it["count"], it["amount"]]))), expected);
    }
    let outstanding = format!("/v1/places/{place}/orders/unused");
    assert_eq!(each(&owner.list(&outstanding, 20).await, "id"), json!([unused]));
    assert_eq!(buyer.get(&outstanding).await.status, 403);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_closed_place_takes_no_money_even_before_a_worker_has_cancelled_its_orders() {
    let app = TestApp::with(&[plaza::settings::Role::Commands], &[]).await;
    let place = app.place().await;
    let buyer = app.user().await;
    let order = buyer.buy(&app.voucher(json!({ "place_id": place })).await).await;
    let payment = buyer.start_payment(&order).await;

    app.admin.delete(&format!("/v1/places/{place}")).await.expect(204);

    assert_eq!(buyer.try_start_payment(&order).await.outcome(), "409 order_cancelled");
    buyer.confirm(&payment).await;
    assert_eq!([app.count("OrderPaid").await, app.count("OrderRefundRequested").await], [0, 1]);
}
