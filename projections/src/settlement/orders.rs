//! What orders add to the settlement.
//!
//! Each order that a batch touches is loaded from the log, and its figures are compared before and after each new
//! event. So the statements use the order's own rules, and keep no copy of its state.

use std::collections::{BTreeMap, BTreeSet};

use cqrs_es::Aggregate;
use plaza_domain::OrderId;
use plaza_domain::merchant_terms::AccountProvider;
use plaza_domain::month::Month;
use plaza_domain::order::{Order, OrderChange, OrderEvent, Placed};
use plaza_domain::time::Time;
use plaza_eventsourcing::{Error, Result, decode};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Unbilled;
use super::rows::Rows;
use crate::column;

#[derive(sqlx::FromRow)]
struct Stored {
    id: Uuid,
    position: i64,
    event_type: String,
    event_version: String,
    payload: String,
}

struct SplitRow {
    id: Uuid,
    position: i64,
    place_id: Uuid,
    due_at: Option<Time>,
    failure: Option<String>,
}

pub(super) fn moves_money(event: &OrderEvent) -> bool {
    use OrderChange::*;
    event.purchase.price.amount > 0
        && !matches!(
            event.change,
            OrderPlaced { .. }
                | OrderDeadlineExtended { .. }
                | OrderPaymentStarted { .. }
                | OrderCheckoutOpened { .. }
                | OrderPaymentDelayed { .. }
                | OrderPaymentClosed { .. }
                | OrderLapsingSoon { .. }
                | OrderCancelled
                | OrderExpired
        )
}

/// `new` has the order and the statement's month of each new event, by its position.
pub(super) async fn apply(
    connection: &mut PgConnection,
    new: &BTreeMap<i64, (OrderId, Month)>,
    rows: &mut Rows,
) -> Result<()> {
    let Some((last_position, _)) = new.last_key_value() else { return Ok(()) };
    let ids = Vec::from_iter(BTreeSet::from_iter(new.values().map(|(id, _)| id.0)));
    let stored = histories(connection, &ids, *last_position).await?;
    let mut splits = Vec::new();
    let mut unbilled = Vec::new();
    for history in stored.chunk_by(|first, second| first.id == second.id) {
        let id = history[0].id;
        let mut order = Order::default();
        let mut moved_at = BTreeMap::new();
        for Stored { position, event_type, event_version, payload, .. } in history {
            let event = decode::<Order>(event_type, event_version, payload);
            let event = event.map_err(|error| Error::Unusable(error.to_string()))?;
            moved_at.extend(moved(&event.change).map(|moved| (moved, event.at)));
            let before = new.get(position).and_then(|(_, month)| Some((*month, order.placed().ok()?.settlement())));
            order.apply(event);
            if let Some(((month, before), placed)) = before.zip(order.placed().ok()) {
                rows.add_change(OrderId(id), placed, month, before);
            }
        }
        let Ok(placed) = order.placed() else { continue };
        let row = SplitRow {
            id,
            position: history[0].position,
            place_id: placed.purchase.place_id.0,
            due_at: placed.split_due_at(),
            failure: placed.split_payment().and(placed.splits.failure()).map(str::to_owned),
        };
        splits.extend(Some(row).filter(|row| row.due_at.is_some() || row.failure.is_some()));
        unbilled.extend(unbilled_of(id, placed, &moved_at));
    }
    replace_splits(connection, &ids, &splits).await?;
    replace_unbilled(connection, &ids, &unbilled).await
}

/// Reads the events of these orders up to a position.
async fn histories(connection: &mut PgConnection, ids: &[Uuid], last_position: i64) -> Result<Vec<Stored>> {
    // A projection's search path has only its generation's schema, and the log is in the connection's usual one.
    let generation: String = sqlx::query_scalar("SHOW search_path").fetch_one(&mut *connection).await?;
    sqlx::query("SET LOCAL search_path TO DEFAULT").execute(&mut *connection).await?;
    // `position + 0` makes the planner use the index of each order's own events.
    let select = sqlx::query_as(
        "SELECT id, position, event_type, event_version, payload::text FROM unnest($1::uuid[]) id, LATERAL (
             SELECT * FROM events WHERE aggregate_type = 'order' AND aggregate_id = id::text AND position + 0 <= $2 OFFSET 0
         ) own ORDER BY id, position",
    );
    let stored = select.bind(ids).bind(last_position).fetch_all(&mut *connection).await?;
    sqlx::query("SELECT set_config('search_path', $1, true)").bind(generation).execute(connection).await?;
    Ok(stored)
}

/// Returns the payment or the refund whose money this event shows to have moved.
fn moved(change: &OrderChange) -> Option<Uuid> {
    match change {
        OrderChange::OrderPaid { payment_id } => payment_id.map(Uuid::from),
        OrderChange::OrderSurplusReceived { payment_id, .. } => Some(payment_id.0),
        OrderChange::OrderRefundConfirmed { refund } => Some(refund.id.0),
        _ => None,
    }
}

fn unbilled_of(order_id: Uuid, order: &Placed, moved_at: &BTreeMap<Uuid, Time>) -> Vec<Unbilled> {
    let with_bills = order.unbilled().filter(|(payment, ..)| payment.provider.parse::<AccountProvider>().is_ok());
    Vec::from_iter(with_bills.filter_map(|(payment, refund_id, money)| {
        let id = refund_id.map_or(payment.id.0, Uuid::from);
        Some(Unbilled {
            order_id,
            id,
            payment_id: payment.id.0,
            provider: payment.provider.clone(),
            account: payment.account.clone().unwrap_or_default(),
            amount: money.amount,
            currency: money.currency.into(),
            begun_at: payment.started_at,
            known_at: *moved_at.get(&id)?,
        })
    }))
}

async fn replace_splits(connection: &mut PgConnection, ids: &[Uuid], rows: &[SplitRow]) -> Result<()> {
    sqlx::query("DELETE FROM order_splits WHERE id = ANY ($1)").bind(ids).execute(&mut *connection).await?;
    if !rows.is_empty() {
        sqlx::query(
            "INSERT INTO order_splits SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::timestamptz[], $5::text[])",
        )
        .bind(column(rows, |row| row.id))
        .bind(column(rows, |row| row.position))
        .bind(column(rows, |row| row.place_id))
        .bind(column(rows, |row| row.due_at))
        .bind(column(rows, |row| row.failure.as_deref()))
        .execute(connection)
        .await?;
    }
    Ok(())
}

async fn replace_unbilled(connection: &mut PgConnection, ids: &[Uuid], rows: &[Unbilled]) -> Result<()> {
    sqlx::query("DELETE FROM unbilled WHERE order_id = ANY ($1)").bind(ids).execute(&mut *connection).await?;
    if !rows.is_empty() {
        sqlx::query(
            "INSERT INTO unbilled SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::text[], $5::text[],
                                                       $6::bigint[], $7::text[], $8::timestamptz[], $9::timestamptz[])",
        )
        .bind(column(rows, |row| row.order_id))
        .bind(column(rows, |row| row.id))
        .bind(column(rows, |row| row.payment_id))
        .bind(column(rows, |row| &*row.provider))
        .bind(column(rows, |row| &*row.account))
        .bind(column(rows, |row| row.amount))
        .bind(column(rows, |row| &*row.currency))
        .bind(column(rows, |row| row.begun_at))
        .bind(column(rows, |row| row.known_at))
        .execute(connection)
        .await?;
    }
    Ok(())
}
