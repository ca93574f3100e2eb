//! The bank on postgres-es. The account of `examples/bank` is a cqrs-es aggregate, so it is used as it is.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use bank::account::Account;
use cqrs_es::persist::PersistedEventRepository;
use cqrs_es::{Aggregate, AggregateError, DomainEvent};
use postgres_es::{PostgresCqrs, PostgresEventRepository, postgres_aggregate_cqrs, postgres_cqrs};
use sqlx::PgPool;
use uuid::Uuid;

use crate::library::{Bank, Entry, Outcome, Projector, Request, Teller};
use crate::rebuild::BufferedBalances;
use crate::server::Database;

/// postgres-es has no migrations. These tables have the columns and keys that its documentation asks for.
const SCHEMA: &str = "
    CREATE TABLE events (
        aggregate_type text, aggregate_id text, sequence bigint,
        event_type text NOT NULL, event_version text NOT NULL, payload json NOT NULL, metadata json NOT NULL,
        PRIMARY KEY (aggregate_type, aggregate_id, sequence));
    CREATE TABLE snapshots (
        aggregate_type text, aggregate_id text, last_sequence bigint,
        current_snapshot bigint NOT NULL, payload json NOT NULL,
        PRIMARY KEY (aggregate_type, aggregate_id, last_sequence))";

pub const BALANCES_IN_LOG: &str = "
    SELECT aggregate_id::uuid, sum(coalesce((payload->>'Deposited')::int, -(payload->>'Withdrawn')::int, 0))
    FROM events GROUP BY aggregate_id";

/// Where a command gets the account's state from.
#[derive(Clone, Copy)]
pub enum Source {
    /// It reads all of the account's events.
    Events,
    /// It reads only a snapshot, which every commit updates.
    Aggregates,
}

struct PostgresEs {
    database: Database,
    source: Source,
}

pub async fn start(database: &Database, source: Source) -> Result<Box<dyn Bank>> {
    database.execute(SCHEMA).await?;
    Ok(Box::new(PostgresEs { database: database.clone(), source }))
}

#[async_trait]
impl Bank for PostgresEs {
    async fn connect(&self, connections: u32) -> Result<Arc<dyn Teller>> {
        let pool = self.database.pool(connections).await?;
        let framework: PostgresCqrs<Account> = match self.source {
            Source::Events => postgres_cqrs(pool, Vec::new(), ()),
            Source::Aggregates => postgres_aggregate_cqrs(pool, Vec::new(), ()),
        };
        Ok(Arc::new(framework))
    }
}

#[async_trait]
impl Teller for PostgresCqrs<Account> {
    async fn attempt(&self, account: Uuid, request: Request) -> Result<Outcome> {
        match self.execute(&account.to_string(), request.command()).await {
            Ok(()) => Ok(Outcome::Committed),
            Err(AggregateError::UserError(_)) => Ok(Outcome::Refused),
            Err(AggregateError::AggregateConflict) => Ok(Outcome::Conflict),
            Err(error) => Err(error.into()),
        }
    }
}

struct Replay {
    pool: PgPool,
}

/// Writes the rows directly, because the library would need one statement for each event.
pub async fn store(database: &Database, history: &[Entry]) -> Result<Box<dyn Projector>> {
    database.execute(SCHEMA).await?;
    let pool = database.pool(2).await?;
    let payloads = history.iter().map(|entry| serde_json::to_string(&entry.request.event()));
    sqlx::query(
        "INSERT INTO events SELECT $1, account::text, version, type, '1', payload::json, '{}'
         FROM unnest($2::uuid[], $3::bigint[], $4::text[], $5::text[]) entry (account, version, type, payload)",
    )
    .bind(Account::TYPE)
    .bind(history.iter().map(|entry| entry.account).collect::<Vec<_>>())
    .bind(history.iter().map(|entry| entry.version).collect::<Vec<_>>())
    .bind(history.iter().map(|entry| entry.request.event().event_type()).collect::<Vec<_>>())
    .bind(payloads.collect::<Result<Vec<_>, _>>()?)
    .execute(&pool)
    .await?;
    Ok(Box::new(Replay { pool }))
}

#[async_trait]
impl Projector for Replay {
    /// Reads the stream that `QueryReplay` reads. Without `QueryReplay`, the buffer needs no lock.
    async fn rebuild(&self, batch_events: usize) -> Result<()> {
        let repository = PostgresEventRepository::new(self.pool.clone()).with_streaming_channel_size(2_000);
        let mut balances = BufferedBalances::start(self.pool.clone(), batch_events);
        let mut events = repository.stream_all_events::<Account>().await?;
        while let Some(envelope) = events.next::<Account>(&[]).await.transpose()? {
            balances.add(envelope.aggregate_id.parse()?, envelope.payload.change()).await;
        }
        balances.finish().await
    }
}
