//! The bank on plaza-eventsourcing: `examples/bank` as it is, with the default settings and without its workers.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bank::account::Account;
use futures_util::future::try_join_all;
use plaza_eventsourcing::{Application, CommandError, Context, Namespace};
use uuid::Uuid;

use crate::library::{Bank, Entry, Outcome, Projector, Request, Teller};
use crate::server::Database;

/// No account comes twice among so few entries of the history, so they may be sent together.
const STORED_AT_ONCE: usize = 1000;

#[derive(Clone)]
struct Plaza {
    app: Application,
    bank: bank::Bank,
}

impl Plaza {
    async fn new(database: &Database) -> Result<Self> {
        let mut app = Application::connect(&Namespace::new("bank"), &database.url).await?;
        app.migrate().await?;
        let bank = bank::Bank::register(&mut app);
        Ok(Self { app, bank })
    }
}

pub async fn start(database: &Database) -> Result<Box<dyn Bank>> {
    Ok(Box::new(Plaza::new(database).await?))
}

#[async_trait]
impl Bank for Plaza {
    /// The engine has connections of its own, however many clients there are.
    async fn connect(&self, _connections: u32) -> Result<Arc<dyn Teller>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Teller for Plaza {
    async fn attempt(&self, account: Uuid, request: Request) -> Result<Outcome> {
        let engine = &self.bank.engine;
        match engine.run(Context::default(), move |work| work.execute::<Account>(account, request.command())).await {
            Ok(_) => Ok(Outcome::Committed),
            Err(CommandError::Refused { .. }) => Ok(Outcome::Refused),
            Err(error) => Err(error.into()),
        }
    }
}

pub async fn store(database: &Database, history: &[Entry]) -> Result<Box<dyn Projector>> {
    let plaza = Plaza::new(database).await?;
    for entries in history.chunks(STORED_AT_ONCE) {
        let outcomes = try_join_all(entries.iter().map(|entry| plaza.attempt(entry.account, entry.request))).await?;
        ensure!(outcomes.iter().all(|outcome| *outcome == Outcome::Committed), "a part of the history was refused");
    }
    Ok(Box::new(plaza))
}

#[async_trait]
impl Projector for Plaza {
    async fn rebuild(&self, _batch_events: usize) -> Result<()> {
        self.app.rebuild(&self.bank.balances).await?;
        Ok(())
    }
}
