//! A standby that queries may read in place of the primary.

use std::time::Duration;

use uuid::Uuid;

use super::{Database, Pool};
use crate::breaker::Probe;
use crate::{Breaker, Error, Result, Timed};

impl Database {
    /// Returns a pool on this replica. Its circuit breaker is open while the replica is down, has another history than
    /// `primary`, or lacks an event that is older than `max_lag`.
    pub fn replica_pool(self, size: u32, primary: &Database, max_lag: Duration) -> Pool {
        let breaker = Breaker::new("Replica");
        breaker.watch(&self.namespace, Comparison { replica: self.pool(1), primary: primary.pool(1), max_lag });
        Self { breaker, ..self }.pool(size)
    }
}

struct Comparison {
    replica: Pool,
    primary: Pool,
    max_lag: Duration,
}

impl Probe for Comparison {
    async fn ask(&mut self) -> Result<()> {
        let head = sqlx::query_as("SELECT position, commit_id FROM events ORDER BY position DESC LIMIT 1");
        let (position, commit_id): (i64, Uuid) = head.fetch_optional(&self.replica).timed().await?.unwrap_or_default();
        let compare = sqlx::query_as(
            "SELECT $1 = 0::bigint OR EXISTS (SELECT FROM events WHERE position = $1 AND commit_id = $2),
                    EXISTS (SELECT FROM events WHERE position = $1 + 1 AND recorded_at < now() - $3)",
        );
        match compare.bind(position).bind(commit_id).bind(self.max_lag).fetch_one(&self.primary).await {
            Ok((false, _)) => Err(Error::Diverged(position)),
            Ok((_, true)) => Err(Error::Interrupted(format!("it is over {} s behind", self.max_lag.as_secs()))),
            // If the primary does not answer, the replica is the only server that can be read.
            Ok((true, false)) | Err(_) => Ok(()),
        }
    }
}
