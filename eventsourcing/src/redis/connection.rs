//! A connection to one Redis server, or to all servers of a Redis Cluster.

use std::collections::BTreeMap;

use redis::aio::{ConnectionLike, ConnectionManager};
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::{Cmd, InfoDict, Pipeline, RedisFuture, RedisResult, Value};

#[derive(Clone)]
pub(super) enum Connection {
    Single(ConnectionManager),
    Cluster(ClusterConnection),
}

impl Connection {
    /// Runs a command that names no key on the primary that holds `key`.
    pub async fn run_beside(&mut self, key: &str, command: Cmd) -> RedisResult<Value> {
        match self {
            Self::Single(server) => server.req_packed_command(&command).await,
            Self::Cluster(cluster) => {
                let primary = SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master));
                cluster.route_command(command, RoutingInfo::SingleNode(primary)).await
            }
        }
    }

    /// Returns what each primary answers to `INFO`.
    pub async fn info(&mut self) -> RedisResult<Vec<InfoDict>> {
        let command = redis::cmd("INFO");
        Ok(match self {
            Self::Single(server) => vec![command.query_async(server).await?],
            Self::Cluster(cluster) => {
                command.query_async::<BTreeMap<String, InfoDict>>(cluster).await?.into_values().collect()
            }
        })
    }
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Single(server) => server.req_packed_command(command),
            Self::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Single(server) => server.req_packed_commands(pipeline, offset, count),
            Self::Cluster(cluster) => cluster.req_packed_commands(pipeline, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Single(server) => server.get_db(),
            Self::Cluster(cluster) => cluster.get_db(),
        }
    }
}
