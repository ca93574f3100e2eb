//! Derives the id of a stream that belongs to a pair of things, such as a user's like of a post.

use uuid::Uuid;

pub fn id<I: From<Uuid>>(first: impl Into<Uuid>, second: impl Into<Uuid>) -> I {
    of_bytes(first.into().as_bytes(), second.into().as_bytes())
}

pub fn of_bytes<I: From<Uuid>>(first: &[u8; 16], second: &[u8]) -> I {
    let mut pair = [0; 16];
    blake3::Hasher::new().update(first).update(second).finalize_xof().fill(&mut pair);
    uuid::Builder::from_custom_bytes(pair).into_uuid().into()
}
