//! Bearer tokens. Only their hashes are stored.

/// A token of 256 random bits. It is shown only once, to its owner.
pub struct Token(String);

/// A token has too many possible values to guess, so a fast hash is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TokenHash(pub [u8; 32]);

impl Token {
    pub(crate) fn random() -> Self {
        Self(format!("plz_{}", plaza_secrets::random_secret(32)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TokenHash {
    pub fn of(token: &[u8]) -> Self {
        Self(blake3::hash(token).into())
    }
}
