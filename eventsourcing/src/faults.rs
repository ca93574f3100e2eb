//! The errors of failing jobs. They are kept in Postgres, so that any node or command can show them.

use std::collections::HashMap;
use std::time::Duration;

use crate::postgres::Pool;
use crate::{Result, Timed, retry};

/// The name of the job that copies the log to NATS.
pub(crate) const RELAY: &str = "relay";

const REPORT_WITHIN: Duration = Duration::from_secs(1);

/// Runs `round` as [`retry::forever`] does, and records each failure under the name `job`.
pub async fn retry_and_report<F: Future<Output = Result<()>>>(pool: &Pool, job: &str, round: impl Fn() -> F) {
    retry::forever(pool.namespace(), job, || async {
        let Err(error) = round().await else { return Ok(()) };
        let record = sqlx::query(
            "INSERT INTO job_faults VALUES ($1, $2, now()) ON CONFLICT (name) DO UPDATE SET error = $2, seen_at = now()",
        );
        // If Postgres itself has failed, the error appears only in the process's log messages.
        let _ = record.bind(job).bind(error.to_string()).execute(pool).within(REPORT_WITHIN).await;
        Err(error)
    })
    .await;
}

/// Returns the error of each job that is failing now, by the job's name.
///
/// A failing job tries again every second, so an error that is older than 5 seconds counts as resolved.
pub async fn current(pool: &Pool) -> Result<HashMap<String, String>> {
    let recent = sqlx::query_as("SELECT name, error FROM job_faults WHERE seen_at > now() - interval '5 seconds'");
    Ok(recent.fetch_all(pool).timed().await?.into_iter().collect())
}
