//! Where the read models are.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use plaza_domain::AnyEvent;
use plaza_infra::postgres::{self, Database, Pool};
use plaza_infra::search::{Embedded, Index, Remote};
use plaza_infra::{Redis, Site};
use plaza_projections::Stores;
use plaza_projections::search::documents;

use crate::schema;
use crate::settings::{NodeSettings, Settings};

/// For a command. It checks Postgres and its schema.
pub async fn open_stores(settings: &Settings, connections: u32) -> Result<Stores> {
    let (database_url, redis_url) = (settings.database_url()?, settings.redis_url()?);
    schema::require_current(&database_url).await?;
    let pool = postgres::pool(&database_url, connections)?;
    stores(pool.clone(), &pool, &redis_url, settings.search_url()).await
}

/// Redis and the search server may be away, but Redis must not refuse Plaza or be set to evict.
pub(super) async fn stores(
    pool: Pool,
    for_indexing: &Pool,
    redis_url: &str,
    search_url: Option<&str>,
) -> Result<Stores> {
    let site = Site::load(&pool).await?;
    let redis = Redis::new(redis_url, &site).context("PLAZA_REDIS_URL is not a Redis URL")?;
    match redis.check().await {
        Err(error) if error.is_temporary() => tracing::warn!(%error, "starting without Redis"),
        checked => checked.context("PLAZA_REDIS_URL")?,
    }
    let search = remote_search(search_url, &site, for_indexing)?;
    Ok(Stores::new(pool, redis, site, search))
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
