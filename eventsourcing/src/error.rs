//! What can go wrong with a server, and the timeout on every call to one.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

static CALL_TIMEOUT_MS: AtomicU64 = AtomicU64::new(10_000);
const LONG_CALL_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

/// Keeps [`Timed::timed`] from cutting short what the operator lets a statement take.
pub(crate) fn allow_calls_of(duration: Duration) {
    CALL_TIMEOUT_MS.fetch_max(duration.as_millis() as u64, Ordering::Relaxed);
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("Postgres: {0}")]
    Postgres(sqlx::Error),
    #[cfg(feature = "redis")]
    #[error("Redis: {0}")]
    Redis(redis::RedisError),
    #[cfg(feature = "nats")]
    #[error("NATS: {0}")]
    Nats(String),
    #[error("a server did not answer in time")]
    Timeout,
    /// Its circuit breaker is open.
    #[error("{0} is down")]
    Down(&'static str),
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
            // The classes of connection, transaction state, authorisation, a missing database, rollback, resources,
            // locks, shutdown and I/O.
            Self::Postgres(Sql::Database(error)) => error.code().is_some_and(|code| {
                ["08", "25", "28", "3D", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class))
            }),
            Self::Postgres(error) => {
                matches!(error, Sql::Io(_) | Sql::Tls(_) | Sql::Protocol(_) | Sql::PoolTimedOut | Sql::PoolClosed)
            }
            Self::Unusable(_) => false,
            _ => true,
        }
    }

    /// Whether Postgres answered with this SQLSTATE.
    pub fn has_code(&self, code: &str) -> bool {
        matches!(self, Self::Postgres(sqlx::Error::Database(error)) if error.code().as_deref() == Some(code))
    }

    /// The same to a caller, for the others who waited for one call.
    pub fn duplicate(&self) -> Self {
        match self {
            Self::Building => Self::Building,
            Self::Behind(position) => Self::Behind(*position),
            other if other.is_temporary() => Self::Interrupted(other.to_string()),
            other => Self::Unusable(other.to_string()),
        }
    }

    #[cfg(feature = "nats")]
    pub(crate) fn nats(error: impl std::fmt::Display) -> Self {
        Self::Nats(error.to_string())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Postgres(error)
    }
}

#[cfg(feature = "redis")]
impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self::Redis(error)
    }
}

/// Puts a timeout on a call to a server. It is kept on this side, as a frozen server enforces none of its own.
pub trait Timed<T, E: Into<Error>>: Future<Output = Result<T, E>> + Send + Sized {
    fn timed(self) -> impl Future<Output = Result<T>> + Send {
        self.within(Duration::from_millis(CALL_TIMEOUT_MS.load(Ordering::Relaxed)))
    }

    /// For a statement that goes through a whole table.
    fn patiently(self) -> impl Future<Output = Result<T>> + Send {
        self.within(LONG_CALL_TIMEOUT)
    }

    fn within(self, timeout: Duration) -> impl Future<Output = Result<T>> + Send {
        tokio::time::timeout(timeout, self).map(|answer| answer.map_err(|_| Error::Timeout)?.map_err(Into::into))
    }
}

impl<T, E: Into<Error>, F: Future<Output = Result<T, E>> + Send> Timed<T, E> for F {}
