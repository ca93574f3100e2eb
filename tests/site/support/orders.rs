use serde_json::{Value, json};

use super::{Answer, Client, TestApp, eventually};

/// Returns an order's status and its refunded amount.
pub fn state(order: &Value) -> (&str, i64) {
    (order["status"].as_str().unwrap(), order["refunded_amount"].as_i64().unwrap())
}

impl TestApp {
    /// Creates a user who has this role at a place.
    pub async fn staff_of(&self, place: &str, role: &str) -> Client {
        let user = self.user().await;
        let path = format!("/v1/places/{place}/staff/{}", user.id);
        self.admin.send("PUT", &path, json!({ "role": role }).to_string()).await.expect(200);
        user
    }

    /// Waits for the reactors to finish, and makes every client see what they have written.
    pub async fn catch_up(&self) {
        self.settle().await;
        self.anyone.see_position(self.head().await);
    }

    /// Waits until the log has this many events of a type, and makes every client see them.
    pub async fn wait_for_events(&self, event_type: &str, count: i64) {
        eventually(&format!("the log has {count} of {event_type}"), async || self.count(event_type).await >= count)
            .await;
        self.catch_up().await;
        assert_eq!(self.count(event_type).await, count, "{event_type}");
    }

    /// Waits for the reactors to finish, and returns the books of all places.
    pub async fn settled_books(&self) -> Value {
        self.settle().await;
        self.admin.with("plaza-position", self.head().await).read("/v1/admin/books").await
    }

    /// Returns the amounts of the settled balance as one line of text. The site must use only one currency.
    pub async fn balance(&self) -> String {
        let balance = self.settled_books().await["balances"][0].take();
        let [unused, owed, disputed] = ["unused", "owed", "disputed"].map(|name| balance[name]["amount"].clone());
        format!("earned {}, unused {unused}, owed {owed}, disputed {disputed}", balance["earned_amount"])
    }

    /// Waits for the reactors to finish, and returns the order.
    pub async fn settled_order(&self, order: &str) -> Value {
        self.settle().await;
        self.admin.with("plaza-position", self.head().await).order(order).await
    }
}

impl Client {
    /// Buys a voucher and pays in the sandbox. Returns the order's id and its redemption code.
    pub async fn buy_and_pay(&self, voucher: &str) -> (String, String) {
        let order = self.buy(voucher).await;
        let code = self.pay(&order).await;
        (order, code)
    }

    pub async fn try_buy_units(&self, voucher: &str, quantity: u32) -> Answer {
        self.post(&format!("/v1/vouchers/{voucher}/orders"), json!({ "quantity": quantity })).await
    }

    /// Buys several units in one order and pays in the sandbox. Returns the order's id and its redemption code.
    pub async fn buy_units_and_pay(&self, voucher: &str, quantity: u32) -> (String, String) {
        let order = self.try_buy_units(voucher, quantity).await.id();
        let code = self.pay(&order).await;
        (order, code)
    }

    /// Pays for an order in the sandbox, and returns its redemption code.
    pub async fn pay(&self, order: &str) -> String {
        self.confirm(&self.start_payment(order).await).await;
        self.order(order).await["redemption_code"].as_str().unwrap().to_owned()
    }

    pub async fn refund(&self, order: &str, body: Value) -> Answer {
        self.post(&format!("/v1/orders/{order}/refunds"), body).await
    }

    pub async fn redeem(&self, code: &str) -> Answer {
        self.post("/v1/redemptions", json!({ "code": code })).await
    }
}
