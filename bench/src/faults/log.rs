//! What the log says of sales and orders, at every position. It uses none of Plaza's code, and counts orders, not stock.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use futures_util::TryStreamExt;
use sqlx::PgConnection;
use uuid::Uuid;

use super::history::{Award, PRICE};

const EVENTS: &str = "
    SELECT position, event_type, aggregate_id::uuid, (metadata->>'correlation_id')::uuid AS command,
           metadata->>'actor' LIKE 'reactor:%' AS by_reactor, fields.*,
           (refund->>'id')::uuid AS refund_id, (refund->>'amount')::bigint AS refund_amount
    FROM events, json_to_record(payload) AS fields (
        voucher_id uuid, user_id uuid, payment_id uuid, redemption_id uuid, refund json, origin text,
        returns_unit boolean, quantity bigint, units bigint, awarded text)
    WHERE aggregate_type IN ('place', 'voucher', 'order') OR event_type = 'ChallengeCreated' ORDER BY position";

#[derive(sqlx::FromRow)]
struct Event {
    position: i64,
    event_type: String,
    aggregate_id: Uuid,
    command: Uuid,
    by_reactor: bool,
    voucher_id: Option<Uuid>,
    user_id: Option<Uuid>,
    payment_id: Option<Uuid>,
    redemption_id: Option<Uuid>,
    refund_id: Option<Uuid>,
    refund_amount: Option<i64>,
    origin: Option<String>,
    returns_unit: Option<bool>,
    quantity: Option<i64>,
    units: Option<i64>,
    awarded: Option<String>,
}

#[derive(Default)]
struct Order {
    quantity: i64,
    /// The units that have been neither redeemed nor returned.
    unused: Timeline,
}

/// A number, from each position on.
pub type Timeline = Vec<(i64, i64)>;

#[derive(Default)]
pub struct Log {
    /// By command: the position of each thing that it did, and the id of what it did it to.
    pub effects: HashMap<Uuid, Vec<(i64, Uuid)>>,
    /// By sale, and by sale and buyer: the units that orders hold.
    pub held: HashMap<(Uuid, Option<Uuid>), Timeline>,
    /// By order or payment: where it was cancelled, or its money arrived.
    pub settled: HashMap<Uuid, Vec<i64>>,
    /// By order and type of event, where that first happened.
    first: HashMap<(Uuid, String), i64>,
    /// By order: how much has gone back, or is on its way.
    pub promised: HashMap<Uuid, Timeline>,
    /// Orders whose money was turned away while they could have taken it.
    pub turned_away: Vec<Uuid>,
    orders: HashMap<Uuid, Order>,
    pub awards: HashSet<Award>,
    pub open_refunds: i64,
    /// Where the place was made, and each time that it moved.
    pub place: Vec<i64>,
}

impl Log {
    pub async fn read(database: &mut PgConnection) -> Result<Self> {
        let mut log = Self::default();
        let mut events = sqlx::query_as(EVENTS).fetch(database);
        while let Some(event) = events.try_next().await? {
            log.add(event);
        }
        Ok(log)
    }

    fn add(&mut self, event: Event) {
        let kind = event.event_type.as_str();
        let order = event.aggregate_id;
        let subject = event.refund_id.or(event.payment_id).or(event.redemption_id).unwrap_or(event.aggregate_id);
        self.open_refunds += i64::from(kind == "OrderRefundRequested")
            - i64::from(["OrderRefundConfirmed", "OrderRefundFailed"].contains(&kind));
        if let Some(amount) = event.refund_amount.filter(|_| kind != "OrderRefundConfirmed") {
            step(
                self.promised.entry(order).or_default(),
                event.position,
                if kind == "OrderRefundFailed" { -amount } else { amount },
            );
        }
        let sale = event.voucher_id.unwrap_or_default();
        let is_award = kind == "OrderPlaced" && event.awarded.is_some();
        if is_award {
            self.awards.insert(Award { sale, user: event.user_id.unwrap_or_default(), order });
        }
        let is_side_effect = is_award
            || ["OrderDeadlineExtended", "OrderCheckoutOpened", "OrderUnitsReturned", "OrderSplitRequested"]
                .contains(&kind)
            || event.origin.as_deref() == Some("surplus");
        if !event.by_reactor && !is_side_effect {
            self.effects.entry(event.command).or_default().push((event.position, subject));
        }
        if ["OrderCancelled", "OrderPaid", "OrderSurplusReceived"].contains(&kind) {
            self.settled.entry(subject).or_default().push(event.position);
        }
        self.place.extend(kind.starts_with("Place").then_some(event.position));
        if ["OrderExpired", "OrderPaid", "OrderRedeemed"].contains(&kind) {
            self.first.entry((order, kind.to_owned())).or_insert(event.position);
        }
        if kind == "OrderSurplusReceived"
            && !self.has(order, "OrderExpired", event.position)
            && !self.settled.contains_key(&order)
        {
            self.turned_away.push(order);
        }
        let units = self.count_units(&event);
        for buyer in [None, event.user_id].into_iter().filter(|_| units != 0) {
            step(self.held.entry((sale, buyer)).or_default(), event.position, units);
        }
    }

    /// Returns how many units the event takes from the stock. The number is negative if it gives units back.
    fn count_units(&mut self, event: &Event) -> i64 {
        let order = self.orders.entry(event.aggregate_id).or_default();
        let units = event.units.unwrap_or(1);
        let returns_units = event.returns_unit == Some(true);
        match event.event_type.as_str() {
            "OrderPlaced" => {
                order.quantity = event.quantity.unwrap_or(1);
                step(&mut order.unused, event.position, order.quantity);
                order.quantity
            }
            "OrderCancelled" | "OrderExpired" => -order.quantity,
            "OrderRedeemed" | "OrderUnitsReturned" => {
                step(&mut order.unused, event.position, -units);
                if returns_units { -units } else { 0 }
            }
            _ if returns_units => -value_at(Some(&order.unused), event.position),
            _ => 0,
        }
    }

    pub fn unused_at(&self, order: Uuid, position: i64) -> i64 {
        value_at(self.orders.get(&order).map(|order| &order.unused), position)
    }

    pub fn amount(&self, order: Uuid) -> i64 {
        self.orders.get(&order).map_or(0, |order| order.quantity * PRICE)
    }

    pub fn has(&self, order: Uuid, kind: &str, position: i64) -> bool {
        self.first.get(&(order, kind.to_owned())).is_some_and(|at| *at <= position)
    }

    pub fn held_at(&self, sale: Uuid, buyer: Option<Uuid>, position: i64) -> i64 {
        value_at(self.held.get(&(sale, buyer)), position)
    }
}

fn step(timeline: &mut Timeline, position: i64, more: i64) {
    timeline.push((position, timeline.last().map_or(0, |(_, value)| *value) + more));
}

pub fn value_at(timeline: Option<&Timeline>, position: i64) -> i64 {
    let changes = timeline.map_or(&[][..], Vec::as_slice);
    changes[..changes.partition_point(|(at, _)| *at <= position)].last().map_or(0, |(_, value)| *value)
}
