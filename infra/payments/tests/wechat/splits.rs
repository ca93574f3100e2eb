use chrono::TimeDelta;
use plaza_domain::SplitId;
use plaza_domain::order::SplitKind::{Final, Partial, Reversal};
use plaza_domain::order::SplitOutcome::{Made, Pending};
use plaza_domain::order::{Payment, RefundStatus, Split, SplitKind, SplitOutcome};
use plaza_payments::PaymentProvider;
use plaza_stand_ins::wechat::{MCH_ID, Mishap};
use uuid::Uuid;

use crate::site::{PRICE, SHOP, Site, outage, refund_of};

fn split_of(payment: &Payment, amount: i64, kind: SplitKind) -> Split {
    Split { id: SplitId(Uuid::now_v7()), payment_id: payment.id, amount, kind }
}

fn failed(reason: &str) -> SplitOutcome {
    SplitOutcome::Failed { reason: Some(reason.to_owned()) }
}

impl Site {
    /// Returns a payment to a shop that has the site as a receiver already.
    async fn paid_to_shop(&self) -> Payment {
        self.wechat.account().receivers.insert(SHOP.into());
        self.paid(Some(SHOP)).await
    }

    async fn split(&self, payment: &Payment, split: Split) -> SplitOutcome {
        self.plaza.split(payment, split).await.unwrap()
    }

    /// Returns what the site has, what the shop can spend, and what is frozen.
    fn holdings(&self) -> [i64; 3] {
        let account = self.wechat.account();
        [account.balance(MCH_ID).available, account.balance(SHOP).available, account.balance(SHOP).frozen]
    }
}

#[tokio::test]
async fn splits_move_the_commission_once_however_often_they_are_repeated() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    let first = split_of(&payment, 400, Partial);
    let steps = [
        (first, [400, 0, 9540]),
        (split_of(&payment, 600, Final), [1000, 8940, 0]),
        (split_of(&payment, 150, Reversal { of: first.id }), [850, 9090, 0]),
    ];
    for (split, holdings) in steps {
        for _ in 0..2 {
            assert_eq!(site.split(&payment, split).await, Made { amount: split.amount });
            assert_eq!(site.holdings(), holdings);
        }
    }
}

#[tokio::test]
async fn the_site_adds_itself_as_a_receiver_if_it_knows_its_name() {
    let site = Site::start().await;
    let payment = site.paid(Some(SHOP)).await;
    assert_eq!(site.split(&payment, split_of(&payment, 400, Partial)).await, Made { amount: 400 });

    for name in [None, Some("另一家公司".to_owned())] {
        let site = Site::with(|settings| settings.mch_name = name).await;
        let payment = site.paid(Some(SHOP)).await;
        assert_eq!(site.split(&payment, split_of(&payment, 400, Final)).await, failed("no_relation"));
        assert_eq!(site.holdings(), [0, 0, 9940]);
    }
}

#[tokio::test]
async fn a_split_waits_for_the_first_minute_after_the_payment() {
    let site = Site::start().await;
    site.wechat.account().receivers.insert(SHOP.into());
    let mut payment = site.opened(Some(SHOP)).await;
    site.pay(&mut payment);
    let split = split_of(&payment, 400, Final);
    assert_eq!(site.split(&payment, split).await, Pending);

    site.clock.advance(TimeDelta::minutes(1));
    assert_eq!(site.split(&payment, split).await, Made { amount: 400 });
}

#[tokio::test]
async fn a_final_split_is_pending_until_the_rest_has_been_released() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    site.wechat.account().holds_splits = true;
    let split = split_of(&payment, 400, Final);
    for _ in 0..2 {
        assert_eq!(site.split(&payment, split).await, Pending);
        site.wechat.account().end_splits(None);
    }
    assert_eq!(site.split(&payment, split).await, Made { amount: 400 });
    assert_eq!(site.holdings(), [400, 9540, 0]);
}

#[tokio::test]
async fn a_finished_split_whose_receiver_got_nothing_has_failed_and_can_be_tried_again() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    site.wechat.account().holds_splits = true;
    let split = split_of(&payment, 400, Final);
    assert_eq!(site.split(&payment, split).await, Pending);
    site.wechat.account().end_splits(Some("ACCOUNT_ABNORMAL"));
    assert_eq!(site.split(&payment, split).await, failed("account_abnormal"));
    assert_eq!(site.holdings(), [0, 0, 9940]);

    site.wechat.account().holds_splits = false;
    assert_eq!(site.split(&payment, split_of(&payment, 400, Final)).await, Made { amount: 400 });
}

#[tokio::test]
async fn splits_fail_beyond_30_percent_and_after_30_days() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    assert_eq!(site.split(&payment, split_of(&payment, 2000, Partial)).await, Made { amount: 2000 });
    assert_eq!(site.split(&payment, split_of(&payment, 1001, Partial)).await, failed("invalid_request"));

    site.clock.advance(TimeDelta::days(30));
    assert_eq!(site.split(&payment, split_of(&payment, 1000, Final)).await, failed("not_enough"));
    assert_eq!(site.split(&payment, split_of(&payment, 0, Final)).await, Made { amount: 0 });
    assert_eq!(site.holdings(), [2000, 7940, 0]);
}

#[tokio::test]
async fn a_refused_release_fails_a_split_only_if_no_commission_has_moved() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    site.befall_twice("/unfreeze", || Mishap::Refused("NO_AUTH"));
    assert_eq!(site.split(&payment, split_of(&payment, 0, Final)).await, failed("no_auth"));
    assert_eq!(site.split(&payment, split_of(&payment, 400, Final)).await, Made { amount: 400 });
}

#[tokio::test]
async fn splits_whose_answers_are_lost_are_made_once() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    let split = split_of(&payment, 400, Final);
    let reversal = split_of(&payment, 100, Reversal { of: split.id });
    for (path, split) in [("/orders", split), ("/unfreeze", split), ("/return-orders", reversal)] {
        site.befall_twice(path, || Mishap::DoneButFailed);
        outage(site.plaza.split(&payment, split).await);
    }
    assert_eq!(site.split(&payment, split).await, Made { amount: 400 });
    assert_eq!(site.split(&payment, reversal).await, Made { amount: 100 });
    assert_eq!(site.holdings(), [300, 9640, 0]);
}

#[tokio::test]
async fn a_site_that_has_forgotten_a_split_learns_its_real_amount() {
    let site = Site::start().await;
    for amount in [0, 700] {
        let payment = site.paid_to_shop().await;
        let forgotten = split_of(&payment, 400, Partial);
        site.split(&payment, forgotten).await;
        assert_eq!(site.split(&payment, Split { amount, kind: Final, ..forgotten }).await, Made { amount: 400 });
    }
    assert_eq!(site.holdings(), [800, 2 * 9540, 0]);
}

#[tokio::test]
async fn a_reversal_can_be_pending_fail_or_be_refused() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    let split = split_of(&payment, 400, Final);
    site.split(&payment, split).await;
    let reversal = |amount| split_of(&payment, amount, Reversal { of: split.id });
    assert_eq!(site.split(&payment, reversal(401)).await, failed("invalid_request"));

    site.wechat.account().holds_splits = true;
    let slow = reversal(400);
    assert_eq!(site.split(&payment, slow).await, Pending);
    site.wechat.befall("/return-orders", Mishap::Refused("NO_AUTH"));
    assert_eq!(site.split(&payment, slow).await, Pending);

    site.wechat.account().available.remove(MCH_ID);
    site.wechat.account().end_splits(None);
    assert_eq!(site.split(&payment, slow).await, failed("balance_not_enough"));
}

#[tokio::test]
async fn a_whole_refund_after_a_split_needs_the_reversal_and_the_release() {
    let site = Site::start().await;
    let payment = site.paid_to_shop().await;
    let split = split_of(&payment, 400, Partial);
    for step in [split, split_of(&payment, 400, Reversal { of: split.id }), split_of(&payment, 0, Final)] {
        site.split(&payment, step).await;
        let refund = site.plaza.refund(&payment, refund_of(&payment, PRICE)).await.unwrap().refunds.remove(0);
        assert_eq!(refund.status, if step.kind == Final { RefundStatus::Requested } else { RefundStatus::Failed });
    }
    assert_eq!(site.holdings(), [0, 0, 0]);
}
