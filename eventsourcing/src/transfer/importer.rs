//! Appends events that have their positions already.
//!
//! The log must be empty, or hold the beginning of the same history. Events that the log has already are compared and
//! not written again, so an import can be repeated, and can continue an earlier import.

use anyhow::{Result, anyhow, bail, ensure};
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{insert_claims, well_formed};
use crate::log::MAX_COMMIT_EVENTS;
use crate::log::audit::Entry;
use crate::postgres::{Pool, Transaction};
use crate::{Application, Claim, Timed, reactor};

const BATCH_EVENTS: usize = 4096;
const BATCH_BYTES: usize = 16 << 20;

/// What an import did.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Imported {
    /// How many events were appended to the log.
    pub imported: u64,
    /// How many events the log had already.
    pub unchanged: u64,
    /// How many tasks became dead letters because the log shows them to be unfinished.
    pub dead_letters: u64,
}

pub(super) struct Importer<'a> {
    app: &'a Application,
    batch: Vec<Entry>,
    bytes: usize,
    claims: Vec<(Claim, Uuid)>,
    last: Option<Last>,
    is_inside_commit: bool,
    counts: Imported,
}

#[derive(Clone, Copy)]
struct Last {
    position: i64,
    commit_id: Uuid,
    commit_events: usize,
    recorded_at: DateTime<Utc>,
}

/// Begins a transaction that keeps every other reader and writer out of the log until it ends.
pub(super) async fn begin(pool: &Pool) -> Result<Transaction> {
    let mut transaction = Transaction::long(pool).await?;
    // Sequential scans are off, because a plan that is made while the log is empty is kept while it grows.
    transaction.run("SET LOCAL lock_timeout = '30s'; LOCK events; SET LOCAL enable_seqscan = off").await?;
    Ok(transaction)
}

impl<'a> Importer<'a> {
    pub fn new(app: &'a Application) -> Self {
        let counts = Imported::default();
        Self { app, batch: Vec::new(), bytes: 0, claims: Vec::new(), last: None, is_inside_commit: false, counts }
    }

    /// Adds an event to the batch, after every check that needs no database.
    pub fn add(&mut self, mut entry: Entry) -> Result<()> {
        let (id, event) = well_formed(self.app.aggregates(), &entry).map_err(|reason| anyhow!(reason))?;
        let Entry { position, commit_id, recorded_at, .. } = entry;
        ensure!(
            (0..=253_402_300_799).contains(&recorded_at.timestamp()),
            "recorded_at must lie in the years 1970 to 9999"
        );
        if let Some(last) = self.last {
            ensure!(
                position - 1 == last.position,
                "position {position} follows {}, but a log has no gaps",
                last.position
            );
            ensure!(recorded_at >= last.recorded_at, "recorded_at is earlier than that of the event before");
        }
        let commit_events =
            1 + self.last.filter(|last| last.commit_id == commit_id).map_or(0, |last| last.commit_events);
        ensure!(commit_events <= MAX_COMMIT_EVENTS, "a commit may have at most {MAX_COMMIT_EVENTS} events");
        self.last = Some(Last { position, commit_id, commit_events, recorded_at });
        self.is_inside_commit = std::mem::take(&mut entry.commit_continues);
        self.claims.extend(event.claims().into_iter().map(|claim| (claim, id)));
        self.bytes += entry.payload.get().len() + entry.metadata.get().len();
        self.batch.push(entry);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.batch.len() >= BATCH_EVENTS || self.bytes >= BATCH_BYTES
    }

    /// Writes the batch, and moves every reactor past it. The effects of these events belong to the site that they came
    /// from.
    pub async fn write(&mut self, connection: &mut PgConnection) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let claims = std::mem::take(&mut self.claims);
        self.bytes = 0;
        let head = sqlx::query_as("SELECT position, recorded_at FROM events ORDER BY position DESC LIMIT 1");
        let (head, head_time): (i64, DateTime<Utc>) =
            head.fetch_optional(&mut *connection).timed().await?.unwrap_or_default();
        let (known, new) = batch.split_at(batch.partition_point(|entry| entry.position <= head));
        require_same(connection, known).await?;
        self.counts.unchanged += known.len() as u64;
        let Some(first) = new.first() else { return Ok(()) };
        ensure!(first.position == head + 1, "it begins at position {}, but this log ends at {head}", first.position);
        ensure!(first.recorded_at >= head_time, "the event at position {} is older than this log's last", head + 1);
        insert(connection, new).await?;
        if let Some((claim, id)) = insert_claims(connection, claims).await?.pop() {
            bail!("{id} takes the {} {}, which another aggregate holds", claim.namespace, claim.key);
        }
        for statement in &self.app.after_import {
            sqlx::query(statement).bind(head).execute(&mut *connection).patiently().await?;
        }
        for spec in &self.app.reactor_specs {
            reactor::skip_to_head(connection, *spec).await?;
        }
        self.counts.imported += new.len() as u64;
        Ok(())
    }

    pub async fn finish(mut self, mut transaction: Transaction) -> Result<Imported> {
        ensure!(!self.is_inside_commit, "it is cut short: its last event is not the last of its commit");
        self.write(transaction.connection()).await?;
        for spec in self.app.reactor_specs.iter().copied().filter(|_| self.counts.imported > 0) {
            self.counts.dead_letters += reactor::park_unfinished(transaction.connection(), spec).await?;
        }
        transaction.commit().await?;
        Ok(self.counts)
    }
}

async fn require_same(connection: &mut PgConnection, known: &[Entry]) -> Result<()> {
    let Some((first, last)) = known.first().zip(known.last()) else { return Ok(()) };
    let stored = sqlx::query_as("SELECT * FROM events WHERE position BETWEEN $1 AND $2 ORDER BY position");
    let stored: Vec<Entry> = stored.bind(first.position).bind(last.position).fetch_all(connection).timed().await?;
    let value = |entry: &Entry| serde_json::to_value(entry).unwrap_or(Value::Null);
    match known.iter().enumerate().find(|(index, entry)| stored.get(*index).map(value) != Some(value(entry))) {
        Some((_, Entry { position, .. })) => {
            bail!("this log has another event at position {position}; import into a database that no node has used")
        }
        None => Ok(()),
    }
}

async fn insert(connection: &mut PgConnection, new: &[Entry]) -> Result<()> {
    let texts = |field: fn(&Entry) -> &str| Vec::from_iter(new.iter().map(field));
    let insert = sqlx::query(
        "INSERT INTO events
         SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[], $5::text[], $6::text[]::json[],
                              $7::text[]::json[], $8::bigint[], $9::uuid[], $10::timestamptz[])
         ON CONFLICT DO NOTHING",
    )
    .bind(texts(|entry| &entry.aggregate_type))
    .bind(texts(|entry| &entry.aggregate_id))
    .bind(Vec::from_iter(new.iter().map(|entry| entry.sequence)))
    .bind(texts(|entry| &entry.event_type))
    .bind(texts(|entry| &entry.event_version))
    .bind(texts(|entry| entry.payload.get()))
    .bind(texts(|entry| entry.metadata.get()))
    .bind(Vec::from_iter(new.iter().map(|entry| entry.position)))
    .bind(Vec::from_iter(new.iter().map(|entry| entry.commit_id)))
    .bind(Vec::from_iter(new.iter().map(|entry| entry.recorded_at)));
    insert.execute(&mut *connection).patiently().await?;

    // An event that repeats a sequence number was not inserted. An event that skips a sequence number has no
    // predecessor.
    let misplaced = sqlx::query_scalar(
        "SELECT min(wanted) FROM generate_series($1::bigint, $2) wanted
         WHERE (SELECT sequence = 1 OR position > (
                    SELECT position FROM events WHERE (aggregate_type, aggregate_id, sequence) =
                        (this.aggregate_type, this.aggregate_id, this.sequence - 1))
                FROM events this WHERE position = wanted) IS NOT TRUE",
    );
    let first = new[0].position;
    let misplaced: Option<i64> =
        misplaced.bind(first).bind(first + new.len() as i64 - 1).fetch_one(connection).patiently().await?;
    match misplaced.map(|position| &new[(position - first) as usize]) {
        Some(Entry { position, sequence, aggregate_type, aggregate_id, .. }) => {
            bail!("at position {position}: sequence {sequence} is not the next of {aggregate_type} {aggregate_id}")
        }
        None => Ok(()),
    }
}
