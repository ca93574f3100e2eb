use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Sale, TestApp};

/// Creates a sale with four orders: one paid, one cancelled, one paid after it expired, and one pending.
pub async fn busy_sale(app: &TestApp) -> Sale {
    let sale = app.flash_sale(10).await;
    let buyers = app.users(4).await;
    let orders = join_all(buyers[..3].iter().map(|buyer| buyer.buy(&sale))).await;
    let payments = join_all(orders.iter().map(|order| app.admin.start_payment(order))).await;
    app.anyone.confirm(&payments[0]).await;
    buyers[1].cancel(&orders[1]).await.expect(200);
    app.advance_clock_and_settle(900).await;
    app.anyone.confirm(&payments[2]).await;
    buyers[3].buy(&sale).await;
    app.settle().await;
    sale
}

pub async fn every_read(app: &TestApp, sale: &str) -> Value {
    let voucher = app.anyone.read(&format!("/v1/vouchers/{sale}")).await;
    let of_place = app.anyone.read(&format!("/v1/places/{}/vouchers", voucher["place_id"].as_str().unwrap())).await;
    let orders = format!("/v1/vouchers/{sale}/orders");
    let first_page = app.admin.read(&format!("{orders}?limit=1")).await;
    json!([voucher, of_place, app.anyone.read("/v1/places").await, first_page, app.admin.list(&orders, 100).await])
}

/// Creates an order that is cancelled and then paid for, so that a refund is owed.
pub async fn late_payment(app: &TestApp, sale: &str) -> String {
    let buyer = app.user().await;
    let order = buyer.buy(sale).await;
    let payment = buyer.start_payment(&order).await;
    buyer.cancel(&order).await.expect(200);
    app.anyone.confirm(&payment).await;
    order
}

/// Creates a sale with two paid orders. The first is partly refunded and then redeemed. The second is fully refunded.
pub async fn used_sale(app: &TestApp) {
    let sale = app.flash_sale(2).await;
    let buyers = app.users(2).await;
    let (used, code) = buyers[0].buy_and_pay(&sale).await;
    let (refunded, _) = buyers[1].buy_and_pay(&sale).await;
    app.admin.refund(&used, json!({"amount": 100})).await.expect(201);
    app.admin.redeem(&code).await.expect(201);
    app.settle().await;
    app.admin.refund(&refunded, json!({})).await.expect(201);
    app.settle().await;
}

/// Creates a challenge in which users join, wait, leave, move up from the waiting list, complete it, and have a result
/// corrected. Returns that challenge's id. Also creates a second challenge and cancels it.
pub async fn busy_challenge(app: &TestApp) -> String {
    let users = app.users(5).await;
    app.admin.delete(&format!("/v1/challenges/{}", app.award(&users[0], 7).await)).await.expect(204);
    let challenge = app.challenge(json!({})).await;
    for user in &users {
        user.join_or_wait(&challenge).await;
    }
    users[0].leave(&challenge).await.expect(204);
    users[4].leave(&challenge).await.expect(204);
    for (user, completed) in [(1, true), (2, true), (2, false)] {
        app.admin.record(&challenge, &users[user], completed).await.expect(200);
    }
    users[1].put("/v1/me/notifications/read").await.expect(204);
    app.settle().await;
    challenge
}
