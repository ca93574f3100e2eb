//! An aggregate's past, read from the log itself and never from a snapshot.

use std::str::FromStr;

use chrono::{DateTime, Datelike, Utc};
use uuid::Uuid;

use crate::log::Log;
use crate::log::audit::Entry;
use crate::log::streams::StreamId;
use crate::{AggregateKind, AnyState, Error, Result};

const FOLD_STEP: i64 = 2000;

/// A point in the log's past. It parses from a number, or from an RFC 3339 time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// Just after the event at this position.
    Position(i64),
    /// Just after the last event that was recorded by this time.
    Time(DateTime<Utc>),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = typed.trim();
        if !typed.is_empty() && typed.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::Position(typed.parse().unwrap_or(i64::MAX)));
        }
        // A plus that is typed into a URL arrives as a space.
        let with_plus = typed.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}")).unwrap_or_default();
        let time = DateTime::parse_from_rfc3339(typed).or(DateTime::parse_from_rfc3339(&with_plus)).map_err(|_| {
            "is not a position, so it must be an RFC 3339 time with seconds and an offset, such as \
             2027-03-01T10:00:00+08:00"
        })?;
        // This carries a leap second over into the next minute, because Postgres refuses one with a fraction.
        let time = DateTime::from_timestamp_millis(time.timestamp_millis());
        let time = time.filter(|time| (1970..=9999).contains(&time.year()));
        time.map(Self::Time).ok_or("is not a position, so it must lie in the years 1970 to 9999")
    }
}

impl Moment {
    /// Returns the last position that had been committed by a moment. Without a moment, it returns the log's head.
    pub async fn position(moment: Option<Self>, log: &Log) -> Result<i64> {
        match moment {
            Some(Self::Time(time)) => log.position_at(time).await,
            Some(Self::Position(position)) => Ok(position.min(log.head().await?.position)),
            None => Ok(log.head().await?.position),
        }
    }
}

/// One aggregate as of one position.
pub struct History {
    log: Log,
    kind: AggregateKind,
    id: Uuid,
    /// The position up to which events count.
    pub position: i64,
}

impl History {
    /// Returns an aggregate's history up to a moment, or `None` if the aggregate had no events by then.
    pub async fn of(log: &Log, kind: AggregateKind, id: Uuid, at: Option<Moment>) -> Result<Option<Self>> {
        let history = Self { log: log.clone(), kind, id, position: Moment::position(at, log).await? };
        let has_events = !history.events(0, 1).await?.is_empty();
        Ok(has_events.then_some(history))
    }

    /// Returns up to `limit` events after a sequence number, oldest first.
    pub async fn events(&self, after_sequence: i64, limit: i64) -> Result<Vec<Entry>> {
        let stream = StreamId { aggregate_type: self.kind.name(), id: self.id };
        self.log.of_stream(stream, after_sequence, self.position, limit).await
    }

    /// Folds every event into the aggregate's state, and shows each event to `each` on the way.
    pub async fn state<E: From<Error>>(&self, mut each: impl FnMut(&Entry) -> Result<(), E>) -> Result<AnyState, E> {
        let mut state = self.kind.empty();
        let mut sequence = 0;
        loop {
            let page = self.events(sequence, FOLD_STEP).await?;
            for entry in &page {
                each(entry)?;
                let applied = state.apply(&entry.event_type, &entry.event_version, entry.payload.get());
                applied.map_err(|error| Error::Unusable(format!("at position {}: {error}", entry.position)))?;
                sequence = entry.sequence;
            }
            if (page.len() as i64) < FOLD_STEP {
                return Ok(state);
            }
        }
    }
}
