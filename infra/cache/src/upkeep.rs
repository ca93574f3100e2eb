//! Keeps a cache up to date from the subscription.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use plaza_eventsourcing::log::Checkpoint;
use plaza_eventsourcing::subscription::{Selection, Subscription};
use plaza_eventsourcing::{Clock, Redis, Result, retry};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::known::Known;
use super::load::Loader;
use super::{Cache, CacheSettings, Source, Stamp};

const WAITING_LOADS: usize = 20_000;
const LOOK_FOR_REBUILD_EVERY: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_millis(250);

impl<S: Source> Cache<S> {
    /// Keeps the cache up to date until it is cancelled. The cache starts again empty after a restore, and after an
    /// event that it cannot read.
    pub async fn run(&self, subscription: &Subscription, redis: &Redis, clock: &Clock, settings: CacheSettings) {
        retry::forever(self.log.namespace(), &format!("{} cache", S::SPEC.name), || async {
            let head = self.log.head().await?;
            let (wanted, queue) = mpsc::channel(WAITING_LOADS);
            let known = Arc::new(Known::new(settings.entries, wanted, clock.clone(), head.position));
            self.followed.send_replace(Some((known.clone(), head.position)));
            let loader = Loader::new(self, &known, redis, settings.lifetime);
            let ended = tokio::select! {
                ended = self.note_changes(subscription, &known, head) => ended,
                _ = async { tokio::join!(loader.run(queue), self.complete(&known)) } => Ok(()),
            };
            if matches!(ended, Err(plaza_eventsourcing::Error::Diverged(_))) {
                self.source.diverged();
            }
            self.followed.send_replace(None);
            ended
        })
        .await;
    }

    async fn note_changes(&self, subscription: &Subscription, known: &Known<S>, mut at: Checkpoint) -> Result<()> {
        loop {
            let commits = match subscription.after(at).await {
                // While Postgres is down, the cached values are still served.
                Err(error) if error.is_temporary() && !matches!(error, plaza_eventsourcing::Error::Diverged(_)) => {
                    sleep(RETRY_AFTER).await;
                    continue;
                }
                commits => commits?,
            };
            let Some(Selection { events, end }) = Selection::of(&commits, S::SPEC.aggregates)? else { continue };
            known.note(events.iter().flat_map(|it| {
                S::changed(&it.event).into_iter().map(|key| (key, Stamp::new(it.position, it.recorded_at)))
            }));
            self.followed
                .send_modify(|followed| followed.iter_mut().for_each(|(_, position)| *position = end.position));
            at = end;
        }
    }

    /// Reads all keys from the source. It does so again after each rebuild, which may have repaired values that are
    /// cached.
    async fn complete(&self, known: &Known<S>) {
        if S::IS_LOCAL {
            return;
        }
        let mut last = None;
        loop {
            if let Ok(Some(now)) = self.source.generation().await
                && last != Some(now)
            {
                known.is_complete.store(false, Ordering::Release);
                known.generation.store(now, Ordering::Release);
                if last.replace(now).is_some() {
                    known.entries.clear();
                }
                self.read_keys(known).await;
                known.is_complete.store(true, Ordering::Release);
            }
            sleep(LOOK_FOR_REBUILD_EVERY).await;
        }
    }

    async fn read_keys(&self, known: &Known<S>) {
        let mut last = None;
        loop {
            match self.source.model().read(Some(known.since), || self.source.keys(last.as_ref())).await {
                Ok(keys) if keys.is_empty() => return,
                Ok(keys) => {
                    last = keys.last().map(|(key, _)| key.clone());
                    known.note(keys.into_iter());
                }
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }
}
