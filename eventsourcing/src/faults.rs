//! Why a job is not moving, kept in Postgres so that any node or command can tell.

use std::collections::HashMap;
use std::time::Duration;

use crate::postgres::Pool;
use crate::{Result, Timed, retry};

const REPORT_WITHIN: Duration = Duration::from_secs(1);

/// Like [`retry::forever`], and records each failure.
pub async fn retry_and_report<F: Future<Output = Result<()>>>(pool: &Pool, job: &str, round: impl Fn() -> F) {
    retry::forever(pool.namespace(), job, || async {
        let Err(error) = round().await else { return Ok(()) };
        let record = sqlx::query(
            "INSERT INTO job_faults VALUES ($1, $2, now()) ON CONFLICT (name) DO UPDATE SET error = $2, seen_at = now()",
        );
        // If Postgres is what failed, the log has to do.
        let _ = record.bind(job).bind(error.to_string()).execute(pool).within(REPORT_WITHIN).await;
        Err(error)
    })
    .await;
}

/// The error of each job that is failing now. A job tries again every second, so an older one is past.
pub async fn current(pool: &Pool) -> Result<HashMap<String, String>> {
    let recent = sqlx::query_as("SELECT name, error FROM job_faults WHERE seen_at > now() - interval '5 seconds'");
    Ok(recent.fetch_all(pool).timed().await?.into_iter().collect())
}
