//! Money that has not reached its buyer, money that a bank has taken back, and Stripe's test mode.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{Shop, WEBHOOK_SECRET};
use crate::support::{each, eventually, state};

impl Shop {
    /// Refunds all of a new order, and has the bank turn that down after it was confirmed.
    async fn bounced_refund(&self) -> String {
        let (order, _) = self.paid_order(json!({})).await;
        self.admin.refund(&order, json!({})).await.expect(201);
        self.settle().await;
        let refund = self.stripe.account().refunds.keys().last().unwrap().clone();
        let failed = self.stripe.account().clear_refund(&refund, false);
        self.deliver(failed).await.expect(200);
        order
    }
}

#[tokio::test]
async fn a_refund_that_fails_after_its_confirmation_is_shown_as_owed_to_everyone_until_it_is_returned() {
    let shop = Shop::start().await;
    let retried = shop.bounced_refund().await;
    let in_cash = shop.bounced_refund().await;

    let shown = shop.buyer.order(&retried).await;
    assert_eq!(json!([shown["owed_amount"], shown["refund_retry_at"]]), json!([500, null]));
    let place = shown["place_id"].as_str().unwrap();
    let clerk = shop.staff_of(place, "staff").await;
    assert_eq!(clerk.all(&format!("/v1/places/{place}/orders/owed"), "id").await, json!([retried]));
    assert_eq!(shop.admin.all("/v1/admin/orders/owed", "id").await, json!([in_cash, retried]));
    assert_eq!(shop.balance().await, "earned 0, unused 0, owed 1000, disputed 0");
    assert!(String::from_utf8(shop.cli(&["doctor"]).await.stdout).unwrap().contains("money owing: 2;"));

    let retry = format!("/v1/orders/{retried}/refunds/retry");
    assert_eq!(shop.buyer.post(&retry, json!({})).await.status, 403);
    assert_eq!(clerk.post(&format!("/v1/orders/{retried}/refunds/settle"), json!({})).await.status, 403);
    tokio::join!(clerk.post(&retry, json!({})), clerk.post(&retry, json!({})));
    shop.admin.post(&format!("/v1/orders/{in_cash}/refunds/settle"), json!({})).await.expect(200);

    for (order, origin) in [(&retried, "retry"), (&in_cash, "outside")] {
        let shown = shop.settled_order(order).await;
        assert_eq!(
            (state(&shown), each(shown["refunds"].as_array().unwrap(), "origin")),
            (("refunded", 500), json!(["staff", origin]))
        );
    }
    assert_eq!(
        (shop.admin.all("/v1/admin/orders/owed", "id").await, shop.stripe.account().refunds.len()),
        (json!([]), 3)
    );
    assert_eq!(clerk.post(&retry, json!({})).await.outcome(), "409 nothing_owed");
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_payment_in_the_wrong_currency_is_owed_in_that_currency_when_its_refund_fails() {
    let shop = Shop::start().await;
    let (order, session) = shop.checkout(json!({})).await;
    shop.stripe.account().sessions.get_mut(&session).unwrap()["currency"] = json!("usd");
    let completed = shop.stripe.account().complete(&session, false);
    shop.deliver(completed).await.expect(200);
    shop.settle().await;

    let refund = shop.stripe.account().refunds.keys().last().unwrap().clone();
    let failed = shop.stripe.account().clear_refund(&refund, false);
    shop.deliver(failed).await.expect(200);

    let shown = shop.settled_order(&order).await;
    assert_eq!(shown["owed"], json!([{"amount": 500, "failed_amount": 500, "currency": "USD"}]));
    assert_eq!(json!([shown["owed_amount"], shown["unrefunded_amount"]]), json!([0, 500]));
}

#[tokio::test]
async fn a_refund_that_failed_for_lack_of_funds_is_made_again_without_anyone_asking() {
    let shop = Shop::start().await;
    shop.stripe.account().refunds_fail_for = Some("insufficient_funds");
    let order = shop.bounced_refund().await;
    assert_ne!(shop.buyer.order(&order).await["refund_retry_at"], Value::Null);

    shop.clock.advance(TimeDelta::hours(1));

    eventually("it is returned", async || shop.buyer.order(&order).await["owed_amount"] == 0).await;
    assert_eq!((state(&shop.buyer.order(&order).await), shop.stripe.account().refunds.len()), (("refunded", 500), 2));
}

#[tokio::test]
async fn a_disputed_voucher_is_refused_and_in_the_books_whatever_order_the_notices_come_in() {
    let shop = Shop::start().await;
    let (order, session) = shop.paid_order(json!({})).await;
    let code = shop.buyer.order(&order).await["redemption_code"].as_str().unwrap().to_owned();
    let [inquiry, open, won] = ["warning_needs_response", "needs_response", "won"]
        .map(|status| shop.stripe.account().dispute(&session, status));

    shop.deliver(inquiry.clone()).await.expect(200);
    assert_eq!(shop.admin.redeem(&code).await.outcome(), "409 disputed");
    for event in [&open, &inquiry, &open] {
        shop.deliver(event.clone()).await.expect(200);
    }
    assert_eq!(shop.balance().await, "earned 0, unused 0, owed 0, disputed 500");
    assert_eq!(shop.admin.refund(&order, json!({})).await.outcome(), "409 disputed");

    for event in [won, open] {
        shop.deliver(event).await.expect(200);
    }
    shop.admin.redeem(&code).await.expect(201);
    assert_eq!(shop.balance().await, "earned 500, unused 0, owed 0, disputed 0");
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn orders_of_the_test_mode_become_tests_when_the_key_is_live() {
    let shop = Shop::start().await;
    let (order, _) = shop.paid_order(json!({})).await;
    let placed = shop.settled_order(&order).await;
    assert_eq!(placed["test"], false);
    shop.admin.redeem(shop.buyer.order(&order).await["redemption_code"].as_str().unwrap()).await.expect(201);
    let review = shop.buyer.review(placed["place_id"].as_str().unwrap(), 5).await;
    assert_eq!(shop.anyone.get_post(&review).await.body["verified"], true);
    let Shop { app, stripe, url, .. } = shop;
    stripe.account().is_live = true;

    let [api, secret] = [format!("--stripe-url={url}"), format!("--stripe-webhook-secrets={WEBHOOK_SECRET}")];
    let app = app.restart_with(&["--payments=stripe", "--stripe-key=sk_live_1", &api, &secret]).await;
    let shop = Shop { buyer: app.user().await, app, stripe, url };
    let (real, _) = shop.paid_order(json!({})).await;

    assert_eq!(
        [shop.settled_order(&order).await["test"].take(), shop.settled_order(&real).await["test"].take()],
        [true, false]
    );
    shop.catch_up().await;
    assert_eq!(shop.anyone.get_post(&review).await.body["verified"], false);
    assert_eq!(shop.balance().await, "earned 0, unused 500, owed 0, disputed 0");
}
