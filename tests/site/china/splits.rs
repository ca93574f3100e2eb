//! Payments that go to a merchant's own account, where the site's commission is split off.

use chrono::TimeDelta;
use plaza_stand_ins::{alipay, wechat};
use serde_json::json;

use super::{ALIPAY_MERCHANT, DAY_SECS, PROVIDERS, Shop, WECHAT_MERCHANT};
use crate::pages::{page, settled_page};
use crate::roles::put;
use crate::statements::month_of;
use crate::support::{each, fields};

#[tokio::test]
async fn each_redemption_splits_off_its_commission_and_a_refund_reverses_it() {
    let shop = Shop::start().await;
    shop.fund_merchant();
    for provider in PROVIDERS {
        let place = shop.merchant_with(1000).await;
        let trade = shop.buy_and_pay(&shop.deal(&place, json!({})).await, 2, provider).await;
        let totals = "earned_amount commission_amount settled_amount outstanding_balance";
        shop.finish_tasks(5).await;
        assert_eq!(shop.split(&trade), [0, 19_880], "{provider}");

        shop.wechat.befall("profitsharing/orders", wechat::Mishap::DoneButFailed);
        shop.alipay.befall("order.settle", alipay::Mishap::DoneButFailed);
        shop.redeem(&trade).await.expect(201);
        shop.finish_tasks(5).await;
        assert_eq!(shop.split(&trade), [1000, 18_880], "{provider}");

        shop.redeem(&trade).await.expect(201);
        shop.finish_tasks(5).await;
        assert_eq!(shop.split(&trade), [2000, 0], "{provider}");
        assert_eq!(fields(&shop.statement(&place).await, totals), json!([20_000, 2000, 18_000, 0]));

        let refund = shop.admin.refund(&trade.order, json!({"amount": 15_005, "even_if_redeemed": true})).await;
        assert!(refund.status < 300, "{refund:?}");
        shop.finish_tasks(5).await;
        assert_eq!((shop.split(&trade), shop.refunded(&trade)), ([499, 0], 15_005), "{provider}");
        assert_eq!(fields(&shop.statement(&place).await, totals), json!([4995, 499, 4496, 0]));
    }
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn an_unused_voucher_is_split_before_the_freeze_ends_and_its_refund_takes_that_back() {
    let shop = Shop::start().await;
    shop.fund_merchant();
    let place = shop.merchant_with(500).await;
    let voucher = shop.deal(&place, json!({})).await;
    let mut trades = Vec::new();
    for provider in PROVIDERS {
        trades.push([shop.buy_and_pay(&voucher, 1, provider).await, shop.buy_and_pay(&voucher, 1, provider).await]);
    }
    // The sessions would end after 30 days without use.
    for (days, split) in [(28, [0, 9940]), (1, [500, 0])] {
        shop.clock.advance(TimeDelta::seconds(days * DAY_SECS));
        shop.finish_tasks(5).await;
        assert!(trades.iter().flatten().all(|trade| shop.split(trade) == split), "after {days} more days");
        shop.buyer.read("/v1/me").await;
    }

    for [used, refunded] in &trades {
        shop.redeem(used).await.expect(201);
        assert!(shop.admin.refund(&refunded.order, json!({})).await.status < 300);
        shop.finish_tasks(5).await;
        assert_eq!([shop.split(used), shop.split(refunded)], [[500, 0], [0, 0]]);
        assert_eq!(shop.refunded(refunded), 10_000);
    }
    assert_eq!(fields(&shop.statement(&place).await, "outstanding_balance unused_balance"), json!([0, 0]));
}

#[tokio::test]
async fn a_split_is_reversed_before_a_whole_refund_even_after_an_outage() {
    let shop = Shop::start().await;
    shop.fund_merchant();
    let trade = shop.buy_and_pay(&shop.deal(&shop.merchant_with(500).await, json!({})).await, 1, "alipay").await;
    shop.redeem(&trade).await.expect(201);
    shop.finish_tasks(5).await;
    shop.cli_json(&["effects", "pause"]).await;
    assert!(shop.admin.refund(&trade.order, json!({"even_if_redeemed": true})).await.status < 300);

    shop.clock.advance(TimeDelta::hours(1));
    let is_pause_shown = async || page(&shop.admin, "/admin").await.2.contains("plaza effects resume");
    assert!(is_pause_shown().await);
    shop.cli_json(&["effects", "resume"]).await;
    assert!(!is_pause_shown().await);
    shop.finish_tasks(120).await;

    assert_eq!((shop.split(&trade), shop.refunded(&trade)), ([0, 0], 10_000));
}

#[tokio::test]
async fn a_commission_that_cannot_be_split_off_is_shown_to_finance_and_the_merchant_still_gets_the_money() {
    let shop = Shop::start().await;
    let place = shop.merchant_with(4000).await;
    let voucher = shop.deal(&place, json!({})).await;
    let trades = [shop.buy_and_pay(&voucher, 1, "wechat").await, shop.buy_and_pay(&voucher, 1, "alipay").await];

    for trade in &trades {
        shop.redeem(trade).await.expect(201);
    }
    shop.finish_tasks(5).await;
    assert!(String::from_utf8(shop.cli(&["doctor"]).await.stdout).unwrap().contains("will be tried again: 2;"));
    assert!(settled_page(&shop, &shop.admin, "/admin").await.contains("refused to split"));
    for hours in [1, 3, 6] {
        shop.clock.advance(TimeDelta::hours(hours));
        shop.finish_tasks(5).await;
    }

    assert_eq!(trades.each_ref().map(|trade| shop.split(trade)), [[0, 0]; 2]);
    let failed = shop.admin.list("/v1/admin/splits/failed", 1).await;
    assert_eq!(each(&failed, "order_id"), json!([trades[1].order, trades[0].order]));
    assert_eq!(each(&failed, "retry_at"), json!([null, null]));
    assert!(!settled_page(&shop, &shop.admin, "/admin").await.contains("refused to split"));
    assert_eq!(shop.metric("plaza_splits_failed_total"), 6.0);
    assert_eq!(shop.statement(&place).await["outstanding_balance"], -8000);
}

#[tokio::test]
async fn a_payment_stays_with_the_account_that_took_it_and_a_token_is_never_shown() {
    let shop = Shop::start().await;
    let place = shop.merchant_with(500).await;
    let voucher = shop.deal(&place, json!({})).await;
    let terms = shop.admin.read(&format!("/v1/places/{place}/commission")).await;
    let token = shop.alipay.account().authorize(ALIPAY_MERCHANT);
    assert_eq!(each(terms["accounts"].as_array().unwrap(), "account"), json!([WECHAT_MERCHANT, ALIPAY_MERCHANT]));
    assert!(!terms.to_string().contains(&token) && !shop.rows("TABLE events").await.contains(&token));

    for provider in PROVIDERS {
        let path = format!("/v1/admin/places/{place}/accounts/{provider}");
        let before = shop.buy_and_pay(&voucher, 1, provider).await;
        assert_eq!(put(&shop.admin, &path, json!({"account": "my shop"})).await.outcome(), "422 invalid");
        shop.admin.delete(&path).await.expect(204);
        let after = shop.buy_and_pay(&voucher, 1, provider).await;

        for trade in [&before, &after] {
            shop.redeem(trade).await.expect(201);
        }
        shop.finish_tasks(5).await;

        assert_eq!([shop.split(&before), shop.split(&after)], [[500, 0], [0, 0]]);
    }
    assert_eq!(shop.statement(&place).await["outstanding_balance"], 2 * 9500);
}

#[tokio::test]
async fn money_in_another_merchants_account_is_owed_by_that_merchant_and_to_the_place_that_redeemed() {
    let shop = Shop::start().await;
    let [head, duplicate] = [shop.merchant_with(500).await, shop.merchant_with(500).await];
    let [branch, kept] = [shop.place_with(500).await, shop.place_with(500).await];
    let chain_of =
        |places: [&String; 2]| shop.admin.post("/v1/chains", json!({"name": "Noodles", "place_ids": places}));
    assert_eq!(chain_of([&branch, &head]).await.outcome(), "409 has_own_account");
    let chain = chain_of([&head, &branch]).await.id();
    let of_branch = shop.buy_and_pay(&shop.deal(&branch, json!({})).await, 2, "wechat").await;
    let of_duplicate = shop.buy_and_pay(&shop.deal(&duplicate, json!({})).await, 1, "wechat").await;
    shop.redeem(&of_branch).await.expect(201);

    assert!(shop.admin.delete(&format!("/v1/chains/{chain}/places/{branch}")).await.status < 300);
    shop.admin.post(&format!("/v1/admin/places/{duplicate}/merge"), json!({ "into_id": kept })).await.expect(200);
    shop.redeem(&of_branch).await.expect(201);
    shop.redeem(&of_duplicate).await.expect(201);
    shop.finish_tasks(5).await;

    let mut statements = Vec::new();
    for place in [&head, &branch, &duplicate, &kept] {
        statements.push(shop.statement(place).await);
    }
    assert_eq!(each(&statements, "earned_amount"), json!([0, 20_000, 0, 10_000]));
    assert_eq!(each(&statements, "outstanding_balance"), json!([-9500, 9500, -9500, 9500]));
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_cancellation_fee_in_the_account_of_a_former_chain_is_owed_to_the_seller() {
    let shop = Shop::start().await;
    shop.fund_merchant();
    let [head, branch] = [shop.merchant_with(500).await, shop.place_with(500).await];
    let chain = shop.admin.post("/v1/chains", json!({"name": "Noodles", "place_ids": [head, branch]})).await.id();
    let deal = shop.deal(&branch, json!({})).await;
    let [early, late] = [shop.buy_and_pay(&deal, 1, "wechat").await, shop.buy_and_pay(&deal, 2, "wechat").await];
    let void = async |order: &str| {
        shop.admin.post(&format!("/v1/orders/{order}/void"), json!({"fee": 2000})).await.expect(200);
    };
    void(&early.order).await;
    shop.redeem(&late).await.expect(201);

    shop.admin.delete(&format!("/v1/chains/{chain}/places/{branch}")).await.expect(204);
    void(&late.order).await;
    shop.finish_tasks(5).await;

    let statements = [shop.statement(&head).await, shop.statement(&branch).await];
    assert_eq!(each(&statements, "earned_amount"), json!([0, 14_000]));
    assert_eq!(each(&statements, "outstanding_balance"), json!([-1900, 1900]));
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_cancellation_fee_after_a_merge_stays_with_the_seller_whose_account_holds_it() {
    let shop = Shop::start().await;
    shop.fund_merchant();
    let [duplicate, kept] = [shop.merchant_with(500).await, shop.place_with(500).await];
    let order = shop.buy_and_pay(&shop.deal(&duplicate, json!({})).await, 1, "alipay").await.order;

    shop.admin.post(&format!("/v1/admin/places/{duplicate}/merge"), json!({ "into_id": kept })).await.expect(200);
    shop.admin.post(&format!("/v1/orders/{order}/void"), json!({"fee": 2000})).await.expect(200);
    shop.finish_tasks(5).await;

    assert_eq!(fields(&shop.statement(&duplicate).await, "earned_amount outstanding_balance"), json!([2000, 0]));
    let of_kept = shop.admin.read(&format!("/v1/places/{kept}/statements/{}", month_of(&shop.clock))).await;
    assert_eq!(of_kept["items"], json!([]));
    shop.cli_json(&["verify"]).await;
}
