//! The guide, on a pool of its own so that it starves neither queries nor projections.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use plaza_assistant::Guide;
use plaza_commands::UseCases;
use plaza_domain::AnyEvent;
use plaza_infra::Clock;
use plaza_infra::bus::Bus;
use plaza_infra::feed::Feed;
use plaza_infra::log::Log;
use plaza_infra::postgres::Database;
use plaza_projections::Stores;

use crate::settings::NodeSettings;

pub(super) fn guide(
    settings: &NodeSettings,
    (database, stores, dir): (&Database, &Stores, &Path),
    use_cases: &UseCases,
    bus: &Bus,
    clock: &Clock,
) -> Result<Arc<Guide>> {
    let (pool, settings) = (database.pool(settings.pools.guide_connections), &settings.guide);
    let stores = Stores { log: Log::new(pool.clone()), pool, replica: None, ..stores.clone() };
    Ok(Arc::new(Guide {
        model: settings.model()?,
        tools: settings.tools(&stores, dir, clock)?.into(),
        servers: settings.servers()?,
        budgets: settings.budgets(),
        chats: use_cases.chats.clone(),
        bus: bus.clone(),
        log: stores.log,
    }))
}

/// On every node that has a use for its tools. A worker with a model has its indexes ready before the first turn.
pub(super) async fn keep(guide: Arc<Guide>, feed: Arc<Feed<AnyEvent>>, is_worker: bool) {
    let tools = &guide.tools;
    tokio::join!(tools.retrieval.keep(is_worker && guide.model.is_some()), tools.read_models.chats.wake_waiters(&feed));
}
