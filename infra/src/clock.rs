//! The time of day, as business rules see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, NaiveDate, NaiveDateTime, SubsecRound, TimeDelta, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};

/// The system's clock, which a test can move forward instead of waiting. Clones move together.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    ahead_ms: Arc<AtomicI64>,
    zone: Zone,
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
    /// Now, to the millisecond, which every store keeps exactly.
    pub fn now(&self) -> DateTime<Utc> {
        Utc::now().trunc_subsecs(3) + TimeDelta::milliseconds(self.ahead_ms.load(Ordering::Relaxed))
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
        self.ahead_ms.fetch_add(by.num_milliseconds(), Ordering::Relaxed);
    }
}
