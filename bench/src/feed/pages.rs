//! First pages of feeds, against the best of three SQL queries that give the same pages.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::load::{CONNECTIONS, NO_LIMIT, Rush, get, rate};
use crate::process::Process;
use crate::report::{median_of, verdict};
use crate::rig::{Crowd, Rig};

const EACH: Duration = Duration::from_secs(4);

/// A name, and which users it has by their numbers.
type Group = (&'static str, fn(usize) -> bool);

/// Ways to the positions of the 20 newest posts of those whom `$1` follows. Everyone follows themselves there.
const NEWEST: [(&str, &str); 3] = [
    ("a join", "SELECT position FROM plain_follows JOIN plain_posts ON author_id = other_id WHERE user_id = $1"),
    (
        "20 of each author",
        "SELECT position FROM plain_follows, LATERAL (
             SELECT position FROM plain_posts WHERE author_id = other_id ORDER BY position DESC LIMIT 20
         ) own WHERE user_id = $1",
    ),
    (
        "the 20 latest authors",
        "SELECT own.position FROM (
             SELECT other_id, (SELECT max(position) FROM plain_posts WHERE author_id = other_id) AS last
             FROM plain_follows WHERE user_id = $1 ORDER BY last DESC NULLS LAST LIMIT 20
         ) latest, LATERAL (SELECT position FROM plain_posts WHERE author_id = other_id ORDER BY position DESC LIMIT 20) own",
    ),
];

fn statement(newest: &str) -> String {
    format!(
        r#"SELECT '{{"items":[' || string_agg(
               post.json || ',"author":' || author.json || ',"likes":' || likes || ',"liked":'
               || EXISTS (SELECT FROM plain_likes WHERE user_id = $1 AND post_id = post.id) || '}}', ',' ORDER BY position DESC
           ) || ']}}'
           FROM ({newest} ORDER BY position DESC LIMIT 20) page JOIN plain_posts post USING (position)
           JOIN plain_authors author ON author.id = author_id"#
    )
}

pub async fn run(rig: &Rig, node: &Process, crowd: &Crowd, rounds: u32) -> Result<()> {
    let asking = "GET /v1/me/feed".to_owned();
    let tokens = crowd.tokens.clone();
    let returning =
        Rush { address: node.address, asking, tokens, with_keys: false, limit: NO_LIMIT }.expecting(200).await?;
    println!("\nReaders who return, each without an inbox or a cached token: {:.0} a second", returning.rate());
    println!(
        "\n| {CONNECTIONS} connections, first pages a second | Plaza | SQL | Ratio | By round | The best SQL |\n|---|--:|--:|--:|---|---|"
    );
    let groups: [Group; 3] = [
        ("All 100,000 users", |_| true),
        ("Those who follow 200", |number| number % 20 == 1),
        ("Those who follow 1,000", |number| number % 200 == 0),
    ];
    for (group, (name, has)) in groups.into_iter().enumerate() {
        let readers = Vec::from_iter((0..crowd.ids.len()).filter(|index| has(index + 1)));
        let header = |reader: usize| format!("authorization: Bearer {}\r\n", crowd.tokens[reader]);
        let path = |reader: usize| format!("/v1/feeds/{}", crowd.ids[reader]);
        let to_plaza: Arc<[_]> = readers
            .iter()
            .map(|it| format!("GET /v1/me/feed HTTP/1.1\r\nhost: bench\r\n{}\r\n", header(*it)))
            .collect();
        let to_sql: Arc<[_]> = readers.iter().map(|it| get(path(*it))).collect();
        let (sql, best) = best_baseline(rig, &to_sql).await?;
        for &reader in readers.iter().step_by(readers.len() / 100) {
            let pages = [
                node.call("GET", "/v1/me/feed", &header(reader), "").await?,
                sql.call("GET", &path(reader), "", "").await?,
            ];
            let [served, plain] =
                pages.map(|(_, body)| serde_json::from_str::<Value>(&body).unwrap_or_default()["items"].take());
            ensure!(served == plain && served[19].is_object(), "the pages differ:\n{served}\n{plain}");
        }
        let mut measured = Vec::new();
        for round in 0..rounds as usize {
            // Each round begins with other readers.
            let turned = |all: &[String]| {
                all.iter().cycle().skip(round * all.len() / rounds as usize).take(all.len()).cloned().collect()
            };
            let plaza = rate(node.address, CONNECTIONS, &turned(&to_plaza), 200, EACH).await?;
            measured.push([plaza, rate(sql.address, CONNECTIONS, &turned(&to_sql), 200, EACH).await?]);
        }
        let ratios = Vec::from_iter(measured.iter().map(|[plaza, sql]| plaza / sql));
        let [plaza, sql] = [0, 1].map(|side| median_of(&measured, |round| round[side]));
        let ratio = median_of(&ratios, |it| *it);
        let target = if group == 0 { format!("; target 3 {}", verdict(ratio >= 3.0)) } else { String::new() };
        println!("| {name} | {plaza:.0} | {sql:.0} | {ratio:.2} | {ratios:.1?}{target} | {best} |");
    }
    Ok(())
}

async fn best_baseline(rig: &Rig, requests: &Arc<[String]>) -> Result<(Process, String)> {
    let mut best = (0.0, "", NEWEST[0]);
    for (newest, connections) in NEWEST.into_iter().flat_map(|newest| ["2", "4", "8"].map(|count| (newest, count))) {
        let server = rig.baseline(&["plain-read", connections, &statement(newest.1)]).await?;
        let tried = rate(server.address, CONNECTIONS, requests, 200, EACH / 2).await?;
        eprintln!("  {tried:>7.0}/s  trying {}, {connections} connections", newest.0);
        best = if tried > best.0 { (tried, connections, newest) } else { best };
    }
    let (_, connections, (name, newest)) = best;
    Ok((
        rig.baseline(&["plain-read", connections, &statement(newest)]).await?,
        format!("{name}, {connections} connections"),
    ))
}
