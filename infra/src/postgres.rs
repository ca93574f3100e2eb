//! Connections to Postgres. Nothing here depends on session state, so a transaction pooler can stand in between.

use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool, Postgres};

use crate::{Result, Timed};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// A pool that connects when it is first used. Each kind of work has its own, so that none can starve another.
pub fn pool(url: &str, size: u32) -> Result<PgPool> {
    Ok(pool_options(size).connect_lazy_with(connect_options(url)?))
}

pub(crate) fn pool_options(size: u32) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .acquire_slow_level(::log::LevelFilter::Off)
        .test_before_acquire(false)
        // The pool tests what it gets back without a timeout, so a connection that died silently would keep its
        // place until TCP gave up. An error here closes it.
        .after_release(|connection, _| {
            Box::pin(async move {
                let answer = tokio::time::timeout(RELEASE_TIMEOUT, connection.ping()).await;
                answer.map_err(|late| sqlx::Error::Io(late.into()))?.map(|()| true)
            })
        })
        .before_acquire(|connection, meta| {
            // A busy connection proves itself; only one that lay idle is worth a round trip.
            Box::pin(async move {
                if meta.idle_for > Duration::from_millis(500) {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
}

pub fn connect_options(url: &str) -> Result<PgConnectOptions> {
    let options: PgConnectOptions = url.parse()?;
    Ok(options.application_name("plaza").extra_float_digits(None).disable_statement_logging())
}

/// A transaction that is safe to drop at any point: unless it was ended, its connection is closed.
///
/// sqlx's own can go back to the pool still open when its future is cancelled, and hold a lock for ever.
pub struct Transaction {
    connection: PoolConnection<Postgres>,
    ended: bool,
}

impl Transaction {
    pub async fn begin(pool: &PgPool) -> Result<Self> {
        let mut transaction = Self { connection: pool.acquire().timed().await?, ended: false };
        let begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'";
        transaction.connection().execute(begin).timed().await?;
        Ok(transaction)
    }

    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.connection
    }

    pub async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    pub async fn rollback(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, statement: &'static str) -> Result<()> {
        self.connection().execute(statement).timed().await?;
        self.ended = true;
        Ok(())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.ended {
            self.connection.close_on_drop();
        }
    }
}

/// Runs a `DELETE … LIMIT`-like statement until it finds nothing, so that no one transaction is long.
pub async fn delete_in_steps(pool: &PgPool, statement: &str, before: chrono::DateTime<chrono::Utc>) -> Result<()> {
    while sqlx::query(statement).bind(before).execute(pool).timed().await?.rows_affected() > 0 {}
    Ok(())
}
