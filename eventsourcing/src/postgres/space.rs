//! Detects whether Postgres can still store anything. A server with a full disk still answers reads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Pool, Transaction};
use crate::{Error, Result};

const DISK_FULL: &str = "53100";
/// Hosted databases become read-only shortly before their disk is full.
const READ_ONLY: &str = "25006";
const PROBE_EVERY: Duration = Duration::from_secs(2);

fn cause(error: &Error) -> Option<&'static str> {
    if error.has_code(DISK_FULL) {
        return Some("the disk of Postgres is full, so nothing can be stored; free some space there");
    }
    error.has_code(READ_ONLY).then_some("Postgres is read-only, so nothing can be stored; its disk may be full")
}

/// Checks that Postgres has space, by writing a megabyte and rolling it back. A smaller write could still fit into an
/// existing page.
pub async fn require_space(pool: &Pool) -> Result<()> {
    let mut transaction = Transaction::begin(pool).await?;
    let probe = "CREATE TEMPORARY TABLE space_probe AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)";
    match transaction.run(probe).await {
        Ok(()) => transaction.rollback().await,
        Err(error) => Err(cause(&error).map_or(error, |cause| Error::Interrupted(cause.to_owned()))),
    }
}

/// Remembers that a write was refused for lack of space, until a probe shows that there is space again.
#[derive(Clone, Default)]
pub struct WriteHealth(Arc<Mutex<Option<Refused>>>);

#[derive(Clone, Copy)]
struct Refused {
    cause: &'static str,
    at: Instant,
}

impl WriteHealth {
    /// Remembers the error if it says that the disk is full or that the database is read-only.
    pub fn note(&self, error: &Error) {
        if let Some(cause) = cause(error) {
            *self.refused() = Some(Refused { cause, at: Instant::now() });
        }
    }

    /// Returns why writes fail, if they do.
    ///
    /// A node that is not ready gets no more commands, so no command would show that there is space again. This method
    /// therefore tries a write itself, at most every 2 seconds.
    pub async fn problem(&self, pool: &Pool) -> Option<&'static str> {
        let Refused { cause, at } = (*self.refused())?;
        if at.elapsed() >= PROBE_EVERY {
            *self.refused() = Some(Refused { cause, at: Instant::now() });
            if require_space(pool).await.is_ok() {
                *self.refused() = None;
                return None;
            }
        }
        Some(cause)
    }

    fn refused(&self) -> MutexGuard<'_, Option<Refused>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
