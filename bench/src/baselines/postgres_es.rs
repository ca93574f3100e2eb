//! Stock cqrs-es and postgres-es, on Plaza's own `Stock` aggregate.
//!
//! A mutex stands in front, since without one nearly every command loses its race. It writes only the stock's event,
//! which names the order, and not the order's own. The third kind of store, with periodic snapshots, is left out: it
//! applies an event twice when it takes one.

use anyhow::{Result, bail};
use cqrs_es::persist::PersistedEventStore;
use cqrs_es::{AggregateError, CqrsFramework, EventStore};
use plaza_domain::stock::{Quota, Stock, StockCommand, StockError};
use postgres_es::{PostgresCqrs, PostgresEventRepository};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, PgPool};
use tokio::sync::Mutex;
use uuid::Uuid;

use super::Seller;

/// The two tables that postgres-es expects.
const SCHEMA: &str = "
    DROP TABLE events CASCADE;
    CREATE TABLE events (
        aggregate_type text, aggregate_id text, sequence bigint, event_type text, event_version text,
        payload json, metadata json, PRIMARY KEY (aggregate_type, aggregate_id, sequence)
    );
    CREATE TABLE snapshots (
        aggregate_type text, aggregate_id text, last_sequence bigint, current_snapshot bigint, payload json,
        PRIMARY KEY (aggregate_type, aggregate_id, last_sequence)
    )";

pub struct PostgresEs {
    pool: PgPool,
    cqrs: Mutex<PostgresCqrs<Stock>>,
}

pub async fn connect(url: &str, store: &str) -> Result<PostgresEs> {
    let pool = PgPoolOptions::new().max_connections(4).test_before_acquire(false).connect(url).await?;
    pool.execute(SCHEMA).await?;
    let repository = PostgresEventRepository::new(pool.clone());
    let store = match store {
        "events" => PersistedEventStore::new_event_store(repository),
        "aggregate" => PersistedEventStore::new_aggregate_store(repository),
        other => bail!("there is no store {other}"),
    };
    Ok(PostgresEs { pool, cqrs: Mutex::new(CqrsFramework::new(store, Vec::new(), ())) })
}

impl Seller for PostgresEs {
    async fn open(&self, sale: Uuid, stock: u32) -> Result<()> {
        let open = StockCommand::Open(Quota { stock: Some(stock), per_user_limit: 1 });
        Ok(self.cqrs.lock().await.execute(&sale.to_string(), open).await?)
    }

    async fn buy(&self, sale: Uuid, buyer: Uuid, order: Uuid) -> Result<Option<&'static str>> {
        let reserve = StockCommand::Reserve { user_id: buyer.into(), order_id: order.into(), quantity: 1 };
        match self.cqrs.lock().await.execute(&sale.to_string(), reserve).await {
            Err(AggregateError::UserError(refusal @ (StockError::SoldOut | StockError::LimitReached))) => {
                Ok(Some(refusal.into()))
            }
            done => Ok(done.map(|()| None)?),
        }
    }

    async fn count(&self, sale: Uuid) -> Result<(i64, i64)> {
        let store = PersistedEventStore::<_, Stock>::new_event_store(PostgresEventRepository::new(self.pool.clone()));
        let loaded = store.load_aggregate(&sale.to_string()).await?;
        Ok((loaded.current_sequence as i64 - 1, loaded.aggregate.remaining().unwrap_or(0).into()))
    }
}
