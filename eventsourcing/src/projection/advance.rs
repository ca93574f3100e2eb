//! Applies commits to a generation, and finds the event that is to blame when that fails.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use super::{Generation, Projection};
use crate::subscription::{Commit, Selection};
use crate::{Error, Recorded, Result};

/// Returns false if another worker has written or removed the generation, or if the generation has another history.
///
/// If an event cannot be read or applied, this stores every commit before that event's commit, and then fails.
pub(super) async fn advance(
    projection: &dyn Projection,
    generation: &mut Generation,
    commits: Result<Vec<Arc<Commit>>>,
) -> Result<bool> {
    let spec = projection.spec();
    if let Err(Error::Diverged(position)) = commits {
        tracing::warn!(projection = spec.name, position, "the log has another history; rebuilding");
        projection.discard(generation.number).await?;
        return Ok(false);
    }
    let commits = commits?;
    let mut failure = None;
    let mut rest = &commits[..];
    let mut at_once = commits.len();
    while let Some(selection) = Selection::of(&rest[..at_once.min(rest.len())], spec.aggregates)? {
        match without_panic(projection.apply(*generation, &selection)).await {
            Ok(false) => return Ok(false),
            Ok(true) => {
                generation.checkpoint = selection.end;
                rest = &rest[rest.partition_point(|commit| commit.end.position <= selection.end.position)..];
            }
            // A few events can produce millions of rows. The batch is made smaller, because it would otherwise time out
            // for ever.
            Err(error) if at_once > 1 && (matches!(error, Error::Timeout) || error.has_code("57014")) => {
                at_once = at_once.div_ceil(4)
            }
            Err(error) if error.is_temporary() => return Err(error),
            Err(error) => {
                let (position, error) = culprit(projection, *generation, &selection.events).await?.ok_or(error)?;
                let mut entries = rest.iter().flat_map(|commit| commit.subscribed(spec.aggregates));
                let event = entries.find(|entry| entry.position == position).map_or_else(String::new, |entry| {
                    format!("{} of {} {}", entry.event_type, entry.aggregate_type, entry.aggregate_id)
                });
                failure = Some(Error::Unusable(format!("at position {position}: cannot apply {event}: {error}")));
                rest = &rest[..rest.partition_point(|commit| commit.end.position < position)];
            }
        }
    }
    failure.map_or(Ok(true), Err)
}

/// Finds the shortest prefix of the events that fails, and returns the position of its last event with the error.
async fn culprit(
    projection: &dyn Projection,
    generation: Generation,
    events: &[&Recorded],
) -> Result<Option<(i64, Error)>> {
    let mut works = 0;
    let mut fails = events.len() + 1;
    let mut found = None;
    while works + 1 < fails {
        // Short prefixes are tried first. When a stopped projection tries again, the failing event is in its first
        // commit.
        let count = (2 * works + 1).min((works + fails) / 2);
        match without_panic(projection.rehearse(generation, &events[..count])).await {
            Ok(()) => works = count,
            Err(error) if error.is_temporary() => return Err(error),
            Err(error) => (fails, found) = (count, Some((events[count - 1].position, error))),
        }
    }
    Ok(found)
}

async fn without_panic<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = AssertUnwindSafe(step).catch_unwind().await;
    ended.unwrap_or_else(|_| Err(Error::Unusable("the projection panicked".into())))
}
