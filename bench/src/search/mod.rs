//! Search with facets against Meilisearch: how fast, and how much it finds.

mod meilisearch;
mod questions;
mod residents;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;

use self::questions::{KINDS, Question};
use crate::city;
use crate::load::{Connection, get, rate};
use crate::process::Process;
use crate::report::{median, verdict};
use crate::rig::Rig;

const EACH: Duration = Duration::from_secs(8);
const CONNECTIONS: usize = 16;
const PAGE: usize = 20;

#[derive(Args)]
#[group(id = "search")]
pub struct Options {
    /// Files of real places, in any format that Plaza imports, from which the search's cities are grown
    #[arg(long, value_name = "FILE", num_args = 1..)]
    places: Vec<PathBuf>,

    /// The sizes of those cities. 0 measures only the precision
    #[arg(long, value_delimiter = ',', default_value = "100000,1000000")]
    sizes: Vec<usize>,

    #[arg(long, default_value = "meilisearch", value_name = "PROGRAM")]
    meilisearch: PathBuf,
}

pub async fn run(rig: &Rig, options: &Options, rounds: u32) -> Result<()> {
    ensure!(!options.places.is_empty(), "the search benchmark needs files of real places; name them with --places");
    rig.crowd(1).await?;
    let real = city::real_places(rig, &options.places).await?;
    let questions = questions::from_names(&real.iter().filter_map(|place| place["name"].as_str()).collect::<Vec<_>>());
    let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let requests: [Arc<[String]>; 2] = [
        questions.iter().map(|it| get(format_args!("/v1/search?q={}", encoded(&it.typed)))).collect(),
        questions.iter().map(|it| meilisearch::request(&it.typed)).collect(),
    ];
    let typed = Vec::from_iter(residents::queries().into_iter().map(|it| it.typed));
    let of_residents: [Arc<[String]>; 2] = [
        typed.iter().map(|it| get(format_args!("/v1/search?q={}", encoded(it)))).collect(),
        typed.iter().map(|it| meilisearch::request(it)).collect(),
    ];
    println!("\n{} real places, {} queries from names and {} of residents.", real.len(), questions.len(), typed.len());
    precision(rig, options, &real, &of_residents).await?;
    for &size in options.sizes.iter().filter(|size| **size > 0) {
        let (node, _database) = city::site(rig, city::grown(&real, size)).await?;
        let servers = [node, meilisearch::start(rig, &options.meilisearch, city::grown(&real, size)).await?];
        let names: Vec<String> =
            city::grown(&real, size).map(|place| place["name"].as_str().unwrap_or_default().to_lowercase()).collect();
        let right: Vec<usize> =
            questions.iter().map(|it| names.iter().filter(|name| it.is_answered_by(name)).take(PAGE).count()).collect();
        let [ours, theirs] = [
            recall(&servers[0], &requests[0], &questions, &right).await?,
            recall(&servers[1], &requests[1], &questions, &right).await?,
        ];

        println!("\n| {size} places | Plaza | Meilisearch |\n|---|--:|--:|");
        for (kind, name) in KINDS.iter().map(Some).chain([None]).enumerate() {
            let mean = |shares: &[f64]| {
                let own: Vec<f64> = shares
                    .iter()
                    .zip(&questions)
                    .filter(|(_, it)| name.is_none() || it.kind == kind)
                    .map(|(share, _)| *share)
                    .collect();
                own.iter().sum::<f64>() / own.len() as f64
            };
            println!("| {} | {:.3} | {:.3} |", name.unwrap_or(&"Found, of all"), mean(&ours), mean(&theirs));
        }
        let nearby = (0..1000)
            .map(|step| {
                get(format_args!(
                    "/v1/places?lat={}&lon={}",
                    31.1 + f64::from(step % 40) / 200.0,
                    121.4 + f64::from(step / 40) / 125.0
                ))
            })
            .collect();
        let mut measured = Vec::new();
        for _ in 0..rounds {
            let mut round = Vec::new();
            for (server, requests) in
                servers.iter().zip(&requests).chain([(&servers[0], &nearby)]).chain(servers.iter().zip(&of_residents))
            {
                round.push(rate(server.address, CONNECTIONS, requests, 200, EACH).await?);
            }
            measured.push(round);
        }
        let of = |figure: &dyn Fn(&Vec<f64>) -> f64| median(measured.iter().map(figure).collect()).unwrap_or_default();
        let ratio = of(&|it| it[0] / it[1]);
        let by_round = Vec::from_iter(measured.iter().map(|it| it[0] / it[1]));
        println!("| Queries a second | {:.0} | {:.0} |", of(&|it| it[0]), of(&|it| it[1]));
        println!("Ratio {ratio:.1}, by round {by_round:.1?}. 3 times: {}", verdict(ratio >= 3.0));
        let ratio = of(&|it| it[3] / it[4]);
        println!("| Residents' queries a second | {:.0} | {:.0} |", of(&|it| it[3]), of(&|it| it[4]));
        println!("Ratio {ratio:.1}. 3 times: {}", verdict(ratio >= 3.0));
        println!("Finds at least as much: {}", verdict(ours.iter().sum::<f64>() >= theirs.iter().sum()));
        println!(
            "Pages of the nearest places: {:.0} a second, {:.2} of Plaza's searches",
            of(&|it| it[2]),
            of(&|it| it[2] / it[0])
        );
    }
    Ok(())
}

/// Asks the residents' queries of the real places alone.
async fn precision(rig: &Rig, options: &Options, real: &[Value], requests: &[Arc<[String]>; 2]) -> Result<()> {
    let (node, mut database) = city::site(rig, residents::rows(real)).await?;
    let other = meilisearch::start(rig, &options.meilisearch, residents::rows(real)).await?;
    let select = "SELECT aggregate_id, (payload->>'source_id')::integer FROM events WHERE event_type = 'PlaceCreated'";
    let rows: Vec<(String, i32)> = sqlx::query_as(select).fetch_all(&mut database).await?;
    let rows = rows.into_iter().map(|(id, number)| (id, number as usize)).collect();
    let ours = residents::precision(&node, &requests[0], real, &rows).await?;
    let held_out = residents::report(&ours, &residents::precision(&other, &requests[1], real, &rows).await?);
    println!("At least 0.9 on the held-out half: {}", verdict(held_out >= 0.9));
    Ok(())
}

/// For each question, the right answers on the first page, as a share of those that it could hold.
async fn recall(server: &Process, requests: &[String], questions: &[Question], right: &[usize]) -> Result<Vec<f64>> {
    let mut connection = Connection::open(server.address).await?;
    let mut shares = Vec::new();
    for ((request, question), right) in requests.iter().zip(questions).zip(right) {
        let answer: Value = serde_json::from_slice(connection.exchange(request.as_bytes()).await?.body)?;
        let has_facets = answer["facets"].is_object() || answer["facetDistribution"].is_object();
        ensure!(has_facets, "{}: {answer}", question.typed);
        let hits = [&answer["items"], &answer["hits"]].into_iter().filter_map(Value::as_array).flatten();
        let found = hits
            .filter(|hit| question.is_answered_by(&hit["name"].as_str().unwrap_or_default().to_lowercase()))
            .count();
        shares.push(found as f64 / (*right).max(1) as f64);
    }
    Ok(shares)
}
