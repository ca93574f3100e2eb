//! Keeps a projection's live generation at the log's head.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::advance::advance;
use super::{Generation, Generations, Projection, Spec, rebuild};
use crate::subscription::{Commit, Subscription};
use crate::trace::Span;
use crate::{Error, Result, faults};

/// Under load, fewer and larger writes cost less.
const WRITE_AT_MOST_EVERY: Duration = Duration::from_millis(10);
/// The interval for writes that only move the checkpoint. Under load, most projections do nothing else.
const PASS_AT_MOST_EVERY: Duration = Duration::from_millis(60);
/// A projection that has this many events to skip may have a backlog, so it does not wait.
const PASSED_AT_ONCE: i64 = 2048;

/// Applies new events to a projection's live generation. This future never ends.
///
/// It builds a new generation whenever there is no live generation that this build can keep current.
pub async fn keep_current(projection: &dyn Projection, subscription: &Subscription) {
    let spec = projection.spec();
    faults::retry_and_report(&subscription.reader().log.pool, spec.name, || async {
        let Generations { live, next } = projection.generations().await?;
        if let Some(live) = live.filter(|live| live.version == spec.version) {
            return apply_new_events(projection, subscription, live).await;
        }
        // In a rolling deploy, an old worker must not undo what a new one has built.
        if let Some(Generation { version, .. }) = live.into_iter().chain(next).find(|it| it.version > spec.version) {
            return Err(Error::Unusable(format!(
                "a newer release built version {version} of this read model; to go back, run `{} replay {}`",
                subscription.reader().log.namespace().application(),
                spec.name
            )));
        }
        tracing::info!(projection = spec.name, version = spec.version, "building a read model");
        rebuild(projection, subscription.reader(), &|_, _| ()).await.map(drop)
    })
    .await;
}

/// Applies new events, and returns when this caller may no longer write the generation.
async fn apply_new_events(
    projection: &dyn Projection,
    subscription: &Subscription,
    mut live: Generation,
) -> Result<()> {
    let spec = projection.spec();
    let position =
        metrics::gauge!(subscription.reader().log.namespace().metric("projection_position"), "projection" => spec.name);
    let mut pass_at = Instant::now();
    loop {
        position.set(live.checkpoint.position as f64);
        let commits = subscription.after(live.checkpoint).await;
        let started = Instant::now();
        if commits.as_ref().is_ok_and(|commits| are_few_to_pass(commits, spec)) {
            if started < pass_at {
                sleep_until(pass_at.min(started + WRITE_AT_MOST_EVERY)).await;
                continue;
            }
            pass_at = started + PASS_AT_MOST_EVERY;
        }
        let events = commits.iter().flatten().flat_map(|commit| commit.subscribed(spec.aggregates));
        let traces = events.map(|entry| entry.decoded.as_ref().ok()?.trace);
        let mut spans = Span::children(traces, || format!("project {}", spec.name));
        // An idle projection checks its store, so that a flushed Redis is noticed even when there are no new events.
        let idle = commits.as_ref().is_ok_and(Vec::is_empty);
        let replaced = idle && projection.generations().await?.live != Some(live);
        let advanced = if replaced { Ok(false) } else { advance(projection, &mut live, commits).await };
        let is_ours = advanced.inspect_err(|error| spans.iter_mut().for_each(|span| span.fail(error)))?;
        drop(spans);
        sleep_until(started + WRITE_AT_MOST_EVERY).await;
        if !is_ours {
            return Ok(());
        }
    }
}

fn are_few_to_pass(commits: &[Arc<Commit>], spec: Spec) -> bool {
    let (Some(first), Some(last)) = (commits.first(), commits.last()) else { return false };
    last.end.position - first.after.position < PASSED_AT_ONCE
        && commits.iter().all(|commit| commit.subscribed(spec.aggregates).next().is_none())
}
