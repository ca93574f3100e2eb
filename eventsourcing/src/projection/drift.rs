//! Compares a read model with the log on a schedule, and rebuilds it if they differ.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Projection, rebuild};
use crate::subscription::Reader;
use crate::{Error, Result};

/// A check reads the whole log. The pause after it is this many times as long, so a long log is checked less often.
const PAUSE_FACTOR: u32 = 50;

/// Compares a read model with the log at intervals of at least `every`, and rebuilds it if they differ. This future
/// never ends.
pub async fn repair_drift(projection: &dyn Projection, reader: &Reader, every: Duration) {
    let name = projection.spec().name;
    let mut pause = every;
    let drift = metrics::counter!(reader.log.namespace().metric("drift_total"), "projection" => name);
    loop {
        sleep(pause).await;
        let started = Instant::now();
        let checked = check(projection, reader, &drift).await;
        let result = match checked {
            Ok(result) => result,
            // The projection's own runner handles these two cases.
            Err(Error::Building | Error::Diverged(_)) => continue,
            Err(error) => {
                tracing::warn!(projection = name, %error, "could not be checked for drift");
                "failed"
            }
        };
        pause = every.max(started.elapsed() * PAUSE_FACTOR);
        metrics::counter!(reader.log.namespace().metric("drift_checks_total"), "projection" => name, "result" => result).increment(1);
    }
}

async fn check(projection: &dyn Projection, reader: &Reader, drift: &metrics::Counter) -> Result<&'static str> {
    let found = projection.differences(reader, &|_, _| ()).await?;
    let Some(first) = found.named.first() else { return Ok("clean") };
    tracing::warn!(
        projection = projection.spec().name,
        count = found.count,
        first,
        "has drifted from the log; rebuilding"
    );
    drift.increment(found.count);
    rebuild(projection, reader, &|_, _| ()).await.map(|_| "repaired")
}
