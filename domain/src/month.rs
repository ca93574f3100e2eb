//! The months of statements, and their closing.
//!
//! A month is closed by an event, and not by the clock. So a command that began before midnight and was committed after
//! it cannot change a statement that has been shown as closed.

use std::fmt;

use chrono::Datelike;
use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::time::Day;
use crate::{Invalid, Refusal};

/// A month in the site's time zone. It is stored as its first day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Month(Day);

impl Month {
    pub fn of(day: Day) -> Self {
        Self(day.with_day(1).unwrap_or(day))
    }

    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let parts = typed.trim().split_once('-').filter(|(year, _)| year.len() == 4);
        let first = parts.and_then(|(year, month)| Day::from_ymd_opt(year.parse().ok()?, month.parse().ok()?, 1));
        first.map(Self).ok_or_else(|| Invalid::new("month", "must be a year and a month, such as 2027-03"))
    }

    pub fn first_day(self) -> Day {
        self.0
    }

    pub fn next(self) -> Self {
        Self(self.0 + chrono::Months::new(1))
    }

    pub fn previous(self) -> Self {
        Self(self.0 - chrono::Months::new(1))
    }
}

impl fmt::Display for Month {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.format("%Y-%m").fmt(formatter)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Months {
    last_closed: Option<Month>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum MonthsEvent {
    /// The statements of this month and of all earlier ones are final. `month` is the month's first day.
    MonthClosed { month: Month },
}

domain_event!(MonthsEvent);

impl Months {
    pub const ID: Uuid = Uuid::max();
}

impl Decide for Months {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    /// Closes all months before that of `today`.
    fn decide(&self, today: Day) -> Result<Vec<MonthsEvent>, Refusal> {
        let month = Month::of(today).previous();
        Ok(Vec::from_iter((Some(month) > self.last_closed).then_some(MonthsEvent::MonthClosed { month })))
    }
}

impl Aggregate for Months {
    const TYPE: &'static str = "months";
    type Command = Day;
    type Event = MonthsEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, MonthsEvent::MonthClosed { month }: MonthsEvent) {
        self.last_closed = Some(month);
    }
}
