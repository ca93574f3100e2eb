//! Instants.

use chrono::{DateTime, Datelike, SubsecRound, Utc};

use crate::Invalid;

/// An instant in UTC. Plaza keeps them to the millisecond.
pub type Time = DateTime<Utc>;

/// Reads RFC 3339 with any offset.
pub fn parse(field: &str, typed: &str) -> Result<Time, Invalid> {
    let time = DateTime::parse_from_rfc3339(typed.trim()).map_err(|_| {
        Invalid::new(field, "must be an RFC 3339 time with seconds and an offset, such as 2027-03-01T10:00:00+08:00")
    })?;
    let time = time.to_utc().trunc_subsecs(3);
    if (1970..=9999).contains(&time.year()) {
        Ok(time)
    } else {
        Err(Invalid::new(field, "must lie in the years 1970 to 9999"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_gives_the_same_instant_and_none_is_an_error() {
        assert_eq!(parse("at", "2027-03-01 10:00:00.0004+08:00"), parse("at", "2027-03-01t02:00:00z"));
        assert!(parse("at", "2027-03-01T02:00:00Z").is_ok());
        assert_eq!(parse("at", "2027-03-01T10:00:00").unwrap_err().field, "at");
        assert!(parse("at", "9999-12-31T23:59:59-08:00").is_err());
    }
}
