//! What a command needs to write to the log, with or without a running node.

use anyhow::Result;
use plaza_clock::Clock;
use plaza_commands::Engine;
use plaza_eventsourcing::EngineSettings;
use plaza_identity::Accounts;

use crate::settings::Settings;

/// A command never loads an aggregate twice, so the engine's cache needs room only for the aggregates in use.
const ENGINE_CACHE: usize = 10_000;

pub(super) struct Writer {
    pub engine: Engine,
    pub accounts: Accounts,
}

impl Writer {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let database = settings.migrated_database().await?;
        let engine_settings = EngineSettings { cache: ENGINE_CACHE, ..Default::default() };
        let engine = Engine::start(&database, engine_settings, Default::default());
        let accounts = Accounts::new(database.pool(2), Clock::default(), engine.clone());
        accounts.clock.set_by(&accounts.pool).await?;
        Ok(Self { engine, accounts })
    }
}
