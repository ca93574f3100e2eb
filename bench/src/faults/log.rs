//! What the log says of sales and orders, at every position. It uses none of Plaza's code, and counts orders, not stock.

use std::collections::HashMap;

use anyhow::Result;
use futures_util::TryStreamExt;
use sqlx::PgConnection;
use uuid::Uuid;

const EVENTS: &str = "
    SELECT position, event_type, aggregate_id::uuid, (metadata->>'correlation_id')::uuid AS command,
           metadata->>'actor' LIKE 'reactor:%' AS by_reactor, fields.*,
           (refund->>'id')::uuid AS refund_id, (refund->>'amount')::bigint AS refund_amount
    FROM events, json_to_record(payload) AS fields (voucher_id uuid, user_id uuid, payment_id uuid, refund json, origin text, returns_unit boolean)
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
    refund_id: Option<Uuid>,
    refund_amount: Option<i64>,
    origin: Option<String>,
    returns_unit: Option<bool>,
}

/// A number, from each position on.
pub type Timeline = Vec<(i64, i64)>;

#[derive(Default)]
pub struct Log {
    /// By command: the position of each thing that it did, and the id of what it did it to.
    pub effects: HashMap<Uuid, Vec<(i64, Uuid)>>,
    /// By sale, and by sale and buyer: the orders that hold a unit.
    pub held: HashMap<(Uuid, Option<Uuid>), Timeline>,
    /// By order or payment: where it was cancelled, or its money arrived.
    pub settled: HashMap<Uuid, Vec<i64>>,
    /// By order and type of event, where that first happened.
    first: HashMap<(Uuid, String), i64>,
    /// By order: how much has gone back, or is on its way.
    pub promised: HashMap<Uuid, Timeline>,
    /// Orders whose money was turned away while they could have taken it.
    pub turned_away: Vec<Uuid>,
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
        let subject = event.refund_id.or(event.payment_id).unwrap_or(event.aggregate_id);
        self.open_refunds += i64::from(kind == "OrderRefundRequested")
            - i64::from(["OrderRefundConfirmed", "OrderRefundFailed"].contains(&kind));
        if let Some(amount) = event.refund_amount.filter(|_| kind != "OrderRefundConfirmed") {
            step(
                self.promised.entry(order).or_default(),
                event.position,
                if kind == "OrderRefundFailed" { -amount } else { amount },
            );
        }
        if !event.by_reactor && kind != "OrderCheckoutOpened" && event.origin.as_deref() != Some("surplus") {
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
        let units = i64::from(kind == "OrderPlaced")
            - i64::from(["OrderCancelled", "OrderExpired"].contains(&kind) || event.returns_unit == Some(true));
        for buyer in [None, event.user_id].into_iter().filter(|_| units != 0) {
            step(self.held.entry((event.voucher_id.unwrap_or_default(), buyer)).or_default(), event.position, units);
        }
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
