//! The connection to Redis.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};

use crate::{Error, Result, Site, Timed};

const PROBE_EVERY: Duration = Duration::from_millis(250);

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
        let prefix: Arc<str> = format!("plaza:{:08x}:", site.id.as_fields().0).into();
        // Only a failed command makes the connection anew, and that should not be a user's.
        let (in_use, mut probe) = (Arc::downgrade(&prefix), connection.clone());
        tokio::spawn(async move {
            while in_use.strong_count() > 0 {
                tokio::time::sleep(PROBE_EVERY).await;
                let _ = redis::cmd("PING").exec_async(&mut probe).timed().await;
            }
        });
        Ok(Self { connection, prefix })
    }

    pub fn connection(&self) -> ConnectionManager {
        self.connection.clone()
    }

    /// The full name of one of this site's keys.
    pub fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Refuses a wrong password, and a server that may evict keys without an expiry: a read model would lose rows
    /// and not know it.
    pub async fn check(&self) -> Result<()> {
        let info: redis::InfoDict =
            match redis::cmd("INFO").arg("memory").query_async(&mut self.connection()).timed().await {
                Err(Error::Redis(error))
                    if ["WRONGPASS", "NOAUTH", "uthentication"].iter().any(|sign| error.to_string().contains(sign)) =>
                {
                    return Err(Error::Unusable(format!("Redis refused the password: {error}")));
                }
                info => info?,
            };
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
