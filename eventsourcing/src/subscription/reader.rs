//! Stored events, grouped into commits and decoded.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::log::{Checkpoint, Log, StoredEvent, StoredMetadata};
use crate::{AggregateType, Aggregates, AnyEvent, Error, Result, TraceParent};

/// About what the strings of a typical event's metadata take in memory.
const METADATA_BYTES: usize = 128;

#[derive(Debug)]
pub struct Recorded {
    pub position: i64,
    pub recorded_at: DateTime<Utc>,
    pub metadata: StoredMetadata,
    pub trace: Option<TraceParent>,
    pub event: AnyEvent,
}

#[derive(Debug)]
pub struct Commit {
    pub after: Checkpoint,
    pub end: Checkpoint,
    pub(super) bytes: usize,
    entries: Vec<Entry>,
}

/// An event that cannot be decoded stops only the consumers that follow its type of aggregate.
#[derive(Debug)]
pub(crate) struct Entry {
    pub position: i64,
    pub aggregate_type: String,
    pub aggregate_id: Uuid,
    pub event_type: String,
    pub decoded: Result<Recorded, String>,
}

impl Commit {
    pub(crate) fn subscribed<'a>(&'a self, aggregate_types: &[AggregateType]) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(|entry| aggregate_types.iter().any(|it| it.name() == entry.aggregate_type))
    }
}

/// The events that one consumer follows, out of whole commits that end at `end`.
pub struct Selection<'a> {
    pub events: Vec<&'a Recorded>,
    pub end: Checkpoint,
}

impl<'a> Selection<'a> {
    /// Takes commits up to the first with an event that the consumer follows and cannot read. That commit is an error
    /// when it comes first, as it will on the next call: nothing is skipped.
    pub fn of(commits: &'a [Arc<Commit>], aggregate_types: &[AggregateType]) -> Result<Option<Self>> {
        let mut selection: Option<Self> = None;
        for commit in commits {
            match commit.subscribed(aggregate_types).map(|entry| entry.decoded.as_ref()).collect::<Result<Vec<_>, _>>()
            {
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
    pub fn all_of(commits: &'a [Arc<Commit>], aggregate_types: &[AggregateType]) -> Result<Vec<&'a Recorded>> {
        let entries = commits.iter().flat_map(|commit| commit.subscribed(aggregate_types));
        entries.map(|entry| entry.decoded.as_ref().map_err(|reason| Error::Unusable(reason.clone()))).collect()
    }
}

/// Reads commits straight from Postgres.
#[derive(Clone)]
pub struct Reader {
    pub log: Log,
    aggregates: Aggregates,
}

impl Reader {
    pub fn new(log: Log, aggregates: Aggregates) -> Self {
        Self { log, aggregates }
    }

    pub async fn after(&self, checkpoint: Checkpoint) -> Result<Vec<Arc<Commit>>> {
        Ok(self.commits(checkpoint, self.log.page_after(checkpoint).await?))
    }

    /// As [`Log::ends_of`].
    pub async fn ends_of(&self, aggregate_type: &str, ids: &[Uuid], last: bool) -> Result<Vec<Recorded>> {
        let stored = self.log.ends_of(aggregate_type, ids, last).await?;
        stored.into_iter().map(|stored| self.entry(stored).decoded.map_err(Error::Unusable)).collect()
    }

    /// `events` must follow `after` and finish at the end of a commit.
    pub(super) fn commits(&self, mut after: Checkpoint, events: Vec<StoredEvent>) -> Vec<Arc<Commit>> {
        let mut commits = Vec::new();
        let mut entries = Vec::new();
        let mut bytes = 0;
        for stored in events {
            let end = stored.checkpoint();
            let ends_commit = stored.ends_commit;
            bytes += stored.payload.len() + size_of::<Entry>() + METADATA_BYTES;
            // An event that was not asked for has come without its type.
            entries.extend((!stored.aggregate_type.is_empty()).then(|| self.entry(stored)));
            if ends_commit {
                let entries = std::mem::take(&mut entries);
                let bytes = std::mem::take(&mut bytes);
                commits.push(Arc::new(Commit { after, end, bytes, entries }));
                after = end;
            }
        }
        commits
    }

    pub(crate) fn entry(&self, stored: StoredEvent) -> Entry {
        let StoredEvent { position, recorded_at, aggregate_type, aggregate_id, event_type, metadata, .. } = stored;
        let decode = || {
            self.aggregates.decode(&aggregate_type, aggregate_id, &event_type, &stored.event_version, &stored.payload)
        };
        let decoded = match catch_unwind(AssertUnwindSafe(decode)) {
            Ok(Ok(event)) => Ok(Recorded { position, recorded_at, trace: metadata.trace(), metadata, event }),
            Ok(Err(error)) => Err(format!("at position {position}: {error}")),
            Err(_) => Err(format!("at position {position}: reading {event_type} panicked")),
        };
        Entry { position, aggregate_type, aggregate_id, event_type, decoded }
    }
}
