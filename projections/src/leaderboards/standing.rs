//! One member's score on one board, and since when they have had it.

use std::fmt;

use plaza_eventsourcing::{Error, Result};

/// A loss of more gains than this counts from the oldest that is kept.
const KEPT_STEPS: usize = 16;

/// The scores that its gains led to, rising, each with its event's position. A loss goes back down these steps, so a
/// mistake that is corrected costs no place in a tie.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Standing(Vec<(i64, i64)>);

impl Standing {
    pub fn parse(stored: &str) -> Result<Self> {
        let step = |step: &str| step.split_once('@').and_then(|(score, at)| score.parse().ok().zip(at.parse().ok()));
        let steps = stored.split(' ').map(step).collect::<Option<_>>();
        steps.map(Self).ok_or_else(|| Error::Unusable("a standing is damaged; replay this read model".into()))
    }

    /// The score, and the position since which it has been at least that. `None` is off the board.
    pub fn top(&self) -> Option<(i64, i64)> {
        self.0.last().copied()
    }

    pub fn add(&mut self, amount: i64, position: i64) {
        let score = self.top().map_or(0, |(score, _)| score) + amount;
        let enough = self.0.partition_point(|(step, _)| *step < score);
        let since = self.0.get(enough).map_or(position, |(_, since)| *since);
        self.0.truncate(enough);
        self.0.extend((score > 0).then_some((score, since)));
        self.0.drain(..self.0.len().saturating_sub(KEPT_STEPS));
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .write_str(&self.0.iter().map(|(score, since)| format!("{score}@{since}")).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(amounts: &[i64]) -> Option<(i64, i64)> {
        let mut standing = Standing::default();
        for (position, amount) in (1..).zip(amounts) {
            standing.add(*amount, position);
            standing =
                if standing.top().is_some() { Standing::parse(&standing.to_string()).unwrap() } else { standing };
        }
        standing.top()
    }

    #[test]
    fn a_score_is_held_since_it_was_last_below_it() {
        assert_eq!(after(&[10, 5]), Some((15, 2)));
        assert_eq!(after(&[10, 5, -5, 0]), Some((10, 1)));
        assert_eq!(after(&[5, 10, -5]), Some((10, 2)));
        assert_eq!(after(&[10, -10]), None);
        assert_eq!(after(&[10, -10, 10]), Some((10, 3)));
        assert_eq!(after(&[[1; 20].as_slice(), &[-19]].concat()), Some((1, 5)));
    }
}
