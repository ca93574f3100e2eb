//! A buyer who pays, cancels or walks away, and the staff who redeem and refund.

use rand::RngExt;
use serde_json::json;
use uuid::Uuid;

use super::Client;
use crate::faults::history::{Asked, PRICE};

/// Few and small, so that all nodes race for their last units.
pub(super) const SALES: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Sale {
    id: Uuid,
    /// Whoever counts this down to zero opens the next.
    refusals_left: i64,
}

impl Client {
    pub(super) async fn open_sale(&mut self, slot: usize) -> Option<()> {
        let most = 8 << self.random.random_range(0..8);
        let stock = self.random.random_range(4..most);
        let limit = self.random.random_range(1..=2);
        let terms = json!({
            "place_id": *self.shared.place.borrow(), "title": "Faults", "price": PRICE, "currency": "GBP",
            "stock": stock, "per_user_limit": limit, "pay_within_secs": self.random.random_range(1..=4),
        });
        let admin = self.shared.crowd.admin_token.clone();
        let id = self.command(Asked::OpenSale { stock, limit }, &admin, "/v1/vouchers", terms).await?.id?;
        self.shared.sales.send_modify(|sales| sales[slot] = Sale { id, refusals_left: stock / 2 + 30 });
        Some(())
    }

    pub(super) async fn shop(&mut self) -> Option<()> {
        let shared = self.shared.clone();
        let slot = self.random.random_range(0..SALES);
        let buyer = self.random.random_range(0..shared.crowd.ids.len());
        let sale = shared.sales.borrow()[slot].id;
        let token = &shared.crowd.tokens[buyer];
        let asked = Asked::Buy { sale, user: shared.crowd.ids[buyer].parse().ok()? };
        let bought = self.command(asked, token, &format!("/v1/vouchers/{sale}/orders"), json!({})).await?;
        let Some(order) = bought.id else {
            let is_spent = shared.sales.send_if_modified(|sales| {
                sales[slot].refusals_left -= i64::from(sales[slot].id == sale);
                sales[slot].id == sale && sales[slot].refusals_left == 0
            });
            return if is_spent { self.open_sale(slot).await } else { None };
        };
        if self.random.random_ratio(1, 50) {
            let place = *shared.place.borrow();
            for path in
                [format!("orders/{order}"), format!("vouchers/{sale}"), format!("places/{place}/vouchers?limit=1")]
            {
                self.read(token, &path, bought.position).await;
            }
        }
        if self.random.random_ratio(1, 200) {
            self.move_shop().await;
        }
        // Some do both, and their money comes late.
        let pays = self.random.random_ratio(1, 2);
        let cancels = self.random.random_ratio(1, 3);
        let mut payment = None;
        if pays {
            let path = format!("/v1/orders/{order}/payments");
            payment = self.command(Asked::StartPayment { order }, token, &path, json!({})).await;
        }
        if cancels {
            self.command(Asked::Cancel { order }, token, &format!("/v1/orders/{order}/cancel"), json!({})).await?;
        }
        let (payment, session) = payment.and_then(|told| told.id.zip(told.session))?;
        let event = shared.stripe.account().complete(&session, false)?;
        // One notice in five never comes.
        self.random.random_ratio(4, 5).then_some(())?;
        let paid = self.command(Asked::Confirm { payment }, token, "/v1/payments/stripe/webhook", event).await?;
        self.random.random_ratio(1, 4).then_some(())?;
        let code = self.read(token, &format!("orders/{order}"), paid.position).await?["redemption_code"].take();
        for _ in 0..3 {
            let admin = &shared.crowd.admin_token;
            let amount = self.random.random_range(1..PRICE);
            match self.random.random_range(0..6) {
                0 => drop(shared.stripe.account().refund(&session, amount)),
                1..3 if code.is_string() => drop(
                    self.command(Asked::Redeem { order }, admin, "/v1/redemptions", json!({ "code": code })).await?,
                ),
                kind => {
                    let amount = (kind < 5).then_some(amount);
                    let path = format!("/v1/orders/{order}/refunds");
                    self.command(Asked::Refund { order, amount }, admin, &path, json!({ "amount": amount })).await?;
                }
            }
        }
        Some(())
    }

    async fn move_shop(&mut self) -> Option<()> {
        let admin = self.shared.crowd.admin_token.clone();
        let place = *self.shared.place.borrow();
        let point =
            json!({"lat": self.random.random_range(-90.0..90.0), "lon": self.random.random_range(-180.0..180.0)});
        let moved = self.command(Asked::MovePlace, &admin, &format!("/v1/places/{place}"), point).await?;
        for path in [&format!("places/{place}"), "search?q=faults"] {
            self.read(&admin, path, moved.position).await;
        }
        Some(())
    }
}
