//! What a command needs to write to the log, with or without a running node.

use anyhow::Result;
use plaza_commands::Engine;
use plaza_commands::engine::EngineSettings;
use plaza_identity::Accounts;
use plaza_infra::Clock;
use plaza_infra::postgres::Database;

use crate::settings::Settings;

/// A command meets no aggregate twice, so the engine needs to remember only those that are under way.
const ENGINE_CACHE: usize = 10_000;

pub(super) struct Writer {
    pub engine: Engine,
    pub accounts: Accounts,
}

impl Writer {
    pub async fn open(settings: &Settings) -> Result<Self> {
        let database = Database::new(&super::migrated_database_url(settings).await?)?;
        let accounts = Accounts { pool: database.pool(2), clock: Clock::default(), nudge: Default::default() };
        accounts.clock.set_by(&accounts.pool).await?;
        let engine_settings = EngineSettings { cache: ENGINE_CACHE, ..Default::default() };
        Ok(Self { engine: Engine::start(&database, engine_settings, Default::default()), accounts })
    }
}
