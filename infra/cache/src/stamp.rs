//! Identifies the event that last changed a cached value.

use chrono::{DateTime, Utc};

/// Identifies one event. It includes the event's time, because a restored log can reuse a position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    pub(super) position: i64,
    pub(super) micros: i64,
}

impl Stamp {
    pub fn new(position: i64, recorded_at: DateTime<Utc>) -> Self {
        Self { position, micros: recorded_at.timestamp_micros() }
    }
}
