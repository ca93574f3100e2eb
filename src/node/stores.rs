//! Where the read models are.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use plaza_domain::AnyEvent;
use plaza_infra::bus::Bus;
use plaza_infra::postgres::{self, Database, Pool};
use plaza_infra::search::{Embedded, Index, Remote};
use plaza_infra::{Namespace, Redis, Site, ownership};
use plaza_projections::Stores;
use plaza_projections::search::documents;

use crate::schema;
use crate::settings::{NodeSettings, Settings};

/// For a command. It checks Postgres and its schema.
pub async fn open_stores(settings: &Settings, connections: u32) -> Result<Stores> {
    let stores = for_command(settings, connections).await?;
    claim_redis(&stores).await.map(|()| stores)
}

/// Like [`open_stores`], but a Redis that another database is using only counts as down.
pub async fn open_stores_even_if_shared(settings: &Settings, connections: u32) -> Result<Stores> {
    let stores = for_command(settings, connections).await?;
    if let Err(error) = claim_redis(&stores).await {
        tracing::warn!(error = format!("{error:#}"), "Redis was left alone");
    }
    Ok(stores)
}

async fn for_command(settings: &Settings, connections: u32) -> Result<Stores> {
    let (database_url, redis_url) = (settings.database_url()?, settings.redis_url()?);
    schema::require_current(&database_url).await?;
    let pool = postgres::pool(&database_url, connections)?;
    stores(pool.clone(), &pool, &redis_url, settings.search_url(), &settings.namespace).await
}

/// Redis and the search server may be away, but Redis must not refuse Plaza or be set to evict.
pub(super) async fn stores(
    pool: Pool,
    for_indexing: &Pool,
    redis_url: &str,
    search_url: Option<&str>,
    namespace: &Namespace,
) -> Result<Stores> {
    let site = Site::load(&pool).await?.in_namespace(namespace);
    let redis = Redis::new(redis_url, &site).context("PLAZA_REDIS_URL is not a Redis URL")?;
    match redis.check().await {
        Err(error) if error.is_temporary() => tracing::warn!(%error, "starting without Redis"),
        checked => checked.context("PLAZA_REDIS_URL")?,
    }
    let search = remote_search(search_url, &site, for_indexing)?;
    Ok(Stores::new(pool, redis, site, search))
}

/// Refuses a Redis that another database is using. One that is away is not used until it has been checked.
pub(super) async fn claim_redis(stores: &Stores) -> Result<()> {
    ownership::unless_away(ownership::claim_redis(&stores.pool, &stores.redis).await).context("PLAZA_REDIS_URL")
}

/// Connects to NATS, with the same rule.
pub(super) async fn claim_nats(stores: &Stores, url: &str, replicas: u8) -> Result<Bus> {
    let bus = Bus::connect(url).await.context("PLAZA_NATS_URL")?;
    let bus = bus.in_namespace(&stores.site.namespace).with_replicas(replicas.into());
    ownership::unless_away(ownership::claim_nats(&stores.pool, &bus, &stores.site).await).context("PLAZA_NATS_URL")?;
    Ok(bus)
}

pub fn remote_search(url: Option<&str>, site: &Site, pool: &Pool) -> Result<Option<Arc<dyn Index<AnyEvent>>>> {
    let Some(url) = url else { return Ok(None) };
    Ok(Some(Arc::new(Remote::new(url, site, documents(pool.clone())).context("PLAZA_SEARCH_URL")?)))
}

/// Adds the node's own index unless there is a search server, and the replica if there is one.
pub(super) fn equip_for_queries(
    stores: &mut Stores,
    dir: &Path,
    for_indexing: &Pool,
    primary: &Database,
    NodeSettings { reads, pools, .. }: &NodeSettings,
) -> Result<()> {
    stores.search.get_or_insert_with(|| Arc::new(Embedded::new(dir.join("search"), documents(for_indexing.clone()))));
    if let Some(url) = reads.replica_url() {
        let replica = Database::new(&url).context("PLAZA_REPLICA_URL is not a Postgres URL")?;
        let replica = replica.for_serving(Duration::from_millis(pools.query_timeout_ms));
        let max_lag = Duration::from_secs(reads.replica_max_lag_secs.into());
        stores.replica = Some(replica.replica_pool(pools.query_connections, primary, max_lag));
    }
    Ok(())
}
