//! A person's encryption key. Everything that they write is stored encrypted with it, so deleting the key erases their
//! text everywhere, including in the log.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use plaza_domain::{Encrypted, UserId};
use plaza_eventsourcing::{Error, Result};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const ALGORITHM: &str = "ChaCha20-Poly1305";

#[derive(Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Key {
    #[sqlx(try_from = "Uuid")]
    pub id: UserId,
    key: [u8; 32],
}

impl Key {
    /// Encrypts a value as JSON. It can be decrypted only for the same `subject`, so it cannot be moved to another
    /// post.
    pub fn encrypt(&self, subject: impl Into<Uuid>, value: &impl Serialize) -> Result<Encrypted> {
        let nonce = rand::random();
        let failed = || Error::Unusable("a text cannot be encrypted".into());
        let mut bytes = serde_json::to_vec(value).map_err(|_| failed())?;
        let bound_to = Aad::from(subject.into());
        let encrypted =
            self.cipher()?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), bound_to, &mut bytes);
        encrypted.map_err(|_| failed())?;
        let [nonce, ciphertext] = [&nonce[..], &bytes].map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(bytes));
        Ok(Encrypted { key_id: self.id, alg: ALGORITHM.to_owned(), nonce, ciphertext })
    }

    pub fn decrypt<T: DeserializeOwned>(&self, subject: impl Into<Uuid>, encrypted: &Encrypted) -> Result<T> {
        let subject = subject.into();
        let cipher = self.cipher()?;
        let opened = || {
            let nonce =
                Nonce::try_assume_unique_for_key(&BASE64_URL_SAFE_NO_PAD.decode(&encrypted.nonce).ok()?).ok()?;
            let mut bytes =
                BASE64_URL_SAFE_NO_PAD.decode(&encrypted.ciphertext).ok().filter(|_| encrypted.alg == ALGORITHM)?;
            serde_json::from_slice(cipher.open_in_place(nonce, Aad::from(subject), &mut bytes).ok()?).ok()
        };
        opened().ok_or_else(|| Error::Unusable(format!("the text of {subject} does not open with its writer's key")))
    }

    /// Returns a keyed hash of a text. The hash reveals nothing once the key is deleted.
    pub fn digest(&self, text: &str) -> Uuid {
        let hash =
            blake3::keyed_hash(&blake3::derive_key("plaza digest of a person's text", &self.key), text.as_bytes());
        Uuid::from_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.key);
        key.map(LessSafeKey::new).map_err(|_| Error::Unusable("a key has the wrong length".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_opens_only_with_its_key_and_for_its_subject() {
        let [key, other] = [1, 2].map(|byte| Key { id: UserId(Uuid::nil()), key: [byte; 32] });
        let encrypted = key.encrypt(Uuid::nil(), &"好吃").unwrap();

        assert_eq!(key.decrypt::<String>(Uuid::nil(), &encrypted).unwrap(), "好吃");
        assert!(other.decrypt::<String>(Uuid::nil(), &encrypted).is_err());
        assert!(key.decrypt::<String>(Uuid::max(), &encrypted).is_err());
        assert_ne!(key.encrypt(Uuid::nil(), &"好吃").unwrap().nonce, encrypted.nonce);
    }
}
