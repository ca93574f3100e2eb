//! The site's clock: the database's time, in the site's time zone.

pub mod hours;

use std::ops::Deref;

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use opening_hours::localization::Country;

/// The clock that all nodes agree on, together with the time zone in which the site's days begin and end.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    utc: plaza_eventsourcing::Clock,
    zone: Zone,
    country: Option<Country>,
}

/// An instant, with all that opening hours depend on.
#[derive(Clone, Copy, Debug, Default)]
pub struct SiteTime {
    pub utc: DateTime<Utc>,
    /// What the site's clocks show.
    pub local: NaiveDateTime,
    /// The country whose public holidays count.
    country: Option<Country>,
}

impl Deref for Clock {
    type Target = plaza_eventsourcing::Clock;

    fn deref(&self) -> &Self::Target {
        &self.utc
    }
}

impl Clock {
    /// Returns a clock that behaves as if the machine's system time were `system_time` now.
    pub fn starting_at(system_time: DateTime<Utc>) -> Self {
        Self { utc: plaza_eventsourcing::Clock::starting_at(system_time), zone: Zone::default(), country: None }
    }

    pub fn in_zone(self, zone: Zone) -> Self {
        Self { zone, ..self }
    }

    /// Sets the country whose public holidays count, by a code such as `CN`.
    pub fn in_country(self, code: &str) -> Self {
        Self { country: code.parse().ok(), ..self }
    }

    pub fn site_time(&self) -> SiteTime {
        let utc = self.now();
        SiteTime { utc, local: self.zone.local(utc).naive_local(), country: self.country }
    }

    pub fn zone(&self) -> Zone {
        self.zone
    }

    /// Returns the same clock without its time zone.
    pub fn utc(&self) -> plaza_eventsourcing::Clock {
        self.utc.clone()
    }

    /// Returns the site's date at an instant.
    pub fn day(&self, at: DateTime<Utc>) -> NaiveDate {
        self.zone.local(at).date_naive()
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

    pub fn tz(self) -> Tz {
        self.0
    }

    pub fn local(self, at: DateTime<Utc>) -> DateTime<Tz> {
        at.with_timezone(&self.0)
    }

    /// Returns the first instant at which clocks in this zone show this local time, or have jumped past it.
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
