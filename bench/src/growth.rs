//! A site with ten million events against one with a million, each on servers of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use sqlx::Executor;
use uuid::Uuid;

use crate::load::{self, CONNECTIONS};
use crate::plaza::{ALL_ROLES, Site};
use crate::process::measure;
use crate::replay::write_log;
use crate::report::{median_of, verdict};
use crate::rig::{Crowd, Rig};

const BUYERS: usize = 50_000;
const READ_FOR: Duration = Duration::from_secs(4);
/// Of a generated log's eight events, five are those of orders.
const ORDER_EVENTS: [i32; 2] = [625_000, 6_250_000];
const RATES: [&str; 5] = [
    "Purchases, every role, until caught up",
    "Reads of any order by its id",
    "Reads of one's own orders",
    "Reads of a voucher",
    "Events that `replay orders` reads",
];

struct Round {
    rates: [f64; RATES.len()],
    ready_secs: f64,
}

pub async fn run(small: &Rig, rounds: u32) -> Result<()> {
    let large = small.another().await?;
    let mut sites = Vec::new();
    for (rig, order_events) in [small, &large].into_iter().zip(ORDER_EVENTS) {
        let crowd = rig.crowd(BUYERS).await?;
        write_log(rig, order_events).await?;
        eprintln!("Filling the stream");
        Site::resume(rig, &crowd, ALL_ROLES).await?.database.execute("VACUUM ANALYZE").await?;
        sites.push((rig, crowd));
    }
    let mut all = Vec::new();
    for round in 1..=rounds {
        let both = [measure_site(sites[0].0, &sites[0].1).await?, measure_site(sites[1].0, &sites[1].1).await?];
        both.iter().for_each(|site| eprintln!("Round {round}: {:.0?}, ready in {:.2} s", site.rates, site.ready_secs));
        all.push(both);
    }
    println!("\n| A second | 1,000,000 events | 10,000,000 | Ratio | By round | 0.8 |\n|---|--:|--:|--:|---|---|");
    for (row, name) in RATES.iter().enumerate() {
        let ratio = |[small, large]: &[Round; 2]| large.rates[row] / small.rates[row];
        let [small, large] = [0, 1].map(|site| median_of(&all, |round| round[site].rates[row]));
        let median = median_of(&all, ratio);
        let each = Vec::from_iter(all.iter().map(ratio));
        println!("| {name} | {small:.0} | {large:.0} | {median:.2} | {each:.2?} | {} |", verdict(median >= 0.8));
    }
    let [small, large] = [0, 1].map(|site| median_of(&all, |round| round[site].ready_secs));
    println!("Ready in {small:.2} s and in {large:.2} s; 5 s is {}", verdict(large <= 5.0));
    Ok(())
}

async fn measure_site(rig: &Rig, crowd: &Crowd) -> Result<Round> {
    let started = Instant::now();
    let ready_secs = rig.plaza(ALL_ROLES).await.map(|_node| started.elapsed().as_secs_f64())?;
    let mut site = Site::resume(rig, crowd, ALL_ROLES).await?;
    let sample = sqlx::query_scalar("SELECT id FROM orders ORDER BY random() LIMIT 100000");
    let orders: Vec<Uuid> = sample.fetch_all(&mut site.database).await?;
    site.database.execute("CHECKPOINT").await?;
    site.warm_up().await?;

    let sale = site.open_sale(BUYERS).await?;
    let outcome = site.rush(sale).expecting(201).await?;
    site.caught_up(outcome.position).await?;
    let purchases = BUYERS as f64 / outcome.started.elapsed().as_secs_f64();
    site.check_read_models(sale).await?;

    let get = |path: &str, token: &str| {
        format!("GET /v1/{path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n\r\n")
    };
    let rate =
        async |requests: Arc<[String]>| load::rate(site.node.address, CONNECTIONS, &requests, 200, READ_FOR).await;
    let by_id = rate(orders.iter().map(|id| get(&format!("orders/{id}"), &crowd.admin_token)).collect()).await?;
    let own = rate(crowd.tokens.iter().map(|token| get("me/orders", token)).collect()).await?;
    let voucher = rate([load::get(format!("/v1/vouchers/{sale}"))].into()).await?;

    drop(site);
    let replayed = outcome.position as f64 / measure(rig.cli(&["replay", "orders"]))?.0.as_secs_f64();
    Ok(Round { rates: [purchases, by_id, own, voucher, replayed], ready_secs })
}
