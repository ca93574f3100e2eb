//! Turns order events into rows, with one insert and one update for each batch.

use std::collections::BTreeMap;

use async_trait::async_trait;
use plaza_domain::order::{Order, OrderChange, OrderEvent, OrderStatus, PaymentMode, Refund};
use plaza_domain::stock::Award;
use plaza_domain::time::{Day, Time};
use plaza_domain::voucher::{Rights, Voucher, VoucherEvent};
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Error, Recorded, Result, aggregates};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::Orders;
use super::bookings::{Booking, Bookings};
use super::history::Entry;
use crate::column;

struct Placed<'a> {
    id: Uuid,
    position: i64,
    event: &'a OrderEvent,
    pay_by: Time,
    rights: Rights,
    awarded: Option<Award>,
    /// The changes that later events of the same batch make to the order.
    since: Update,
}

#[derive(Default)]
struct Update {
    status: Option<OrderStatus>,
    paid_at: Option<Time>,
    paid_on: Option<Day>,
    payment_id: Option<Uuid>,
    play_money: Option<i16>,
    pay_by: Option<Time>,
    refunded: i64,
    delayed: BTreeMap<Uuid, bool>,
    reminded_of: Option<Time>,
    history: Vec<Entry>,
}

/// Returns the payment's mode if this event shows that the payment uses play money (the sandbox or a test mode).
fn play_money(change: &OrderChange) -> Option<PaymentMode> {
    let mode = match change {
        OrderChange::OrderPaymentStarted { provider, .. } if provider == PaymentMode::SANDBOX_PROVIDER => {
            PaymentMode::Sandbox
        }
        OrderChange::OrderCheckoutOpened { reference, .. } => PaymentMode::of_reference(reference),
        _ => PaymentMode::Live,
    };
    (mode < PaymentMode::Live).then_some(mode)
}

impl Update {
    fn add(&mut self, event: &OrderEvent) {
        // The column `refunded_amount` is in the order's currency. A refund in another currency appears only in the
        // order's history and in the books.
        let own = |refund: &Refund| {
            if refund.money.currency == event.purchase.price.currency { refund.money.amount } else { 0 }
        };
        match &event.change {
            OrderChange::OrderPaid { payment_id } => {
                self.status = Some(OrderStatus::Paid);
                self.paid_at = Some(event.at);
                self.paid_on = Some(event.day);
                self.payment_id = payment_id.map(Uuid::from);
            }
            OrderChange::OrderVoided { .. } => self.status = Some(OrderStatus::Voided),
            OrderChange::OrderPaymentDelayed { payment_id, pay_by }
            | OrderChange::OrderPaymentClosed { payment_id, pay_by }
            | OrderChange::OrderSurplusReceived { payment_id, pay_by, .. } => {
                self.pay_by = Some(*pay_by);
                self.delayed.insert(payment_id.0, matches!(event.change, OrderChange::OrderPaymentDelayed { .. }));
            }
            OrderChange::OrderDeadlineExtended { pay_by } => self.pay_by = Some(*pay_by),
            OrderChange::OrderLapsingSoon { valid_until } => self.reminded_of = Some(*valid_until),
            OrderChange::OrderCancelled => self.status = Some(OrderStatus::Cancelled),
            OrderChange::OrderExpired => self.status = Some(OrderStatus::Expired),
            OrderChange::OrderRefunded { .. } => self.status = Some(OrderStatus::Refunded),
            OrderChange::OrderRefundConfirmed { refund } => self.refunded += own(refund),
            OrderChange::OrderRefundFailed { refund, was_confirmed: true, .. } => self.refunded -= own(refund),
            _ => {}
        }
        self.play_money = self.play_money.into_iter().chain(play_money(&event.change).map(|mode| mode as i16)).min();
        self.history.extend(Entry::of(event));
    }

    fn delayed(&self) -> Option<Json<&BTreeMap<Uuid, bool>>> {
        (!self.delayed.is_empty()).then_some(Json(&self.delayed))
    }

    fn history(&self) -> Option<Json<&[Entry]>> {
        (!self.history.is_empty()).then_some(Json(&self.history))
    }
}

#[async_trait]
impl PostgresModel for Orders {
    const SPEC: Spec = Spec { name: "orders", version: 4, aggregates: aggregates![Order, Voucher] };
    const TABLES: &'static [&'static str] = &["orders", "order_terms", "books"];
    const SCHEMA: &'static str = include_str!("schema.sql");
    const INDEXES: &'static str = include_str!("indexes.sql");

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        let mut placed = Vec::new();
        let mut updates = BTreeMap::<Uuid, Update>::new();
        let mut books = Bookings::default();
        let mut new_entries = BTreeMap::<Uuid, usize>::new();
        for recorded in events {
            let Some((id, event)) = recorded.event.of::<Order>() else { continue };
            if Entry::of(event).is_some() {
                *new_entries.entry(id.0).or_default() += 1;
            } else {
                let bookings =
                    Booking::of_event(&event.change, event.purchase.price, event.purchase.quantity, event.day);
                books.add(event.purchase.place_id.0, event.purchase.voucher_id.0, bookings);
            }
            match event.change {
                OrderChange::OrderPlaced { pay_by, rights, awarded, .. } => {
                    placed.push(Placed {
                        id: id.0,
                        position: recorded.position,
                        event,
                        pay_by,
                        rights,
                        awarded,
                        since: Update::default(),
                    });
                }
                OrderChange::OrderPaymentStarted { .. } | OrderChange::OrderCheckoutOpened { .. }
                    if play_money(&event.change).is_none() => {}
                OrderChange::OrderSplitRequested { .. }
                | OrderChange::OrderSplitMade { .. }
                | OrderChange::OrderSplitFailed { .. }
                | OrderChange::OrderBilled { .. } => {}
                _ => updates.entry(id.0).or_default().add(event),
            }
        }
        placed.iter_mut().for_each(|order| order.since = updates.remove(&order.id).unwrap_or_default());
        if !placed.is_empty() {
            insert(connection, &placed).await?;
        }
        if !updates.is_empty() {
            update(connection, &updates).await?;
        }
        if !new_entries.is_empty() {
            super::ledgers::apply(connection, &new_entries, &mut books).await?;
        }
        insert_terms(connection, events).await?;
        move_orders(connection, events).await?;
        books.write(connection).await
    }
}

async fn move_orders(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    for recorded in events {
        if let Some((id, VoucherEvent::VoucherMoved { place_id, .. })) = recorded.event.of::<Voucher>() {
            let update = sqlx::query("UPDATE orders SET moved_to = $2 WHERE voucher_id = $1 AND position < $3");
            update.bind(id.0).bind(place_id.0).bind(recorded.position).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

async fn insert_terms(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let changes = Vec::from_iter(events.iter().filter_map(|recorded| match recorded.event.of::<Voucher>() {
        Some((id, event)) => Some((id.0, recorded.position, event.terms())),
        _ => None,
    }));
    if let Some((_, first_position, _)) = changes.first() {
        sqlx::query("INSERT INTO order_terms SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::jsonb[])")
            .bind(column(&changes, |(id, ..)| id))
            .bind(column(&changes, |(_, position, _)| position))
            .bind(column(&changes, |(.., terms)| Json(terms)))
            .execute(&mut *connection)
            .await?;
        let extend = sqlx::query(include_str!("lapses.sql")).bind(column(&changes, |(id, ..)| id));
        extend.bind(first_position).execute(connection).await?;
    }
    Ok(())
}

async fn insert(connection: &mut PgConnection, placed: &[Placed<'_>]) -> Result<()> {
    let purchases = || placed.iter().map(|order| &order.event.purchase);
    sqlx::query(
        "INSERT INTO orders (id, position, user_id, voucher_id, place_id, amount, currency, created_at, pay_by, status, paid_at,
                             refunded_amount, rights, history, created_on, paid_on, payment_id, play_money, is_unused,
                             delayed, lapses_at, reminded_of, quantity, awarded)
         SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::uuid[], $5::uuid[], $6::bigint[], $7::text[],
                              $8::timestamptz[], $9::timestamptz[], $10::text[], $11::timestamptz[], $12::bigint[],
                              $13::jsonb[], $14::jsonb[], $15::date[], $16::date[], $17::uuid[], $18::smallint[],
                              $19::boolean[], $20::jsonb[], $21::timestamptz[], $22::timestamptz[], $23::bigint[],
                              $24::text[])",
    )
    .bind(column(placed, |order| order.id))
    .bind(column(placed, |order| order.position))
    .bind(column(purchases(), |purchase| purchase.user_id.0))
    .bind(column(purchases(), |purchase| purchase.voucher_id.0))
    .bind(column(purchases(), |purchase| purchase.place_id.0))
    .bind(column(purchases(), |purchase| purchase.price.amount))
    .bind(column(purchases(), |purchase| purchase.price.currency.as_str()))
    .bind(column(placed, |order| order.event.at))
    .bind(column(placed, |order| order.since.pay_by.unwrap_or(order.pay_by)))
    .bind(placed.iter().map(|order| order.since.status.unwrap_or(OrderStatus::Pending).into()).collect::<Vec<&str>>())
    .bind(column(placed, |order| order.since.paid_at))
    .bind(column(placed, |order| order.since.refunded))
    .bind(column(placed, |order| (order.rights != Rights::default()).then_some(Json(order.rights))))
    .bind(column(placed, |order| order.since.history()))
    .bind(column(placed, |order| order.event.day))
    .bind(column(placed, |order| order.since.paid_on))
    .bind(column(placed, |order| order.since.payment_id))
    .bind(column(placed, |order| order.since.play_money))
    .bind(column(placed, |order| order.since.paid_on.is_some()))
    .bind(column(placed, |order| order.since.delayed()))
    .bind(column(placed, |order| order.rights.valid_until))
    .bind(column(placed, |order| order.since.reminded_of))
    .bind(column(purchases(), |purchase| i64::from(purchase.quantity)))
    .bind(column(placed, |order| order.awarded.map(<&str>::from)))
    .execute(connection)
    .await?;
    Ok(())
}

async fn update(connection: &mut PgConnection, updates: &BTreeMap<Uuid, Update>) -> Result<()> {
    let updated = sqlx::query(
        "UPDATE orders
         SET status = coalesce(change.status, orders.status),
             paid_at = coalesce(change.paid_at, orders.paid_at),
             paid_on = coalesce(change.paid_on, orders.paid_on),
             payment_id = coalesce(change.payment_id, orders.payment_id),
             play_money = least(change.play_money, orders.play_money),
             is_unused = orders.is_unused OR change.paid_on IS NOT NULL,
             refunded_amount = orders.refunded_amount + change.refunded,
             pay_by = coalesce(change.pay_by, orders.pay_by),
             delayed = coalesce(orders.delayed || change.delayed, change.delayed, orders.delayed),
             reminded_of = coalesce(change.reminded_of, orders.reminded_of),
             history = coalesce(orders.history || change.history, change.history, orders.history)
         FROM unnest($1::uuid[], $2::text[], $3::timestamptz[], $4::bigint[], $5::timestamptz[], $6::jsonb[], $7::date[],
                     $8::uuid[], $9::smallint[], $10::jsonb[], $11::timestamptz[])
             AS change (id, status, paid_at, refunded, pay_by, history, paid_on, payment_id, play_money, delayed,
                        reminded_of)
         WHERE orders.id = change.id AND orders.id = ANY ($1)",
    )
    .bind(updates.keys().collect::<Vec<_>>())
    .bind(column(updates.values(), |update| update.status.map(<&str>::from)))
    .bind(column(updates.values(), |update| update.paid_at))
    .bind(column(updates.values(), |update| update.refunded))
    .bind(column(updates.values(), |update| update.pay_by))
    .bind(column(updates.values(), Update::history))
    .bind(column(updates.values(), |update| update.paid_on))
    .bind(column(updates.values(), |update| update.payment_id))
    .bind(column(updates.values(), |update| update.play_money))
    .bind(column(updates.values(), Update::delayed))
    .bind(column(updates.values(), |update| update.reminded_of))
    .execute(connection)
    .await?;
    if updated.rows_affected() != updates.len() as u64 {
        return Err(Error::Unusable("the read model lacks this order; replay it".into()));
    }
    Ok(())
}
