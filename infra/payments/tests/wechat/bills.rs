use chrono::TimeDelta;
use plaza_domain::order::RefundStatus::{Confirmed, Failed, Requested};
use plaza_domain::time::Day;
use plaza_payments::china::{fen, number, site_mark};
use plaza_payments::{BillLine, PaymentProvider, ProviderError};
use plaza_stand_ins::wechat::{BillEntry, Mishap, RefundState};
use serde_json::json;
use uuid::Uuid;

use crate::site::{PRICE, SHOP, Site, outage, refund_of, refusal};

const FIRST_DAY: Day = Day::from_ymd_opt(2030, 3, 10).unwrap();
const HEADER: &str =
    "手续费,商户订单号,商品名称,交易状态,总金额,退款金额,商户退款单号,退款状态,商户数据包,子商户号,微信订单号";
const TRADE: &str = "01ba7c1d2e3f7a4b8c5d6e7f8091a2b3";

impl Site {
    async fn first_bill(&self) -> Result<Vec<BillLine>, ProviderError> {
        self.clock.advance(TimeDelta::days(1));
        self.plaza.bill(FIRST_DAY, None).await.map(Option::unwrap)
    }

    async fn bill_from(&self, file: String) -> Result<Vec<BillLine>, ProviderError> {
        self.clock.advance(TimeDelta::days(1));
        let answer = self.wechat.account().offer_file(file);
        self.wechat.befall("/tradebill", Mishap::Answered(answer));
        self.plaza.bill(FIRST_DAY, None).await.map(Option::unwrap)
    }
}

#[tokio::test]
async fn a_bill_has_each_payment_and_refund_with_its_account_and_fee() {
    let site = Site::start().await;
    let (own, shops) = (site.paid(None).await, site.paid(Some(SHOP)).await);
    site.opened(None).await;
    let results = [RefundState::Success, RefundState::Closed, RefundState::Abnormal];
    let refunds = results.map(|_| refund_of(&shops, 2500));
    for (refund, state) in refunds.into_iter().zip(results) {
        site.plaza.refund(&shops, refund).await.unwrap();
        site.wechat.account().end_refund(&number(refund.id.0), state);
    }
    let lines = site.first_bill().await.unwrap();

    let line = |payment: &plaza_domain::order::Payment, refund, amount, fee| BillLine {
        payment_id: payment.id,
        refund,
        account: payment.account.clone(),
        transaction: site.wechat.account().trades[&number(payment.id.0)].transaction_id.clone(),
        money: fen(amount),
        fee,
        is_of_other_site: false,
    };
    let expected = [
        line(&own, None, PRICE, 60),
        line(&shops, None, PRICE, 60),
        line(&shops, Some((refunds[0].id, Confirmed)), 2500, -15),
        line(&shops, Some((refunds[1].id, Failed)), 2500, -15),
        line(&shops, Some((refunds[2].id, Requested)), 2500, -15),
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn a_refund_from_the_dashboard_has_the_same_id_in_the_bill_and_in_its_callback() {
    let site = Site::start().await;
    let payment = site.paid(None).await;
    let number = site.wechat.account().refund_from_dashboard(&number(payment.id.0), 900).unwrap();
    let lines = site.first_bill().await.unwrap();

    let notice = site.wechat.account().end_refund(&number, RefundState::Success).unwrap();
    assert_eq!(lines[1].refund, Some((site.notify(&notice).await.unwrap().refunds[0].id, Confirmed)));
}

#[tokio::test]
async fn a_day_ends_at_midnight_in_beijing_and_its_bill_is_ready_at_ten() {
    let site = Site::start().await;
    site.clock.advance(TimeDelta::minutes(11 * 60 + 58));
    let (before, after) = (site.paid(None).await, site.paid(None).await);
    let bill = async |day: Day| {
        let lines = site.plaza.bill(day, None).await.unwrap();
        lines.map(|lines| Vec::from_iter(lines.iter().map(|line| line.payment_id)))
    };
    site.clock.advance(TimeDelta::minutes(9 * 60 + 50));
    assert_eq!(bill(FIRST_DAY).await, None);
    assert_eq!(bill(FIRST_DAY.pred_opt().unwrap()).await, Some(vec![]));

    site.clock.advance(TimeDelta::minutes(6));
    site.wechat.befall("/tradebill", Mishap::Refused("STATEMENT_CREATING"));
    assert_eq!(bill(FIRST_DAY).await, None);
    assert_eq!(bill(FIRST_DAY).await, Some(vec![before.id]));

    site.clock.advance(TimeDelta::days(1));
    assert_eq!(bill(FIRST_DAY.succ_opt().unwrap()).await, Some(vec![after.id]));
}

#[tokio::test]
async fn a_large_bill_leaves_out_other_systems_and_marks_other_sites() {
    let site = Site::start().await;
    site.paid(None).await;
    {
        let bill = &mut site.wechat.account().bill;
        let own = bill[0].clone();
        bill.push(BillEntry { trade: "till-0042".into(), description: "a,`b\nc".into(), ..own.clone() });
        bill.push(BillEntry { attach: site_mark(Uuid::from_u128(2)), ..own.clone() });
        bill.extend(vec![BillEntry { attach: String::new(), ..own }; 3000]);
    }
    let lines = site.first_bill().await.unwrap();

    assert_eq!(lines.len(), 3002);
    assert_eq!(Vec::from_iter((0..3002).filter(|index| lines[*index].is_of_other_site)), [1]);
}

#[tokio::test]
async fn columns_are_found_by_their_names() {
    let site = Site::start().await;
    let file = format!("{HEADER}\n`0.12000,`{TRADE},`tea, for two,`SUCCESS,`19.90,`0.00,`0,`,`,`{SHOP},`42");
    let lines = site.bill_from(file).await.unwrap();

    let read =
        Vec::from_iter(lines.iter().map(|line| (line.money, line.fee, line.account.as_deref(), &*line.transaction)));
    assert_eq!(read, [(fen(1990), 12, Some(SHOP), "42")]);
}

#[tokio::test]
async fn a_bill_that_cannot_be_read_exactly_is_not_read_at_all() {
    let site = Site::start().await;
    let files = [
        String::new(),
        HEADER.replace("手续费", "费用"),
        format!("{HEADER}\n`0.12,`{TRADE},`tea,`SUCCESS"),
        format!("{HEADER}\n`0.12,`{TRADE},`tea,`SUCCESS,`19.901,`0.00,`0,`,`,`0,`42"),
        format!("{HEADER}\n`0.12,`{TRADE},`tea,`NEW_STATE,`19.90,`0.00,`0,`,`,`0,`42"),
        format!("{HEADER}\n{}", "x".repeat(70_000)),
    ];
    for file in files {
        assert_eq!(refusal(site.bill_from(file).await), "unreadable");
    }
}

#[tokio::test]
async fn a_file_that_does_not_have_the_signed_hash_is_fetched_again_later() {
    let site = Site::start().await;
    site.clock.advance(TimeDelta::days(1));
    let mut answer = site.wechat.account().offer_file(HEADER.into());
    answer["hash_value"] = json!("0".repeat(40));
    site.wechat.befall("/tradebill", Mishap::Answered(answer));
    assert!(outage(site.plaza.bill(FIRST_DAY, None).await).contains("hash"));
}

#[tokio::test]
async fn a_bill_is_not_downloaded_from_another_address() {
    let (site, elsewhere) = (Site::start().await, Site::start().await);
    site.paid(None).await;
    site.wechat.account().download_from = elsewhere.url.clone();

    assert_eq!(refusal(site.first_bill().await), "unreadable");
    assert!(elsewhere.wechat.requests().is_empty());
}
