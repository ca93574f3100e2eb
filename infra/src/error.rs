//! What can go wrong with a server, and the timeout on every call to one.

use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Postgres: {0}")]
    Postgres(sqlx::Error),
    #[error("Redis: {0}")]
    Redis(redis::RedisError),
    #[error("NATS: {0}")]
    Nats(String),
    #[error("a server did not answer in time")]
    Timeout,
    /// A bounded queue is full, or its reader has stopped.
    #[error("too much is waiting already")]
    Busy,
    /// Other work that this depends on failed for now.
    #[error("{0}")]
    Interrupted(String),
    /// A checkpoint names a commit that the log does not have, as after a restore.
    #[error("the log has another history at position {0}")]
    Diverged(i64),
    /// A read model has no live generation yet.
    #[error("this read model is being built")]
    Building,
    /// A read model did not reach the position that a reader asked for.
    #[error("this read model has not yet reached position {0}")]
    Behind(i64),
    /// Something stored cannot be used by this build. Trying again will not help.
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    /// Whether the same call may succeed later, as opposed to a fault in the code or the data.
    pub fn is_temporary(&self) -> bool {
        use sqlx::Error as Sql;
        match self {
            // The classes of connection, transaction state, authorisation, rollback, resources, locks, shutdown, I/O.
            Self::Postgres(Sql::Database(error)) => error.code().is_some_and(|code| {
                ["08", "25", "28", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class))
            }),
            Self::Postgres(error) => {
                matches!(error, Sql::Io(_) | Sql::Tls(_) | Sql::Protocol(_) | Sql::PoolTimedOut | Sql::PoolClosed)
            }
            Self::Unusable(_) => false,
            _ => true,
        }
    }

    pub(crate) fn nats(error: impl std::fmt::Display) -> Self {
        Self::Nats(error.to_string())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self::Redis(error)
    }
}

/// Puts a timeout on a call to a server. It is kept on this side, as a frozen server enforces none of its own.
pub trait Timed<T, E: Into<Error>>: Future<Output = Result<T, E>> + Send + Sized {
    fn timed(self) -> impl Future<Output = Result<T>> + Send {
        self.within(CALL_TIMEOUT)
    }

    fn within(self, timeout: Duration) -> impl Future<Output = Result<T>> + Send {
        async move { tokio::time::timeout(timeout, self).await.map_err(|_| Error::Timeout)?.map_err(Into::into) }
    }
}

impl<T, E: Into<Error>, F: Future<Output = Result<T, E>> + Send> Timed<T, E> for F {}
