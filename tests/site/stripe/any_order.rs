//! Whatever happens in whatever order, Plaza's books end as Stripe's.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza::settings::Role;
use plaza_stand_ins::stripe::Mishap;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Shop, session};
use crate::support::eventually;

const ORDERS: u64 = 60;
const STEPS: usize = 24;

/// Many of these run at once, and share the clock. Gives the order.
async fn live(shop: &Shop, vouchers: &[String], seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let order = shop.buyer.buy(vouchers.choose(&mut random).unwrap()).await;
    let mut sessions = Vec::<String>::new();
    let mut events = Vec::<Value>::new();
    for _ in 0..STEPS {
        let one = sessions.choose(&mut random).cloned().unwrap_or_default();
        let yes = random.random_ratio(2, 3);
        let answer = match if sessions.is_empty() { 0 } else { random.random_range(0..20) } {
            0 => {
                let started = shop.buyer.try_start_payment(&order).await;
                sessions.push(if started.status == 201 { session(started) } else { one });
                continue;
            }
            kind @ 1..8 => {
                let mut account = shop.stripe.account();
                let refund = events
                    .choose(&mut random)
                    .and_then(|event| event["data"]["object"]["id"].as_str())
                    .unwrap_or_default();
                let event = match kind {
                    1..4 => account.complete(&one, !yes),
                    4 => account.clear(&one, yes),
                    5 => account.refund(&one, random.random_range(1..300)),
                    _ => account.clear_refund(refund, yes),
                };
                account.refunds_are_slow = !yes;
                events.extend(event);
                continue;
            }
            // Each comes any number of times, in any order.
            8..13 if !events.is_empty() => shop.deliver(events.choose(&mut random).cloned()).await,
            13..15 => shop.admin.refund(&order, json!({"amount": yes.then(|| random.random_range(1..300))})).await,
            15 => shop.buyer.refund(&order, json!({})).await,
            16 if yes => shop.admin.delete(&format!("/v1/redemptions/{order}")).await,
            16 => shop.buyer.cancel(&order).await,
            17..19 => {
                // On a busy machine, sixty buyers can outrun the read model for longer than a query waits.
                let path = format!("/v1/orders/{order}");
                let read = loop {
                    let read = shop.buyer.get(&path).await;
                    if read.outcome() != "503 catching_up" {
                        break read.expect(200);
                    }
                };
                shop.admin.redeem(read["redemption_code"].as_str().unwrap_or_default()).await
            }
            _ => {
                shop.clock.advance(TimeDelta::seconds(3));
                if random.random_ratio(1, 10) {
                    shop.stripe.befall("refunds", if yes { Mishap::DoneButFailed } else { Mishap::RateLimited });
                }
                continue;
            }
        };
        assert!(answer.status < 500, "seed {seed}: {answer:?}");
    }
    order
}

#[tokio::test]
async fn the_books_equal_stripes_to_the_minor_unit() {
    let shop = Shop::open(&Role::ALL, 100).await;
    let mut vouchers = Vec::new();
    for (currency, secs) in [("GBP", 40), ("GBP", 900), ("JPY", 100), ("JPY", 900)] {
        let voucher = json!({"currency": currency, "pay_within_secs": secs, "stock": ORDERS, "per_user_limit": ORDERS, "refundable": true});
        vouchers.push(shop.voucher(voucher).await);
    }

    let orders = join_all((0..ORDERS).map(|seed| live(&shop, &vouchers, seed))).await;

    eventually("nothing is open at either end", async || {
        {
            let mut account = shop.stripe.account();
            for (number, id) in
                Vec::from_iter(account.sessions.keys().chain(account.refunds.keys()).cloned()).iter().enumerate()
            {
                account.clear(id, number % 4 > 0);
                if account.refunds.get(id).is_some_and(|refund| refund["status"] == "pending") {
                    account.clear_refund(id, number % 4 > 0);
                }
            }
        }
        shop.clock.advance(TimeDelta::seconds(600));
        shop.number(
            "SELECT (SELECT count(*) FROM reactor_work) + (SELECT count(*) FROM orders WHERE status = 'pending')",
        )
        .await
            == 0
    })
    .await;
    let swept = format!("SELECT count(*) FROM provider_sweeps WHERE swept_at > '{}'", shop.in_secs(0));
    shop.clock.advance(TimeDelta::seconds(100));
    eventually("it has swept", async || shop.number(&swept).await == 1).await;
    shop.settle().await;

    let admin = shop.admin.with("plaza-position", shop.head().await);
    let ledger = shop.stripe.account().ledger();
    let mut stripes = BTreeMap::<String, [i64; 2]>::new();
    let mut own = BTreeMap::<String, [i64; 2]>::new();
    let mut redeemed = 0;
    let add = |sums: &mut BTreeMap<String, [i64; 2]>, currency: &str, more: [i64; 2]| {
        sums.entry(currency.to_owned()).or_default().iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    };
    ledger.iter().for_each(|((_, currency), sums)| add(&mut stripes, currency, *sums));
    for line in admin.list("/v1/admin/books", 100).await {
        add(
            &mut own,
            line["currency"].as_str().unwrap(),
            ["paid", "refunded"].map(|name| line[name]["amount"].as_i64().unwrap()),
        );
        redeemed += line["redeemed"]["count"].as_i64().unwrap();
    }
    assert_eq!(own, stripes);
    for id in orders {
        let order = admin.order(&id).await;
        let [_, refunded] =
            ledger.get(&(id, order["currency"].as_str().unwrap().to_owned())).copied().unwrap_or_default();
        assert_eq!(order["refunded_amount"], refunded, "{order}");
        redeemed -= i64::from(order["redeemed_at"].is_string());
    }
    assert_eq!(redeemed, 0);
    for kind in [
        "OrderSurplusReceived",
        "OrderPaymentDelayed",
        "OrderRefundFailed",
        "OrderRefunded",
        "OrderRedeemed",
        "OrderExpired",
    ] {
        assert!(shop.count(kind).await > 0, "the steps never led to an {kind}");
    }
    shop.cli_json(&["verify"]).await;
}
