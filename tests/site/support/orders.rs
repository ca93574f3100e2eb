use serde_json::{Value, json};

use super::{Answer, Client, TestApp};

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
        self.confirm(&self.start_payment(&order).await).await;
        let code = self.order(&order).await["redemption_code"].as_str().unwrap().to_owned();
        (order, code)
    }

    pub async fn refund(&self, order: &str, body: Value) -> Answer {
        self.post(&format!("/v1/orders/{order}/refunds"), body).await
    }

    pub async fn redeem(&self, code: &str) -> Answer {
        self.post("/v1/redemptions", json!({ "code": code })).await
    }
}
