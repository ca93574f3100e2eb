use plaza_domain::order::RefundStatus::{Confirmed, Failed, Requested};
use plaza_domain::order::{PaymentStatus, PaymentStatusUpdate, RefundStatus};
use plaza_payments::PaymentProvider;
use plaza_payments::china::number;
use plaza_stand_ins::wechat::{Balance, MCH_ID, Mishap, RefundState};
use serde_json::json;

use crate::site::{PRICE, SHOP, Site, outage, refund_of};

fn only_refund(report: &PaymentStatusUpdate) -> (i64, RefundStatus, Option<&str>) {
    assert_eq!((report.status, report.refunds.len()), (PaymentStatus::Paid, 1));
    let refund = &report.refunds[0];
    (refund.amount, refund.status, refund.reason.as_deref())
}

#[tokio::test]
async fn the_result_of_a_refund_comes_later_by_callback_and_by_inquiry() {
    let site = Site::start().await;
    let results = [
        (RefundState::Success, Confirmed, None),
        (RefundState::Closed, Failed, Some("closed")),
        (RefundState::Abnormal, Requested, None),
    ];
    for account in [None, Some(SHOP)] {
        for (state, status, reason) in results {
            let mut payment = site.paid(account).await;
            let refund = refund_of(&payment, 2500);
            payment.open_refunds.push(refund);
            let accepted = site.plaza.refund(&payment, refund).await.unwrap();
            assert_eq!((only_refund(&accepted), accepted.account.as_deref()), ((2500, Requested, None), account));
            assert_eq!(only_refund(&site.inquire(&payment, false).await), (2500, Requested, None));

            let notice = site.wechat.account().end_refund(&number(refund.id.0), state).unwrap();
            let told = site.notify(&notice).await.unwrap();
            assert_eq!((only_refund(&told), told.refunds[0].id), ((2500, status, reason), refund.id));
            assert_eq!(told, site.inquire(&payment, false).await);
            assert_eq!(site.plaza.refund(&payment, refund).await.unwrap().refunds, told.refunds);
        }
    }
    assert_eq!(site.wechat.requests().iter().filter(|request| request.target.ends_with("/refunds")).count(), 6);
}

#[tokio::test]
async fn a_whole_refund_leaves_nobody_with_a_fen() {
    let site = Site::start().await;
    for account in [None, Some(SHOP)] {
        let payment = site.paid(account).await;
        for amount in [3333, PRICE - 3333] {
            site.plaza.refund(&payment, refund_of(&payment, amount)).await.unwrap();
        }
    }
    let account = site.wechat.account();
    assert_eq!([account.balance(MCH_ID), account.balance(SHOP)], [Balance::default(); 2]);
    assert_eq!((account.fees(), account.refunded(RefundState::Processing)), (0, 2 * PRICE));
}

#[tokio::test]
async fn a_refund_whose_answers_are_lost_is_made_once() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    let refund = refund_of(&payment, 2500);
    site.befall_twice("/refunds", || Mishap::DoneButFailed);
    outage(site.plaza.refund(&payment, refund).await);

    assert_eq!(only_refund(&site.plaza.refund(&payment, refund).await.unwrap()), (2500, Requested, None));
    assert_eq!(site.wechat.account().refunded(RefundState::Processing), 2500);
}

#[tokio::test]
async fn a_refused_refund_has_failed_only_if_wechat_has_no_record_of_it() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    site.wechat.befall("/refunds", Mishap::DoneButFailed);
    site.wechat.befall("/refunds", Mishap::Refused("NOT_ENOUGH"));
    let made = site.plaza.refund(&payment, refund_of(&payment, 2500)).await.unwrap();
    assert_eq!(only_refund(&made), (2500, Requested, None));

    let too_much = site.plaza.refund(&payment, refund_of(&payment, 7501)).await.unwrap();
    assert_eq!(only_refund(&too_much), (7501, Failed, Some("invalid_request")));

    site.wechat.account().available.clear();
    let uncovered = site.plaza.refund(&payment, refund_of(&payment, 100)).await.unwrap();
    assert_eq!(only_refund(&uncovered), (100, Failed, Some("not_enough")));
}

#[tokio::test]
async fn an_unsigned_refusal_does_not_fail_a_refund() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    site.wechat.account().available.clear();
    site.befall_twice("/refunds", || Mishap::Unsigned);
    assert!(outage(site.plaza.refund(&payment, refund_of(&payment, 100)).await).contains("403"));
}

#[tokio::test]
async fn an_answer_about_another_refund_is_not_believed() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    let other =
        json!({"out_trade_no": payment.reference, "out_refund_no": "1", "status": "CLOSED", "amount": {"refund": 100}});
    site.wechat.befall("", Mishap::Answered(other));
    assert!(outage(site.plaza.refund(&payment, refund_of(&payment, 100)).await).contains("another refund"));
}

#[tokio::test]
async fn a_refund_that_has_not_been_sent_yet_is_left_out_of_an_inquiry() {
    let site = Site::start().await;
    let mut payment = site.paid(None).await;
    payment.open_refunds.push(refund_of(&payment, 100));
    assert_eq!(site.inquire(&payment, false).await.refunds, []);
}

#[tokio::test]
async fn a_refund_from_the_dashboard_is_reported_once_it_has_a_result() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    let number = site.wechat.account().refund_from_dashboard(&number(payment.id.0), 900).unwrap();
    let stuck = site.wechat.account().end_refund(&number, RefundState::Abnormal).unwrap();
    assert_eq!(site.notify(&stuck).await.unwrap().refunds, []);

    let made = site.wechat.account().end_refund(&number, RefundState::Success).unwrap();
    let told = site.notify(&made).await.unwrap();
    assert_eq!(only_refund(&told), (900, Confirmed, None));
    assert_eq!(site.notify(&made).await.unwrap(), told);
}
