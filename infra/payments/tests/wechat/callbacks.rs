use chrono::TimeDelta;
use plaza_domain::order::PaymentStatus;
use plaza_payments::CallbackError;
use plaza_payments::china::{fen, site_mark};
use plaza_stand_ins::wechat::{MCH_ID, MINI_APP_ID, Notice};
use serde_json::json;
use uuid::Uuid;

use crate::site::{PRICE, SHOP, Site};

#[tokio::test]
async fn a_callback_reports_the_payment_and_the_account_that_received_it() {
    let site = Site::start().await;
    for account in [None, Some(SHOP)] {
        let mut payment = site.opened(account).await;
        let report = site.notify(&site.pay(&mut payment)).await.unwrap();
        assert_eq!((report.payment_id, report.status), (payment.id, PaymentStatus::Paid));
        assert_eq!((report.received, report.account.as_deref()), (Some(fen(PRICE)), account));
        assert_eq!(report, site.inquire(&payment, false).await);
    }
}

#[tokio::test]
async fn a_callback_needs_only_the_fields_that_plaza_uses() {
    let site = Site::start().await;
    let mut payment = site.opened(None).await;
    let notice = site.pay(&mut payment);
    let resource = json!({
        "mchid": MCH_ID, "appid": MINI_APP_ID, "out_trade_no": payment.reference, "trade_state": "SUCCESS",
        "amount": {"total": 7}, "attach": null, "a_new_field": [1],
    });
    assert_eq!(site.notify(&Notice { resource, ..notice }).await.unwrap().received, Some(fen(7)));
}

#[tokio::test]
async fn a_callback_that_is_unsigned_changed_or_old_is_forged() {
    let site = Site::start().await;
    let notice = site.pay(&mut site.opened(None).await);
    let genuine = site.wechat.callback(&notice);
    let mut forgeries = vec![genuine.clone().wrongly_signed(), genuine.clone()];
    forgeries[1].body.push(' ');
    for name in ["wechatpay-signature", "wechatpay-serial", "wechatpay-timestamp", "wechatpay-nonce"] {
        let (mut without, mut changed) = (genuine.clone(), genuine.clone());
        without.headers.remove(name);
        changed.headers.insert(name, (site.clock.now().timestamp() + 1).into());
        forgeries.extend([without, changed]);
    }
    for forgery in &forgeries {
        assert!(matches!(site.deliver(forgery).await, Err(CallbackError::Forged(_))), "{forgery:?}");
    }

    site.clock.advance(TimeDelta::minutes(4));
    assert!(site.deliver(&genuine).await.unwrap().is_some());
    site.clock.advance(TimeDelta::seconds(61));
    assert!(matches!(site.deliver(&genuine).await, Err(CallbackError::Forged(why)) if why.contains("five minutes")));
}

#[tokio::test]
async fn a_callback_about_another_merchant_app_or_system_is_ignored() {
    let site = Site::start().await;
    let other_site = site_mark(Uuid::from_u128(2));
    for (account, field, value) in [
        (None, "mchid", "1900000999"),
        (None, "appid", "wx9999999999999999"),
        (None, "out_trade_no", "till-0042"),
        (None, "attach", &other_site),
        (Some(SHOP), "sp_mchid", "1900000999"),
        (Some(SHOP), "sp_appid", "wx9999999999999999"),
    ] {
        let mut notice = site.pay(&mut site.opened(account).await);
        notice.resource[field] = json!(value);
        assert_eq!(site.notify(&notice).await, None, "{field}");
    }
}

#[tokio::test]
async fn a_callback_about_anything_but_a_payment_or_a_refund_is_ignored() {
    let site = Site::start().await;
    let notice = site.pay(&mut site.opened(None).await);
    let split = json!({"sp_mchid": MCH_ID, "sub_mchid": SHOP, "out_order_no": "1", "receiver": {"amount": 1}});

    assert_eq!(site.notify(&Notice { event_type: "COMPLAINT.CREATE".into(), ..notice.clone() }).await, None);
    assert_eq!(site.notify(&Notice { resource: split, ..notice }).await, None);
}

#[tokio::test]
async fn a_wrong_api_v3_key_is_named_as_the_cause() {
    let site = Site::with(|settings| settings.api_v3_key = [b'x'; 32]).await;
    let notice = site.pay(&mut site.opened(None).await);
    let read = site.deliver(&site.wechat.callback(&notice)).await;
    assert!(matches!(read, Err(CallbackError::Unreadable(why)) if why.contains("APIv3 key")));
}
