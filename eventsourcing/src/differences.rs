//! What a check found.

use serde::{Deserialize, Serialize};

/// The differences that a check has found.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Differences {
    /// How many differences there are, including those that are not described.
    pub count: u64,
    /// Descriptions of the first differences, each in one sentence.
    pub named: Vec<String>,
}

impl Differences {
    /// The most differences that are described. Further differences are only counted.
    pub const MAX_NAMED: usize = 1000;

    /// Returns a result that has one difference.
    pub fn one(difference: impl ToString) -> Self {
        Self { count: 1, named: vec![difference.to_string()] }
    }

    /// Adds one difference.
    pub fn push(&mut self, difference: impl ToString) {
        self.add(Self::one(difference));
    }

    /// Adds the differences that another check has found.
    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.named.extend(other.named.into_iter().take(Self::MAX_NAMED - self.named.len()));
    }

    /// Tells whether no difference was found.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// Returns a value as text, cut to 300 characters so that it fits into a message.
pub fn shortened(value: impl ToString) -> String {
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(300) {
        text.replace_range(end.., "…");
    }
    text
}
