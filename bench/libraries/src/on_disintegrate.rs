//! The bank on disintegrate. Its events must carry the account's id, but the rules are those of `examples/bank`.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use bank::account::{self, Account, Refusal};
use cqrs_es::Aggregate;
use disintegrate::serde::json::Json;
use disintegrate::{
    BoxDynError, Decision, DecisionError, Event, EventStore, NoSnapshot, StateMutate, StateQuery, StreamItem, query,
};
use disintegrate_postgres::{Error, PgDecisionMaker, PgEventStore, PgSnapshotter, WithPgSnapshot, decision_maker};
use futures_util::TryStreamExt;
use plaza_eventsourcing::Decide;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use uuid::Uuid;

use crate::library::{ACCOUNTS, Bank, Entry, Outcome, Projector, Request, Teller, account_id};
use crate::rebuild::BufferedBalances;
use crate::server::Database;

const SNAPSHOT_EVERY: u64 = 16;
/// Postgres takes 65,535 parameters in one statement, and each event needs three.
const STORED_AT_ONCE: usize = 10_000;
const SERIALIZATION_FAILURE: &str = "40001";

pub const BALANCES_IN_LOG: &str = "
    SELECT account_id, sum(coalesce((change->>'Deposited')::int, -(change->>'Withdrawn')::int, 0))
    FROM (SELECT account_id, convert_from(payload, 'UTF8')::json->'Changed'->'change' AS change FROM event) changes
    GROUP BY account_id";

/// With one type of event, the queries that disintegrate generates have a single condition and are quick to plan.
#[derive(Clone, Debug, PartialEq, Event, Serialize, Deserialize)]
enum AccountEvent {
    Changed {
        #[id]
        account_id: Uuid,
        change: account::Event,
    },
}

#[derive(Clone, StateQuery, Serialize, Deserialize)]
#[state_query(AccountEvent)]
struct AccountState {
    #[id]
    account_id: Uuid,
    account: Account,
}

impl StateMutate for AccountState {
    fn mutate(&mut self, AccountEvent::Changed { change, .. }: AccountEvent) {
        self.account.apply(change);
    }
}

struct AccountDecision {
    account_id: Uuid,
    request: Request,
}

impl Decision for AccountDecision {
    type Event = AccountEvent;
    type StateQuery = AccountState;
    type Error = Refusal;

    fn state_query(&self) -> AccountState {
        AccountState { account_id: self.account_id, account: Account::default() }
    }

    fn process(&self, state: &AccountState) -> Result<Vec<AccountEvent>, Refusal> {
        let changes = state.account.decide(self.request.command())?;
        Ok(changes.into_iter().map(|change| AccountEvent::Changed { account_id: self.account_id, change }).collect())
    }
}

type Store = PgEventStore<AccountEvent, Json<AccountEvent>>;

/// Where a command gets the account's state from.
#[derive(Clone, Copy)]
pub enum Source {
    /// It reads all of the account's events.
    Events,
    /// It reads a snapshot, and the events after it.
    Snapshots,
}

struct Disintegrate {
    database: Database,
    source: Source,
}

pub async fn start(database: &Database, source: Source) -> Result<Box<dyn Bank>> {
    let pool = database.pool(1).await?;
    Store::try_new(pool.clone(), Json::default()).await?;
    PgSnapshotter::try_new(pool, SNAPSHOT_EVERY).await?;
    Ok(Box::new(Disintegrate { database: database.clone(), source }))
}

enum Decider {
    Events(PgDecisionMaker<AccountEvent, Json<AccountEvent>, NoSnapshot>),
    Snapshots(PgDecisionMaker<AccountEvent, Json<AccountEvent>, WithPgSnapshot>),
}

#[async_trait]
impl Bank for Disintegrate {
    async fn connect(&self, connections: u32) -> Result<Arc<dyn Teller>> {
        let pool = self.database.pool(connections).await?;
        let store = Store::new_uninitialized(pool.clone(), Json::default());
        let snapshots = WithPgSnapshot::new(PgSnapshotter::new_uninitialized(pool, SNAPSHOT_EVERY));
        Ok(Arc::new(match self.source {
            Source::Events => Decider::Events(decision_maker(store, NoSnapshot)),
            Source::Snapshots => Decider::Snapshots(decision_maker(store, snapshots)),
        }))
    }

    /// Opens them in one statement, because decisions on an almost empty table conflict with each other.
    async fn open_accounts(&self) -> Result<()> {
        let store = Store::new_uninitialized(self.database.pool(1).await?, Json::default());
        let opened = |number| AccountEvent::Changed { account_id: account_id(number), change: account::Event::Opened };
        store.append_without_validation((0..ACCOUNTS).map(opened).collect()).await?;
        Ok(())
    }
}

#[async_trait]
impl Teller for Decider {
    async fn attempt(&self, account_id: Uuid, request: Request) -> Result<Outcome> {
        let decision = AccountDecision { account_id, request };
        let made = match self {
            Self::Events(maker) => maker.make(decision).await,
            Self::Snapshots(maker) => maker.make(decision).await,
        };
        match made {
            Ok(_) => Ok(Outcome::Committed),
            Err(DecisionError::Domain(_)) => Ok(Outcome::Refused),
            Err(DecisionError::StateStore(error)) if is_conflict(&error) => Ok(Outcome::Conflict),
            Err(error) => Err(anyhow!(error)),
        }
    }
}

/// A serialization failure before the commit comes as a plain error of the database.
fn is_conflict(error: &BoxDynError) -> bool {
    match error.downcast_ref() {
        Some(Error::Concurrency) => true,
        Some(Error::Database(sqlx::Error::Database(error))) => error.code().as_deref() == Some(SERIALIZATION_FAILURE),
        _ => false,
    }
}

struct Replay {
    store: Store,
    pool: PgPool,
}

pub async fn store(database: &Database, history: &[Entry]) -> Result<Box<dyn Projector>> {
    let pool = database.pool(2).await?;
    let store = Store::try_new(pool.clone(), Json::default()).await?;
    for entries in history.chunks(STORED_AT_ONCE) {
        let event = |entry: &Entry| AccountEvent::Changed { account_id: entry.account, change: entry.request.event() };
        store.append_without_validation(entries.iter().map(event).collect()).await?;
    }
    Ok(Box::new(Replay { store, pool }))
}

#[async_trait]
impl Projector for Replay {
    /// Reads the stream that a listener reads. A listener could not buffer, because its position would pass events
    /// that are not written yet.
    async fn rebuild(&self, batch_events: usize) -> Result<()> {
        let mut balances = BufferedBalances::start(self.pool.clone(), batch_events);
        let everything = query!(AccountEvent);
        let mut items = self.store.stream(&everything);
        while let Some(StreamItem::Event(event)) = items.try_next().await? {
            let AccountEvent::Changed { account_id, change } = event.into_inner();
            balances.add(account_id, change.change()).await;
        }
        balances.finish().await
    }
}
