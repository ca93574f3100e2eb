//! The libraries, and what the measurements need from each of them.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bank::account::{Command, Event};
use futures_util::{StreamExt, stream};
use uuid::Uuid;

use crate::server::Database;
use crate::{on_disintegrate, on_mire, on_plaza, on_postgres_es};

pub const ACCOUNTS: usize = 10_000;
const OPENED_AT_ONCE: u32 = 16;

/// Returns the id of an account. The ids are scattered as random ones are, but are the same in every run.
pub fn account_id(number: usize) -> Uuid {
    Uuid::from_u128((number as u128 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Plaza,
    PostgresEs,
    Disintegrate,
    Mire,
}

impl Library {
    pub const ALL: [Self; 4] = [Self::Plaza, Self::PostgresEs, Self::Disintegrate, Self::Mire];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plaza => "plaza-eventsourcing",
            Self::PostgresEs => "postgres-es",
            Self::Disintegrate => "disintegrate",
            Self::Mire => "mire",
        }
    }

    /// Returns a query for each account's id and balance. It reads the stored events, and no cache or snapshot.
    pub fn balances_in_log(self) -> &'static str {
        match self {
            // The two libraries store events in the same columns.
            Self::Plaza | Self::PostgresEs => on_postgres_es::BALANCES_IN_LOG,
            Self::Disintegrate => on_disintegrate::BALANCES_IN_LOG,
            Self::Mire => on_mire::BALANCES_IN_LOG,
        }
    }

    /// Creates the library's tables, and stores the events in their order.
    pub async fn store(self, database: &Database, history: &[Entry]) -> Result<Box<dyn Projector>> {
        match self {
            Self::Plaza => on_plaza::store(database, history).await,
            Self::PostgresEs => on_postgres_es::store(database, history).await,
            Self::Disintegrate => on_disintegrate::store(database, history).await,
            Self::Mire => on_mire::store(database, history).await,
        }
    }
}

/// A library, together with one of its ways to get an account's state.
#[derive(Clone, Copy)]
pub enum Mode {
    Plaza,
    PostgresEsEvents,
    PostgresEsAggregates,
    DisintegrateEvents,
    DisintegrateSnapshots,
    MireSnapshots,
    MireKeptRoots,
}

impl Mode {
    pub const ALL: [Self; 7] = [
        Self::Plaza,
        Self::PostgresEsEvents,
        Self::PostgresEsAggregates,
        Self::DisintegrateEvents,
        Self::DisintegrateSnapshots,
        Self::MireSnapshots,
        Self::MireKeptRoots,
    ];

    pub fn library(self) -> Library {
        match self {
            Self::Plaza => Library::Plaza,
            Self::PostgresEsEvents | Self::PostgresEsAggregates => Library::PostgresEs,
            Self::DisintegrateEvents | Self::DisintegrateSnapshots => Library::Disintegrate,
            Self::MireSnapshots | Self::MireKeptRoots => Library::Mire,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plaza => "defaults",
            Self::PostgresEsEvents | Self::DisintegrateEvents => "no snapshots",
            Self::PostgresEsAggregates => "aggregate store",
            Self::DisintegrateSnapshots | Self::MireSnapshots => "snapshots",
            Self::MireKeptRoots => "roots kept in memory",
        }
    }

    /// Creates the library's tables.
    pub async fn start(self, database: &Database) -> Result<Box<dyn Bank>> {
        match self {
            Self::Plaza => on_plaza::start(database).await,
            Self::PostgresEsEvents => on_postgres_es::start(database, on_postgres_es::Source::Events).await,
            Self::PostgresEsAggregates => on_postgres_es::start(database, on_postgres_es::Source::Aggregates).await,
            Self::DisintegrateEvents => on_disintegrate::start(database, on_disintegrate::Source::Events).await,
            Self::DisintegrateSnapshots => on_disintegrate::start(database, on_disintegrate::Source::Snapshots).await,
            Self::MireSnapshots => on_mire::start(database, on_mire::Source::Snapshots).await,
            Self::MireKeptRoots => on_mire::start(database, on_mire::Source::KeptRoots).await,
        }
    }
}

/// A command of the bank, in a form that can be copied for a retry.
#[derive(Clone, Copy)]
pub enum Request {
    Open,
    Deposit(u32),
    Withdraw(u32),
}

impl Request {
    pub fn command(self) -> Command {
        match self {
            Self::Open => Command::Open,
            Self::Deposit(amount) => Command::Deposit(amount),
            Self::Withdraw(amount) => Command::Withdraw(amount),
        }
    }

    /// Returns the event that the request leads to when it is accepted.
    pub fn event(self) -> Event {
        match self {
            Self::Open => Event::Opened,
            Self::Deposit(amount) => Event::Deposited(amount),
            Self::Withdraw(amount) => Event::Withdrawn(amount),
        }
    }
}

/// One accepted request in the history from which the balances are rebuilt.
pub struct Entry {
    pub account: Uuid,
    /// The place of the event among those of its account, counted from 1.
    pub version: i64,
    pub request: Request,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// The event is on disk.
    Committed,
    /// The bank's rules refuse the request.
    Refused,
    /// Another writer came first, and nothing was written.
    Conflict,
}

/// The bank on one library, for as long as its database lasts.
#[async_trait]
pub trait Bank: Send + Sync {
    /// Opens the connections for one run.
    async fn connect(&self, connections: u32) -> Result<Arc<dyn Teller>>;

    /// Opens all accounts. This is not measured.
    async fn open_accounts(&self) -> Result<()> {
        let teller = self.connect(OPENED_AT_ONCE).await?;
        let openings = stream::iter(0..ACCOUNTS).map(|number| teller.attempt(account_id(number), Request::Open));
        let mut outcomes = openings.buffer_unordered(OPENED_AT_ONCE as usize);
        while let Some(outcome) = outcomes.next().await {
            ensure!(outcome? == Outcome::Committed, "an account could not be opened");
        }
        Ok(())
    }
}

/// Takes the requests of one run.
#[async_trait]
pub trait Teller: Send + Sync {
    /// Gets the account's state, decides, and commits the event. It does not retry.
    async fn attempt(&self, account: Uuid, request: Request) -> Result<Outcome>;
}

/// Rebuilds the balances from one library's log.
#[async_trait]
pub trait Projector: Send + Sync {
    /// Replaces the table `balances`, and returns once the new table is on disk.
    async fn rebuild(&self, batch_events: usize) -> Result<()>;
}
