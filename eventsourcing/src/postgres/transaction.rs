//! Transactions.

use sqlx::pool::PoolConnection;
use sqlx::{Executor, PgConnection, Postgres};

use super::Pool;
use crate::{Result, Timed};

const LONG: &str = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10min'";

/// A transaction that is safe to drop at any point. If it was not committed or rolled back, its connection is closed.
///
/// A transaction of sqlx can return to the pool still open when its future is cancelled, and then hold a lock for ever.
pub struct Transaction {
    connection: PoolConnection<Postgres>,
    ended: bool,
}

impl Transaction {
    /// Begins a short transaction. Postgres ends it if it is idle for 5 seconds.
    pub async fn begin(pool: &Pool) -> Result<Self> {
        Self::start(pool, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'")
            .await
    }

    /// Begins a transaction without a statement timeout, for work whose duration grows with the log.
    pub async fn long(pool: &Pool) -> Result<Self> {
        Self::start(pool, &format!("BEGIN ISOLATION LEVEL READ COMMITTED; {LONG}")).await
    }

    /// Begins a long transaction that sees the database as it was at the first query.
    ///
    /// It also reserves memory for temporary tables. Postgres allows that only before a connection first uses such a
    /// table.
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

    /// Returns the connection on which to run the transaction's queries.
    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.connection
    }

    /// Commits the transaction.
    pub async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    /// Rolls the transaction back, and returns its connection to the pool.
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
