//! When the rounds of a recurring sale open and close.

use chrono::{Datelike, Days, NaiveTime, TimeDelta, Timelike, Weekday};
use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::Invalid;
use crate::time::{Day, Time};

/// The times are those that the clocks in `time_zone` show, so a round keeps its hour across a clock change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Repeat {
    /// The days of the week on which a round opens.
    pub days: Vec<Weekday>,
    pub at: NaiveTime,
    /// When a round closes, which is on the next day if it is not after `at`. Without it, a round lasts until the next.
    pub until: Option<NaiveTime>,
    #[schemars(with = "String")]
    pub time_zone: Tz,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round {
    /// The date on which the round opens, which identifies it.
    pub day: Day,
    pub opens_at: Time,
    pub closes_at: Time,
}

fn time_of_day(field: &str, typed: &str) -> Result<NaiveTime, Invalid> {
    let typed = String::from_iter(typed.trim().nfkc()).replace("24:00", "00:00");
    let time = typed.parse::<NaiveTime>().ok().filter(|time| time.second() == 0 && time.nanosecond() == 0);
    time.ok_or_else(|| Invalid::new(field, "must be a time of day in hours and minutes, such as 10:00"))
}

impl Repeat {
    /// Without `days`, a round opens on every day.
    pub fn parse(days: Option<&[String]>, at: &str, until: Option<&str>, time_zone: Tz) -> Result<Self, Invalid> {
        let chosen = days.map(|days| days.iter().map(|day| day.trim().parse()).collect::<Result<Vec<Weekday>, _>>());
        let chosen = chosen.transpose().ok().filter(|days| days.as_ref().is_none_or(|days| !days.is_empty()));
        let chosen = chosen.ok_or_else(|| {
            Invalid::new("repeat.days", "must be one or more of mon, tue, wed, thu, fri, sat and sun")
        })?;
        let week = (0..7).filter_map(|number: u8| Weekday::try_from(number).ok());
        Ok(Self {
            days: week.filter(|day| chosen.as_ref().is_none_or(|chosen| chosen.contains(day))).collect(),
            at: time_of_day("repeat.at", at)?,
            until: until.map(|until| time_of_day("repeat.until", until)).transpose()?,
            time_zone,
        })
    }

    /// A time that the clocks show twice counts the first time. One that they skip counts an hour later.
    fn instant(&self, day: Day, time: NaiveTime) -> Option<Time> {
        let shown =
            |hours| (day.and_time(time) + TimeDelta::hours(hours)).and_local_timezone(self.time_zone).earliest();
        (0..=24).find_map(shown).map(|at| at.to_utc())
    }

    fn round_on(&self, day: Day) -> Option<Round> {
        let next_day = day.iter_days().skip(1).take(7).find(|day| self.days.contains(&day.weekday()))?;
        let closes_at = match self.until {
            Some(until) if until > self.at => self.instant(day, until),
            Some(until) => self.instant(day.succ_opt()?, until),
            None => self.instant(next_day, self.at),
        };
        Some(Round { day, opens_at: self.instant(day, self.at)?, closes_at: closes_at? })
    }

    /// Returns the round that is open at `now`, if any, and then the rounds of the next two weeks. Rounds that open
    /// before `starts_at` are left out.
    pub(super) fn rounds(&self, starts_at: Option<Time>, now: Time) -> impl Iterator<Item = Round> {
        let today = starts_at.unwrap_or(now).max(now).with_timezone(&self.time_zone).date_naive();
        let mut earlier = (1..=7).filter_map(|days| today.checked_sub_days(Days::new(days)));
        let first = earlier.find(|day| self.days.contains(&day.weekday())).unwrap_or(today);
        let days = first.iter_days().take(22).filter(|day| self.days.contains(&day.weekday()));
        let rounds = days.filter_map(|day| self.round_on(day));
        rounds.filter(move |round| now < round.closes_at && starts_at.is_none_or(|start| start <= round.opens_at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the first rounds from `now` on, in UTC.
    fn rounds(days: Option<&[String]>, at: &str, until: Option<&str>, now: &str) -> Vec<String> {
        let repeat = Repeat::parse(days, at, until, Tz::Europe__London).unwrap();
        let rounds = repeat.rounds(None, now.parse().unwrap()).take(2);
        rounds.map(|it| format!("{} to {}", it.opens_at.format("%d %R"), it.closes_at.format("%d %R"))).collect()
    }

    #[test]
    fn a_round_keeps_its_hour_when_the_clocks_change() {
        assert_eq!(
            rounds(None, "10:00", None, "2027-03-28T08:59:59Z"),
            ["27 10:00 to 28 09:00", "28 09:00 to 29 09:00"]
        );
        assert_eq!(
            rounds(None, "１０：００", Some("12:00"), "2027-10-30T10:00:00Z"),
            ["30 09:00 to 30 11:00", "31 10:00 to 31 12:00"]
        );
    }

    #[test]
    fn an_hour_that_is_skipped_or_repeated_has_one_round() {
        assert_eq!(
            rounds(None, "1:30", None, "2027-03-28T01:30:00Z"),
            ["28 01:30 to 29 00:30", "29 00:30 to 30 00:30"]
        );
        assert_eq!(
            rounds(None, "01:30", None, "2027-10-31T01:30:00Z"),
            ["31 00:30 to 01 01:30", "01 01:30 to 02 01:30"]
        );
    }

    #[test]
    fn a_weekly_round_may_close_after_midnight() {
        let days = ["Friday".to_owned()];
        assert_eq!(
            rounds(Some(&days), "22:00", Some("02:00"), "2027-01-02T01:00:00Z"),
            ["01 22:00 to 02 02:00", "08 22:00 to 09 02:00"]
        );
    }
}
