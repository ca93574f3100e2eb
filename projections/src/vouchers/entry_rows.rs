//! Turns the events of draws and waiting lists into rows.

use std::collections::BTreeMap;

use plaza_domain::stock::{Pick, Stock, StockEvent};
use plaza_eventsourcing::{Recorded, Result};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::column;

/// A user and a voucher.
type Key = (Uuid, Uuid);

/// What a batch does to entries. It is written in the order of these fields.
#[derive(Default)]
struct Changes<'a> {
    withdrawn: Vec<Key>,
    /// The event of each new entry, and its ticket.
    entered: BTreeMap<Key, (&'a Recorded, Option<u32>)>,
    /// The order of each entry whose turn has come, unless it was skipped.
    served: BTreeMap<Key, Option<Uuid>>,
    drawn: Vec<(Uuid, Pick, bool)>,
    /// The highest ticket of each draw.
    tickets: BTreeMap<Uuid, u32>,
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let mut changes = Changes::default();
    let mut later = Vec::new();
    for &recorded in events {
        let Some((voucher, event)) = recorded.event.of::<Stock>() else { continue };
        let id = voucher.0;
        match event {
            StockEvent::DrawOpened { commitment } => {
                sqlx::query("INSERT INTO draws VALUES ($1, $2)")
                    .bind(id)
                    .bind(commitment)
                    .execute(&mut *connection)
                    .await?;
            }
            StockEvent::DrawHeld { seed, .. } => {
                later.push(sqlx::query("UPDATE draws SET seed = $2 WHERE voucher_id = $1").bind(id).bind(seed))
            }
            StockEvent::StockRenewed { .. } => {
                let lose = "UPDATE entries SET outcome = 'lost' WHERE voucher_id = $1 AND outcome = 'waiting' AND position < $2";
                later.push(sqlx::query(lose).bind(id).bind(recorded.position));
            }
            _ => changes.note(id, recorded, event),
        }
    }
    changes.write(connection).await?;
    for write in later {
        write.execute(&mut *connection).await?;
    }
    Ok(())
}

impl<'a> Changes<'a> {
    fn note(&mut self, id: Uuid, recorded: &'a Recorded, event: &StockEvent) {
        match *event {
            StockEvent::DrawEntered { user_id, ticket } => {
                self.enter((user_id.0, id), recorded, Some(ticket));
                let highest = self.tickets.entry(id).or_default();
                *highest = ticket.max(*highest);
            }
            StockEvent::WaitingListJoined { user_id } => self.enter((user_id.0, id), recorded, None),
            StockEvent::EntryWithdrawn { user_id } => {
                self.entered.remove(&(user_id.0, id));
                self.withdrawn.push((user_id.0, id));
            }
            StockEvent::StockReserved { user_id, order_id, awarded: true, pick, .. } => {
                self.served.insert((user_id.0, id), Some(order_id.0));
                self.drawn.extend(pick.map(|pick| (id, pick, true)));
            }
            StockEvent::EntrySkipped { user_id, pick, withdrawn } => {
                self.served.extend((!withdrawn).then_some(((user_id.0, id), None)));
                self.drawn.extend(pick.map(|pick| (id, pick, false)));
            }
            _ => {}
        }
    }

    fn enter(&mut self, key: Key, recorded: &'a Recorded, ticket: Option<u32>) {
        self.served.remove(&key);
        self.entered.insert(key, (recorded, ticket));
    }

    async fn write(self, connection: &mut PgConnection) -> Result<()> {
        let Self { withdrawn, entered, served, drawn, tickets } = self;
        if !withdrawn.is_empty() {
            sqlx::query(
                "DELETE FROM entries WHERE (user_id, voucher_id) IN (SELECT * FROM unnest($1::uuid[], $2::uuid[]))",
            )
            .bind(column(&withdrawn, |(user, _)| user))
            .bind(column(&withdrawn, |(_, voucher)| voucher))
            .execute(&mut *connection)
            .await?;
        }
        if !entered.is_empty() {
            sqlx::query(
                "INSERT INTO entries SELECT *, 'waiting' FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::timestamptz[], $5::bigint[])
                 ON CONFLICT (user_id, voucher_id) DO UPDATE SET position = excluded.position, created_at = excluded.created_at,
                     ticket = excluded.ticket, outcome = 'waiting', order_id = NULL",
            )
            .bind(column(entered.keys(), |(user, _)| user))
            .bind(column(entered.keys(), |(_, voucher)| voucher))
            .bind(column(entered.values(), |(recorded, _)| recorded.position))
            .bind(column(entered.values(), |(recorded, _)| recorded.recorded_at))
            .bind(column(entered.values(), |(_, ticket)| ticket.map(i64::from)))
            .execute(&mut *connection)
            .await?;
        }
        if !served.is_empty() {
            sqlx::query(
                "UPDATE entries SET order_id = served.order_id, outcome = CASE WHEN served.order_id IS NULL THEN 'lost' ELSE 'won' END
                 FROM unnest($1::uuid[], $2::uuid[], $3::uuid[]) AS served (user_id, voucher_id, order_id)
                 WHERE (entries.user_id, entries.voucher_id) = (served.user_id, served.voucher_id) AND entries.user_id = ANY ($1)",
            )
            .bind(column(served.keys(), |(user, _)| user))
            .bind(column(served.keys(), |(_, voucher)| voucher))
            .bind(Vec::from_iter(served.values()))
            .execute(&mut *connection)
            .await?;
        }
        if !drawn.is_empty() {
            sqlx::query(
                "INSERT INTO drawn_tickets SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::boolean[])",
            )
            .bind(column(&drawn, |(voucher, ..)| voucher))
            .bind(column(&drawn, |(_, pick, _)| pick.attempt as i64))
            .bind(column(&drawn, |(_, pick, _)| i64::from(pick.ticket)))
            .bind(column(&drawn, |(.., has_won)| has_won))
            .execute(&mut *connection)
            .await?;
        }
        for (voucher, highest) in tickets {
            let raise = sqlx::query("UPDATE draws SET tickets = greatest(tickets, $2) WHERE voucher_id = $1");
            raise.bind(voucher).bind(i64::from(highest)).execute(&mut *connection).await?;
        }
        Ok(())
    }
}
