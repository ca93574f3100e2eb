//! Transactions.

use sqlx::pool::PoolConnection;
use sqlx::{Executor, PgConnection, Postgres};

use super::Pool;
use crate::{Result, Timed};

const LONG: &str = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10min'";

/// A transaction that is safe to drop at any point: unless it was ended, its connection is closed.
///
/// sqlx's own can go back to the pool still open when its future is cancelled, and hold a lock for ever.
pub struct Transaction {
    connection: PoolConnection<Postgres>,
    ended: bool,
}

impl Transaction {
    pub async fn begin(pool: &Pool) -> Result<Self> {
        Self::start(pool, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'")
            .await
    }

    /// For work that takes as long as the log is long.
    pub async fn long(pool: &Pool) -> Result<Self> {
        Self::start(pool, &format!("BEGIN ISOLATION LEVEL READ COMMITTED; {LONG}")).await
    }

    /// A long one that sees the database as of its first query throughout. It has room for temporary tables, which a
    /// connection can be given only before its first.
    pub async fn snapshot(pool: &Pool) -> Result<Self> {
        Self::start(pool, &format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {LONG}; SET LOCAL temp_buffers = '128MB'"))
            .await
    }

    async fn start(pool: &Pool, begin: &str) -> Result<Self> {
        let mut transaction = Self { connection: pool.acquire().timed().await?, ended: false };
        transaction.connection().execute(begin).timed().await?;
        Ok(transaction)
    }

    /// Runs statements that have no parameters, and may take long.
    pub async fn run(&mut self, statements: &str) -> Result<()> {
        self.connection().execute(statements).patiently().await.map(drop)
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
