//! The connection to Redis.

mod connection;
mod log_memory;
mod server;

use std::sync::{Arc, PoisonError, RwLock};

use futures_util::FutureExt;
use redis::aio::ConnectionLike;
use redis::{Cmd, InfoDict, Pipeline, RedisFuture, RedisResult, Value};
use tokio::sync::OnceCell;

use self::connection::Connection;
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
    manager: Arc<RwLock<Arc<OnceCell<Connection>>>>,
}

impl Shared {
    async fn manager(&self) -> RedisResult<Connection> {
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

    /// Returns the start of the names of keys that one script or command may use together. In a cluster, it is a hash
    /// tag, which keeps those keys on one server.
    pub fn key_group(&self, name: impl std::fmt::Display) -> String {
        if self.is_cluster() { format!("{{{}}}", self.key(name)) } else { self.key(name) }
    }

    /// Tells whether the URL names a Redis Cluster.
    pub(crate) fn is_cluster(&self) -> bool {
        matches!(*self.shared.server, Server::Cluster(_))
    }

    /// Does one step of a scan for the keys that begin with `prefix`, which must itself begin with a
    /// [group](Self::key_group). The returned cursor is `None` when the scan is over.
    pub(crate) async fn scan_group(&self, prefix: &str, cursor: u64) -> Result<(Option<u64>, Vec<String>)> {
        let mut scan = redis::cmd("SCAN");
        scan.arg(cursor).arg("MATCH").arg(format!("{prefix}*")).arg("COUNT").arg(2000);
        let call = async { self.shared.manager().await?.run_beside(prefix, scan).await?.extract_error() };
        let answer = self.breaker.guard(call.timed()).await??;
        let (next, keys): (u64, _) = redis::from_redis_value(answer).map_err(redis::RedisError::from)?;
        Ok(((next != 0).then_some(next), keys))
    }

    /// Returns what the server answers to `INFO`, or what each primary of a cluster answers.
    pub async fn info(&self) -> Result<Vec<InfoDict>> {
        async { self.shared.manager().await?.info().await }.timed().await
    }

    /// Checks that the server accepts the password, and that it never evicts keys that have no expiry. A read model
    /// would otherwise lose data without noticing.
    pub async fn check(&self) -> Result<()> {
        match self.info().await {
            Err(Error::Redis(error))
                if ["WRONGPASS", "NOAUTH", "uthentication"].iter().any(|sign| error.to_string().contains(sign)) =>
            {
                Err(Error::Unusable(format!("Redis refused the password: {error}")))
            }
            Err(Error::Redis(error)) if error.to_string().contains("cluster support disabled") => {
                Err(Error::Unusable("Redis is not in cluster mode; take +cluster out of its URL".into()))
            }
            primaries => primaries?.iter().try_for_each(|info| self.check_settings(info)),
        }
    }

    fn check_settings(&self, info: &InfoDict) -> Result<()> {
        if info.get("cluster_enabled") == Some(1) && !self.is_cluster() {
            return Err(Error::Unusable("Redis is in cluster mode; begin its URL with redis+cluster://".into()));
        }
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
