//! Loads aggregates and claims from the log, for the units of work that wait for them.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use sqlx::PgConnection;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::job::Job;
use super::memory::{Memory, Need, Versioned};
use super::{CommandError, Refusal};
use crate::log::streams::{self, StreamId, Tail};
use crate::log::{claims, snapshots};
use crate::postgres::Pool;
use crate::{Claim, DecodeError, Error, Result, Timed};

const NEEDS_PER_LOAD: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Aggregate(StreamId),
    Claim(Claim),
}

impl Need {
    fn key(&self) -> Key {
        match self {
            Self::Aggregate(stream, _) => Key::Aggregate(*stream),
            Self::Claim(claim) => Key::Claim(claim.clone()),
        }
    }
}

/// Each stream has its own result, so that an unreadable event fails only that stream.
pub(super) type Folded = (StreamId, Result<Versioned, DecodeError>);

type Found = (Vec<Folded>, Vec<(Claim, Option<Uuid>)>);

pub(super) struct Loaded(Vec<Key>, Result<Found>);

/// The jobs that wait for a load, outside the engine's loop. Jobs that need the same aggregate or claim share one load.
pub(super) struct ColdJobs<R> {
    pool: Pool,
    waiting: HashMap<Key, Vec<Job<R>>>,
    wanted: Vec<Need>,
    loads: JoinSet<Loaded>,
    at_once: usize,
}

impl<R: Refusal> ColdJobs<R> {
    pub fn new(pool: Pool, at_once: usize) -> Self {
        Self { pool, waiting: HashMap::default(), wanted: Vec::new(), loads: JoinSet::new(), at_once }
    }

    /// Asks for all the needs, and keeps the job until the last of them has been loaded.
    pub fn park(&mut self, job: Job<R>, needs: Vec<Need>) {
        let mut last = None;
        for need in needs {
            let key = last.insert(need.key());
            if let Entry::Vacant(entry) = self.waiting.entry(key.clone()) {
                entry.insert(Vec::new());
                self.wanted.push(need);
            }
        }
        if let Some(key) = last {
            self.waiting.entry(key).or_default().push(job);
        }
    }

    pub fn start_loads(&mut self) {
        while !self.wanted.is_empty() && self.loads.len() < self.at_once {
            let needs: Vec<Need> = self.wanted.drain(..self.wanted.len().min(NEEDS_PER_LOAD)).collect();
            let keys = needs.iter().map(Need::key).collect();
            // The load runs in a task of its own, so that the waiting jobs are answered even if an aggregate panics.
            let pool = self.pool.clone();
            let load = tokio::spawn(async move { pool.breaker().guard(load(&pool, needs)).await? });
            let panicked = |_| Err(Error::Unusable("loading an aggregate panicked".into()));
            self.loads.spawn(async move { Loaded(keys, load.await.unwrap_or_else(panicked)) });
        }
    }

    /// Waits for a load to end. It returns `None` at once if no load is running.
    pub async fn next_loaded(&mut self) -> Option<Loaded> {
        self.loads.join_next().await?.ok()
    }

    pub fn try_next_loaded(&mut self) -> Option<Loaded> {
        self.loads.try_join_next()?.ok()
    }

    /// Remembers what was loaded, and gives back the jobs that can now run.
    pub fn wake(&mut self, Loaded(keys, found): Loaded, memory: &mut Memory) -> Vec<Job<R>> {
        let (aggregates, claims) = match found.map_err(CommandError::<R>::from) {
            Ok(found) => found,
            Err(error) => {
                keys.iter().for_each(|key| self.fail(key, &error));
                return Vec::new();
            }
        };
        for (stream, folded) in aggregates {
            match folded {
                Ok(aggregate) => memory.remember(stream, aggregate),
                Err(error) => self.fail(&Key::Aggregate(stream), &CommandError::Fault(error.to_string())),
            }
        }
        claims.into_iter().for_each(|(claim, holder)| memory.remember_holder(claim, holder));
        keys.iter().filter_map(|key| self.waiting.remove(key)).flatten().collect()
    }

    fn fail(&mut self, key: &Key, error: &CommandError<R>) {
        self.waiting.remove(key).into_iter().flatten().for_each(|job| job.answer(Err(error.clone())));
    }
}

async fn load(pool: &Pool, needs: Vec<Need>) -> Result<Found> {
    let mut aggregates = Vec::new();
    let mut claims = Vec::new();
    for need in needs {
        match need {
            Need::Aggregate(stream, empty) => aggregates.push((stream, empty)),
            Need::Claim(claim) => claims.push(claim),
        }
    }
    let mut connection = pool.acquire().timed().await?;
    let aggregates = from_snapshots(&mut connection, aggregates).await?;
    Ok((catch_up(&mut connection, aggregates).await?, holders(&mut connection, claims).await?))
}

async fn from_snapshots(
    connection: &mut PgConnection,
    mut aggregates: Vec<(StreamId, Versioned)>,
) -> Result<Vec<(StreamId, Versioned)>> {
    let streams: Vec<StreamId> = aggregates.iter().map(|(stream, _)| *stream).collect();
    let found = if streams.is_empty() { Vec::new() } else { snapshots::find(connection, &streams).await? };
    if found.is_empty() {
        return Ok(aggregates);
    }
    let restore = tokio::task::spawn_blocking(move || {
        for (index, snapshot) in found {
            let (_, aggregate) = &mut aggregates[index];
            // A snapshot of another format, or a damaged one, is ignored.
            if snapshot.format == aggregate.state.snapshot_format()
                && let Ok(state) = aggregate.state.read_bytes(&snapshot.state)
            {
                *aggregate = Versioned { state, end: snapshot.end, snapshot_at: snapshot.end.sequence };
            }
        }
        aggregates
    });
    restore.await.map_err(|error| Error::Unusable(error.to_string()))
}

/// Applies each stream's newer events. An aggregate whose last event is not in the log is folded again from the start.
pub(super) async fn catch_up(
    connection: &mut PgConnection,
    mut behind: Vec<(StreamId, Versioned)>,
) -> Result<Vec<Folded>> {
    let mut folded = Vec::with_capacity(behind.len());
    while !behind.is_empty() {
        let known: Vec<_> = behind.iter().map(|(stream, aggregate)| (*stream, aggregate.end)).collect();
        let tails = streams::tails(connection, &known).await?;
        for ((stream, mut aggregate), tail) in std::mem::take(&mut behind).into_iter().zip(tails) {
            let Tail::Events { events, more } = tail else {
                behind.push((stream, Versioned::new(aggregate.state.empty())));
                continue;
            };
            let applied = events.iter().try_for_each(|event| {
                aggregate.state.apply_stored(&event.event_type, &event.event_version, &event.payload)
            });
            aggregate.end = events.last().map_or(aggregate.end, |event| event.end);
            match applied {
                Ok(()) if more => behind.push((stream, aggregate)),
                applied => folded.push((stream, applied.map(|()| aggregate))),
            }
        }
    }
    Ok(folded)
}

pub(super) async fn holders(connection: &mut PgConnection, asked: Vec<Claim>) -> Result<Vec<(Claim, Option<Uuid>)>> {
    let names = asked.iter().map(|claim| (claim.namespace, claim.key.as_str())).collect();
    let holders = claims::holders(connection, names).await?;
    Ok(asked.into_iter().zip(holders).collect())
}
