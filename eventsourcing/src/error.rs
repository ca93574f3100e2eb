//! What can go wrong with a server, and the timeout on every call to one.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;

/// A result whose error is the library's [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

static CALL_TIMEOUT_MS: AtomicU64 = AtomicU64::new(10_000);
const LONG_CALL_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

/// Raises the timeout of [`Timed::timed`], so that it is not shorter than the time that the operator allows a
/// statement.
pub(crate) fn allow_calls_of(duration: Duration) {
    CALL_TIMEOUT_MS.fetch_max(duration.as_millis() as u64, Ordering::Relaxed);
}

/// A failure of a server, or a fault in the code or in stored data. [`Self::is_temporary`] tells the two apart.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A call to Postgres failed.
    #[error("Postgres: {0}")]
    Postgres(sqlx::Error),
    /// A call to Redis failed.
    #[cfg(feature = "redis")]
    #[error("Redis: {0}")]
    Redis(redis::RedisError),
    /// A call to NATS failed.
    #[cfg(feature = "nats")]
    #[error("NATS: {0}")]
    Nats(String),
    /// A server did not answer before the timeout.
    #[error("a server did not answer in time")]
    Timeout,
    /// The named server is down, so its circuit breaker refused the call.
    #[error("{0} is down")]
    Down(&'static str),
    /// A bounded queue is full, or its reader has stopped.
    #[error("too much is waiting already")]
    Busy,
    /// Something that the call depends on has failed temporarily.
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
    /// Stored data or a setting cannot be used by this build. Trying again will not help.
    #[error("{0}")]
    Unusable(String),
}

impl Error {
    /// Tells whether the same call may succeed later. If not, there is a fault in the code or in the data.
    pub fn is_temporary(&self) -> bool {
        use sqlx::Error as Sql;
        match self {
            // These are the SQLSTATE classes for connection, transaction state, authorisation, a missing database,
            // rollback, resources, locks, shutdown and I/O.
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

    /// Tells whether Postgres answered with this SQLSTATE.
    pub fn has_code(&self, code: &str) -> bool {
        matches!(self, Self::Postgres(sqlx::Error::Database(error)) if error.code().as_deref() == Some(code))
    }

    /// Returns an error with the same meaning, for when several callers have waited for one call.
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

/// Puts a timeout on a call to a server. The client enforces the timeout, because a frozen server enforces none.
pub trait Timed<T, E: Into<Error>>: Future<Output = Result<T, E>> + Send + Sized {
    /// Applies the usual timeout. That is 10 seconds, or the longest statement timeout that was set, if that is longer.
    fn timed(self) -> impl Future<Output = Result<T>> + Send {
        self.within(Duration::from_millis(CALL_TIMEOUT_MS.load(Ordering::Relaxed)))
    }

    /// Applies a timeout of six hours, for a statement that goes through a whole table.
    fn patiently(self) -> impl Future<Output = Result<T>> + Send {
        self.within(LONG_CALL_TIMEOUT)
    }

    /// Fails with [`Error::Timeout`] if the call takes longer than `timeout`.
    fn within(self, timeout: Duration) -> impl Future<Output = Result<T>> + Send {
        tokio::time::timeout(timeout, self).map(|answer| answer.map_err(|_| Error::Timeout)?.map_err(Into::into))
    }
}

impl<T, E: Into<Error>, F: Future<Output = Result<T, E>> + Send> Timed<T, E> for F {}
