use plaza_domain::order::SplitKind::{Final, Partial, Reversal};
use plaza_domain::order::SplitOutcome::{Failed, Made};
use plaza_domain::order::{Payment, Split, SplitOutcome};
use plaza_payments::PaymentProvider;
use plaza_stand_ins::alipay::{Mishap, SELLER_ID};

use crate::shop::{MERCHANT, Shop, split_of};

async fn make(shop: &Shop, payment: &Payment, split: Split) -> SplitOutcome {
    shop.wait_secs(3);
    shop.alipay.split(payment, split).await.unwrap()
}

/// Returns what the site has, what the merchant can use, and what is frozen.
fn holdings(shop: &Shop) -> [i64; 3] {
    let account = shop.stand_in.account();
    let merchant = account.balance(MERCHANT);
    [account.balance(SELLER_ID).available, merchant.available, merchant.frozen]
}

#[tokio::test]
async fn a_merchants_payment_is_frozen_until_the_final_split() {
    let shop = Shop::with_certificates().await;
    let payment = shop.paid(Some(MERCHANT)).await;
    assert_eq!(holdings(&shop), [0, 0, 9940]);
    assert_eq!(make(&shop, &payment, split_of(&payment, 400, Partial)).await, Made { amount: 400 });
    assert_eq!(holdings(&shop), [400, 0, 9540]);
    assert_eq!(make(&shop, &payment, split_of(&payment, 600, Final)).await, Made { amount: 600 });
    assert_eq!(holdings(&shop), [1000, 8940, 0]);
}

#[tokio::test]
async fn a_split_that_is_repeated_after_a_lost_answer_moves_its_money_once() {
    for (amount, kind, expected) in
        [(400, Partial, [400, 0, 9540]), (400, Final, [400, 9540, 0]), (0, Final, [0, 9940, 0])]
    {
        let shop = Shop::start().await;
        let payment = shop.paid(Some(MERCHANT)).await;
        let split = split_of(&payment, amount, kind);
        make(&shop, &payment, split).await;
        assert_eq!(make(&shop, &payment, split).await, Made { amount });
        assert_eq!(holdings(&shop), expected);
    }
}

#[tokio::test]
async fn a_split_whose_outcome_is_unknown_is_an_error_and_is_found_later() {
    let shop = Shop::start().await;
    let payment = shop.paid(Some(MERCHANT)).await;
    make(&shop, &payment, split_of(&payment, 100, Partial)).await;
    let split = split_of(&payment, 200, Partial);
    shop.stand_in.befall("order.settle", Mishap::DoneButFailed);
    shop.alipay.split(&payment, split).await.unwrap_err();
    assert_eq!(make(&shop, &payment, split).await, Made { amount: 200 });
    assert_eq!(holdings(&shop)[0], 300);
}

#[tokio::test]
async fn a_restored_site_that_uses_an_id_again_learns_the_first_amount_and_still_releases() {
    let shop = Shop::start().await;
    let payment = shop.paid(Some(MERCHANT)).await;
    let split = split_of(&payment, 400, Partial);
    make(&shop, &payment, split).await;
    assert_eq!(make(&shop, &payment, Split { amount: 1000, kind: Final, ..split }).await, Made { amount: 400 });
    assert_eq!(holdings(&shop), [400, 9540, 0]);
}

#[tokio::test]
async fn a_split_that_alipay_refuses_fails_and_the_freeze_ends_after_thirty_days() {
    let shop = Shop::start().await;
    let payment = shop.paid(Some(MERCHANT)).await;
    let failed = |reason: &str| Failed { reason: Some(reason.to_owned()) };
    shop.stand_in.befall("relation.bind", Mishap::Refused("PRODUCT_UNSIGN"));
    assert_eq!(make(&shop, &payment, split_of(&payment, 100, Final)).await, failed("product_unsign"));
    assert_eq!(make(&shop, &payment, split_of(&payment, 3001, Final)).await, failed("alloc_amount_validate_error"));
    assert_eq!(holdings(&shop), [0, 0, 9940]);
    shop.wait_secs(30 * 86_400);
    assert_eq!(holdings(&shop), [0, 9940, 0]);
}

#[tokio::test]
async fn a_reversal_gives_the_merchant_its_amount_once_and_is_no_refund_to_the_buyer() {
    let shop = Shop::start().await;
    let payment = shop.paid(Some(MERCHANT)).await;
    let split = split_of(&payment, 1000, Final);
    make(&shop, &payment, split).await;
    let reversal = || split_of(&payment, 300, Reversal { of: split.id });

    shop.stand_in.account().forbids_reversals = true;
    assert_eq!(make(&shop, &payment, reversal()).await, Failed { reason: Some("refundalloc_unauth_limit".into()) });
    shop.stand_in.account().forbids_reversals = false;
    let repeated = reversal();
    for _ in 0..2 {
        assert_eq!(make(&shop, &payment, repeated).await, Made { amount: 300 });
    }
    assert_eq!(holdings(&shop), [700, 9240, 0]);
    let notification = shop.last_notification().with("refund_fee", "20.00");
    assert_eq!(shop.deliver(&notification.body()).await.unwrap().unwrap().refunds, []);
}
