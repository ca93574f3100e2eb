//! Moves a projection's generations along the log.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{Generation, Generations, Projection};
use crate::feed::{Commit, Feed, Reader, Selection};
use crate::{Error, Result, faults};

/// In a rush, fewer and larger writes cost less.
const WRITE_AT_MOST_EVERY: Duration = Duration::from_millis(10);

/// The switch ends a hold, so it lasts this long only if the rebuild dies.
const HOLD_LIVE_FOR: Duration = Duration::from_secs(2);

/// Keeps the live generation at the log's head, and builds one whenever there is none that can be.
pub async fn keep_current<E>(projection: &dyn Projection<E>, feed: &Feed<E>) {
    let spec = projection.spec();
    faults::retry_and_report(&feed.reader().log.pool, spec.name, || async {
        match projection.generations().await?.live {
            Some(live) if live.version >= spec.version => follow(projection, feed, live).await,
            _ => rebuild(projection, feed.reader(), |_, _| ()).await.map(drop),
        }
    })
    .await;
}

/// Returns when the generation is no longer this caller's to write.
async fn follow<E>(projection: &dyn Projection<E>, feed: &Feed<E>, mut live: Generation) -> Result<()> {
    require_known(projection, Some(live))?;
    let position = metrics::gauge!("plaza_projection_position", "projection" => projection.spec().name);
    loop {
        position.set(live.checkpoint.position as f64);
        let commits = feed.after(live.checkpoint).await;
        let started = Instant::now();
        // An idle projection looks at its store, which is how a flushed Redis is noticed on a quiet site.
        let idle = commits.as_ref().is_ok_and(Vec::is_empty);
        let replaced = idle && projection.generations().await?.live != Some(live);
        let is_ours = !replaced && advance(projection, &mut live, commits).await?;
        sleep_until(started + WRITE_AT_MOST_EVERY).await;
        if !is_ours {
            return Ok(());
        }
    }
}

/// Fills the next generation from the log and makes it live. It takes up one that was left half-filled.
///
/// `progress` gets the position reached and the one aimed for. The result is the position at the switch.
pub async fn rebuild<E>(
    projection: &dyn Projection<E>,
    reader: &Reader<E>,
    progress: impl Fn(i64, i64),
) -> Result<i64> {
    let replaced = projection.generations().await?.live.map(|live| live.number);
    loop {
        let Generations { live, next } = projection.generations().await?;
        require_known(projection, live)?;
        require_known(projection, next)?;
        match (live, next) {
            // This caller or another has finished it.
            (Some(live), _) if Some(live.number) != replaced => return Ok(live.checkpoint.position),
            // A generation from a history that no longer happened could be ahead of the next one for ever.
            (Some(live), _) if !reader.log.contains([live.checkpoint; 2]).await? => {
                projection.discard(live.number).await?
            }
            (_, Some(next)) if next.version < projection.spec().version => projection.discard(next.number).await?,
            (_, Some(next)) => {
                if let Some(position) = fill(projection, reader, next, &progress).await? {
                    return Ok(position);
                }
            }
            (_, None) => projection.begin().await?,
        }
    }
}

/// Gives the position at which the generation went live, or `None` if the generations must be looked at again.
async fn fill<E>(
    projection: &dyn Projection<E>,
    reader: &Reader<E>,
    mut next: Generation,
    progress: &impl Fn(i64, i64),
) -> Result<Option<i64>> {
    let target = reader.log.head().await?.position;
    loop {
        let commits = reader.after(next.checkpoint).await;
        let at_head = commits.as_ref().is_ok_and(Vec::is_empty);
        if !advance(projection, &mut next, commits).await? {
            return Ok(None);
        }
        let position = next.checkpoint.position;
        progress(position, target.max(position));
        if at_head || position >= target {
            if projection.promote(next.number).await? {
                return Ok(Some(position));
            }
            // Under steady writes the live generation could be a step ahead on every try.
            return projection.hold_live(HOLD_LIVE_FOR).await.map(|()| None);
        }
    }
}

/// False if the generation was written by someone else, removed, or found to hold another history.
async fn advance<E>(
    projection: &dyn Projection<E>,
    generation: &mut Generation,
    commits: Result<Vec<Arc<Commit<E>>>>,
) -> Result<bool> {
    let spec = projection.spec();
    if let Err(Error::Diverged(position)) = commits {
        tracing::warn!(projection = spec.name, position, "the log has another history; rebuilding");
        projection.discard(generation.number).await?;
        return Ok(false);
    }
    let commits = commits?;
    let Some(selection) = Selection::of(&commits, spec.follows)? else { return Ok(true) };
    let applied = projection.apply(*generation, &selection).await?;
    generation.checkpoint = selection.end;
    Ok(applied)
}

fn require_known<E>(projection: &dyn Projection<E>, generation: Option<Generation>) -> Result<()> {
    let spec = projection.spec();
    match generation {
        Some(Generation { version, .. }) if version > spec.version => {
            Err(Error::Unusable(format!("a newer Plaza built version {version} of the read model {}", spec.name)))
        }
        _ => Ok(()),
    }
}
