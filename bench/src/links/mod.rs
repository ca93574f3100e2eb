//! Short links, with a million of them: making them here, and following them in [`redirects`].

pub mod agents;
mod redirects;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use plaza_domain::link::Code;
use sqlx::{Executor, PgConnection};

use crate::load::{CONNECTIONS, NO_LIMIT, answers, rate};
use crate::plaza::{ALL_ROLES, caught_up};
use crate::process::Process;
use crate::report::{median_of, verdict};
use crate::rig::Rig;

const LINKS: usize = 1_000_000;
const USERS: usize = 100_000;
const EACH: Duration = Duration::from_secs(4);
const TARGET: &str = "https://news.example/2027/03/the-river-path-opens-again?utm_source=newsletter&id=";

/// A row's name, the row of its baseline, and the ratio that is its target.
type Row<'a> = (&'a str, usize, Option<f64>);

pub async fn run(rig: &Rig, rounds: u32) -> Result<()> {
    let crowd = rig.crowd(USERS).await?;
    let mut database = rig.reset().await?;
    let creations: Arc<[String]> = Arc::from_iter(crowd.tokens.iter().zip(0..).map(|(token, number)| {
        let body = format!(r#"{{"url": "{TARGET}{number}"}}"#);
        let headers = format!(
            "authorization: Bearer {token}\r\ncontent-type: application/json\r\ncontent-length: {}",
            body.len()
        );
        format!("POST /v1/links HTTP/1.1\r\nhost: bench\r\n{headers}\r\n\r\n{body}")
    }));
    eprintln!("Making {LINKS} links");
    let node = rig.plaza("commands").await?;
    let site = rig.site().await?;
    let (mut made, elapsed) = answers(node.address, CONNECTIONS, &creations, 201, (NO_LIMIT, LINKS)).await?;
    println!("{made} links were made in {:.0} s.", elapsed.as_secs_f64());
    let codes = (0..LINKS as u64).map(|number| Code::numbered(number, site.digests("link code")).as_str().to_owned());
    let codes = Vec::from_iter(codes);
    database.execute(r#"CREATE TABLE plain_links (code text COLLATE "C" PRIMARY KEY, url text NOT NULL)"#).await?;
    let fill = sqlx::query("INSERT INTO plain_links SELECT code, $2 || code FROM unnest($1::text[]) code");
    fill.bind(&codes).bind(TARGET).execute(&mut database).await?;
    settle(&mut database).await?;

    let (plain, name) = best(rig, "postgres-links", &["2", "4", "8", "16", "32", "64"], &creations, 201).await?;
    let mut measured = vec![Vec::new(); rounds as usize];
    let mut measure = async |node: &Process, has_workers: bool, database: &mut PgConnection| {
        for round in &mut measured {
            round.push(rate(plain.address, CONNECTIONS, &creations, 201, EACH).await?);
            let started = Instant::now();
            let (count, _) = answers(node.address, CONNECTIONS, &creations, 201, (EACH, usize::MAX)).await?;
            if has_workers {
                caught_up(node, head(database).await?).await?;
            }
            round.push(count as f64 / started.elapsed().as_secs_f64());
            made += count;
        }
        anyhow::Ok(())
    };
    measure(&node, false, &mut database).await?;
    drop(node);
    let node = rig.plaza(ALL_ROLES).await?;
    caught_up(&node, head(&mut database).await?).await?;
    settle(&mut database).await?;
    answers(node.address, CONNECTIONS, &creations, 201, (NO_LIMIT, USERS)).await?;
    caught_up(&node, head(&mut database).await?).await?;
    measure(&node, true, &mut database).await?;
    let stored: i64 = sqlx::query_scalar("SELECT count(*) FROM links").fetch_one(&mut database).await?;
    ensure!(stored as usize == made + USERS, "{} links were made, and {stored} are stored", made + USERS);
    let name = format!("An `INSERT` for each, {name}");
    let rows = [
        (&*name, 0, None),
        ("Plaza, `commands` node", 0, Some(3.0)),
        (&name, 2, None),
        ("Plaza, every role, until caught up", 2, None),
    ];
    print("New links", &rows, &measured);

    drop((plain, node));
    settle(&mut database).await?;
    redirects::run(rig, &mut database, &codes, rounds).await
}

async fn head(database: &mut PgConnection) -> Result<u64> {
    Ok(sqlx::query_scalar::<_, i64>("SELECT max(position) FROM events").fetch_one(database).await? as u64)
}

async fn settle(database: &mut PgConnection) -> Result<()> {
    database.execute("VACUUM ANALYZE").await?;
    Ok(database.execute("CHECKPOINT").await.map(drop)?)
}

/// A baseline with the best of its numbers of connections.
async fn best(
    rig: &Rig,
    design: &str,
    counts: &[&str],
    requests: &Arc<[String]>,
    status: u16,
) -> Result<(Process, String)> {
    let mut best = (0.0, "");
    for count in counts {
        let server = rig.baseline(&[design, count]).await?;
        let tried = (rate(server.address, CONNECTIONS, requests, status, EACH / 2).await?, *count);
        best = if tried.0 > best.0 { tried } else { best };
    }
    Ok((rig.baseline(&[design, best.1]).await?, format!("pool of {}", best.1)))
}

fn print(title: &str, rows: &[Row<'_>], rounds: &[Vec<f64>]) {
    println!("\n| {title}, {CONNECTIONS} connections | A second | Ratio | By round | Target |\n|---|--:|--:|---|---|");
    for (row, (name, base, target)) in rows.iter().enumerate() {
        let ratio = |round: &Vec<f64>| round[row] / round[*base];
        let each = Vec::from_iter(rounds.iter().map(ratio));
        let ratio = median_of(rounds, ratio);
        let target = target.map_or(String::new(), |target| format!("{target}: {}", verdict(ratio >= target)));
        println!("| {name} | {:.0} | {ratio:.2} | {each:.2?} | {target} |", median_of(rounds, |round| round[row]));
    }
}
