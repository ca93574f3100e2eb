//! The time of day, as business rules see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use crate::Result;

/// The database's clock, kept on this node so that reading it costs no round trip.
///
/// The clock starts from the system's time, and then counts only the time that passes. Each probe of Postgres corrects
/// it, so all nodes agree even if their system clocks are wrong. A test can move the clock forward instead of waiting.
/// All clones show the same time.
#[derive(Clone, Debug)]
pub struct Clock {
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    started: Instant,
    /// The time at `started`, in microseconds since 1970.
    origin_us: AtomicI64,
    ahead_ms: AtomicI64,
}

impl Default for Clock {
    fn default() -> Self {
        Self::starting_at(Utc::now())
    }
}

impl Clock {
    /// Returns the clock of a machine whose system clock shows this time.
    pub fn starting_at(system_time: DateTime<Utc>) -> Self {
        let origin_us = AtomicI64::new(system_time.timestamp_micros());
        Self { shared: Arc::new(Shared { started: Instant::now(), origin_us, ahead_ms: 0.into() }) }
    }

    /// Returns the current time, cut to milliseconds because every store keeps those exactly.
    pub fn now(&self) -> DateTime<Utc> {
        let micros = self.shared.origin_us.load(Ordering::Relaxed) + self.elapsed_us();
        let ahead = TimeDelta::milliseconds(self.shared.ahead_ms.load(Ordering::Relaxed));
        DateTime::from_timestamp_micros(micros).unwrap_or_default().trunc_subsecs(3) + ahead
    }

    /// Postgres reads its clock at some moment during the call. This clock moves only as far as it must to agree with
    /// that reading.
    pub(crate) async fn correct(&self, connection: &mut sqlx::PgConnection) -> Result<()> {
        let asked_us = self.elapsed_us();
        let row = sqlx::Executor::fetch_one(connection, "SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint")
            .await?;
        let database_us: i64 = sqlx::Row::try_get(&row, 0)?;
        let origin = &self.shared.origin_us;
        origin.fetch_max(database_us - self.elapsed_us(), Ordering::Relaxed);
        origin.fetch_min(database_us - asked_us, Ordering::Relaxed);
        Ok(())
    }

    fn elapsed_us(&self) -> i64 {
        self.shared.started.elapsed().as_micros() as i64
    }

    /// Moves this clock and its clones forward, so that a test does not have to wait.
    pub fn advance(&self, by: TimeDelta) {
        self.shared.ahead_ms.fetch_add(by.num_milliseconds(), Ordering::Relaxed);
    }
}
