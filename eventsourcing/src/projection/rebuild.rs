//! Fills a projection's next generation beside the live one, and switches to it.

use std::time::Duration;

use super::advance::advance;
use super::{Generation, Generations, Progress, Projection};
use crate::subscription::{Pages, Reader};
use crate::{Error, Result};

/// The switch to the new generation ends the hold, so the hold lasts this long only if the rebuild dies.
const HOLD_LIVE_FOR: Duration = Duration::from_secs(2);

/// Rebuilds a read model and switches to the new generation. It returns the position at the switch.
///
/// A generation that an earlier rebuild left unfinished is continued.
pub async fn rebuild(projection: &dyn Projection, reader: &Reader, progress: Progress<'_>) -> Result<i64> {
    build(projection, reader, progress, true).await
}

/// Fills the next generation without switching to it, and returns the position that it has reached.
///
/// A worker of an older release can keep the live generation current meanwhile. A later [`rebuild()`] continues the
/// prepared generation, and so needs only a moment.
pub async fn prepare(projection: &dyn Projection, reader: &Reader, progress: Progress<'_>) -> Result<i64> {
    build(projection, reader, progress, false).await
}

/// Tells whether the live generation has an older version than this build. It returns false if the store is down.
pub async fn is_outdated(projection: &dyn Projection) -> bool {
    let live = projection.generations().await.ok().and_then(|generations| generations.live);
    live.is_some_and(|live| live.version < projection.spec().version)
}

async fn build(projection: &dyn Projection, reader: &Reader, progress: Progress<'_>, switch: bool) -> Result<i64> {
    let before = projection.generations().await?;
    let version = projection.spec().version;
    let is_new = |now: Generation, before: Option<Generation>| before.is_none_or(|before| before.number != now.number);
    let is_lost = async |generation: Generation| reader.log.contains([generation.checkpoint; 2]).await.map(|has| !has);
    loop {
        let Generations { live, next } = projection.generations().await?;
        match (live, next) {
            // A generation of a history that the log has lost could stay ahead of the next generation for ever.
            (Some(live), _) if is_lost(live).await? => projection.discard(live.number).await?,
            // Another caller has finished the rebuild.
            (Some(live), _) if is_new(live, before.live) && live.version == version => {
                return Ok(live.checkpoint.position);
            }
            (_, Some(next)) if next.version > version && is_new(next, before.next) => {
                return Err(Error::Interrupted(format!("a newer release is building version {}", next.version)));
            }
            (_, Some(next)) if next.version != version || is_lost(next).await? => {
                projection.discard(next.number).await?
            }
            (_, Some(next)) => {
                if let Some(position) = fill(projection, reader, next, progress, switch).await? {
                    return Ok(position);
                }
            }
            (_, None) => projection.begin().await?,
        }
    }
}

/// Returns the position at which the generation was ready, or `None` if the generations must be read again.
async fn fill(
    projection: &dyn Projection,
    reader: &Reader,
    mut next: Generation,
    progress: Progress<'_>,
    switch: bool,
) -> Result<Option<i64>> {
    if !catch_up(projection, reader, &mut next, progress).await? {
        return Ok(None);
    }
    projection.complete(next.number).await?;
    if !catch_up(projection, reader, &mut next, progress).await? {
        return Ok(None);
    }
    if !switch || projection.promote(next.number).await? {
        return Ok(Some(next.checkpoint.position));
    }
    // Under steady writes the live generation could be a step ahead on every try.
    projection.hold_live(HOLD_LIVE_FOR).await.map(|()| None)
}

/// Applies events up to the current head. It returns false if this caller may no longer write the generation.
async fn catch_up(
    projection: &dyn Projection,
    reader: &Reader,
    next: &mut Generation,
    progress: Progress<'_>,
) -> Result<bool> {
    let target = reader.log.head().await?.position;
    let mut pages =
        Pages::new(reader, projection.spec().aggregates, next.checkpoint).at_least(projection.rebuild_batch_events());
    progress(next.checkpoint.position, target);
    while let Some(page) = pages.next(target).await.transpose() {
        if !advance(projection, next, page).await? {
            return Ok(false);
        }
        progress(next.checkpoint.position, target);
    }
    Ok(true)
}
