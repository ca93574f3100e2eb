use serde_json::{Value, json};

use super::{Answer, Client, TestApp};

/// An order's status, and how much of it was refunded.
pub fn state(order: &Value) -> (&str, i64) {
    (order["status"].as_str().unwrap(), order["refunded_amount"].as_i64().unwrap())
}

impl TestApp {
    /// A new user with this role at a place.
    pub async fn staff_of(&self, place: &str, role: &str) -> Client {
        let user = self.user().await;
        let path = format!("/v1/places/{place}/staff/{}", user.id);
        self.admin.send("PUT", &path, json!({ "role": role }).to_string()).await.expect(200);
        user
    }

    /// The books of all places, once the reactors are done.
    pub async fn settled_books(&self) -> Value {
        self.settle().await;
        self.admin.with("plaza-position", self.head().await).read("/v1/admin/books").await
    }

    /// The amounts of the balance in the site's one currency.
    pub async fn balance(&self) -> String {
        let balance = self.settled_books().await["balances"][0].take();
        let [unused, owed, disputed] = ["unused", "owed", "disputed"].map(|name| balance[name]["amount"].clone());
        format!("earned {}, unused {unused}, owed {owed}, disputed {disputed}", balance["earned_amount"])
    }

    /// An order with all that has happened to it, once the reactors are done.
    pub async fn settled_order(&self, order: &str) -> Value {
        self.settle().await;
        self.admin.with("plaza-position", self.head().await).order(order).await
    }
}

impl Client {
    /// With play money. Gives the order and its code.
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
