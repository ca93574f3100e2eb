//! A bar chart. Positions and sizes are percentages of the chart's area, so that the chart fits any width.

pub(crate) struct Chart {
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
    pub fn new(points: Vec<(String, [i64; 2])>) -> Self {
        let top = round_up(points.iter().flat_map(|point| point.1).max().unwrap_or(0));
        let step = 100.0 / points.len() as f64;
        let bars = points.into_iter().enumerate().map(|(index, (label, values))| Bar {
            label,
            values,
            x: [0.1, 0.66].map(|offset| (index as f64 + offset) * step),
            width: [0.54 * step, 0.24 * step],
            height: values.map(|value| value.max(0) as f64 * 100.0 / top as f64),
        });
        Self { top, bars: bars.collect() }
    }

    /// Returns the three values that label the vertical axis, from top to bottom.
    pub fn marks(&self) -> Vec<i64> {
        vec![self.top, self.top / 2, 0]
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
        let chart = Chart::new(vec![("a".into(), [30, -4]), ("b".into(), [10, 40])]);
        assert_eq!([chart.bars[0].height, chart.bars[1].height], [[75.0, 0.0], [25.0, 100.0]]);
    }
}
