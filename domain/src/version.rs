//! Versions, by which an edit says what its author was looking at. An edit of an outdated version is refused, so that
//! it cannot undo a change that its author never saw.

use serde::Serialize;

use crate::Refusal;

/// The versions that an edit may be applied to. `None` allows any version.
pub type OnlyIf = Option<Vec<i64>>;

/// Returns a version that is a hash of the fields that an edit can change. So an aggregate and its read models agree on
/// the version without counting events. It has 48 bits, which JavaScript reads exactly.
pub fn of(editable: &impl Serialize) -> i64 {
    let hash = blake3::hash(&serde_json::to_vec(editable).unwrap_or_default());
    hash.as_bytes()[..6].iter().fold(0, |version, byte| version << 8 | i64::from(*byte))
}

/// Refuses an edit unless it allows the present version. `what` names the kind of thing that is edited.
pub fn require(only_if: &OnlyIf, what: &'static str, present: i64) -> Result<(), Refusal> {
    match only_if {
        Some(versions) if !versions.contains(&present) => Err(Refusal::Changed(what)),
        _ => Ok(()),
    }
}
