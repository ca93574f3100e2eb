//! What one batch adds to the statements and their lines.

use std::collections::BTreeMap;

use plaza_domain::month::Month;
use plaza_domain::order::{Placed, Settlement};
use plaza_domain::{Commission, Currency, OrderId, PlaceId, VoucherId};
use plaza_eventsourcing::Result;
use sqlx::PgConnection;

use crate::column;

/// The columns that hold amounts, in the order of the tables.
pub(super) const AMOUNTS: [&str; 9] =
    ["paid", "refunded", "earned", "commission", "fees", "settled", "unused", "owed", "disputed"];

type Sums = [i64; AMOUNTS.len()];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StatementKey {
    place_id: PlaceId,
    month: Month,
    currency: Currency,
}

struct Line {
    voucher_id: VoucherId,
    commission: Commission,
    sums: Sums,
}

#[derive(Default)]
pub(super) struct Rows {
    statements: BTreeMap<StatementKey, Sums>,
    lines: BTreeMap<(StatementKey, OrderId), Line>,
}

fn sums(Settlement { paid, refunded, earned, commission, fees, settled, unused, owed, disputed }: Settlement) -> Sums {
    [paid, refunded, earned, commission, fees, settled, unused, owed, disputed]
}

fn add(total: &mut Sums, more: Sums, sign: i64) {
    total.iter_mut().zip(more).for_each(|(total, more)| *total += sign * more);
}

/// Returns an upsert that adds the amounts to a table's rows. `arrays` are those of the columns before the amounts.
fn upsert(table: &str, arrays: &[&str], key: &str) -> String {
    let types = arrays.iter().copied().chain(AMOUNTS.map(|_| "bigint"));
    let arrays = Vec::from_iter(types.zip(1..).map(|(kind, number)| format!("${number}::{kind}[]"))).join(", ");
    let sums = AMOUNTS.map(|amount| format!("{amount} = {table}.{amount} + excluded.{amount}")).join(", ");
    format!("INSERT INTO {table} SELECT * FROM unnest({arrays}) ON CONFLICT ({key}) DO UPDATE SET {sums}")
}

impl Rows {
    pub fn add_to_statement(&mut self, place_id: PlaceId, month: Month, currency: Currency, change: Settlement) {
        add(self.statements.entry(StatementKey { place_id, month, currency }).or_default(), sums(change), 1);
    }

    /// Books the difference between an order's figures now and those before one event.
    pub fn add_change(
        &mut self,
        id: OrderId,
        order: &Placed,
        month: Month,
        before: BTreeMap<(PlaceId, Currency), Settlement>,
    ) {
        let mut changes = BTreeMap::<_, Sums>::new();
        for (figures, sign) in [(before, -1), (order.settlement(), 1)] {
            figures.into_iter().for_each(|(key, figures)| add(changes.entry(key).or_default(), sums(figures), sign));
        }
        for ((place_id, currency), change) in changes.into_iter().filter(|(_, change)| *change != Sums::default()) {
            let key = StatementKey { place_id, month, currency };
            let empty =
                Line { voucher_id: order.purchase.voucher_id, commission: order.commission, sums: Sums::default() };
            add(self.statements.entry(key).or_default(), change, 1);
            add(&mut self.lines.entry((key, id)).or_insert(empty).sums, change, 1);
        }
    }

    pub async fn write(self, connection: &mut PgConnection) -> Result<()> {
        let Self { statements, lines } = self;
        if !statements.is_empty() {
            let sql = upsert("statements", &["uuid", "date", "text"], "place_id, month, currency");
            let mut add = sqlx::query(&sql)
                .bind(column(statements.keys(), |key| key.place_id.0))
                .bind(column(statements.keys(), |key| key.month.first_day()))
                .bind(column(statements.keys(), |key| key.currency.as_str()));
            for index in 0..AMOUNTS.len() {
                add = add.bind(column(statements.values(), |sums| sums[index]));
            }
            add.execute(&mut *connection).await?;
        }
        if !lines.is_empty() {
            let arrays = ["uuid", "date", "uuid", "text", "uuid", "integer"];
            let sql = upsert("statement_lines", &arrays, "place_id, month, order_id, currency");
            let mut add = sqlx::query(&sql)
                .bind(column(lines.keys(), |(key, _)| key.place_id.0))
                .bind(column(lines.keys(), |(key, _)| key.month.first_day()))
                .bind(column(lines.keys(), |(_, order_id)| order_id.0))
                .bind(column(lines.keys(), |(key, _)| key.currency.as_str()))
                .bind(column(lines.values(), |line| line.voucher_id.0))
                .bind(column(lines.values(), |line| line.commission.bps() as i32));
            for index in 0..AMOUNTS.len() {
                add = add.bind(column(lines.values(), |line| line.sums[index]));
            }
            add.execute(connection).await?;
        }
        Ok(())
    }
}
