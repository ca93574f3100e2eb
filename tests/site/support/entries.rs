use serde_json::{Value, json};

use super::{Answer, Client, Sale, TestApp};

impl TestApp {
    /// Creates a sale whose units are given out by a draw. Entries close in 600 s.
    pub async fn draw(&self, stock: u32) -> Sale {
        self.voucher(json!({"stock": stock, "draw": {"closes_at": self.in_secs(600)}})).await
    }
}

impl Client {
    /// Enters a sale's draw, or joins its waiting list.
    pub async fn enter(&self, voucher: &str) -> Answer {
        self.put(&format!("/v1/vouchers/{voucher}/entry")).await
    }

    pub async fn withdraw(&self, voucher: &str) {
        self.delete(&format!("/v1/vouchers/{voucher}/entry")).await.expect(204);
    }

    pub async fn get_entry(&self, voucher: &str) -> Answer {
        self.get(&format!("/v1/vouchers/{voucher}/entry")).await
    }

    pub async fn entry(&self, voucher: &str) -> Value {
        self.get_entry(voucher).await.expect(200)
    }

    /// Returns the id of the order that the caller's entry has won.
    pub async fn won_order(&self, voucher: &str) -> String {
        let entry = self.entry(voucher).await;
        assert_eq!(entry["status"], "won", "{entry}");
        entry["order_id"].as_str().unwrap().to_owned()
    }
}
