//! Fills a projection's next generation beside the live one, and switches to it.

use std::time::Duration;

use super::advance::advance;
use super::{Generation, Generations, Progress, Projection};
use crate::subscription::{Pages, Reader};
use crate::{Error, Result};

/// The switch ends a hold, so it lasts this long only if the rebuild dies.
const HOLD_LIVE_FOR: Duration = Duration::from_secs(2);

/// Takes up a generation that was left half-filled. The result is the position at the switch.
pub async fn rebuild(projection: &dyn Projection, reader: &Reader, progress: Progress<'_>) -> Result<i64> {
    build(projection, reader, progress, true).await
}

/// Fills the next generation and leaves the live one in place, for a worker of an older release to keep current. The
/// rebuild that takes it up then needs only a moment. The result is the position that it has reached.
pub async fn prepare(projection: &dyn Projection, reader: &Reader, progress: Progress<'_>) -> Result<i64> {
    build(projection, reader, progress, false).await
}

/// Whether the live generation is of an older version than this build's. A store that is away has none.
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
            // A generation from a history that no longer happened could be ahead of the next one for ever.
            (Some(live), _) if is_lost(live).await? => projection.discard(live.number).await?,
            // Another caller has finished it.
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

/// Gives the position at which the generation was ready, or `None` if the generations must be looked at again.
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

/// Up to the head as it is now. False if the generation is no longer this caller's to write.
async fn catch_up(
    projection: &dyn Projection,
    reader: &Reader,
    next: &mut Generation,
    progress: Progress<'_>,
) -> Result<bool> {
    let target = reader.log.head().await?.position;
    let mut pages = Pages::new(reader, projection.spec().aggregates, next.checkpoint);
    progress(next.checkpoint.position, target);
    while let Some(page) = pages.next(target).await.transpose() {
        if !advance(projection, next, page).await? {
            return Ok(false);
        }
        progress(next.checkpoint.position, target);
    }
    Ok(true)
}
