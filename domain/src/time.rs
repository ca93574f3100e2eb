//! Instants, and the site's days.

use chrono::{DateTime, Datelike, NaiveDate, Utc};

use crate::Invalid;

/// An instant in UTC. Plaza keeps them to the millisecond.
pub type Time = DateTime<Utc>;

/// A date in the site's time zone. Events hold theirs, so that no read model depends on a setting.
pub type Day = NaiveDate;

/// The instant at which a command is given, and the site's date at that instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub at: Time,
    pub day: Day,
}

/// Reads RFC 3339 with any offset.
pub fn parse(field: &str, typed: &str) -> Result<Time, Invalid> {
    let time = DateTime::parse_from_rfc3339(typed.trim()).map_err(|_| {
        Invalid::new(field, "must be an RFC 3339 time with seconds and an offset, such as 2027-03-01T10:00:00+08:00")
    })?;
    // This also carries a leap second over into the next minute, since Postgres refuses one with a fraction.
    let time = Time::from_timestamp_millis(time.timestamp_millis()).filter(|time| (1970..=9999).contains(&time.year()));
    time.ok_or_else(|| Invalid::new(field, "must lie in the years 1970 to 9999"))
}

/// Truncates a time to the millisecond, and clamps it to the years that [`parse`] accepts.
pub fn nearest_kept(time: Time) -> Time {
    const END_OF_9999_MS: i64 = 253_402_300_799_999;
    Time::from_timestamp_millis(time.timestamp_millis().clamp(0, END_OF_9999_MS)).unwrap_or_default()
}

pub fn optional(field: &str, typed: Option<String>) -> Result<Option<Time>, Invalid> {
    typed.map(|typed| parse(field, &typed)).transpose()
}

/// Parses a time in an edit, where `None` keeps the time and `Some(None)` removes it.
pub fn change(field: &str, typed: Option<Option<String>>) -> Result<Option<Option<Time>>, Invalid> {
    typed.map(|typed| optional(field, typed)).transpose()
}

/// Reads a date with the year first, and `-`, `/` or `.` between its parts.
pub fn parse_day(field: &str, typed: &str) -> Result<Day, Invalid> {
    let day = Day::parse_from_str(&typed.trim().replace(['/', '.'], "-"), "%Y-%m-%d").ok();
    day.filter(|day| (1970..=9999).contains(&day.year()))
        .ok_or_else(|| Invalid::new(field, "must be a date with the year first, such as 2027-03-01"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_gives_the_same_instant_and_none_is_an_error() {
        assert_eq!(parse("at", "2027-03-01 10:00:00.0004+08:00"), parse("at", "2027-03-01t02:00:00z"));
        assert_eq!(parse("at", "2027-03-01T23:59:60.5Z").unwrap().to_rfc3339(), "2027-03-02T00:00:00.500+00:00");
        assert_eq!(parse("at", "2027-03-01T10:00:00").unwrap_err().field, "at");
        assert!(parse("at", "9999-12-31T23:59:59-08:00").is_err());
    }

    #[test]
    fn a_day_starts_with_its_year() {
        assert_eq!(parse_day("date", " 2027/3/1").unwrap().to_string(), "2027-03-01");
        assert!(["01/03/2027", "1.3.27", "2027-02-30"].iter().all(|typed| parse_day("date", typed).is_err()));
    }
}
