//! The code that a buyer shows at the counter.
//!
//! A code has sixty bits: the position of the order's first event and 24 bits of the order's id, encrypted with the
//! site's secret. So a code is stored nowhere, needs no index, and is as hard to guess as sixty random bits. The bits
//! of the id stop a code from matching another order when a restore has reused its position.

use std::fmt;

use unicode_normalization::UnicodeNormalization;

use crate::{Invalid, OrderId};

/// Crockford's base 32, which leaves out the letters that are mistaken for others when read aloud.
const ALPHABET: &str = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LETTERS: u32 = 12;
const ID_BITS: u32 = 24;
const HALF_BITS: u32 = 30;
/// The number of rounds of the Feistel network. NIST's FF1 has the same number.
const ROUNDS: u8 = 10;

/// A code such as `7K3M-Q9ZD-W40T`. The `digest` parameter of each method is the site's keyed hash.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RedemptionCode(u64);

fn low(bits: u32, of: u128) -> u64 {
    (of & ((1 << bits) - 1)) as u64
}

/// Runs a block through the Feistel network. Running the rounds in reverse order decrypts the block.
fn shuffle(block: u64, rounds: impl Iterator<Item = u8>, digest: impl Fn(&[&[u8]]) -> u128) -> u64 {
    let halves = (low(HALF_BITS, u128::from(block) >> HALF_BITS), low(HALF_BITS, block.into()));
    let (left, right) = rounds
        .fold(halves, |(left, right), round| (right, left ^ low(HALF_BITS, digest(&[&[round], &right.to_be_bytes()]))));
    right << HALF_BITS | left
}

impl RedemptionCode {
    pub const PURPOSE: &str = "redemption code";

    pub fn new(order: OrderId, position: i64, digest: impl Fn(&[&[u8]]) -> u128) -> Self {
        Self(shuffle((position as u64) << ID_BITS | low(ID_BITS, order.0.as_u128()), 0..ROUNDS, digest))
    }

    /// Returns the log position that this code holds. The code is valid only if [`Self::new`] gives the same code for
    /// the order that was placed at that position.
    pub fn position(self, digest: impl Fn(&[&[u8]]) -> u128) -> i64 {
        (shuffle(self.0, (0..ROUNDS).rev(), digest) >> ID_BITS) as i64
    }

    /// Parses a code as a person types it: in any case or width, with any separators, and with O for 0 and I or L for
    /// 1.
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let letters = typed.nfkc().filter(|c| c.is_alphanumeric()).take(LETTERS as usize + 1);
        let digits = letters.map(|letter| match letter.to_ascii_uppercase() {
            'O' => Some(0),
            'I' | 'L' => Some(1),
            letter => ALPHABET.find(letter),
        });
        let digits = digits.collect::<Option<Vec<_>>>().filter(|digits| digits.len() == LETTERS as usize);
        let digits = digits.ok_or_else(|| {
            Invalid::new("code", "must be 12 digits and letters other than U, such as 7K3M-Q9ZD-W40T")
        })?;
        Ok(Self(digits.into_iter().fold(0, |code, digit| code << 5 | digit as u64)))
    }
}

impl fmt::Display for RedemptionCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..LETTERS).rev().try_for_each(|index| {
            let digit = (self.0 >> (5 * index)) as usize & 31;
            write!(formatter, "{}{}", &ALPHABET[digit..=digit], if [4, 8].contains(&index) { "-" } else { "" })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;
    use crate::testing::id;

    fn digest(parts: &[&[u8]]) -> u128 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(parts).into()
    }

    #[test]
    fn a_code_gives_its_position_back_and_tells_nothing_of_its_neighbours() {
        for position in [1, 77, (1 << 36) - 2] {
            let code = RedemptionCode::new(id(5), position, digest);
            assert_eq!(RedemptionCode::parse(&code.to_string()).unwrap().position(digest), position);
            for other in
                [RedemptionCode::new(id(5), position + 1, digest), RedemptionCode::new(id(6), position, digest)]
            {
                assert!((15..=45).contains(&(code.0 ^ other.0).count_ones()));
            }
        }
    }

    #[test]
    fn a_code_is_read_as_people_type_it() {
        for typed in ["7k1m q9zd w40t", "7KIM–Q9ZD–W4OT\r\n", "７ＫｌＭＱ９ＺＤＷ４０Ｔ"] {
            assert_eq!(RedemptionCode::parse(typed).unwrap().to_string(), "7K1M-Q9ZD-W40T");
        }
        assert!(
            ["", "7K1M-Q9ZD-W40", "7K1M-Q9ZD-W40TT", "7K1M-Q9ZD-W40U"]
                .iter()
                .all(|typed| RedemptionCode::parse(typed).is_err())
        );
    }
}
