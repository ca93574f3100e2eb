//! Vouchers, challenges and the user's own orders.

use std::collections::HashMap;

use plaza_domain::challenge::ChallengeStatus;
use plaza_domain::{Currency, Money, PlaceId};
use plaza_projections::PageRequest;
use plaza_projections::orders::{OrderFilter, OrdersOf};
use plaza_projections::passages::Kind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::output::price;
use super::{Asker, Failure, Outcome, Row, Tool, Tools, limit};
use crate::clipped;

/// Lists the vouchers and flash sales that can be bought now or soon.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OpenVouchers {
    /// A place's id or name. The default is the whole city.
    place: Option<String>,
    limit: Option<u32>,
}

impl Tool for OpenVouchers {
    const NAME: &str = "open_vouchers";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let place = tools.place_id(asker, &self.place).await?;
        let limit = limit(self.limit)?;
        let now = tools.clock.now();
        let vouchers = tools.read_models.vouchers().open(asker.seen, place, now, 100).await?;
        let names = tools.names(asker, vouchers.iter().map(|voucher| voucher.place_id).collect()).await?;
        let rows = vouchers.iter().filter_map(|voucher| {
            let terms = &voucher.terms;
            let local = |at| tools.local(at);
            let round = terms.rounds(now).next();
            let facts = json!({
                "place": names.get(&voucher.place_id.0)?, "place_id": voucher.place_id, "price": price(terms.price),
                "remaining": voucher.remaining(now), "sale_starts": round.map(|it| it.opens_at).or(terms.starts_at).map(local),
                "sale_ends": round.map(|it| it.closes_at).or(terms.ends_at).map(local),
                "draw_closes": terms.draw_closes_at.filter(|_| voucher.awaits_draw()).map(local),
                "valid_until": terms.rights.valid_until.map(local), "refundable": terms.rights.refundable,
            });
            Some(Row { kind: "voucher", id: Some(voucher.id.0), title: terms.title.clone(), facts })
        });
        Ok(rows.take(limit).collect())
    }
}

/// Lists the sports challenges that are running or still to come.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OpenChallenges {
    /// A place's id or name. The default is the whole city.
    place: Option<String>,
    limit: Option<u32>,
}

impl Tool for OpenChallenges {
    const NAME: &str = "open_challenges";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let place = tools.place_id(asker, &self.place).await?.map(PlaceId);
        let now = tools.clock.now();
        let page = PageRequest { limit: limit(self.limit)? as u32, after: None };
        let mut challenges = Vec::new();
        for status in [ChallengeStatus::Running, ChallengeStatus::Upcoming] {
            challenges
                .extend(tools.read_models.challenges().list(asker.seen, (Some(status), now), place, page).await?.items);
        }
        let rows = challenges.iter().map(|view| {
            let terms = &view.challenge.terms;
            let facts = json!({
                "place": view.challenge.venue.as_ref().map(|venue| &venue.name), "place_id": view.challenge.place_id,
                "starts": tools.local(terms.starts_at), "ends": tools.local(terms.ends_at), "points": terms.points,
                "signup_closes": terms.signup_closes_at.map(|at| tools.local(at)), "free_slots": view.slots - view.joined,
                "text": terms.description.as_deref().map(|text| clipped(text, 600)),
            });
            Row { kind: "challenge", id: Some(view.id.0), title: terms.title.clone(), facts }
        });
        Ok(rows.collect())
    }
}

/// Lists the user's own orders, newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MyOrders {
    limit: Option<u32>,
}

impl Tool for MyOrders {
    const NAME: &str = "my_orders";

    /// The redemption code is left out: it can be spent like money, so a model must not see it.
    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let user = asker.user.ok_or_else(|| Failure::Refused("this needs a signed-in user".into()))?;
        let page = PageRequest { limit: limit(self.limit)? as u32, after: None };
        let orders = tools
            .read_models
            .orders()
            .list(asker.seen, OrdersOf::User(user), OrderFilter::default(), page)
            .await?
            .items;
        let vouchers = tools
            .read_models
            .vouchers()
            .all(asker.seen, &Vec::from_iter(orders.iter().map(|it| it.voucher_id)))
            .await?;
        let names = tools.names(asker, orders.iter().map(|order| order.seller_id()).collect()).await?;
        let rows = orders.iter().map(|order| {
            let money = |amount| Currency::parse("", &order.currency).ok().map(|currency| price(Money { amount, currency }));
            let facts = json!({
                "place": names.get(&order.seller_id().0), "status": order.status, "quantity": (order.quantity > 1).then_some(order.quantity),
                "state": <&str>::from(order.state(tools.clock.now())), "amount": money(order.amount),
                "refunded": money(order.refunded_amount).filter(|_| order.refunded_amount > 0), "ordered": tools.local(order.created_at),
                "pay_by": (order.status == "pending").then(|| tools.local(order.pay_by)),
                "valid_until": order.rights.and_then(|rights| rights.valid_until).map(|at| tools.local(at)),
            });
            let voucher = vouchers.iter().find(|voucher| voucher.id == order.voucher_id);
            Row { kind: "order", id: Some(order.id.0), title: voucher.map(|it| it.terms.title.clone()).unwrap_or_default(), facts }
        });
        Ok(rows.collect())
    }
}

impl Tools {
    /// Returns the names of these places, except for places that have closed.
    async fn names(&self, asker: Asker, places: Vec<PlaceId>) -> plaza_eventsourcing::Result<HashMap<Uuid, String>> {
        let found = self
            .read_models
            .passages()
            .get(asker.seen, Kind::Place, &Vec::from_iter(places.iter().map(|id| id.0)))
            .await?;
        Ok(found.into_iter().map(|(id, place)| (id, place.title)).collect())
    }
}
