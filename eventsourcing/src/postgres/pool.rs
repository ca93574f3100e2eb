//! A pool of connections behind the database's circuit breaker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgPoolOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Connection, Describe, Either, Execute, Executor, PgPool, Postgres};
use tokio::sync::watch;

use super::Database;
use crate::{Breaker, Namespace, Result};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);
/// The SQLSTATE of a statement that was prepared for a view whose columns have since changed. The statement keeps
/// failing for as long as its connection lives.
pub(crate) const STALE_STATEMENT: &str = "0A000";

/// A pool's connections that were opened before this time must not be used again.
#[derive(Clone, Debug, Default)]
pub(super) struct Stale(Arc<watch::Sender<Option<Instant>>>);

impl Stale {
    fn note<T>(&self, answer: &sqlx::Result<T>) {
        if matches!(answer, Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(STALE_STATEMENT)) {
            self.0.send_replace(Some(Instant::now()));
        }
    }
}

/// A pool of connections whose calls fail at once while Postgres is down. `&Pool` is an executor for sqlx queries.
#[derive(Clone, Debug)]
pub struct Pool {
    pub(super) connections: PgPool,
    pub(super) database: Arc<Database>,
    pub(super) stale: Stale,
}

impl Pool {
    /// Takes a connection from the pool, and waits up to 3 seconds for one.
    pub async fn acquire(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.breaker().guard(self.connections.acquire()).await??)
    }

    /// Returns the circuit breaker of the database.
    pub fn breaker(&self) -> &Breaker {
        &self.database.breaker
    }

    /// Returns the database, from which further pools can be made.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Returns the application's namespace.
    pub fn namespace(&self) -> &Namespace {
        self.database.namespace()
    }

    /// Returns the underlying sqlx pool, for a library that needs one. Its calls bypass the circuit breaker.
    pub fn unguarded(&self) -> PgPool {
        self.connections.clone()
    }
}

fn down() -> sqlx::Error {
    sqlx::Error::Io(std::io::Error::other("it is down"))
}

impl<'p> Executor<'p> for &Pool {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        E: 'q + Execute<'q, Postgres>,
    {
        let breaker = self.breaker().clone();
        if breaker.check().is_err() {
            return stream::iter([Err(down())]).boxed();
        }
        let cut = stream::once(async move { Some(Err(breaker.opened().map(|()| down()).await)) });
        let stale = self.stale.clone();
        let rows = self
            .connections
            .fetch_many(query)
            .inspect(move |row| stale.note(row))
            .map(Some)
            .chain(stream::iter([None]));
        // The breaker is looked at only while no row is ready.
        let both = stream::select_with_strategy(rows, cut, |(): &mut ()| stream::PollNext::Left);
        both.scan((), |(), row| std::future::ready(row)).boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        E: 'q + Execute<'q, Postgres>,
    {
        let breaker = self.breaker().clone();
        let stale = self.stale.clone();
        let row = self.connections.fetch_optional(query).inspect(move |row| stale.note(row));
        async move { breaker.guard(row).await.map_err(|_| down())? }.boxed()
    }

    fn prepare_with<'e, 'q: 'e>(
        self,
        sql: &'q str,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<PgStatement<'q>>> {
        self.connections.prepare_with(sql, parameters)
    }

    fn describe<'e, 'q: 'e>(self, sql: &'q str) -> BoxFuture<'e, sqlx::Result<Describe<Postgres>>> {
        self.connections.describe(sql)
    }
}

pub(super) fn options(size: u32, stale: Stale) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .acquire_slow_level(::log::LevelFilter::Off)
        .test_before_acquire(false)
        // The pool tests a returned connection without a timeout, so a connection that died silently would keep its
        // place until TCP gave up. An error here closes the connection.
        .after_release(|connection, _| {
            Box::pin(async move {
                let answer = tokio::time::timeout(RELEASE_TIMEOUT, connection.ping()).await;
                answer.map_err(|late| sqlx::Error::Io(late.into()))?.map(|()| true)
            })
        })
        .before_acquire(move |connection, meta| {
            let is_stale = stale.0.borrow().is_some_and(|before| meta.age >= before.elapsed());
            // A connection that was just used is known to work. Only an idle connection is worth a round trip to test
            // it.
            Box::pin(async move {
                if meta.idle_for > Duration::from_millis(500) {
                    connection.ping().await?;
                }
                Ok(!is_stale)
            })
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_connection_is_waited_for_three_seconds() {
        let never_connected =
            Database::new("postgres://test@db.invalid/test", &Namespace::new("test")).unwrap().pool(1);

        assert_eq!(never_connected.connections.options().get_acquire_timeout(), Duration::from_secs(3));
    }
}
