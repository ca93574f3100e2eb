//! A bar chart. Positions and sizes are percentages of the chart's area, so that the chart fits any width.

use chrono::{Datelike, Weekday};
use plaza_domain::time::Day;

use crate::locale::Locale;

/// With more days than these, a phone's screen is too narrow for a bar for each day, or for each week.
const MOST_DAYS: usize = 45;
const MOST_DAYS_BY_WEEK: usize = 130;
const AXIS_LABELS: usize = 4;

pub(crate) struct Chart {
    /// What one bar stands for, such as "By week".
    pub step: &'static str,
    /// The value at the chart's top edge.
    top: i64,
    pub bars: Vec<Bar>,
}

pub(crate) struct Bar {
    pub label: String,
    /// The values of the two series. The second series is drawn as a narrower bar beside the first.
    pub values: [i64; 2],
    pub x: [f64; 2],
    pub width: [f64; 2],
    pub height: [f64; 2],
}

impl Chart {
    /// Charts consecutive days. Many days are added up by week or by month.
    pub fn of_days(locale: &Locale, days: Vec<(Day, [i64; 2])>) -> Self {
        let by_month = days.len() > MOST_DAYS_BY_WEEK;
        let (step, starts_bar): (_, fn(Day) -> bool) = match days.len() {
            _ if by_month => (locale.t("By month", "按月"), |day| day.day() == 1),
            ..=MOST_DAYS => (locale.t("By day", "按天"), |_| true),
            _ => (locale.t("By week, from the day shown", "按周（所示为起始日）"), |day| {
                day.weekday() == Weekday::Mon
            }),
        };
        let points = days.chunk_by(|_, (day, _)| !starts_bar(*day)).map(|group| {
            let (first, _) = &group[0];
            let sum = |series: usize| group.iter().map(|(_, values)| values[series]).fold(0, i64::saturating_add);
            (if by_month { locale.month(first) } else { locale.day(first) }, [sum(0), sum(1)])
        });
        Self::new(step, points.collect())
    }

    pub fn new(step: &'static str, points: Vec<(String, [i64; 2])>) -> Self {
        let top = round_up(points.iter().flat_map(|point| point.1).max().unwrap_or(0));
        let width = 100.0 / points.len() as f64;
        let bars = points.into_iter().enumerate().map(|(index, (label, values))| Bar {
            label,
            values,
            x: [0.1, 0.66].map(|offset| (index as f64 + offset) * width),
            width: [0.54 * width, 0.24 * width],
            height: values.map(|value| value.max(0) as f64 * 100.0 / top as f64),
        });
        Self { step, top, bars: bars.collect() }
    }

    /// Returns the three values that label the vertical axis, from top to bottom.
    pub fn marks(&self) -> Vec<i64> {
        vec![self.top, self.top / 2, 0]
    }

    /// Returns the bars whose labels stand under the horizontal axis.
    pub fn labelled(&self) -> impl Iterator<Item = &Bar> {
        self.bars.iter().step_by(self.bars.len().div_ceil(AXIS_LABELS).max(1))
    }

    pub fn is_empty(&self) -> bool {
        self.bars.iter().all(|bar| bar.values == [0, 0])
    }
}

/// Rounds up to a round, even number, so that the label in the middle of the axis is a whole number too.
fn round_up(most: i64) -> i64 {
    let power = 10_i64.pow(most.max(1).ilog10());
    [2, 4, 6, 8, 10].map(|times| power.saturating_mul(times)).into_iter().find(|top| *top >= most).unwrap_or(most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tallest_bar_fits_under_a_round_number() {
        assert_eq!([-5, 0, 1, 7, 10, 4200, i64::MAX].map(round_up), [2, 2, 2, 8, 20, 6000, i64::MAX]);
        let chart = Chart::new("", vec![("a".into(), [30, -4]), ("b".into(), [10, 40])]);
        assert_eq!([chart.bars[0].height, chart.bars[1].height], [[75.0, 0.0], [25.0, 100.0]]);
    }

    #[test]
    fn many_days_are_added_up_by_week_or_by_month() {
        let now = "2027-03-01T12:00:00Z".parse().unwrap();
        let locale = Locale::new("en".parse().unwrap(), "GB", "UTC".parse().unwrap(), now);
        let first: Day = "2027-01-30".parse().unwrap();
        let first_bars = |days| {
            let chart = Chart::of_days(&locale, first.iter_days().take(days).map(|day| (day, [1, 2])).collect());
            assert_eq!(chart.bars.iter().map(|bar| bar.values[1]).sum::<i64>(), 2 * days as i64);
            Vec::from_iter(chart.bars[..2].iter().map(|bar| format!("{}: {}", bar.label, bar.values[0])))
        };

        assert_eq!(first_bars(30), ["30 Jan: 1", "31 Jan: 1"]);
        assert_eq!(first_bars(90), ["30 Jan: 2", "1 Feb: 7"]);
        assert_eq!(first_bars(366), ["Jan 2027: 2", "Feb 2027: 28"]);
    }
}
