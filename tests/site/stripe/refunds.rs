//! Refunds that Stripe fails at, or makes without Plaza.

use chrono::TimeDelta;
use plaza::settings::Role;
use plaza_stand_ins::stripe::Mishap;
use serde_json::json;

use super::Shop;
use crate::support::{eventually, state};

#[tokio::test]
async fn a_refund_is_made_once_though_stripe_fails_or_the_worker_dies_before_its_answer() {
    let shop = Shop::open(&[Role::Commands, Role::Queries], 604_800).await;
    let worker = shop.first_worker().await;
    let (order, _) = shop.paid_order(json!({})).await;
    shop.stripe.befall("refunds", Mishap::DoneButFailed);
    shop.admin.refund(&order, json!({"amount": 100})).await.expect(201);
    shop.until(&order, 1, ("paid", 100)).await;

    let (caller, called) = tokio::sync::oneshot::channel();
    shop.stripe.befall("refunds", Mishap::DoneButSilent(caller));
    shop.admin.refund(&order, json!({"amount": 200})).await.expect(201);
    called.await.unwrap();
    worker.stop().await;
    // By then Stripe has forgotten the key.
    shop.clock.advance(TimeDelta::days(2));
    let _worker = shop.another_node(&[Role::Workers]).await;

    assert_eq!(state(&shop.settled_order(&order).await), ("paid", 300));
    assert_eq!(shop.stripe.account().refunds.len(), 2);
}

#[tokio::test]
async fn a_failure_that_stripe_will_only_repeat_is_left_alone_until_it_has_forgotten_the_key() {
    let shop = Shop::start().await;
    let (order, _) = shop.paid_order(json!({})).await;
    shop.stripe.befall("refunds", Mishap::Failed);
    shop.admin.refund(&order, json!({})).await.expect(201);

    let sleeping =
        format!("SELECT count(*) FROM reactor_work WHERE reactor = 'refunds' AND due_at > '{}'", shop.in_secs(20));
    eventually("it sleeps for longer than in an outage", async || shop.number(&sleeping).await == 1).await;
    shop.clock.advance(TimeDelta::days(2));
    shop.until(&order, 0, ("refunded", 500)).await;
}

#[tokio::test]
async fn what_happens_to_refunds_at_stripe_is_taken_in_with_or_without_a_notice() {
    let shop = Shop::start().await;
    let (order, session) = shop.checkout(json!({"price": 100})).await;
    shop.stripe.account().complete(&session, false).unwrap();
    let [first, second] = [30, 20].map(|amount| shop.stripe.account().refund(&session, amount));
    for event in [&first, &second, &first] {
        shop.deliver(event.clone()).await.expect(200);
    }
    assert_eq!(state(&shop.buyer.order(&order).await), ("paid", 50));

    // Plaza has not heard of this one, and so asks for more than is left.
    shop.stripe.account().refund(&session, 10).unwrap();
    shop.admin.refund(&order, json!({})).await.expect(201);
    let shown = shop.settled_order(&order).await;
    assert_eq!((state(&shown), &shown["refunds"][2]["reason"]), (("paid", 60), &json!("amount_too_large")));

    shop.stripe.account().refunds_are_slow = true;
    shop.admin.refund(&order, json!({})).await.expect(201);
    eventually("it is pending", async || shop.stripe.account().refunds.len() == 4).await;
    let last = shop.stripe.account().refunds.keys().last().unwrap().clone();
    shop.stripe.account().clear_refund(&last, true).unwrap();
    shop.until(&order, 30, ("refunded", 100)).await;

    shop.stripe.account().clear_refund(&last, false).unwrap();
    shop.clock.advance(TimeDelta::days(7));
    shop.until(&order, 0, ("refunded", 60)).await;
    assert_eq!(shop.admin.refund(&order, json!({})).await.expect(201)["amount"], 40);
    shop.cli_json(&["verify"]).await;
}
