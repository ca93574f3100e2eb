//! Splits that the providers have made after the backup that is restored.

use chrono::TimeDelta;
use plaza_stand_ins::{alipay, wechat};
use serde_json::json;

use super::{PROVIDERS, Shop, Trade};
use crate::support::{eventually, fields};

async fn back_up(shop: &Shop) -> String {
    let file = shop.path("site.backup");
    eventually("the bills are planned", async || shop.number("SELECT count(*) FROM provider_bills").await >= 2).await;
    shop.cli_json(&["backup", &file]).await;
    file
}

async fn refund(shop: &Shop, trade: &Trade, amount: i64) {
    let answer = shop.admin.refund(&trade.order, json!({"amount": amount, "even_if_redeemed": true})).await;
    assert!(answer.status < 300, "{answer:?}");
    shop.finish_tasks(5).await;
}

#[tokio::test]
async fn a_restore_names_the_splits_that_it_would_lose() {
    let shop = Shop::start().await;
    let trade = shop.buy_and_pay(&shop.deal(&shop.merchant_with(500).await, json!({})).await, 1, "alipay").await;
    let file = back_up(&shop).await;
    shop.redeem(&trade).await.expect(201);
    shop.finish_tasks(5).await;

    let said = shop.cli_error(&["restore", &file]).await;

    let line = said.lines().find(|line| line.trim_start().starts_with("final")).unwrap_or(&said);
    assert!(line.contains(&format!("order {}  5.00 CNY", trade.order)), "{said}");
}

#[tokio::test]
async fn a_refund_gives_back_the_splits_that_a_restore_has_lost() {
    let shop = Shop::start().await;
    shop.fund_merchant();
    let place = shop.merchant_with(1000).await;
    let voucher = shop.deal(&place, json!({})).await;
    let mut trades = Vec::new();
    for provider in PROVIDERS {
        trades.push([shop.buy_and_pay(&voucher, 2, provider).await, shop.buy_and_pay(&voucher, 1, provider).await]);
    }
    let file = back_up(&shop).await;
    for trade in trades.iter().flat_map(|[of_two, of_one]| [of_two, of_two, of_one]) {
        shop.redeem(trade).await.expect(201);
        shop.finish_tasks(5).await;
    }

    let shop = shop.restored_from(&file).await;
    for [by_plaza, in_dashboard] in &trades {
        assert_eq!([shop.split(by_plaza), shop.split(in_dashboard)], [[2000, 0], [1000, 0]]);
        refund(&shop, by_plaza, 20_000).await;
        assert_eq!((shop.split(by_plaza), shop.refunded(by_plaza)), ([0, 0], 20_000), "{}", by_plaza.provider);
    }
    shop.wechat.account().refund_from_dashboard(&trades[0][1].number, 4000).unwrap();
    shop.alipay.account().refund_in_dashboard(&trades[1][1].number, 4000).unwrap();
    shop.match_bills().await;

    assert_eq!(Vec::from_iter(trades.iter().map(|[_, in_dashboard]| shop.split(in_dashboard))), [[600, 0]; 2]);
    assert_eq!(fields(&shop.statement(&place).await, "outstanding_balance unused_balance"), json!([0, 12_000]));
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_restored_site_collects_each_commission_once_after_lost_failures_and_reversals() {
    let shop = Shop::start().await;
    shop.fund_merchant();
    let place = shop.merchant_with(1000).await;
    let voucher = shop.deal(&place, json!({})).await;
    let trades = [shop.buy_and_pay(&voucher, 3, "wechat").await, shop.buy_and_pay(&voucher, 3, "alipay").await];
    let mut codes = Vec::new();
    for trade in &trades {
        codes.push(shop.buyer.order(&trade.order).await["redemption_code"].as_str().unwrap().to_owned());
    }
    let file = back_up(&shop).await;
    shop.clock.advance(TimeDelta::minutes(5));
    shop.wechat.befall("profitsharing/orders", wechat::Mishap::Refused("NO_AUTH"));
    shop.alipay.befall("order.settle", alipay::Mishap::Refused("ACQ.TRADE_SETTLE_ERROR"));
    for wait in [TimeDelta::zero(), TimeDelta::hours(1)] {
        shop.clock.advance(wait);
        for code in &codes {
            shop.admin.redeem(code).await.expect(201);
        }
        shop.finish_tasks(5).await;
    }
    assert_eq!(shop.metric("plaza_splits_failed_total"), 2.0);
    for trade in &trades {
        refund(&shop, trade, 15_000).await;
        assert_eq!(shop.split(trade), [1500, 0], "{}", trade.provider);
    }

    let shop = shop.restored_from(&file).await;
    for code in &codes {
        shop.admin.redeem(code).await.expect(201);
    }
    shop.finish_tasks(5).await;
    assert_eq!(trades.each_ref().map(|trade| shop.split(trade)), [[1500, 0]; 2]);
    shop.match_bills().await;

    assert_eq!(trades.each_ref().map(|trade| shop.split(trade)), [[1500, 0]; 2]);
    assert_eq!(fields(&shop.statement(&place).await, "refunded_amount outstanding_balance"), json!([30_000, 0]));
    assert!(shop.admin.list("/v1/admin/splits/failed", 10).await.is_empty());
    shop.cli_json(&["verify"]).await;
}
