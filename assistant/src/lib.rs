//! The guide: a loop in which a model picks tools that only read, over retrieval that works without one.

pub mod embedding;
#[doc(hidden)]
pub mod fuzzing;
pub mod live;
pub mod mcp;
mod model;
pub mod retrieval;
mod service;
pub mod tools;
mod turn;

pub use service::Service;
pub use turn::{Budgets, Guide};

/// The start of a text, in at most so many bytes.
fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// A name for a text that fits a `uuid` column.
fn digest(text: &str) -> uuid::Uuid {
    let hash = blake3::hash(text.as_bytes());
    uuid::Uuid::from_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}
