use plaza_domain::order::{RefundStatus, SplitKind};
use plaza_payments::{Alipay, AlipaySettings, BillLine, PaymentProvider, china};
use uuid::Uuid;

use crate::shop::{MERCHANT, PRICE, Shop, address_from, checkout_of, refund_of, split_of};

const HOUR: i64 = 3600;

async fn bill(shop: &Shop, day: &str, account: Option<&str>) -> Option<Vec<BillLine>> {
    shop.alipay.bill(day.parse().unwrap(), account).await.unwrap()
}

#[tokio::test]
async fn a_bill_has_the_payments_refunds_and_fees_of_a_beijing_day_from_the_next_morning() {
    let shop = Shop::start().await;
    let payment = shop.paid(None).await;
    let refund = refund_of(&payment, 2000);
    shop.alipay.refund(&payment, refund).await.unwrap();
    let in_dashboard = shop.stand_in.account().refund_in_dashboard(&china::number(payment.id), 500).unwrap();
    let notified = shop.deliver(&in_dashboard.body()).await.unwrap().unwrap().refunds[0].id;

    assert_eq!(bill(&shop, "2027-03-02", None).await, None);
    shop.wait_secs(24 * HOUR);
    assert_eq!(bill(&shop, "2027-03-02", None).await, None);
    assert_eq!(bill(&shop, "2027-03-01", None).await, Some(Vec::new()));
    shop.wait_secs(9 * HOUR);
    let line = |refund: Option<_>, amount, fee| BillLine {
        payment_id: payment.id,
        refund: refund.map(|id| (id, RefundStatus::Confirmed)),
        account: None,
        transaction: shop.trade(&payment).trade_no,
        money: china::fen(amount),
        fee,
        is_of_other_site: false,
    };
    let expected = [line(None, PRICE, 60), line(Some(refund.id), 2000, -12), line(Some(notified), 500, -3)];
    assert_eq!(bill(&shop, "2027-03-02", None).await.unwrap(), expected);
}

#[tokio::test]
async fn a_merchants_bill_marks_another_sites_trades_and_leaves_out_foreign_ones_and_reversals() {
    let shop = Shop::start().await;
    let own = shop.paid(Some(MERCHANT)).await;
    let split = split_of(&own, 1000, SplitKind::Final);
    shop.alipay.split(&own, split).await.unwrap();
    shop.alipay.split(&own, split_of(&own, 100, SplitKind::Reversal { of: split.id })).await.unwrap();

    let other_site = Alipay::new(AlipaySettings { site: Uuid::from_u128(2), ..shop.settings() }).unwrap();
    let other = shop.payment(Some(MERCHANT));
    let (checkout, payer) = checkout_of(&other);
    shop.stand_in.pay(&address_from(&other_site, &checkout, &payer).await).unwrap();
    other_site.refund(&other, refund_of(&other, 1)).await.unwrap();

    let foreign = china::number(shop.paid(Some(MERCHANT)).await.id);
    shop.stand_in.account().trades.get_mut(&foreign).unwrap().body = "堂食".to_owned();
    shop.paid(None).await;

    shop.wait_secs(33 * HOUR);
    let lines = bill(&shop, "2027-03-02", Some(MERCHANT)).await.unwrap();
    let seen = Vec::from_iter(lines.iter().map(|line| (line.payment_id, line.is_of_other_site)));
    assert_eq!(seen, [(own.id, false), (other.id, true), (other.id, true)]);
    assert!(lines.iter().all(|line| line.account == own.account));
}

#[tokio::test]
async fn an_app_that_only_acts_for_merchants_has_an_empty_bill_of_its_own() {
    let shop = Shop::start().await;
    shop.stand_in.account().is_only_for_merchants = true;
    assert_eq!(bill(&shop, "2027-03-01", None).await, Some(Vec::new()));
}
