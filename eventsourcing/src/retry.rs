//! Background jobs that continue after a failure.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep};

use crate::{Namespace, Result};

const LONGEST_DELAY: Duration = Duration::from_secs(1);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(LONGEST_DELAY)
    .without_max_times();
const REPORT_EVERY: Duration = Duration::from_secs(30);

/// Runs `round` again and again, and backs off while it fails. A lasting failure is logged twice a minute.
pub async fn forever<F: Future<Output = Result<()>>>(namespace: &Namespace, job: &str, mut round: impl FnMut() -> F) {
    let mut delays = BACKOFF.build();
    let mut reported_at: Option<Instant> = None;
    loop {
        let started = Instant::now();
        let result = round().await;
        // A round that ran for a while before it failed is the start of a new failure.
        if result.is_ok() || started.elapsed() > LONGEST_DELAY {
            delays = BACKOFF.build();
        }
        let Err(error) = result else { continue };
        metrics::counter!(namespace.metric("job_failures_total"), "job" => job.to_owned()).increment(1);
        if reported_at.is_none_or(|at| at.elapsed() >= REPORT_EVERY) {
            reported_at = Some(Instant::now());
            if error.is_temporary() {
                tracing::warn!(job, %error, "interrupted; trying again");
            } else {
                tracing::error!(job, %error, "stopped until this is repaired");
            }
        }
        sleep(delays.next().unwrap_or(LONGEST_DELAY)).await;
    }
}
