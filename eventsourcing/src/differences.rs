//! What a check found.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Differences {
    pub count: u64,
    /// The first of them, each in a sentence.
    pub named: Vec<String>,
}

impl Differences {
    pub const MAX_NAMED: usize = 1000;

    pub fn one(difference: impl ToString) -> Self {
        Self { count: 1, named: vec![difference.to_string()] }
    }

    pub fn push(&mut self, difference: impl ToString) {
        self.add(Self::one(difference));
    }

    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.named.extend(other.named.into_iter().take(Self::MAX_NAMED - self.named.len()));
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// A stored value, cut to a length that a line can hold.
pub fn shortened(value: impl ToString) -> String {
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(300) {
        text.replace_range(end.., "…");
    }
    text
}
