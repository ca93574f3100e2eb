//! The time of day, as business rules see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use std::time::Instant;

use chrono::{DateTime, NaiveDate, NaiveDateTime, SubsecRound, TimeDelta, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::postgres::Pool;
use crate::{Result, Timed};

/// The database's clock, kept on this node so that reading it costs no round trip.
///
/// It starts from the system's time and then only counts the time that passes. Each answer of Postgres corrects it, so
/// all nodes agree however wrong their own clocks are. A test can move it forward instead of waiting. Clones move
/// together.
#[derive(Clone, Debug)]
pub struct Clock {
    shared: Arc<Shared>,
    zone: Zone,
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

/// A time zone of the IANA database.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Zone(Tz);

impl Zone {
    pub const CHINA: Self = Self(Tz::Asia__Shanghai);

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    pub fn local(self, at: DateTime<Utc>) -> DateTime<Tz> {
        at.with_timezone(&self.0)
    }

    /// The first instant at which clocks here show this time, or have jumped past it.
    pub fn instant(self, local: NaiveDateTime) -> DateTime<Utc> {
        let later = (0..=96).filter_map(|quarters| local.checked_add_signed(TimeDelta::minutes(15 * quarters)));
        let first = later.filter_map(|local| local.and_local_timezone(self.0).earliest()).next();
        first.map_or(local.and_utc(), |at| at.to_utc())
    }
}

impl std::str::FromStr for Zone {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = typed.trim().replace(' ', "_");
        let zone = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(&typed));
        zone.map(|zone| Self(*zone))
            .ok_or("must be the name of a time zone, such as Asia/Shanghai, Europe/London or UTC")
    }
}

impl Clock {
    /// The clock of a machine that believes it to be this time.
    pub fn starting_at(system_time: DateTime<Utc>) -> Self {
        let origin_us = AtomicI64::new(system_time.timestamp_micros());
        Self {
            shared: Arc::new(Shared { started: Instant::now(), origin_us, ahead_ms: 0.into() }),
            zone: Zone::default(),
        }
    }

    /// Now, to the millisecond, which every store keeps exactly.
    pub fn now(&self) -> DateTime<Utc> {
        let micros = self.shared.origin_us.load(Ordering::Relaxed) + self.elapsed_us();
        let ahead = TimeDelta::milliseconds(self.shared.ahead_ms.load(Ordering::Relaxed));
        DateTime::from_timestamp_micros(micros).unwrap_or_default().trunc_subsecs(3) + ahead
    }

    /// Sets this clock by the database's, before its first use.
    pub async fn set_by(&self, pool: &Pool) -> Result<()> {
        let mut connection = pool.acquire().timed().await?;
        self.correct(&mut connection).timed().await
    }

    /// Postgres read its clock at some moment during the call. This one moves only as far as it must to agree with that.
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

    pub fn in_zone(self, zone: Zone) -> Self {
        Self { zone, ..self }
    }

    pub fn zone(&self) -> Zone {
        self.zone
    }

    /// The site's date at that instant.
    pub fn day(&self, at: DateTime<Utc>) -> NaiveDate {
        self.zone.local(at).date_naive()
    }

    pub fn advance(&self, by: TimeDelta) {
        self.shared.ahead_ms.fetch_add(by.num_milliseconds(), Ordering::Relaxed);
    }
}
