//! Proofs of work in ALTCHA's SHA-256 protocol. The client must find the number whose hash with the salt is the
//! challenge. The signature shows that this site made the challenge, so nothing is stored for it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, Utc};
use ring::{digest, hmac};
use serde::Deserialize;

pub const ALGORITHM: &str = "SHA-256";

pub struct Challenge {
    pub challenge: String,
    pub salt: String,
    pub signature: String,
}

/// A client may add members of its own, such as the time that it took.
#[derive(Deserialize)]
struct Solution {
    algorithm: String,
    challenge: String,
    number: u64,
    salt: String,
    signature: String,
}

pub struct Key(hmac::Key);

fn hash(salt: &str, number: u64) -> String {
    hex::encode(digest::digest(&digest::SHA256, format!("{salt}{number}").as_bytes()))
}

impl Key {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    pub fn challenge(&self, max_number: u32, expires_at: DateTime<Utc>) -> Challenge {
        // The last character keeps a client from moving digits of its number into the time.
        let salt = format!("{}?expires={}&", hex::encode(rand::random::<[u8; 12]>()), expires_at.timestamp());
        let challenge = hash(&salt, rand::random_range(0..=max_number).into());
        Challenge { signature: hex::encode(hmac::sign(&self.0, challenge.as_bytes())), challenge, salt }
    }

    /// Returns the challenge that a payload solves, unless it is wrong or too late. The caller must accept it only once.
    pub fn solved_by(&self, payload: &str, now: DateTime<Utc>) -> Option<String> {
        let Solution { algorithm, challenge, number, salt, signature } =
            serde_json::from_slice(&BASE64_STANDARD.decode(payload.trim()).ok()?).ok()?;
        hmac::verify(&self.0, challenge.as_bytes(), &hex::decode(signature).ok()?).ok()?;
        let expires: i64 = salt.strip_suffix('&')?.split_once("?expires=")?.1.parse().ok()?;
        (algorithm == ALGORITHM && now.timestamp() < expires && hash(&salt, number) == challenge).then_some(challenge)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_solution_counts_only_for_its_key_and_until_it_expires() {
        let key = Key::new(b"site");
        let expires_at = DateTime::UNIX_EPOCH + TimeDelta::seconds(100);
        let salt = "ab?expires=100&";
        let challenge = hash(salt, 123);
        let signature = hex::encode(hmac::sign(&key.0, challenge.as_bytes()));
        let payload = |salt, number| {
            let solution = json!({"algorithm": ALGORITHM, "challenge": challenge, "number": number, "salt": salt, "signature": signature, "took": 9});
            BASE64_STANDARD.encode(solution.to_string())
        };

        assert_eq!(key.solved_by(&payload(salt, 123), DateTime::UNIX_EPOCH).as_ref(), Some(&challenge));
        assert_eq!(key.solved_by(&payload(salt, 123), expires_at), None);
        assert_eq!(key.solved_by(&payload(salt, 124), DateTime::UNIX_EPOCH), None);
        assert_eq!(key.solved_by(&payload("ab?expires=100&1", 23), DateTime::UNIX_EPOCH), None);
        assert_eq!(Key::new(b"other").solved_by(&payload(salt, 123), DateTime::UNIX_EPOCH), None);
    }
}
