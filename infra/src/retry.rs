//! Background work that outlives its failures.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::Result;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(1);
const REPORT_EVERY: Duration = Duration::from_secs(30);

/// Runs `round` again and again, backing off while it fails. A lasting failure is logged twice a minute.
pub async fn forever<F: Future<Output = Result<()>>>(job: &str, mut round: impl FnMut() -> F) {
    let mut delay = FIRST_DELAY;
    let mut reported: Option<Instant> = None;
    loop {
        let started = Instant::now();
        let Err(error) = round().await else {
            delay = FIRST_DELAY;
            continue;
        };
        metrics::counter!("plaza_job_failures_total", "job" => job.to_owned()).increment(1);
        if reported.is_none_or(|at| at.elapsed() >= REPORT_EVERY) {
            reported = Some(Instant::now());
            if error.is_temporary() {
                tracing::warn!(job, %error, "interrupted; trying again");
            } else {
                tracing::error!(job, %error, "stopped until this is mended");
            }
        }
        delay = if started.elapsed() > LONGEST_DELAY { FIRST_DELAY } else { (delay * 2).min(LONGEST_DELAY) };
        sleep(delay).await;
    }
}
