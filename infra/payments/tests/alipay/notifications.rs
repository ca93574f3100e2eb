use plaza_domain::order::{PaymentStatus, PaymentStatusUpdate, RefundStatus};
use plaza_payments::{CallbackError, PaymentProvider, china};
use plaza_stand_ins::alipay::Mishap;
use uuid::Uuid;

use crate::shop::{MERCHANT, PRICE, Shop, refund_of};

#[tokio::test]
async fn a_notification_tells_the_amount_and_the_account_in_either_charset() {
    let shop = Shop::start().await;
    for (account, charset) in [(None, "utf-8"), (Some(MERCHANT), "GBK")] {
        let payment = shop.paid(account).await;
        // This subject changes if it is decoded twice.
        let notification = shop.last_notification().with("charset", charset).with("subject", "五折 50%25+1 碶");
        let paid = PaymentStatusUpdate::new(payment.id, PaymentStatus::Paid);
        let expected = PaymentStatusUpdate { account: payment.account, received: payment.received, ..paid };
        assert_eq!(shop.deliver(&notification.body()).await.unwrap(), Some(expected));
    }
}

#[tokio::test]
async fn a_notification_that_was_changed_or_is_not_signed_is_forged() {
    let shop = Shop::start().await;
    shop.paid(None).await;
    let body = shop.last_notification().body();
    for forged in [
        body.replace("total_amount=100.00", "total_amount=100.01"),
        body.replace("&sign=", "&sign_=") + "&sign=",
        format!("{body}&refund_fee=1.00"),
        format!("total_amount=0.01&{body}"),
        "%=%&&=%ff".to_owned(),
        String::new(),
    ] {
        assert!(matches!(shop.deliver(&forged).await, Err(CallbackError::Forged(_))), "{forged}");
    }
}

#[tokio::test]
async fn a_signed_notification_about_something_else_is_ignored_and_a_broken_one_is_unreadable() {
    let shop = Shop::start().await;
    shop.paid(None).await;
    let deliver = async |name, value| shop.deliver(&shop.last_notification().with(name, value).body()).await;
    let other_site = china::site_mark(Uuid::from_u128(2));
    for (name, value) in [("app_id", "1"), ("out_trade_no", "A1"), ("notify_type", "other"), ("body", &other_site)] {
        assert_eq!(deliver(name, value).await.unwrap(), None, "{name}");
    }
    for (name, value) in [("total_amount", "0.001"), ("seller_id", ""), ("trade_status", "NEW")] {
        assert!(matches!(deliver(name, value).await, Err(CallbackError::Unreadable(_))), "{name}");
    }
    for (word, status) in [("TRADE_FINISHED", PaymentStatus::Paid), ("TRADE_CLOSED", PaymentStatus::Closed)] {
        assert_eq!(deliver("trade_status", word).await.unwrap().unwrap().status, status);
    }
}

#[tokio::test]
async fn each_refund_is_notified_with_its_own_amount_and_not_with_the_sum() {
    let shop = Shop::start().await;
    let payment = shop.paid(Some(MERCHANT)).await;
    let own = shop.alipay.refund(&payment, refund_of(&payment, 3000)).await.unwrap();
    assert_eq!(shop.deliver(&shop.last_notification().body()).await.unwrap(), Some(own));

    let rest = shop.stand_in.account().refund_in_dashboard(&china::number(payment.id), PRICE - 3000).unwrap();
    assert_eq!((&*rest.fields["trade_status"], &*rest.fields["refund_fee"]), ("TRADE_CLOSED", "100.00"));
    shop.stand_in.befall("refund.query", Mishap::Refused("ACQ.TRADE_NOT_EXIST"));
    assert!(matches!(shop.deliver(&rest.body()).await, Err(CallbackError::Provider(_))));
    let report = shop.deliver(&rest.body()).await.unwrap().unwrap();
    assert_eq!((report.status, report.received), (PaymentStatus::Paid, payment.received));
    assert_eq!((report.refunds[0].amount, report.refunds[0].status), (7000, RefundStatus::Confirmed));
}
