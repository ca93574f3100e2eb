//! Stored events, grouped into commits and decoded.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::log::{Checkpoint, Log, StoredEvent};
use crate::{Error, Result};

/// Turns a stored event into the application's type, or says why it cannot.
pub type Decode<E> = fn(&StoredEvent) -> Result<E, String>;

#[derive(Debug)]
pub struct Recorded<E> {
    pub position: i64,
    pub recorded_at: DateTime<Utc>,
    pub correlation_id: Uuid,
    pub event: E,
}

#[derive(Debug)]
pub struct Commit<E> {
    pub after: Checkpoint,
    pub end: Checkpoint,
    pub(super) bytes: usize,
    /// An event that cannot be decoded stops only the consumers that follow its type of aggregate.
    entries: Vec<(String, Result<Recorded<E>, String>)>,
}

/// The events that one consumer follows, out of whole commits that end at `end`.
pub struct Selection<'a, E> {
    pub events: Vec<&'a Recorded<E>>,
    pub end: Checkpoint,
}

impl<'a, E> Selection<'a, E> {
    /// Takes commits up to the first with an event that the consumer follows and cannot read. That commit is an error
    /// when it comes first, as it will on the next call: nothing is skipped.
    pub fn of(commits: &'a [Arc<Commit<E>>], aggregate_types: &[&str]) -> Result<Option<Self>> {
        let mut selection: Option<Self> = None;
        for commit in commits {
            let followed = commit.entries.iter().filter(|(kind, _)| aggregate_types.contains(&kind.as_str()));
            match followed.map(|(_, entry)| entry.as_ref()).collect::<Result<Vec<_>, _>>() {
                Ok(events) => {
                    let selection = selection.get_or_insert(Self { events: Vec::new(), end: commit.end });
                    selection.events.extend(events);
                    selection.end = commit.end;
                }
                Err(_) if selection.is_some() => break,
                Err(reason) => return Err(Error::Unusable(reason.clone())),
            }
        }
        Ok(selection)
    }
}

/// Reads commits straight from Postgres.
pub struct Reader<E> {
    pub log: Log,
    decode: Decode<E>,
}

impl<E> Reader<E> {
    pub fn new(log: Log, decode: Decode<E>) -> Self {
        Self { log, decode }
    }

    pub async fn after(&self, checkpoint: Checkpoint) -> Result<Vec<Arc<Commit<E>>>> {
        Ok(self.commits(checkpoint, self.log.page_after(checkpoint).await?))
    }

    /// `events` must follow `after` and finish at the end of a commit.
    pub(super) fn commits(&self, mut after: Checkpoint, events: Vec<StoredEvent>) -> Vec<Arc<Commit<E>>> {
        let (mut commits, mut entries, mut bytes) = (Vec::new(), Vec::new(), 0);
        for stored in events {
            let (end, position) = (stored.checkpoint(), stored.position);
            let correlation_id = stored.metadata.correlation_id.parse().unwrap_or_default();
            let entry = (self.decode)(&stored)
                .map(|event| Recorded { position, recorded_at: stored.recorded_at, correlation_id, event })
                .map_err(|reason| format!("at position {position}: {reason}"));
            bytes += stored.payload.len() + size_of::<Recorded<E>>();
            entries.push((stored.aggregate_type, entry));
            if stored.ends_commit {
                let (entries, bytes) = (std::mem::take(&mut entries), std::mem::take(&mut bytes));
                commits.push(Arc::new(Commit { after, end, bytes, entries }));
                after = end;
            }
        }
        commits
    }
}
