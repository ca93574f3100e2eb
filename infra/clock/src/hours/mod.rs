//! Opening hours, in OpenStreetMap's syntax or in everyday Chinese or English.

mod everyday;
#[cfg(test)]
mod tests;
mod words;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use chrono::{Days, NaiveDate, Timelike};
use opening_hours::{Context, RuleKind};
use quick_cache::sync::Cache;
use regex::Regex;

pub use words::{in_chinese, in_english};

use crate::SiteTime;

/// Many places have the same hours, and parsing them takes far longer than evaluating them.
const CACHED_TEXTS: usize = 20_000;
const MINUTES_PER_DAY: u16 = 24 * 60;

pub struct OpeningHours {
    rules: opening_hours::OpeningHours,
    never_closes: bool,
}

/// Calls the parser or the evaluator. They contain assertions, and a place's text must not stop a projection.
fn guarded<T>(call: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).ok().flatten()
}

impl OpeningHours {
    /// Returns `None` unless all of the text is understood.
    pub fn parse(written: &str) -> Option<Arc<Self>> {
        static PARSED: LazyLock<Cache<String, Option<Arc<OpeningHours>>>> = LazyLock::new(|| Cache::new(CACHED_TEXTS));
        PARSED.get(written).unwrap_or_else(|| {
            let parsed = guarded(|| Self::new(written)).map(Arc::new);
            PARSED.insert(written.to_owned(), parsed.clone());
            parsed
        })
    }

    fn new(written: &str) -> Option<Self> {
        // In OpenStreetMap's syntax, times after a semicolon replace all that went before. People mean a second shift.
        static SECOND_SHIFT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(:\d\d)\s*;\s*(\d\d?:\d\d)").expect("the pattern is valid"));
        let rules: opening_hours::OpeningHours = SECOND_SHIFT
            .replace_all(written, "$1,$2")
            .parse()
            .ok()
            .or_else(|| everyday::to_osm(written)?.parse().ok())?;
        // Steps of 29 days meet every weekday and every month. The year is one that no closure will name.
        let start = NaiveDate::from_ymd_opt(2400, 1, 10)?;
        let is_open_all_day = |step: u64| {
            let open =
                rules.schedule_at(start + Days::new(29 * step)).into_iter().filter(|it| it.kind == RuleKind::Open);
            let minutes = open.map(|it| it.range.end.mins_from_midnight() - it.range.start.mins_from_midnight());
            minutes.sum::<u16>() >= MINUTES_PER_DAY - 1
        };
        Some(Self { never_closes: (0..13).all(is_open_all_day), rules })
    }

    /// Whether the place is open around the clock, on every day of the week and in every month.
    pub fn never_closes(&self) -> bool {
        self.never_closes
    }

    /// Returns `None` if the hours leave this time open to doubt, as `"by appointment"` does.
    pub fn is_open(&self, at: SiteTime) -> Option<bool> {
        let holidays = at.country.map(|country| country.holidays()).unwrap_or_default();
        let rules = self.rules.clone().with_context(Context::default().with_holidays(holidays));
        let minute = (at.local.num_seconds_from_midnight() / 60) as u16;
        guarded(|| {
            let mut ranges = rules.schedule_at(at.local.date()).into_iter();
            let range = ranges.find(|it| minute < it.range.end.mins_from_midnight())?;
            match range.kind {
                RuleKind::Open if range.comment.is_empty() => Some(true),
                RuleKind::Closed => Some(false),
                _ => None,
            }
        })
    }
}

/// Whether a place with these hours is open. Returns `None` if that is not known.
pub fn is_open(written: Option<&str>, at: SiteTime) -> Option<bool> {
    OpeningHours::parse(written?)?.is_open(at)
}
