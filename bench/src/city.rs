//! A city of any size, made of the places in some files.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use sqlx::PgConnection;

use crate::plaza::ALL_ROLES;
use crate::process::{Process, measure};
use crate::report::mib;
use crate::rig::Rig;

const DISTRICTS: [&str; 12] = [
    "黄浦区",
    "徐汇区",
    "长宁区",
    "静安区",
    "普陀区",
    "虹口区",
    "杨浦区",
    "闵行区",
    "Leith",
    "Gorgie",
    "Newington",
    "Portobello",
];

/// The details of each place in these files.
pub async fn real_places(rig: &Rig, files: &[PathBuf]) -> Result<Vec<Value>> {
    let mut database = rig.reset().await?;
    for (source, file) in files.iter().enumerate() {
        let mut import = rig.cli(&["import", "places", "--source", &source.to_string()]);
        let output = import.arg(std::path::absolute(file)?).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let select =
        "SELECT payload->'details' FROM events WHERE event_type = 'PlaceCreated' ORDER BY payload->>'source_id'";
    Ok(sqlx::query_scalar(select).fetch_all(&mut database).await?)
}

pub fn is_chinese(c: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&c)
}

/// The real places, and then copies of them as branches, each named after a part of another's name or address.
pub fn grown(real: &[Value], size: usize) -> impl Iterator<Item = Value> + '_ {
    let texts = || real.iter().flat_map(|place| [&place["name"], &place["address"]]).filter_map(Value::as_str);
    let words: Vec<&str> = texts()
        .flat_map(str::split_whitespace)
        .filter(|word| word.len() > 2 && word.bytes().all(|it| it.is_ascii_alphabetic()))
        .collect();
    let chars: Vec<Vec<char>> = texts().map(|text| text.chars().collect()).collect();
    let runs: Vec<String> = chars
        .iter()
        .flat_map(|chars| chars.windows(3))
        .filter(|run| run.iter().all(|c| is_chinese(*c)))
        .map(String::from_iter)
        .collect();
    let mut random = StdRng::seed_from_u64(2027);
    real.iter().cycle().take(size).enumerate().map(move |(id, place)| {
        let name = place["name"].as_str().unwrap_or_default();
        let name = match runs.choose(&mut random).filter(|_| name.contains(is_chinese)) {
            _ if id < real.len() => name.to_owned(),
            Some(run) => format!("{name}({run}店)"),
            None => format!("{name} {}", words.choose(&mut random).unwrap_or(&"Two")),
        };
        json!({
            "id": id, "name": name, "other_names": place["other_names"], "category": place["category"],
            "district": DISTRICTS.choose(&mut random), "address": place["address"], "dishes": place["dishes"],
            "keywords": place["keywords"], "phone": place["phone"], "opening_hours": place["opening_hours"], "rating": place["rating"],
            "lat": 31.2 + random.random_range(-0.2..0.2) * random.random::<f64>(),
            "lon": 121.5 + random.random_range(-0.2..0.2) * random.random::<f64>(),
        })
    })
}

/// A node with every role, and these places imported and readable.
pub async fn site(rig: &Rig, places: impl Iterator<Item = Value>) -> Result<(Process, PgConnection)> {
    let mut file = BufWriter::new(std::fs::File::create(rig.path("city.jsonl"))?);
    let mut count = 0;
    for place in places {
        count += 1;
        writeln!(file, "{place}")?;
    }
    file.flush()?;
    let mut database = rig.reset().await?;
    let node = rig.plaza_for_readers(ALL_ROLES).await?;
    let started = std::time::Instant::now();
    let (_, peak) = measure(rig.cli(&["import", "places", "city.jsonl"]))?;
    let (head, created): (i64, i64) =
        sqlx::query_as("SELECT max(position), count(*) FILTER (WHERE event_type = 'PlaceCreated') FROM events")
            .fetch_one(&mut database)
            .await?;
    ensure!(created == count, "{created} of {count} places were imported");
    crate::plaza::caught_up(&node, head as u64).await.context("after the import")?;
    let secs = started.elapsed().as_secs_f64();
    let node_peak = mib(node.peak_mib());
    println!(
        "\n{count} places were imported and readable in {secs:.0} s; the command took {} MiB, the node {node_peak}.",
        mib(peak)
    );
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut database).await?;
    Ok((node, database))
}
