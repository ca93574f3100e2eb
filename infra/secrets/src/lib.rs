//! Random secrets, signatures of webhooks, and proofs of work.

pub mod altcha;
pub mod signature;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

/// Returns so many random bytes from a cryptographic generator, as text that is safe in a URL.
pub fn random_secret(bytes: usize) -> String {
    let mut secret = vec![0_u8; bytes];
    rand::fill(&mut secret[..]);
    BASE64_URL_SAFE_NO_PAD.encode(secret)
}
