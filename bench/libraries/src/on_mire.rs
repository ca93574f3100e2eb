//! The bank on mire, with the events and rules of `examples/bank`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bank::account::{Account, Event, Refusal};
use mire::{
    Aggregate, AggregateRoot, Command, EventData, EventStore, EventStoreError, HandledEvent, ProjectionRunner,
    Snapshot, TransactionalBatchEventHandler,
};
use plaza_eventsourcing::{CancellationToken, Decide};
use serde::{Deserialize, Serialize};
use sqlx_for_mire::postgres::PgPoolOptions;
use sqlx_for_mire::{PgConnection, query, raw_sql};
use tokio::sync::Mutex;
use uuid::Uuid;

use crate::library::{ACCOUNTS, Bank, Entry, Outcome, Projector, Request, Teller, account_id};
use crate::rebuild::{ADD_CHANGES, REPLACE_TABLE};
use crate::server::Database;

const STREAM_PREFIX: &str = "account-";
const SUBSCRIPTION: &str = "balances";
const ASK_FOR_LAG_EVERY: Duration = Duration::from_millis(10);
const REBUILD_TIMEOUT: Duration = Duration::from_secs(120);

pub const BALANCES_IN_LOG: &str = "
    SELECT right(stream_id, 36)::uuid, sum(coalesce((data->>'Deposited')::int, -(data->>'Withdrawn')::int, 0))
    FROM es_events WHERE stream_category = 'account' GROUP BY stream_id";

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct AccountEvent {
    change: Event,
}

impl EventData for AccountEvent {
    fn event_type(&self) -> &'static str {
        (&self.change).into()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct AccountState {
    account: Account,
}

impl Aggregate for AccountState {
    type Event = AccountEvent;

    fn stream_category() -> &'static str {
        "account"
    }

    fn apply(&mut self, event: &AccountEvent) {
        cqrs_es::Aggregate::apply(&mut self.account, event.change.clone());
    }
}

impl Snapshot for AccountState {
    const SNAPSHOT_FREQUENCY: i64 = 16;
}

impl Command for Request {
    type Aggregate = AccountState;
    type Error = Refusal;
    type Events = Vec<AccountEvent>;

    fn handle(self, state: &AccountState) -> Result<Vec<AccountEvent>, Refusal> {
        Ok(state.account.decide(self.command())?.into_iter().map(|change| AccountEvent { change }).collect())
    }
}

/// Where a command gets the account's state from.
#[derive(Clone, Copy)]
pub enum Source {
    /// It reads a snapshot, and the events after it.
    Snapshots,
    /// It reuses the root that the previous command saved, and so reads nothing. The save still checks the version.
    KeptRoots,
}

type Roots = HashMap<Uuid, Mutex<Option<AggregateRoot<AccountState>>>>;

#[derive(Clone)]
struct Mire {
    database: Database,
    source: Source,
    roots: Arc<Roots>,
}

/// Sets the pool up as [`Database::pool`] does, but with mire's version of sqlx.
async fn open_store(database: &Database, connections: u32) -> Result<EventStore> {
    let options = PgPoolOptions::new().min_connections(connections).max_connections(connections);
    Ok(EventStore::new(options.test_before_acquire(false).connect(&database.url).await?))
}

pub async fn start(database: &Database, source: Source) -> Result<Box<dyn Bank>> {
    open_store(database, 2).await?.migrate().await?;
    let roots = (0..ACCOUNTS).map(|number| (account_id(number), Mutex::new(None))).collect();
    Ok(Box::new(Mire { database: database.clone(), source, roots: Arc::new(roots) }))
}

#[async_trait]
impl Bank for Mire {
    async fn connect(&self, connections: u32) -> Result<Arc<dyn Teller>> {
        Ok(Arc::new(Connected { store: open_store(&self.database, connections).await?, bank: self.clone() }))
    }
}

struct Connected {
    store: EventStore,
    bank: Mire,
}

impl Connected {
    async fn attempt_from_snapshot(&self, account: Uuid, request: Request) -> Result<Outcome> {
        let mut root = self.store.load_or_default_snapshotted::<AccountState>(&account.to_string()).await?;
        if root.execute(request).is_err() {
            return Ok(Outcome::Refused);
        }
        outcome_of(self.store.save_snapshotting(&mut root).await)
    }

    async fn attempt_on_kept_root(&self, account: Uuid, request: Request) -> Result<Outcome> {
        let mut kept = self.bank.roots.get(&account).context("the account is unknown")?.lock().await;
        let mut root = match kept.take() {
            Some(root) => root,
            None => self.store.load_or_default(&account.to_string()).await?,
        };
        let outcome = match root.execute(request) {
            Ok(()) => outcome_of(self.store.save(&mut root).await)?,
            Err(_) => Outcome::Refused,
        };
        *kept = (outcome != Outcome::Conflict).then_some(root);
        Ok(outcome)
    }
}

fn outcome_of(saved: Result<(), EventStoreError>) -> Result<Outcome> {
    match saved {
        Ok(()) => Ok(Outcome::Committed),
        Err(EventStoreError::ConcurrencyConflict { .. }) => Ok(Outcome::Conflict),
        Err(error) => Err(error.into()),
    }
}

#[async_trait]
impl Teller for Connected {
    async fn attempt(&self, account: Uuid, request: Request) -> Result<Outcome> {
        match self.bank.source {
            Source::Snapshots => self.attempt_from_snapshot(account, request).await,
            Source::KeptRoots => self.attempt_on_kept_root(account, request).await,
        }
    }
}

/// Writes the rows directly, because the library would need one statement for each event of this history.
pub async fn store(database: &Database, history: &[Entry]) -> Result<Box<dyn Projector>> {
    let store = open_store(database, 4).await?;
    store.migrate().await?;
    let events: Vec<_> = history.iter().map(|entry| AccountEvent { change: entry.request.event() }).collect();
    query(
        "WITH entries AS (
             SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[]) entry (stream, version, type, data)
         ), streams AS (
             INSERT INTO es_streams (stream_id, stream_category, stream_version)
             SELECT stream, 'account', max(version) FROM entries GROUP BY stream
         )
         INSERT INTO es_events
             (stream_id, stream_category, stream_version, event_type, data, payload_size, metadata, metadata_size)
         SELECT stream, 'account', version, type, data::jsonb, length(data), '{}', 2 FROM entries",
    )
    .bind(history.iter().map(|entry| format!("{STREAM_PREFIX}{}", entry.account)).collect::<Vec<_>>())
    .bind(history.iter().map(|entry| entry.version).collect::<Vec<_>>())
    .bind(events.iter().map(EventData::event_type).collect::<Vec<_>>())
    .bind(events.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?)
    .execute(store.pool())
    .await?;
    Ok(Box::new(Replay { store }))
}

struct Balances;

impl TransactionalBatchEventHandler for Balances {
    type Aggregate = AccountState;

    async fn handle_batch(&self, events: Vec<HandledEvent<AccountEvent>>, connection: &mut PgConnection) -> Result<()> {
        let accounts = events.iter().map(|handled| handled.stream_id().trim_start_matches(STREAM_PREFIX).parse());
        let accounts: Vec<Uuid> = accounts.collect::<Result<_, _>>()?;
        let changes: Vec<i64> = events.iter().map(|handled| handled.event.change.change()).collect();
        // plaza-eventsourcing also commits a batch and its position without waiting for the disk.
        query("SET LOCAL synchronous_commit = off").execute(&mut *connection).await?;
        query(ADD_CHANGES).bind(accounts).bind(changes).execute(connection).await?;
        Ok(())
    }
}

struct Replay {
    store: EventStore,
}

impl Replay {
    async fn catch_up(&self) -> Result<()> {
        while self.store.projection_lag(SUBSCRIPTION).await? > 0 {
            tokio::time::sleep(ASK_FOR_LAG_EVERY).await;
        }
        Ok(())
    }
}

#[async_trait]
impl Projector for Replay {
    async fn rebuild(&self, batch_events: usize) -> Result<()> {
        raw_sql(REPLACE_TABLE).execute(self.store.pool()).await?;
        query("DELETE FROM es_subscriptions").execute(self.store.pool()).await?;
        // The number of tracked streams also limits a batch, and a stream that is not tracked costs a query.
        let runner = ProjectionRunner::builder(self.store.clone())
            .subscribe_transactional_batch(SUBSCRIPTION, Balances)
            .batch_size(batch_events.try_into()?)
            .max_tracked_streams(batch_events.max(ACCOUNTS))
            .idle_backstop_interval(ASK_FOR_LAG_EVERY)
            .build();
        let stop = CancellationToken::new();
        let running = tokio::spawn(runner.run(stop.clone()));
        let caught_up = tokio::time::timeout(REBUILD_TIMEOUT, self.catch_up()).await;
        // The runner gives up its lease in a durable commit, which also puts all earlier commits on disk.
        stop.cancel();
        running.await??;
        caught_up?
    }
}
