//! A buyer who pays, cancels or walks away, and the staff who redeem and refund.

use rand::RngExt;
use serde_json::json;
use uuid::Uuid;

use super::Client;
use crate::faults::history::{Asked, PRICE, Terms, Told};
use crate::faults::providers::{Callback, Provider};

/// Few and small, so that all nodes race for their last units.
pub(super) const SALES: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Sale {
    id: Uuid,
    limit: i64,
    /// Whoever counts this down to zero opens the next.
    refusals_left: i64,
}

impl Client {
    pub(super) async fn open_sale(&mut self, slot: usize) -> Option<()> {
        let most = 8 << self.random.random_range(0..8);
        let stock = self.random.random_range(4..most);
        let limit = self.random.random_range(1..=3);
        let id = self.create_voucher(Terms { stock, limit, closes_at: None }).await?;
        self.shared.sales.send_modify(|sales| sales[slot] = Sale { id, limit, refusals_left: stock / 2 + 30 });
        Some(())
    }

    pub(super) async fn create_voucher(&mut self, terms: Terms) -> Option<Uuid> {
        let body = json!({
            "place_id": *self.shared.place.borrow(), "title": "Faults", "price": PRICE, "currency": "CNY",
            "stock": terms.stock, "per_user_limit": terms.limit, "pay_within_secs": self.random.random_range(1..=4),
            "draw": terms.closes_at.map(|closes_at| json!({ "closes_at": closes_at })),
        });
        let admin = self.shared.crowd.admin_token.clone();
        self.command(Asked::OpenSale(terms), &admin, "/v1/vouchers", body).await?.id
    }

    pub(super) async fn shop(&mut self) -> Option<()> {
        let shared = self.shared.clone();
        let slot = self.random.random_range(0..SALES);
        let buyer = self.random.random_range(0..shared.crowd.ids.len());
        let Sale { id: sale, limit, .. } = shared.sales.borrow()[slot];
        let token = &shared.crowd.tokens[buyer];
        let quantity = if self.random.random_ratio(1, 3) { self.random.random_range(1..=limit) } else { 1 };
        let bought = self.buy(sale, buyer, quantity).await?;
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
        self.follow_up(order, token).await
    }

    pub(super) async fn buy(&mut self, sale: Uuid, buyer: usize, quantity: i64) -> Option<Told> {
        let shared = self.shared.clone();
        let asked = Asked::Buy { sale, user: shared.crowd.ids[buyer].parse().ok()?, quantity };
        let path = format!("/v1/vouchers/{sale}/orders");
        self.command(asked, &shared.crowd.tokens[buyer], &path, json!({ "quantity": quantity })).await
    }

    /// Pays for a pending order, cancels it or lets it expire. Staff redeem and refund some of the paid orders.
    pub(super) async fn follow_up(&mut self, order: Uuid, token: &str) -> Option<()> {
        let shared = self.shared.clone();
        // Some do both, and their money comes late.
        let pays = self.random.random_ratio(1, 2);
        let cancels = self.random.random_ratio(1, 3);
        let provider = Provider::ALL[self.random.random_range(0..Provider::ALL.len())];
        let mut payment = None;
        if pays {
            let path = format!("/v1/orders/{order}/payments");
            let body = json!({"provider": provider.name()});
            let Told { id, checkout_url, .. } = self.command(Asked::StartPayment { order }, token, &path, body).await?;
            payment = id.map(|id| (id, shared.providers.open(provider, id, &checkout_url.unwrap_or_default())));
        }
        if cancels {
            self.command(Asked::Cancel { order }, token, &format!("/v1/orders/{order}/cancel"), json!({})).await?;
        }
        let (payment, name) = payment?;
        let Callback { path, headers, body } = shared.providers.pay(provider, &name)?;
        // One notice in five never comes.
        self.random.random_ratio(4, 5).then_some(())?;
        let paid = self.send(Asked::Confirm { payment }, path, &headers, &body).await?;
        self.random.random_ratio(1, 2).then_some(())?;
        let code = self.read(token, &format!("orders/{order}"), paid.position).await?["redemption_code"].take();
        for _ in 0..3 {
            let admin = &shared.crowd.admin_token;
            let amount = self.random.random_range(1..PRICE);
            match self.random.random_range(0..6) {
                // Plaza learns of a refund in another provider's dashboard only from a callback or the next day's bill.
                0 if provider == Provider::Stripe => drop(shared.providers.stripe.account().refund(&name, amount)),
                0..3 if code.is_string() => drop(
                    self.command(Asked::Redeem { order }, admin, "/v1/redemptions", json!({ "code": code })).await?,
                ),
                kind => {
                    let amount = (kind < 5).then_some(amount);
                    let quantity = (amount.is_none() && self.random.random()).then_some(1);
                    let path = format!("/v1/orders/{order}/refunds");
                    let body = json!({"amount": amount, "quantity": quantity});
                    self.command(Asked::Refund { order, amount }, admin, &path, body).await?;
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
