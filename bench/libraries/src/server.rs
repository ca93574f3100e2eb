//! The Postgres server, and the databases that the benchmark creates on it.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, Executor, PgConnection, PgPool};
use url::Url;
use uuid::Uuid;

pub struct Server {
    url: Url,
    connection: PgConnection,
    created: Vec<String>,
}

impl Server {
    /// Connects, and refuses a server whose commits are not durable.
    pub async fn connect(url: &str) -> Result<Self> {
        let mut connection = PgConnection::connect(url).await?;
        for setting in ["fsync", "synchronous_commit"] {
            let select = sqlx::query_scalar("SELECT current_setting($1)").bind(setting);
            let value: String = select.fetch_one(&mut connection).await?;
            ensure!(value == "on", "{setting} must be on, but is {value}");
        }
        Ok(Self { url: url.parse()?, connection, created: Vec::new() })
    }

    pub async fn create_database(&mut self) -> Result<Database> {
        let name = format!("bench_libraries_{}_{}", std::process::id(), self.created.len());
        self.connection.execute(format!("CREATE DATABASE {name}").as_str()).await?;
        let mut url = self.url.clone();
        url.set_path(&name);
        self.created.push(name);
        Ok(Database { url: url.into() })
    }

    pub async fn drop_databases(mut self) -> Result<()> {
        for name in self.created {
            self.connection.execute(format!("DROP DATABASE {name} WITH (FORCE)").as_str()).await?;
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Database {
    pub url: String,
}

impl Database {
    /// Returns a pool whose connections are all open. It skips the ping that sqlx would send before each use.
    pub async fn pool(&self, connections: u32) -> Result<PgPool> {
        let options = PgPoolOptions::new().min_connections(connections).max_connections(connections);
        Ok(options.test_before_acquire(false).connect(&self.url).await?)
    }

    pub async fn execute(&self, statements: &str) -> Result<()> {
        let mut connection = PgConnection::connect(&self.url).await?;
        connection.execute(statements).await?;
        Ok(connection.close().await?)
    }

    /// Fails unless the query returns exactly the expected accounts with the expected balances.
    pub async fn check_balances(&self, query: &str, expected: &HashMap<Uuid, i64>) -> Result<()> {
        let mut connection = PgConnection::connect(&self.url).await?;
        let found: Vec<(Uuid, i64)> = sqlx::query_as(query).fetch_all(&mut connection).await?;
        ensure!(found.len() == expected.len(), "there are {} accounts instead of {}", found.len(), expected.len());
        for (id, balance) in found {
            let acknowledged = expected.get(&id);
            ensure!(acknowledged == Some(&balance), "account {id} has {balance} instead of {acknowledged:?}");
        }
        Ok(connection.close().await?)
    }
}
