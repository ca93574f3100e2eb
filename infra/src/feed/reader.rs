//! Stored events, grouped into commits and decoded.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::log::{Checkpoint, Log, StoredEvent};
use crate::trace::TraceParent;
use crate::{Error, Result};

/// Turns a stored event into the application's type, or says why it cannot.
pub type Decode<E> = fn(&StoredEvent) -> Result<E, String>;

#[derive(Debug)]
pub struct Recorded<E> {
    pub position: i64,
    pub recorded_at: DateTime<Utc>,
    pub correlation_id: Uuid,
    pub trace: Option<TraceParent>,
    pub event: E,
}

#[derive(Debug)]
pub struct Commit<E> {
    pub after: Checkpoint,
    pub end: Checkpoint,
    pub(super) bytes: usize,
    entries: Vec<Entry<E>>,
}

/// An event that cannot be decoded stops only the consumers that follow its type of aggregate.
#[derive(Debug)]
pub(crate) struct Entry<E> {
    pub position: i64,
    pub aggregate_type: String,
    pub aggregate_id: Uuid,
    pub event_type: String,
    pub decoded: Result<Recorded<E>, String>,
}

impl<E> Commit<E> {
    pub(crate) fn followed<'a>(&'a self, aggregate_types: &[&str]) -> impl Iterator<Item = &'a Entry<E>> {
        self.entries.iter().filter(|entry| aggregate_types.contains(&entry.aggregate_type.as_str()))
    }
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
            match commit.followed(aggregate_types).map(|entry| entry.decoded.as_ref()).collect::<Result<Vec<_>, _>>() {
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

    /// Fails unless the consumer can read all that it follows.
    pub(crate) fn all_of(commits: &'a [Arc<Commit<E>>], aggregate_types: &[&str]) -> Result<Vec<&'a Recorded<E>>> {
        let entries = commits.iter().flat_map(|commit| commit.followed(aggregate_types));
        entries.map(|entry| entry.decoded.as_ref().map_err(|reason| Error::Unusable(reason.clone()))).collect()
    }
}

/// Reads commits straight from Postgres.
pub struct Reader<E> {
    pub log: Log,
    decode: Decode<E>,
}

impl<E> Clone for Reader<E> {
    fn clone(&self) -> Self {
        Self { log: self.log.clone(), decode: self.decode }
    }
}

impl<E> Reader<E> {
    pub fn new(log: Log, decode: Decode<E>) -> Self {
        Self { log, decode }
    }

    pub async fn after(&self, checkpoint: Checkpoint) -> Result<Vec<Arc<Commit<E>>>> {
        Ok(self.commits(checkpoint, self.log.page_after(checkpoint).await?))
    }

    /// As [`Log::ends_of`].
    pub async fn ends_of(&self, aggregate_type: &str, ids: &[Uuid], last: bool) -> Result<Vec<Recorded<E>>> {
        let stored = self.log.ends_of(aggregate_type, ids, last).await?;
        stored.into_iter().map(|stored| self.entry(stored).decoded.map_err(Error::Unusable)).collect()
    }

    /// `events` must follow `after` and finish at the end of a commit.
    pub(super) fn commits(&self, mut after: Checkpoint, events: Vec<StoredEvent>) -> Vec<Arc<Commit<E>>> {
        let (mut commits, mut entries, mut bytes) = (Vec::new(), Vec::new(), 0);
        for stored in events {
            let (end, ends_commit) = (stored.checkpoint(), stored.ends_commit);
            bytes += stored.payload.len() + size_of::<Entry<E>>();
            // An event that was not asked for has come without its type.
            entries.extend((!stored.aggregate_type.is_empty()).then(|| self.entry(stored)));
            if ends_commit {
                let (entries, bytes) = (std::mem::take(&mut entries), std::mem::take(&mut bytes));
                commits.push(Arc::new(Commit { after, end, bytes, entries }));
                after = end;
            }
        }
        commits
    }

    pub(crate) fn entry(&self, stored: StoredEvent) -> Entry<E> {
        let StoredEvent { position, recorded_at, aggregate_id, .. } = stored;
        let (correlation_id, trace) =
            (stored.metadata.correlation_id.parse().unwrap_or_default(), stored.metadata.trace());
        let decoded = catch_unwind(AssertUnwindSafe(|| (self.decode)(&stored)))
            .unwrap_or_else(|_| Err(format!("reading {} panicked", stored.event_type)))
            .map(|event| Recorded { position, recorded_at, correlation_id, trace, event })
            .map_err(|reason| format!("at position {position}: {reason}"));
        Entry { position, aggregate_type: stored.aggregate_type, aggregate_id, event_type: stored.event_type, decoded }
    }
}
