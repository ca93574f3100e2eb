use plaza_domain::order::{Payment, Refund, RefundStatus};
use plaza_payments::{PaymentProvider, ProviderError, china};
use plaza_stand_ins::alipay::{Balance, Mishap, SELLER_ID};

use crate::shop::{PRICE, Shop, refund_of};

async fn outcome(shop: &Shop, payment: &Payment, refund: Refund) -> (RefundStatus, i64, Option<String>) {
    shop.wait_secs(3);
    let reported = shop.alipay.refund(payment, refund).await.unwrap().refunds.remove(0);
    assert_eq!(reported.id, refund.id);
    (reported.status, reported.amount, reported.reason)
}

#[tokio::test]
async fn refunds_of_one_trade_keep_three_seconds_apart_and_can_return_all_of_it() {
    let shop = Shop::start().await;
    let payment = shop.paid(None).await;
    let rest = refund_of(&payment, PRICE - 1);
    assert_eq!(outcome(&shop, &payment, refund_of(&payment, 1)).await, (RefundStatus::Confirmed, 1, None));
    // The clock also runs by itself, so it is held back for as long as this call could take.
    shop.wait_secs(-600);
    assert!(matches!(shop.alipay.refund(&payment, rest).await, Err(ProviderError::Busy)));
    shop.wait_secs(600);
    assert_eq!(outcome(&shop, &payment, rest).await, (RefundStatus::Confirmed, PRICE - 1, None));
    assert_eq!(shop.stand_in.account().balance(SELLER_ID), Balance::default());
}

#[tokio::test]
async fn a_refund_with_an_unknown_outcome_is_never_failed_and_is_made_once() {
    let shop = Shop::start().await;
    for mishap in [Mishap::Failed, Mishap::DoneButFailed, Mishap::Unsigned, Mishap::Refused("ACQ.NEW_CODE")] {
        let payment = shop.paid(None).await;
        let refund = refund_of(&payment, 4000);
        shop.stand_in.befall("trade.refund", mishap);
        assert!(shop.alipay.refund(&payment, refund).await.is_err());
        assert_eq!(outcome(&shop, &payment, refund).await, (RefundStatus::Confirmed, 4000, None));
        assert_eq!(shop.trade(&payment).refunded(), 4000);
    }
}

#[tokio::test]
async fn a_refusal_or_another_amount_does_not_hide_that_the_refund_was_made_before() {
    let shop = Shop::start().await;
    let payment = shop.paid(None).await;
    let refund = refund_of(&payment, 4000);
    outcome(&shop, &payment, refund).await;
    shop.stand_in.befall("trade.refund", Mishap::Refused("ACQ.SELLER_BALANCE_NOT_ENOUGH"));
    assert_eq!(outcome(&shop, &payment, refund).await, (RefundStatus::Confirmed, 4000, None));
    let changed = Refund { money: china::fen(5000), ..refund };
    assert_eq!(outcome(&shop, &payment, changed).await, (RefundStatus::Confirmed, 4000, None));
}

#[tokio::test]
async fn a_refund_that_alipay_refuses_fails_with_its_reason() {
    let shop = Shop::start().await;
    let [payment, refunded] = [shop.paid(None).await, shop.paid(None).await];
    let reason = async |payment, amount| {
        let (status, _, reason) = outcome(&shop, payment, refund_of(payment, amount)).await;
        assert_eq!(status, RefundStatus::Failed);
        reason.unwrap()
    };
    shop.stand_in.account().refund_in_dashboard(&china::number(refunded.id), PRICE).unwrap();
    assert_eq!(reason(&refunded, 1).await, "already_refunded");
    assert_eq!(reason(&payment, PRICE + 1).await, "amount_too_large");
    shop.stand_in.account().deposit(SELLER_ID, -9000);
    assert_eq!(reason(&payment, 5000).await, "seller_balance_not_enough");
    shop.wait_secs(365 * 86_400);
    assert_eq!(reason(&payment, 1).await, "trade_has_finished");
}

#[tokio::test]
async fn an_inquiry_confirms_the_open_refunds_that_were_made_and_says_nothing_of_the_others() {
    let shop = Shop::start().await;
    let mut payment = shop.paid(None).await;
    payment.open_refunds = vec![refund_of(&payment, 100), refund_of(&payment, 200)];
    shop.stand_in.befall("trade.refund", Mishap::DoneButFailed);
    shop.alipay.refund(&payment, payment.open_refunds[1]).await.unwrap_err();
    let refunds = shop.inquire(&payment, false).await.refunds;
    let found = Vec::from_iter(refunds.iter().map(|refund| (refund.id, refund.amount, refund.status)));
    assert_eq!(found, [(payment.open_refunds[1].id, 200, RefundStatus::Confirmed)]);
}
