//! Queries that are made from the real names, and whose right answers are what a plain scan of all names gives.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::city::is_chinese;

pub const KINDS: [&str; 5] =
    ["A whole name", "A run of Chinese characters", "An English word", "The start of one", "One with a typo"];
const EACH: usize = 200;

pub struct Question {
    pub kind: usize,
    pub typed: String,
    /// In lower case.
    sought: String,
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric() || is_chinese(c))
}

impl Question {
    /// `name` is in lower case.
    pub fn is_answered_by(&self, name: &str) -> bool {
        name.contains(&self.sought)
            && match self.kind {
                0 => name == self.sought,
                1 => true,
                3 => words(name).any(|word| word.starts_with(&self.sought)),
                _ => words(name).any(|word| word == self.sought),
            }
    }
}

/// As many of each kind, in turns. A kind that these names cannot give is left out.
pub fn from_names(names: &[&str]) -> Vec<Question> {
    let mut random = StdRng::seed_from_u64(2027);
    let mut make = |kind: usize| {
        let name = names.choose(&mut random)?;
        let long: Vec<&str> =
            words(name).filter(|word| word.len() >= 6 && word.bytes().all(|it| it.is_ascii_alphabetic())).collect();
        let chars = Vec::from_iter(name.chars());
        let word = long.choose(&mut random).map(|word| word.to_lowercase());
        let runs: Vec<&[char]> =
            chars.windows(random.random_range(2..=4)).filter(|run| run.iter().all(|c| is_chinese(*c))).collect();
        let sought = match kind {
            0 => name.to_lowercase(),
            1 => String::from_iter(*runs.choose(&mut random)?),
            3 => word?[..random.random_range(3..=5)].to_owned(),
            _ => word?,
        };
        let mut typed: Vec<char> = sought.chars().collect();
        if kind == 4 {
            let at = random.random_range(1..typed.len() - 1);
            let letter = random.random_range('a'..='z');
            match random.random_range(0..4) {
                0 => typed[at] = letter,
                1 => typed.insert(at, letter),
                2 => typed.swap(at, at + 1),
                _ => _ = typed.remove(at),
            }
        }
        Some(Question { kind, typed: typed.into_iter().collect(), sought })
    };
    (0..EACH * KINDS.len()).filter_map(|number| (0..1000).find_map(|_| make(number % KINDS.len()))).collect()
}
