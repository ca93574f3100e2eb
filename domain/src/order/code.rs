//! The code that a buyer shows at the counter.

/// Crockford's base 32, which leaves out the letters that are mistaken for others when read aloud.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// Sixty bits of a secret hash of the order's id, as in `7K3M-Q9ZD-W40T`.
pub fn redemption_code(digest: u128) -> String {
    let letter = |index: u32| char::from(ALPHABET[(digest >> (5 * index)) as usize & 31]);
    [0, 4, 8].map(|start| (start..start + 4).map(letter).collect::<String>()).join("-")
}
