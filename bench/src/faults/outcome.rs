//! Lets a site settle after its faults, and then holds it against what its clients were told.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use plaza_domain::NAMESPACE;
use plaza_eventsourcing::postgres::{self, Database};
use plaza_local::Urls;
use sqlx::PgConnection;
use tokio::time::sleep;

use super::checker::{self, Broken};
use super::history::History;
use super::providers::Providers;
use super::{books, rosters, stream};

/// Without less work waiting. The provider is called at a bounded rate, so a long run leaves a long queue.
const SETTLE_WITHIN: Duration = Duration::from_secs(600);

const IS_PENDING: &str = "
    SELECT EXISTS (SELECT FROM orders WHERE status = 'pending') OR EXISTS (SELECT FROM challenges WHERE due_at < now())
        OR count(*) FILTER (WHERE event_type = 'DrawOpened') > count(*) FILTER (WHERE event_type = 'DrawHeld')
    FROM events WHERE aggregate_type = 'stock'";

/// One of Plaza's commands, against the site.
type Cli<'a> = &'a dyn Fn(&[&str]) -> Command;

pub async fn judge(urls: &Urls, cli: Cli<'_>, providers: &Providers, history: &History) -> Result<()> {
    let mut database = postgres::connect(&urls.database, &NAMESPACE).await?;
    settle(urls, cli, &mut database).await?;
    // Each kill of Postgres resets the counters that start an analysis, and on stale statistics a query can take hours.
    sqlx::query("ANALYZE").execute(&mut database).await?;
    let mut verdict = checker::check(history, &mut database).await?;
    books::check(providers, &mut database, &mut verdict).await?;
    rosters::check_scores(&mut database, &mut verdict).await?;
    if let Some(position) = stream::first_difference(&urls.nats, &mut database).await? {
        verdict.add(Broken::Stream, format_args!("it differs from the log at position {position}"));
    }
    let verify = cli(&["verify"]).output()?;
    if !verify.status.success() {
        verdict.add(Broken::Verify, String::from_utf8_lossy(&[verify.stdout, verify.stderr].concat()));
    }
    print!("{verdict}");
    ensure!(verdict.is_clean(), "the checker fails");
    println!(
        "Nothing was lost, applied twice, oversold, awarded out of turn or falsely refused, the books and statements are the providers', and `verify` passes."
    );
    Ok(())
}

/// Without a person's help, every draw must be held, every order end, every refund be made, and the stream and the read models catch up.
async fn settle(urls: &Urls, cli: Cli<'_>, database: &mut PgConnection) -> Result<()> {
    let started = Instant::now();
    let site = plaza_eventsourcing::Site::load(&Database::new(&urls.database, &NAMESPACE)?.pool(1)).await?;
    let bus = plaza_eventsourcing::nats::Bus::connect(&urls.nats, &NAMESPACE).await?;
    // Only a sweep finds the refunds that were made in Stripe's dashboard. This has one run now, and from the start.
    let stopped: String = sqlx::query_scalar("SELECT now()::text").fetch_one(&mut *database).await?;
    sqlx::query("DELETE FROM provider_sweeps").execute(&mut *database).await?;
    let mut least_waiting = i64::MAX;
    let mut shrank = started;
    loop {
        let has_swept = sqlx::query_scalar(
            "SELECT EXISTS (SELECT FROM provider_sweeps WHERE provider = 'stripe' AND swept_at > $1::timestamptz)",
        );
        let has_swept: bool = has_swept.bind(&stopped).fetch_one(&mut *database).await?;
        let status: serde_json::Value = serde_json::from_slice(&cli(&["status", "--json"]).output()?.stdout)?;
        let all =
            |list: &str, field: &str| status[list].as_array().is_some_and(|list| list.iter().all(|it| it[field] == 0));
        let streamed = bus.stream_end(&site).await.ok().flatten().map(|end| end.sequence);
        let is_quiet =
            all("projections", "lag") && ["lag", "waiting", "dead_letters"].iter().all(|it| all("reactors", it));
        if is_quiet
            && has_swept
            && streamed == status["head"].as_i64()
            && !sqlx::query_scalar(IS_PENDING).fetch_one(&mut *database).await?
        {
            println!("All had settled {:.0} s later, at position {}.", started.elapsed().as_secs_f64(), status["head"]);
            return Ok(());
        }
        let waiting = status["reactors"].as_array().into_iter().flatten().filter_map(|it| it["waiting"].as_i64()).sum();
        if waiting < least_waiting {
            least_waiting = waiting;
            shrank = Instant::now();
        }
        if shrank.elapsed() > SETTLE_WITHIN {
            bail!("the site did not settle: the stream is at {streamed:?}, and the status is {status}");
        }
        sleep(Duration::from_millis(500)).await;
    }
}
