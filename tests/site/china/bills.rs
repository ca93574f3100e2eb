//! The providers' daily bills, matched with the log.

use plaza_payments::china::in_beijing;
use serde_json::{Value, json};

use super::{PROVIDERS, Shop};
use crate::support::{each, eventually, fields, state};

fn kinds(differences: &[Value]) -> String {
    let mut kinds = Vec::from_iter(differences.iter().map(|it| format!("{} {}", it["provider"], it["kind"])));
    kinds.sort();
    kinds.join(", ").replace('"', "")
}

#[tokio::test]
async fn bills_that_agree_with_the_log_book_their_fees_once_and_raise_nothing() {
    let shop = Shop::start().await;
    let today = in_beijing(shop.clock.now()).date_naive();
    let places = [shop.place_with(500).await, shop.merchant_with(500).await];
    for place in &places {
        let voucher = shop.deal(place, json!({})).await;
        for provider in PROVIDERS {
            let trade = shop.buy_and_pay(&voucher, 2, provider).await;
            assert!(shop.admin.refund(&trade.order, json!({"quantity": 1})).await.status < 300);
            shop.finish_tasks(5).await;
            shop.redeem(&trade).await.expect(201);
        }
    }
    shop.finish_tasks(5).await;

    shop.match_bills().await;
    for provider in PROVIDERS {
        shop.admin.post("/v1/admin/bills", json!({"provider": provider, "day": today})).await.expect(202);
    }
    shop.wait_for_bills_of(today).await;

    assert_eq!(shop.differences().await, [] as [Value; 0]);
    let totals = "earned_amount commission_amount fee_amount payable_amount outstanding_balance";
    assert_eq!(fields(&shop.statement(&places[0]).await, totals), json!([20_000, 1000, 120, 18_880, 18_880]));
    assert_eq!(fields(&shop.statement(&places[1]).await, totals), json!([20_000, 1000, 120, 18_880, 0]));
    let mut bills = shop.admin.list("/v1/admin/bills", 2).await;
    bills.retain(|bill| bill["day"] == json!(today));
    assert_eq!(each(&bills, "provider"), json!(["wechat", "alipay", "alipay"]));
    let sums = "status line_count paid_amount refunded_amount fee_amount";
    assert_eq!(fields(&bills[0], sums), json!(["matched", 4, 40_000, 20_000, 120]));
    let too_early = json!({"provider": "wechat", "day": today + chrono::Days::new(9)});
    assert_eq!(shop.admin.post("/v1/admin/bills", too_early).await.expect(422)["errors"][0]["field"], "day");
    shop.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn each_difference_is_shown_once_until_finance_resolves_it() {
    let shop = Shop::start().await;
    let today = in_beijing(shop.clock.now()).date_naive();
    let voucher = shop.deal(&shop.place().await, json!({})).await;
    let mut trades = Vec::new();
    for provider in ["wechat", "wechat", "wechat", "alipay"] {
        trades.push(shop.buy_and_pay(&voucher, 1, provider).await);
    }
    shop.finish_tasks(5).await;
    {
        let mut account = shop.wechat.account();
        account.bill[0].amount += 1;
        account.bill.remove(1);
        account.refund_from_dashboard(&trades[2].number, 700).unwrap();
    }
    shop.alipay.account().refund_in_dashboard(&trades[3].number, 10_000).unwrap();

    shop.match_bills().await;

    let found = shop.differences().await;
    assert_eq!(kinds(&found), "alipay unrecorded, wechat amount_differs, wechat not_in_bill, wechat unrecorded");
    let differing = found.iter().find(|it| it["kind"] == "amount_differs").unwrap();
    assert_eq!(fields(differing, "order_id billed_amount logged_amount"), json!([trades[0].order, 10_001, 10_000]));
    assert_eq!(state(&shop.buyer.order(&trades[2].order).await), ("paid", 700));
    assert_eq!(state(&shop.buyer.order(&trades[3].order).await), ("refunded", 10_000));
    eventually("the metric shows them", async || shop.metric("plaza_bill_differences") == 4.0).await;

    for difference in found.iter().chain(&found) {
        let path = format!("/v1/admin/differences/{}/resolve", difference["id"].as_str().unwrap());
        shop.admin.post(&path, json!({})).await.expect(200);
    }
    shop.admin.post("/v1/admin/bills", json!({"provider": "wechat", "day": today})).await.expect(202);
    shop.wait_for_bills_of(today).await;

    assert_eq!(kinds(&shop.differences().await), "");
    let resolved = shop.admin.list("/v1/admin/differences?status=resolved", 10).await;
    assert_eq!(each(&resolved, "resolved_by"), json!(vec![&shop.admin.id; 4]));
    eventually("the metric is 0", async || shop.metric("plaza_bill_differences") == 0.0).await;
}

#[tokio::test]
async fn the_bills_find_the_payments_that_a_restore_has_forgotten() {
    let shop = Shop::start().await;
    let voucher = shop.deal(&shop.place().await, json!({})).await;
    let file = shop.path("site.backup");
    eventually("the bills are planned", async || shop.number("SELECT count(*) FROM provider_bills").await == 2).await;
    shop.cli_json(&["backup", &file]).await;
    let mut forgotten = Vec::new();
    for provider in PROVIDERS {
        forgotten.push(shop.buy_and_pay(&voucher, 1, provider).await.number);
    }

    let shop = shop.restored_from(&file).await;
    shop.match_bills().await;

    let found = shop.differences().await;
    assert_eq!(kinds(&found), "alipay unknown, wechat unknown");
    for difference in found {
        assert!(forgotten.contains(&difference["payment_id"].as_str().unwrap().replace('-', "")), "{difference}");
        assert_eq!(fields(&difference, "billed_amount order_id"), json!([10_000, null]));
    }
}
