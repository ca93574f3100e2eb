//! Compares a read model in Postgres with a fresh rebuild.
//!
//! One transaction sees the live generation as of its checkpoint, and rebuilds up to that checkpoint in temporary
//! tables. Those tables write no write-ahead log, and disappear with the transaction however it ends.

use super::{PostgresModel, generations, schema};
use crate::postgres::{self, Pool, Transaction};
use crate::projection::Progress;
use crate::subscription::{Pages, Reader, Selection};
use crate::{Differences, Error, Result, Timed};

pub(super) async fn differences<M: PostgresModel>(
    pool: &Pool,
    reader: &Reader,
    progress: Progress<'_>,
) -> Result<Differences> {
    let mut transaction = Transaction::snapshot(pool).await?;
    let live = generations(transaction.connection(), M::SPEC, "").await?.live;
    let live = live.filter(|live| live.version == M::SPEC.version).ok_or(Error::Building)?;
    let schema = schema(M::SPEC, live.number);
    let mut found = Differences::default();
    for table in M::TABLES {
        // The lock keeps a replay from dropping the table, but not from switching to a new generation.
        transaction.run(&format!("LOCK {schema}.{table} IN ACCESS SHARE MODE")).await?;
        let has_view = sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL").bind(table);
        if !has_view.fetch_one(transaction.connection()).timed().await? {
            found.push(format!("the view {table} is missing"));
        }
    }
    let settings = "SET LOCAL search_path = pg_temp; SET LOCAL enable_seqscan = off";
    transaction.run(&format!("{settings}; {}", M::SCHEMA)).await?;

    let mut pages = Pages::new(reader, M::SPEC.aggregates, Default::default());
    while let Some(page) = pages.next(live.checkpoint.position).await? {
        let events = Selection::all_of(&page, M::SPEC.aggregates)?;
        if !events.is_empty() {
            M::apply(transaction.connection(), &events).patiently().await?;
        }
        progress(pages.at.position, live.checkpoint.position);
    }
    if pages.at != live.checkpoint {
        return Err(Error::Diverged(live.checkpoint.position));
    }
    transaction.run("SET LOCAL enable_seqscan = on").await?;
    for table in M::TABLES {
        found.add(postgres::differences(transaction.connection(), &format!("{schema}.{table}"), table).await?);
    }
    transaction.rollback().await.map(|()| found)
}
