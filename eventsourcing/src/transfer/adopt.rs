//! Taking over the `events` table of an application that has run on postgres-es.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use sqlx::types::Json;
use uuid::Uuid;

use super::importer::Importer;
use crate::log::audit::Entry;
use crate::postgres::Transaction;
use crate::{Application, Progress, Timed, aggregate_id, migrations};

/// The name under which the table of postgres-es is kept.
pub const ORIGINAL_TABLE: &str = "events_of_postgres_es";

/// What an adoption did.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Adopted {
    /// How many events the log has now.
    pub events: u64,
    /// How many of them are of aggregates whose id was not a UUID.
    pub with_new_ids: u64,
}

#[derive(sqlx::FromRow)]
struct OriginalEvent {
    aggregate_type: String,
    aggregate_id: String,
    sequence: i64,
    event_type: String,
    event_version: String,
    payload: Json<Box<RawValue>>,
    metadata: Json<Box<RawValue>>,
    recorded_at: DateTime<Utc>,
}

/// Turns the table `events` of postgres-es into a log, in one transaction. Stop the old application first.
///
/// The original table is kept as [`ORIGINAL_TABLE`]. Every event must be readable by a registered aggregate. An id that
/// is not a UUID becomes its [`aggregate_id`], and is kept in the event's metadata as `original_id`. Reactors start
/// after the adopted events.
///
/// postgres-es stores no order across aggregates. Its rows are taken in the order in which they lie in the table, which
/// is nearly always the order in which they were written. Each aggregate's own order is exact.
pub async fn adopt(app: &Application, progress: Progress<'_>) -> Result<Adopted> {
    let mut transaction = Transaction::long(app.pool()).await?;
    let version = migrations::version(transaction.connection()).await?;
    ensure!(version == 0, "this database has a log already, so there is nothing to adopt");
    let has_table = sqlx::query_scalar("SELECT to_regclass('events') IS NOT NULL").fetch_one(transaction.connection());
    let has_table: bool = has_table.timed().await?;
    ensure!(has_table, "this database has no table named events; to start a new log, run `migrate`");

    transaction.run(include_str!("adopt.sql")).await.context("the table events is not one of postgres-es")?;
    migrations::apply_in_transaction(transaction.connection()).await?;
    let total = sqlx::query_scalar("SELECT count(*) FROM events_of_postgres_es").fetch_one(transaction.connection());
    let total: i64 = total.patiently().await?;
    // Sequential scans are off, because a plan that is made while the log is empty is kept while it grows.
    transaction.run("SET LOCAL enable_seqscan = off").await?;

    let mut importer = Importer::new(app);
    let mut adopted = Adopted::default();
    loop {
        let page = sqlx::query_as("FETCH 1000 FROM original_events").persistent(false);
        let page: Vec<OriginalEvent> = page.fetch_all(transaction.connection()).patiently().await?;
        if page.is_empty() {
            break;
        }
        for original in page {
            let name = format!("{} {}, sequence {}", original.aggregate_type, original.aggregate_id, original.sequence);
            convert(original, &mut adopted).and_then(|entry| importer.add(entry)).context(name)?;
            if importer.is_full() {
                importer.write(transaction.connection()).await?;
            }
        }
        progress("events", adopted.events as i64, total);
    }
    importer.finish(transaction).await?;
    Ok(adopted)
}

/// Each event becomes a commit of its own, at the next position.
fn convert(original: OriginalEvent, adopted: &mut Adopted) -> Result<Entry> {
    let id = aggregate_id(&original.aggregate_id).to_string();
    let mut metadata = original.metadata;
    if id != original.aggregate_id {
        let mut keys: BTreeMap<String, String> =
            serde_json::from_str(metadata.get()).context("metadata must be an object of strings")?;
        keys.insert("original_id".to_owned(), original.aggregate_id);
        metadata = Json(to_raw_value(&keys)?);
        adopted.with_new_ids += 1;
    }
    adopted.events += 1;
    Ok(Entry {
        position: adopted.events as i64,
        commit_id: Uuid::new_v4(),
        recorded_at: original.recorded_at,
        aggregate_type: original.aggregate_type,
        aggregate_id: id,
        sequence: original.sequence,
        event_type: original.event_type,
        event_version: original.event_version,
        payload: original.payload,
        metadata,
        commit_continues: false,
    })
}
