//! The connection to Redis.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};

use crate::{Error, Result, Site, Timed};

/// One multiplexed connection that is made when first used, and made again after it breaks.
#[derive(Clone)]
pub struct Redis {
    connection: ConnectionManager,
    prefix: Arc<str>,
}

impl Redis {
    pub fn new(url: &str, site: &Site) -> Result<Self> {
        let config = ConnectionManagerConfig::new()
            .set_connection_timeout(Some(Duration::from_secs(1)))
            .set_response_timeout(Some(Duration::from_secs(3)))
            // A caller waits through the retries, and every caller has something better to do.
            .set_number_of_retries(0);
        let connection = ConnectionManager::new_lazy_with_config(redis::Client::open(url)?, config)?;
        Ok(Self { connection, prefix: format!("plaza:{:08x}:", site.id.as_fields().0).into() })
    }

    pub fn connection(&self) -> ConnectionManager {
        self.connection.clone()
    }

    /// The full name of one of this site's keys.
    pub fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Refuses a server that may evict keys without an expiry: a read model would lose rows and not know it.
    pub async fn require_no_eviction(&self) -> Result<()> {
        let info: redis::InfoDict =
            redis::cmd("INFO").arg("memory").query_async(&mut self.connection()).timed().await?;
        let policy = info.get::<String>("maxmemory_policy").unwrap_or_default();
        if policy.starts_with("allkeys") && info.get::<u64>("maxmemory") != Some(0) {
            return Err(Error::Unusable(format!(
                "Redis has maxmemory-policy {policy}, which would evict parts of read models; \
                 set it to noeviction or to one of the volatile-* policies"
            )));
        }
        Ok(())
    }
}
