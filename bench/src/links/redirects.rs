//! Following links on a node with every role, which counts each click and builds the statistics meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sqlx::PgConnection;

use super::{EACH, TARGET, best, print};
use crate::load::{CONNECTIONS, NO_LIMIT, answers, get, rate};
use crate::plaza::ALL_ROLES;
use crate::report::{median_of, mib, verdict};
use crate::rig::Rig;

const HOT: usize = 20_000;
const REQUESTS: usize = 400_000;
/// Long enough for several batches of clicks, whose cost is part of it.
const WITH_CLICKS: Duration = Duration::from_secs(10);
const BROWSER: &str =
    "Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36";

/// From 65,536 visitors, behind a proxy.
fn visits<'a>(codes: impl Iterator<Item = &'a String>) -> Arc<[String]> {
    let mut random = StdRng::seed_from_u64(8);
    Arc::from_iter(codes.map(|code| {
        let [high, low, site] = [0; 3].map(|_| random.random::<u8>());
        let from = format!("x-forwarded-for: 198.18.{high}.{low}\r\nreferer: https://site{}.example/", site % 5);
        format!("GET /s/{code} HTTP/1.1\r\nhost: bench\r\nuser-agent: {BROWSER}\r\n{from}\r\n\r\n")
    }))
}

pub async fn run(rig: &Rig, database: &mut PgConnection, codes: &[String], rounds: u32) -> Result<()> {
    let (hot, cold) = codes.split_at(HOT);
    let mut random = StdRng::seed_from_u64(8);
    // The nth link has about 1/n of the first one's clicks.
    let popular = visits((0..REQUESTS).map(|_| &hot[(HOT as f64).powf(random.random()) as usize - 1]));
    let even = visits(hot.iter().cycle().take(REQUESTS));
    let unknown = visits(Vec::from_iter((0..REQUESTS).map(|number| format!("a{number:05x}"))).iter());
    let pairs = Vec::from_iter(hot.iter().map(|code| (format!("plain:{code}"), format!("{TARGET}{code}"))));
    redis::cmd("MSET").arg(pairs).exec_async(&mut rig.redis().await?).await?;
    let (redis, redis_pool) = best(rig, "redis-links", &["1", "2", "4"], &popular, 302).await?;
    let (postgres, postgres_pool) =
        best(rig, "postgres-links", &["2", "4", "8", "16", "32"], &visits(cold.iter().take(REQUESTS)), 302).await?;

    let node = rig.plaza(ALL_ROLES).await?;
    let started = Instant::now();
    while !node
        .call("GET", "/metrics", "", "")
        .await?
        .1
        .lines()
        .any(|line| line.contains(r#""links",layer="bloom",result="hit""#) && !line.ends_with(" 0"))
    {
        ensure!(started.elapsed() < NO_LIMIT, "the Bloom filter is never ready");
        node.call("GET", &format!("/s/a{}", started.elapsed().as_micros()), "", "").await?;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    println!("\nA new node has its Bloom filter after {:.1} s.", started.elapsed().as_secs_f64());
    let mut served = 0;
    let mut delays = Vec::new();
    let mut measured = Vec::new();
    let mut follow = async |requests: &Arc<[String]>, bounds| {
        let (count, elapsed) = answers(node.address, CONNECTIONS, requests, 302, bounds).await?;
        served += count;
        delays.push(counted(database, served).await?);
        anyhow::Ok(count as f64 / elapsed.as_secs_f64())
    };
    follow(&even, (NO_LIMIT, HOT)).await?;
    for never_asked in cold.chunks_exact(cold.len() / rounds as usize) {
        let never_asked = visits(never_asked.iter());
        measured.push(vec![
            rate(node.address, CONNECTIONS, &[get("/healthz")].into(), 200, EACH).await?,
            follow(&popular, (WITH_CLICKS, usize::MAX)).await?,
            follow(&even, (WITH_CLICKS, usize::MAX)).await?,
            rate(redis.address, CONNECTIONS, &popular, 302, EACH).await?,
            rate(node.address, CONNECTIONS, &unknown, 404, EACH).await?,
            rate(postgres.address, CONNECTIONS, &never_asked, 302, EACH).await?,
            follow(&never_asked, (WITH_CLICKS, never_asked.len())).await?,
        ]);
        eprintln!("  {:.0?}", measured.last());
    }
    let redis = format!("One Redis `GET`, {redis_pool}");
    let postgres = format!("One Postgres read, {postgres_pool}");
    let rows = [
        ("An empty route", 0, None),
        ("Cached, 20,000 links by Zipf's law", 0, Some(0.6)),
        ("Cached, 20,000 links evenly", 0, Some(0.6)),
        (&redis, 0, None),
        ("Unknown codes", 0, Some(0.4)),
        (&postgres, 5, None),
        ("Uncached", 5, Some(0.4)),
    ];
    print("Redirects", &rows, &measured);
    for (row, name) in [(1, "By Zipf's law"), (2, "Evenly")] {
        let ratio = median_of(&measured, |round| round[row] / round[3]);
        println!("{name}, cached redirects are {ratio:.2} of the Redis `GET`: {}", verdict(ratio > 1.0));
    }
    println!(
        "The statistics have all {served} clicks, each run's after {delays:.1?} s. Peak: {} MiB.",
        mib(node.peak_mib())
    );
    Ok(())
}

/// Waits until the statistics have exactly this many, and gives the seconds that it took.
async fn counted(database: &mut PgConnection, served: usize) -> Result<f64> {
    let started = Instant::now();
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let sum = sqlx::query_scalar("SELECT coalesce(sum(clicks), 0)::bigint FROM click_totals");
        let clicks: i64 = sum.fetch_one(&mut *database).await?;
        if clicks as usize == served {
            return Ok(started.elapsed().as_secs_f64());
        }
        ensure!(
            (clicks as usize) < served && started.elapsed().as_secs() < 120,
            "{served} redirects gave {clicks} clicks"
        );
    }
}
