//! Entry points for fuzzing. They parse a model's answer and a question, and need neither a model nor an index.

use crate::model::{Completion, MAX_TEXT_BYTES};
use crate::retrieval::{overlap_with, topic};
use crate::service;

/// Parses a streamed answer. Each line is one chunk.
pub fn answer(lines: &[u8]) {
    let mut completion = Completion::default();
    for chunk in lines.split(|byte| *byte == b'\n').flat_map(service::json) {
        completion.add(&chunk, "delta");
        completion.add(&chunk, "message");
    }
    assert!(completion.text.len() <= MAX_TEXT_BYTES && !completion.text.contains('\0'));
    assert!(completion.calls.iter().all(|call| !call.arguments.contains('\0')));
    assert!(completion.calls.iter().all(|call| !call.name.contains('\0') && !call.id.contains('\0')));
}

pub fn question(question: &str, passage: &str) {
    topic(question);
    overlap_with(question)(passage);
}
