//! Whatever happens in whatever order, the statements account for every fen that the providers have.

use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza_stand_ins::wechat::RefundState;
use plaza_stand_ins::{alipay, wechat};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{ALIPAY_MERCHANT, News, PROVIDERS, Shop, Trade, WECHAT_MERCHANT};
use crate::statements::month_of;

const ORDERS: u64 = 40;
const STEPS_IN_A_ROUND: usize = 12;
const FUNDS: i64 = 10_000_000;

/// One order and all that happens to it. Many of these run at once, and share the clock.
struct Life {
    random: StdRng,
    order: String,
    trades: Vec<Trade>,
    news: Vec<News>,
}

impl Life {
    async fn begin(shop: &Shop, vouchers: &[String], seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let order = shop.buyer.try_buy_units(vouchers.choose(&mut random).unwrap(), random.random_range(1..=3)).await;
        Self { random, order: order.id(), trades: Vec::new(), news: Vec::new() }
    }

    async fn round(&mut self, shop: &Shop) {
        for _ in 0..STEPS_IN_A_ROUND {
            self.step(shop).await;
        }
    }

    async fn step(&mut self, shop: &Shop) {
        let Self { random, order, trades, news } = self;
        let yes = random.random_ratio(2, 3);
        let answer = match if trades.is_empty() { 0 } else { random.random_range(0..20) } {
            0..2 => match shop.try_open(order, PROVIDERS.choose(random).unwrap()).await {
                Ok(trade) => return trades.push(trade),
                Err(refusal) => refusal,
            },
            2..6 => return news.extend(shop.pay(trades.choose(random).unwrap())),
            // A callback comes any number of times, or never.
            6..10 if !news.is_empty() => shop.deliver(news.choose(random).unwrap()).await,
            10..12 => {
                let amount = yes.then(|| random.random_range(1..2000));
                shop.admin.refund(order, json!({"amount": amount, "even_if_redeemed": true})).await
            }
            12 => shop.buyer.refund(order, json!({"quantity": 1})).await,
            13 if yes => shop.admin.delete(&format!("/v1/redemptions/{order}")).await,
            13 => shop.buyer.cancel(order).await,
            14..18 => {
                let read = shop.buyer.get(&format!("/v1/orders/{order}")).await;
                shop.admin.redeem(read.body["redemption_code"].as_str().unwrap_or_default()).await
            }
            18 => return lose_an_answer(shop, random),
            _ => return shop.clock.advance(TimeDelta::seconds(1)),
        };
        // On a busy machine a request may be sent away, which is no fault.
        assert!(answer.status < 500 || answer.status == 503, "{answer:?}");
    }
}

fn lose_an_answer(shop: &Shop, random: &mut StdRng) {
    match random.random_range(0..8) {
        0 => shop.wechat.befall("refunds", wechat::Mishap::DoneButFailed),
        1 => shop.wechat.befall("orders", wechat::Mishap::DoneButFailed),
        2 => shop.alipay.befall("trade.refund", alipay::Mishap::DoneButFailed),
        3 => shop.alipay.befall("order.settle", alipay::Mishap::DoneButFailed),
        _ => {}
    }
}

fn sum<'a>(items: impl IntoIterator<Item = &'a Value>, field: &str) -> i64 {
    items.into_iter().map(|item| item[field].as_i64().unwrap()).sum()
}

#[tokio::test]
async fn the_money_received_is_refunds_commission_shares_and_unused_and_equals_the_bills() {
    let shop = Shop::start().await;
    shop.wechat.account().available.extend([WECHAT_MERCHANT, wechat::MCH_ID].map(|id| (id.to_owned(), FUNDS)));
    [ALIPAY_MERCHANT, alipay::SELLER_ID].into_iter().for_each(|id| shop.alipay.account().deposit(id, FUNDS));
    let places = [shop.place_with(777).await, shop.merchant_with(1234).await];
    let mut vouchers = Vec::new();
    for (place, price, secs) in [(0, 3333, 900), (1, 1999, 900), (1, 4567, 900), (1, 101, 30)] {
        let terms = json!({"price": price, "pay_within_secs": secs, "refundable": true});
        vouchers.push(shop.deal(&places[place], terms).await);
    }
    let mut lives = join_all((0..ORDERS).map(|seed| Life::begin(&shop, &vouchers, seed))).await;

    join_all(lives.iter_mut().map(|life| life.round(&shop))).await;
    let shop = shop.restart_with(&["--payments=alipay,wechat"]).await;
    join_all(lives.iter_mut().map(|life| life.round(&shop))).await;
    shop.clock.advance(TimeDelta::seconds(1500));
    shop.finish_tasks(10).await;
    shop.match_bills().await;
    join_all(lives.iter_mut().map(|life| life.round(&shop))).await;
    shop.clock.advance(TimeDelta::seconds(1500));
    shop.finish_tasks(10).await;
    shop.match_bills().await;

    let [paid, refunded, fees] = {
        let (wechat, alipay) = (shop.wechat.account(), shop.alipay.account());
        let total = |amount: fn(&alipay::Trade) -> i64| alipay.trades.values().map(amount).sum::<i64>();
        [
            wechat.paid() + total(|trade| trade.kept() + trade.refunded()),
            wechat.refunded(RefundState::Success) + total(alipay::Trade::refunded),
            wechat.fees() + total(alipay::Trade::fee),
        ]
    };
    let statements = shop.admin.list(&format!("/v1/admin/statements/{}/places", month_of(&shop.clock)), 1).await;
    let bills = shop.admin.list("/v1/admin/bills", 100).await;
    for items in [&statements, &bills] {
        assert_eq!(["paid_amount", "refunded_amount", "fee_amount"].map(|it| sum(items, it)), [paid, refunded, fees]);
    }
    let parts = ["refunded_amount", "commission_amount", "fee_amount", "payable_amount", "unused_amount"];
    assert_eq!(parts.map(|it| sum(&statements, it)).into_iter().sum::<i64>(), paid);
    assert_eq!(shop.differences().await, [] as [Value; 0]);

    // The site holds its commission on each of the merchant's orders, and may keep what it has split off for a unit that
    // can still be used. If a split has failed, finance is told, and the statement shows the difference.
    let path = format!("/v1/places/{}/statements/{}/orders", places[1], month_of(&shop.clock));
    let lines = shop.admin.list(&path, 7).await;
    let failed = shop.admin.list("/v1/admin/splits/failed", 100).await;
    for line in &lines {
        let life = lives.iter().find(|life| line["order_id"] == life.order).unwrap();
        let held: i64 = life.trades.iter().map(|trade| shop.split(trade)[0]).sum();
        let amount = |field| sum([line], field);
        let most = (amount("earned_amount") + amount("unused_amount")) * 1234 / 10_000;
        let excess = held - held.clamp(amount("commission_amount"), most);
        assert_eq!(amount("payable_amount") - amount("settled_amount"), excess, "the site holds {held} of {line}");
        assert!(excess == 0 || failed.iter().any(|it| it["order_id"] == life.order), "the site holds {held} of {line}");
    }
    assert!(failed.len() < lines.len() / 2, "{failed:?}");
    let statement = statements.iter().find(|statement| statement["place_id"] == places[1]).unwrap();
    assert_eq!(sum(&lines, "commission_amount"), statement["commission_amount"]);
    for kind in ["OrderSurplusReceived", "OrderRefunded", "OrderRedeemed", "OrderExpired", "OrderSplitMade"] {
        assert!(shop.count(kind).await > 0, "the steps never led to an {kind}");
    }
    shop.cli_json(&["verify"]).await;
}
