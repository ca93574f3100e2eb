//! What identifies a request that may be repeated.

use uuid::Uuid;

/// Identifies a request that may be repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Idempotency {
    /// A hash of the idempotency key, together with who the caller is.
    pub key: Uuid,
    /// A hash of the request. It reveals a key that is used again for a different request.
    pub request: Uuid,
}

impl Idempotency {
    /// Hashes a key and a request. Make the key include who the caller is, so that two callers cannot collide.
    ///
    /// Anyone can compute these hashes. If a request is secret and easy to guess, use
    /// [`Site::digest`](crate::Site::digest) instead.
    pub fn new(key: impl AsRef<[u8]>, request: impl AsRef<[u8]>) -> Self {
        let hash = |bytes: &[u8]| {
            let mut hash = [0; 16];
            blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut hash);
            Uuid::from_bytes(hash)
        };
        Self { key: hash(key.as_ref()), request: hash(request.as_ref()) }
    }
}
