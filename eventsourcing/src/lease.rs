//! Lets one worker at a time do a job. Another worker takes over when the first dies or freezes.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::postgres::Pool;
use crate::{Result, Timed};

const RENEW_EVERY: Duration = Duration::from_secs(1);
const TRY_EVERY: Duration = Duration::from_millis(250);

/// Runs `job` whenever this caller holds the lease, until `stop` is cancelled.
///
/// Two workers can run the job at the same time for a moment, so the job must make its writes conditional. With
/// `seize`, the caller begins by taking the lease from its holder.
pub async fn hold<F: Future<Output = ()>>(
    pool: Pool,
    name: &str,
    seize: bool,
    stop: CancellationToken,
    job: impl Fn() -> F,
) {
    let holder = Uuid::new_v4();
    let work = async {
        if seize {
            let seize = "UPDATE leases SET holder = $2, expires_at = now() + interval '5 seconds' WHERE name = $1";
            // If this fails, the caller gets the lease when its holder stops.
            let _ = sqlx::query(seize).bind(name).bind(holder).execute(&pool).timed().await;
        }
        loop {
            while !take(&pool, name, holder).await.unwrap_or(false) {
                sleep(TRY_EVERY).await;
            }
            tracing::debug!(lease = name, "taken");
            // While Postgres does not answer, it is harmless to continue the job.
            let keep = async {
                while take(&pool, name, holder).await.unwrap_or(true) {
                    sleep(RENEW_EVERY).await;
                }
            };
            tokio::select! {
                () = job() => return,
                () = keep => tracing::warn!(lease = name, "another worker took over"),
            }
        }
    };
    stop.run_until_cancelled(work).await;
    // If this fails, the lease runs out by itself.
    let release = sqlx::query("DELETE FROM leases WHERE name = $1 AND holder = $2").bind(name).bind(holder);
    let _ = release.execute(&pool).within(RENEW_EVERY).await;
}

/// Frees every lease at once. Call it only at a start when no earlier holder can still be running.
pub async fn clear(pool: &Pool) -> Result<()> {
    sqlx::query("DELETE FROM leases").execute(pool).timed().await?;
    Ok(())
}

async fn take(pool: &Pool, name: &str, holder: Uuid) -> Result<bool> {
    let taken = sqlx::query(
        "INSERT INTO leases SELECT $1, $2, now() + interval '5 seconds'
         WHERE NOT EXISTS (SELECT FROM leases WHERE name = $1 AND holder <> $2 AND expires_at > now())
         ON CONFLICT (name) DO UPDATE SET holder = $2, expires_at = excluded.expires_at
         WHERE leases.holder = $2 OR leases.expires_at <= now()",
    );
    Ok(taken.bind(name).bind(holder).execute(pool).timed().await?.rows_affected() == 1)
}

/// Tells whether any worker holds any lease.
pub async fn any_held(pool: &Pool) -> Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM leases WHERE expires_at > now())").fetch_one(pool).timed().await
}
