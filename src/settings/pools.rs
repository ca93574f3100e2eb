//! The connections and timeouts in Postgres for each kind of work.

use clap::builder::RangedI64ValueParser;
use clap::{Args, value_parser};

#[derive(Clone, Copy, Debug, Args)]
pub struct PoolSettings {
    /// Connections for queries
    #[arg(long, env = "PLAZA_QUERY_CONNECTIONS", default_value = "8", value_parser = from(1), value_name = "N")]
    pub query_connections: u32,

    /// Connections for signing up and in
    #[arg(long, env = "PLAZA_ACCOUNT_CONNECTIONS", default_value = "4", value_parser = from(1), value_name = "N")]
    pub account_connections: u32,

    /// Connections that load aggregates for the engine
    #[arg(long, env = "PLAZA_ENGINE_CONNECTIONS", default_value = "3", value_parser = from(1), value_name = "N")]
    pub engine_connections: u32,

    /// Connections for the relay, projections and reactors
    #[arg(long, env = "PLAZA_WORKER_CONNECTIONS", default_value = "10", value_parser = from(4), value_name = "N")]
    pub worker_connections: u32,

    /// Connections for the guide's turns, tools and embeddings
    #[arg(long, env = "PLAZA_GUIDE_CONNECTIONS", default_value = "4", value_parser = from(2), value_name = "N")]
    pub guide_connections: u32,

    /// How long Postgres works on a query's statement
    #[arg(long, env = "PLAZA_QUERY_TIMEOUT_MS", default_value = "5000", value_name = "MS")]
    #[arg(value_parser = value_parser!(u64).range(50..=600_000))]
    pub query_timeout_ms: u64,

    /// How long Postgres works on any other statement
    #[arg(long, env = "PLAZA_STATEMENT_TIMEOUT_MS", default_value = "10000", value_name = "MS")]
    #[arg(value_parser = value_parser!(u64).range(3000..=600_000))]
    pub statement_timeout_ms: u64,
}

fn from(fewest: i64) -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(fewest..=1000)
}
