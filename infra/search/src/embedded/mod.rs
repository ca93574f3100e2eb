//! A tantivy index in the node's own folder.

mod find;
mod index;
mod matching;
mod merging;
mod purge;
mod segment;
mod slot;
mod words;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use plaza_eventsourcing::projection::{Generation, Generations, Progress, Projection, Spec};
use plaza_eventsourcing::subscription::{Reader, Selection};
use plaza_eventsourcing::{Differences, Error, Recorded, Result};
use plaza_scheduling::background;

use self::index::DiskIndex;
use self::slot::Slot;
use super::{Documents, Found, Index, Probe, Probed, Query, check, terms};

/// A rebuild that has made no progress for this long counts as failed.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub struct Embedded {
    documents: Arc<dyn Documents>,
    dir: PathBuf,
    /// `None` until the folder has been opened.
    slot: Arc<Mutex<Option<Slot>>>,
    opening: tokio::sync::Mutex<()>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Interrupted(format!("the search index: {error}"))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> tantivy::Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(failed)?.map_err(failed)
}

impl Embedded {
    /// Creates the index's handle. No file is touched until the index is used.
    pub fn new(dir: PathBuf, documents: Arc<dyn Documents>) -> Self {
        Self { documents, dir, slot: Arc::default(), opening: Default::default() }
    }

    async fn with<T>(&self, step: impl FnOnce(&mut Slot) -> T) -> Result<T> {
        if locked(&self.slot).is_none() {
            let _one_at_a_time = self.opening.lock().await;
            let dir = self.dir.clone();
            let slot = self.slot.clone();
            let open = move || Ok(if locked(&slot).is_none() { Some(Slot::open(&dir)?) } else { None });
            blocking(open).await?.into_iter().for_each(|opened| *locked(&self.slot) = Some(opened));
        }
        locked(&self.slot).as_mut().map(step).ok_or(Error::Building)
    }

    async fn live(&self) -> Result<Arc<DiskIndex>> {
        let live = self.with(|slot| slot.live.clone()).await?;
        live.filter(|live| live.generation().version == self.documents.spec().version).ok_or(Error::Building)
    }

    /// If a call has failed because someone deleted the folder, makes the next call open the folder again.
    fn unless_gone<T>(&self, result: Result<T>) -> Result<T> {
        let is_gone = |slot: &mut Slot| {
            !slot.path.exists() || slot.live.iter().chain(&slot.next).any(|on_disk| !on_disk.exists())
        };
        result.inspect_err(|_| drop(locked(&self.slot).take_if(is_gone)))
    }
}

#[async_trait]
impl Projection for Embedded {
    fn spec(&self) -> Spec {
        self.documents.spec()
    }

    async fn generations(&self) -> Result<Generations> {
        let of = |on_disk: &Option<Arc<DiskIndex>>| on_disk.as_ref().map(|on_disk| on_disk.generation());
        self.with(|slot| Generations { live: of(&slot.live), next: of(&slot.next) }).await
    }

    async fn begin(&self) -> Result<()> {
        let (path, kept, has_next) = self.with(|slot| (slot.path.clone(), slot.numbers(), slot.next.is_some())).await?;
        let _one_at_a_time = self.opening.lock().await;
        let number = kept.iter().map(|number| number + 1).fold(chrono::Utc::now().timestamp_millis(), i64::max);
        if !has_next {
            let version = self.documents.spec().version;
            let on_disk = self.unless_gone(blocking(move || DiskIndex::create(&path, number, version)).await)?;
            if let Some(slot) = locked(&self.slot).as_mut() {
                slot.next.get_or_insert(on_disk);
            }
        }
        Ok(())
    }

    async fn apply(&self, generation: Generation, selection: &Selection<'_>) -> Result<bool> {
        let writable = |slot: &mut Slot| {
            let live = slot.live.iter().filter(|_| slot.held_until.is_none_or(|until| until < Instant::now()));
            live.chain(&slot.next).find(|on_disk| on_disk.number == generation.number).cloned()
        };
        let Some(on_disk) = self.with(writable).await? else { return Ok(false) };
        let changes = self.documents.changes(&selection.events).await?;
        let end = selection.end;
        let erases = selection.events.iter().any(|recorded| self.documents.erases(&recorded.event));
        if let Some(moved) = (changes.is_empty() && !erases).then(|| on_disk.skip(generation.checkpoint, end)).flatten()
        {
            return Ok(moved);
        }
        self.unless_gone(blocking(move || on_disk.write(generation.checkpoint, changes, erases, end)).await)
    }

    async fn rehearse(&self, _: Generation, events: &[&Recorded]) -> Result<()> {
        self.documents
            .changes(events)
            .await?
            .values()
            .flat_map(|(_, document)| document)
            .for_each(|document| drop(terms::of(document)));
        Ok(())
    }

    async fn hold_live(&self, duration: Duration) -> Result<()> {
        self.with(|slot| slot.held_until = Some(Instant::now() + duration)).await
    }

    async fn promote(&self, number: i64) -> Result<bool> {
        let promote = |slot: &mut Slot| {
            let reached = slot.live.as_ref().map_or(0, |live| live.reach());
            let next =
                slot.next.take_if(|next| next.number == number && next.generation().checkpoint.position >= reached)?;
            slot.held_until = None;
            Some((slot.path.join("live"), slot.live.replace(next)))
        };
        let Some((marker, old)) = self.with(promote).await? else { return Ok(false) };
        // If this write is lost, the next start treats the generation as a rebuild that is almost finished.
        blocking(move || Ok(fs::write(marker, number.to_string()).map(|()| drop(old))?)).await?;
        self.sweep().await.map(|()| true)
    }

    async fn discard(&self, number: i64) -> Result<()> {
        let old = self
            .with(|slot| {
                [&mut slot.live, &mut slot.next].map(|on_disk| on_disk.take_if(|on_disk| on_disk.number == number))
            })
            .await?;
        tokio::task::spawn_blocking(move || drop(old)).await.map_err(failed)?;
        self.sweep().await
    }

    async fn sweep(&self) -> Result<()> {
        let _one_at_a_time = self.opening.lock().await;
        let kept = locked(&self.slot).as_mut().map(|slot| {
            let failed = slot.next.take_if(|next| slot.live.is_some() && next.idle_for() > ABANDONED_AFTER);
            (slot.path.clone(), slot.numbers(), slot.live.clone(), failed)
        });
        let (Some((path, kept, live, failed)), dir) = (kept, self.dir.clone()) else { return Ok(()) };
        let tidy = move || {
            drop(failed);
            slot::sweep(&path, &kept)?;
            let Some(live) = live else { return Ok(()) };
            live.tidy()?;
            if live.purge()? { Ok(slot::empty_unused(&dir)?) } else { Ok(()) }
        };
        self.unless_gone(blocking(tidy).await)
    }

    async fn differences(&self, reader: &Reader, progress: Progress<'_>) -> Result<Differences> {
        let live = self.live().await?;
        let checkpoint = live.generation().checkpoint;
        let stored = blocking(move || live.digests()).await?;
        check::differences(&*self.documents, stored, checkpoint, reader, progress).await
    }
}

#[async_trait]
impl Index for Embedded {
    fn is_on_nodes(&self) -> bool {
        true
    }

    async fn find(&self, query: Query) -> Result<Found> {
        let segments = self.live().await?.segments();
        background::run(async move { find::find(&segments, &query) }).await.map_err(failed)?.map_err(failed)
    }

    async fn probe(&self, probe: Probe) -> Result<Vec<Probed>> {
        let segments = self.live().await?.segments();
        background::run(async move { find::probe(&segments, &probe) }).await.map_err(failed)?.map_err(failed)
    }
}
