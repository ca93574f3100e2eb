//! The connection to Redis.

mod log_memory;
mod server;

use std::sync::{Arc, PoisonError, RwLock};

use futures_util::FutureExt;
use redis::aio::{ConnectionLike, ConnectionManager};
use redis::{Cmd, Pipeline, RedisFuture, RedisResult, Value};
use tokio::sync::OnceCell;

use self::server::Server;
use crate::breaker::Probe;
use crate::{Breaker, Error, Namespace, Result, Site, Timed};

/// One multiplexed connection to Redis, behind a circuit breaker. It connects when first used, and again after a
/// failure.
#[derive(Clone)]
pub struct Redis {
    shared: Shared,
    pub(crate) breaker: Breaker,
    namespace: Namespace,
    prefix: Arc<str>,
}

#[derive(Clone)]
struct Shared {
    server: Arc<Server>,
    /// This is emptied to force a new connection, perhaps to another primary.
    manager: Arc<RwLock<Arc<OnceCell<ConnectionManager>>>>,
}

impl Shared {
    async fn manager(&self) -> RedisResult<ConnectionManager> {
        let current = self.manager.read().unwrap_or_else(PoisonError::into_inner).clone();
        current.get_or_try_init(|| self.server.connect().boxed()).await.cloned()
    }
}

impl Probe for Shared {
    async fn ask(&mut self) -> Result<()> {
        Ok(self.server.check(&mut self.manager().await?).await?)
    }

    fn reconnect(&mut self) {
        *self.manager.write().unwrap_or_else(PoisonError::into_inner) = Arc::default();
    }
}

fn down(_: Error) -> redis::RedisError {
    std::io::Error::other("it is down").into()
}

impl ConnectionLike for Redis {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        let Self { shared, breaker, .. } = self;
        let call = async { shared.manager().await?.req_packed_command(command).await };
        breaker.guard(call).map(|answer| answer.map_err(down)?).boxed()
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        let Self { shared, breaker, .. } = self;
        let call = async move { shared.manager().await?.req_packed_commands(pipeline, offset, count).await };
        breaker.guard(call).map(|answer| answer.map_err(down)?).boxed()
    }

    fn get_db(&self) -> i64 {
        self.shared.manager.read().unwrap_or_else(PoisonError::into_inner).get().map_or(0, |manager| manager.get_db())
    }
}

impl Redis {
    /// Returns a handle on the server at `url`, for the keys of one site. It starts the circuit breaker's probe.
    pub fn new(url: &str, site: &Site) -> Result<Self> {
        let shared = Shared { server: Server::parse(url)?.into(), manager: Arc::default() };
        let breaker = Breaker::new("Redis");
        breaker.watch(&site.namespace, shared.clone());
        Ok(Self { shared, breaker, namespace: site.namespace.clone(), prefix: site.prefix(':').into() })
    }

    /// Returns a handle on the same server that has a connection of its own.
    pub fn sibling(&self) -> Self {
        let shared = Shared { server: self.shared.server.clone(), manager: Arc::default() };
        let breaker = self.breaker.sibling();
        breaker.watch(&self.namespace, shared.clone());
        Self { shared, breaker, ..self.clone() }
    }

    /// Returns the application's namespace.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// Reads one of this site's keys, even while the breaker lets nothing else through.
    #[cfg(feature = "nats")]
    pub(crate) async fn peek(&self, name: &str) -> Result<Option<String>> {
        Ok(redis::cmd("GET").arg(self.key(name)).query_async(&mut self.shared.manager().await?).await?)
    }

    /// Returns a clone to run commands on, because the `redis` crate needs a mutable connection.
    pub fn connection(&self) -> Self {
        self.clone()
    }

    /// Returns the full name of one of this site's keys.
    pub fn key(&self, name: impl std::fmt::Display) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Checks that the server accepts the password, and that it never evicts keys that have no expiry. A read model
    /// would otherwise lose data without noticing.
    pub async fn check(&self) -> Result<()> {
        let ask = async { redis::cmd("INFO").arg("memory").query_async(&mut self.shared.manager().await?).await };
        let info: redis::InfoDict = match ask.timed().await {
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
