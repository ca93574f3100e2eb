//! Estimates the number of distinct visitors without storing them, by Flajolet and Martin's probabilistic counting.
//!
//! Each visitor's hash gives a mark of 16 bits: one of 4,096 buckets, and a rank. Each rank is half as likely as the
//! one before. The number of distinct marks gives the estimate.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const BUCKETS: u16 = 4096;
const RANKS: u32 = 16;
/// The size of a bitmap with one bit for each possible mark. With fewer than 4,096 marks, a list is shorter.
const BITMAP_BYTES: usize = 8192;

/// In base64url: sorted marks of two bytes each, big-endian, or 8,192 bytes with a bit for each mark.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Visitors(Vec<u16>);

impl Visitors {
    /// Adds a visitor. `hash` must be uniformly distributed, and always the same for the same visitor.
    pub fn note(&mut self, hash: u64) {
        let rank = (hash / u64::from(BUCKETS)).trailing_zeros().min(RANKS - 1) as u16;
        let mark = rank * BUCKETS + hash as u16 % BUCKETS;
        if let Err(index) = self.0.binary_search(&mark) {
            self.0.insert(index, mark);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(&other.0);
        // The stable sort is fast here, because it only has to merge two sorted runs.
        self.0.sort();
        self.0.dedup();
    }

    /// The number of visitors who would most likely leave this many marks.
    pub fn count(&self) -> u64 {
        let expected_marks = |visitors: u64| -> f64 {
            let chance = |rank: u32| 0.5_f64.powi((rank + 1).min(RANKS - 1) as i32) / f64::from(BUCKETS);
            (0..RANKS).map(|rank| -f64::from(BUCKETS) * (visitors as f64 * (-chance(rank)).ln_1p()).exp_m1()).sum()
        };
        let mut low = 0;
        let mut high = 1 << 32;
        while low < high {
            let middle = (low + high) / 2;
            if expected_marks(middle) < self.0.len() as f64 - 0.5 { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub(super) fn bytes(&self) -> usize {
        (self.0.len() * 2).min(BITMAP_BYTES).div_ceil(3) * 4
    }
}

impl Serialize for Visitors {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        if self.0.len() * 2 < BITMAP_BYTES {
            bytes.extend(self.0.iter().flat_map(|mark| mark.to_be_bytes()));
        } else {
            bytes.resize(BITMAP_BYTES, 0);
            self.0.iter().for_each(|mark| bytes[usize::from(mark / 8)] |= 1 << (mark % 8));
        }
        serializer.serialize_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl TryFrom<String> for Visitors {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|_| "visitors are not in base64url")?;
        let marks = match bytes.as_chunks() {
            _ if bytes.len() == BITMAP_BYTES => {
                Vec::from_iter((0..=u16::MAX).filter(|mark| bytes[usize::from(mark / 8)] >> (mark % 8) & 1 == 1))
            }
            (pairs, []) => pairs.iter().map(|pair| u16::from_be_bytes(*pair)).collect(),
            _ => return Err("visitors have half a mark"),
        };
        if marks.is_sorted_by(|left, right| left < right) { Ok(Self(marks)) } else { Err("visitors are not sorted") }
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;

    fn of(visitors: std::ops::Range<u64>) -> Visitors {
        let mut sketch = Visitors::default();
        visitors.for_each(|visitor| sketch.note(BuildHasherDefault::<DefaultHasher>::default().hash_one(visitor)));
        sketch
    }

    #[test]
    fn few_are_counted_exactly_and_many_within_three_percent() {
        assert_eq!([0, 1, 2, 30].map(|count| of(0..count).count()), [0, 1, 2, 30]);
        for count in [300, 3000, 30_000, 1_000_000] {
            assert!(of(0..count).count().abs_diff(count) <= count * 3 / 100, "{count}: {}", of(0..count).count());
        }
    }

    #[test]
    fn two_add_up_to_that_of_both_in_either_stored_form() {
        for count in [100, 20_000] {
            let stored = serde_json::to_string(&of(0..count)).unwrap();
            let mut both: Visitors = serde_json::from_str(&stored).unwrap();
            assert!(stored.len() <= both.bytes() + 2);

            both.add(&of(count / 2..2 * count));

            assert_eq!(both, of(0..2 * count));
        }
    }
}
