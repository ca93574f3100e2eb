//! Connecting to Postgres, Redis, NATS and the search server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use plaza_eventsourcing::nats::Bus;
use plaza_eventsourcing::postgres::{Database, Pool};
use plaza_eventsourcing::{Application, Redis, Site, ownership};
use plaza_projections::search::documents;
use plaza_projections::{ReadModels, Stores};
use plaza_search::{Embedded, Index, Remote};

use super::{NodeConfig, upgrade};
use crate::settings::{Role, Settings};
use crate::{features, schema};

const UPGRADE_CONNECTIONS: u32 = 3;

/// A node's servers, after the node has checked that they belong to its site and that it can use their read models.
pub(super) struct Servers {
    /// The source of pools for short statements.
    pub database: Database,
    /// The stores that queries use.
    pub stores: Stores,
    /// The same stores on other connections, so that queries and the workers cannot take each other's connections.
    pub for_workers: Stores,
    pub bus: Bus,
    /// Whether the worker that now runs the consumers may be of an older release. That worker must then hand them over
    /// at once.
    pub is_upgrading: bool,
}

impl Servers {
    pub async fn connect(config: &NodeConfig) -> Result<Self> {
        let NodeConfig { urls, roles, settings, .. } = config;
        schema::require_current(&urls.database).await?;
        let primary = Database::new(&urls.database, &config.namespace)?.watched(&config.clock);
        let database = primary.for_serving(Duration::from_millis(settings.pools.statement_timeout_ms));
        let query_timeout = Duration::from_millis(settings.pools.query_timeout_ms);
        let query_pool = primary.for_serving(query_timeout).pool(settings.pools.query_connections);
        let worker_pool = database.pool(settings.pools.worker_connections);
        let mut stores = stores(query_pool, &worker_pool, &urls.redis, config.search_url.as_deref()).await?;
        stores.feeds = settings.reads.feeds();
        config.clock.set_by(&stores.pool).await?;

        ownership::claim_folder(&stores.pool, &config.dir, stores.site.id).await.context("PLAZA_DIR")?;
        claim_redis(&stores).await?;
        let bus = Bus::connect(&urls.nats, &config.namespace).await.context("PLAZA_NATS_URL")?;
        let bus = bus.with_replicas(settings.stream_replicas.into());
        let claimed = ownership::claim_nats(&stores.pool, &bus, &stores.site).await;
        ownership::unless_down(claimed).context("PLAZA_NATS_URL")?;

        let mut is_upgrading = false;
        if roles.contains(&Role::Workers) {
            is_upgrading = upgrade::prepare(&stores.on_pool(primary.pool(UPGRADE_CONNECTIONS))).await;
        } else if roles.contains(&Role::Queries) {
            upgrade::switched(&stores).await;
        }
        if roles.contains(&Role::Queries) {
            let own_index = || Embedded::new(config.dir.join("search"), documents(worker_pool.clone()));
            stores.search.get_or_insert_with(|| Arc::new(own_index()));
            if let Some(url) = settings.reads.replica_url() {
                let replica =
                    Database::new(&url, &config.namespace).context("PLAZA_REPLICA_URL is not a Postgres URL")?;
                let max_lag = Duration::from_secs(settings.reads.replica_max_lag_secs.into());
                let connections = settings.pools.query_connections;
                stores.replica = Some(replica.for_serving(query_timeout).replica_pool(connections, &primary, max_lag));
            }
        }
        let mut for_workers = stores.on_pool(worker_pool);
        if roles.contains(&Role::Workers) {
            for_workers.redis = stores.redis.sibling();
        }
        Ok(Self { database, stores, for_workers, bus, is_upgrading })
    }
}

/// Returns the application with its read models, for a command. It checks Postgres, its schema, and Redis.
pub async fn open_application(settings: &Settings, connections: u32) -> Result<Application> {
    let stores = for_command(settings, connections).await?;
    claim_redis(&stores).await?;
    Ok(features::all().on_read_models(&ReadModels::new(&stores)))
}

/// Like [`open_application`], but a Redis that another database is using is treated as down instead of as an error.
pub async fn open_application_even_if_shared(settings: &Settings, connections: u32) -> Result<Application> {
    let stores = for_command(settings, connections).await?;
    if let Err(error) = claim_redis(&stores).await {
        tracing::warn!(error = format!("{error:#}"), "Redis was left alone");
    }
    Ok(features::all().on_read_models(&ReadModels::new(&stores)))
}

async fn for_command(settings: &Settings, connections: u32) -> Result<Stores> {
    let redis_url = settings.database_url().and(settings.redis_url())?;
    let pool = settings.migrated_database().await?.pool(connections);
    stores(pool.clone(), &pool, &redis_url, settings.search_url()).await
}

/// Connects to the stores. Redis and the search server may be down, but Redis must not refuse Plaza or be configured to
/// evict Plaza's data.
async fn stores(pool: Pool, for_indexing: &Pool, redis_url: &str, search_url: Option<&str>) -> Result<Stores> {
    let site = Site::load(&pool).await?;
    let redis = Redis::new(redis_url, &site).context("PLAZA_REDIS_URL is not a Redis URL")?;
    match redis.check().await {
        Err(error) if error.is_temporary() => tracing::warn!(%error, "starting without Redis"),
        checked => checked.context("PLAZA_REDIS_URL")?,
    }
    let search = remote_search(search_url, &site, for_indexing)?;
    Ok(Stores::new(pool, redis, site, search))
}

/// Refuses a Redis that another database is using. If Redis is down now, it is not used until this check has passed.
async fn claim_redis(stores: &Stores) -> Result<()> {
    ownership::unless_down(ownership::claim_redis(&stores.pool, &stores.redis).await).context("PLAZA_REDIS_URL")
}

pub fn remote_search(url: Option<&str>, site: &Site, pool: &Pool) -> Result<Option<Arc<dyn Index>>> {
    let Some(url) = url else { return Ok(None) };
    Ok(Some(Arc::new(Remote::new(url, site, documents(pool.clone())).context("PLAZA_SEARCH_URL")?)))
}
