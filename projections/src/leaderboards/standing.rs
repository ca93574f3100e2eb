//! One member's score on one board, and since when the member has had that score.

use std::fmt;

use plaza_eventsourcing::{Error, Result};

/// How many gains are remembered. If a loss undoes more gains than this, the remaining score is dated from the oldest
/// remembered gain.
const KEPT_STEPS: usize = 16;

/// The scores that a member reached with each gain, in rising order, each with its event's position. A loss goes back
/// down these steps. So after a mistake is corrected, the member has the same rank as before among equal scores.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Standing(Vec<(i64, i64)>);

impl Standing {
    pub fn parse(stored: &str) -> Result<Self> {
        let step = |step: &str| step.split_once('@').and_then(|(score, at)| score.parse().ok().zip(at.parse().ok()));
        let steps = stored.split(' ').map(step).collect::<Option<_>>();
        steps.map(Self).ok_or_else(|| Error::Unusable("a standing is damaged; replay this read model".into()))
    }

    /// Returns the score, and the position since which the score has been at least that high. `None` means that the
    /// member is not on the board.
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
