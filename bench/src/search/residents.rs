//! Precision on queries as residents type them.
//!
//! A line of `residents.tsv` has a kind, a query, and a rule for its right answers. A rule is conditions joined by `&`,
//! each of alternatives joined by `|`, each `field=value` or `field~part`. The queries and rules are model-labelled. Odd
//! lines are for tuning, and even lines are held out.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::load::Connection;
use crate::process::Process;

const AT: usize = 10;

pub struct Query {
    kind: &'static str,
    pub typed: &'static str,
    rule: &'static str,
    is_held_out: bool,
}

pub fn queries() -> Vec<Query> {
    let lines = include_str!("residents.tsv").lines().zip(1..);
    let query = |(line, number): (&'static str, u32)| {
        let mut fields = line.split('\t');
        Some(Query { kind: fields.next()?, typed: fields.next()?, rule: fields.next()?, is_held_out: number % 2 == 0 })
    };
    lines.filter_map(query).collect()
}

/// Returns the real places as a file's rows. A row's id is its index.
pub fn rows(real: &[Value]) -> impl Iterator<Item = Value> {
    real.iter().enumerate().map(|(id, place)| {
        let mut row = json!({"id": id, "lat": place["point"]["lat"], "lon": place["point"]["lon"]});
        for field in
            ["name", "other_names", "category", "district", "address", "dishes", "keywords", "opening_hours", "rating"]
        {
            row[field] = place[field].clone();
        }
        row
    })
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}

impl Query {
    fn is_answered_by(&self, place: &Value) -> bool {
        let holds = |test: &str| {
            let Some((field, value)) = test.split_once(['=', '~']) else { return false };
            let fields: &[&str] = match field {
                "names" => &["name", "other_names"],
                "keyword" => &["keywords"],
                "dish" => &["dishes"],
                "hours" => &["opening_hours"],
                _ => &[field],
            };
            let is_equality = test.as_bytes()[field.len()] == b'=';
            let value = value.to_lowercase();
            let mut own = fields.iter().flat_map(|field| texts(&place[field])).map(str::to_lowercase);
            own.any(|own| if is_equality { own == value } else { own.contains(&value) })
        };
        self.rule.split(" & ").all(|condition| condition.split(" | ").any(holds))
    }
}

/// For each query, the right answers among the first ten hits, as a share of ten, or of all right answers if there are
/// fewer. `rows` has the number of each hit's row, by the hit's id.
pub async fn precision(
    server: &Process,
    requests: &[String],
    real: &[Value],
    rows: &HashMap<String, usize>,
) -> Result<Vec<f64>> {
    let mut connection = Connection::open(server.address).await?;
    let mut shares = Vec::new();
    for (request, query) in requests.iter().zip(queries()) {
        let answer: Value = serde_json::from_slice(connection.exchange(request.as_bytes()).await?.body)?;
        let hits = [&answer["items"], &answer["hits"]].into_iter().filter_map(Value::as_array).flatten().take(AT);
        let numbers = hits.filter_map(|hit| {
            hit["id"].as_u64().map(|it| it as usize).or_else(|| rows.get(hit["id"].as_str()?).copied())
        });
        let found = numbers.filter(|number| query.is_answered_by(&real[*number])).count();
        let right = real.iter().filter(|place| query.is_answered_by(place)).take(AT).count();
        anyhow::ensure!(
            right > 0,
            "{} has no right answer; name all the files that docs/benchmarks.md lists",
            query.typed
        );
        shares.push(found as f64 / right as f64);
    }
    Ok(shares)
}

/// Prints the means of Plaza's and Meilisearch's shares. Returns Plaza's mean on the held-out half.
pub fn report(ours: &[f64], theirs: &[f64]) -> f64 {
    let queries = queries();
    let mean = |shares: &[f64], kind: Option<&str>, is_held_out: bool| {
        let is_counted = |query: &Query| query.is_held_out == is_held_out && kind.is_none_or(|kind| kind == query.kind);
        let own =
            Vec::from_iter(shares.iter().zip(&queries).filter(|(_, query)| is_counted(query)).map(|(share, _)| share));
        own.iter().copied().sum::<f64>() / own.len() as f64
    };
    let mut kinds = Vec::from_iter(queries.iter().map(|query| Some(query.kind)).chain([None]));
    kinds.dedup();
    println!(
        "\n| Precision at {AT} | Plaza, tuning half | Plaza, held out | Meilisearch, held out |\n|---|--:|--:|--:|"
    );
    for kind in kinds {
        let means = [(ours, false), (ours, true), (theirs, true)]
            .map(|(shares, half)| format!("{:.3}", mean(shares, kind, half)));
        println!("| {} | {} |", kind.unwrap_or("All"), means.join(" | "));
    }
    // The held-out half's misses are not shown, so that nobody tunes on them.
    let missed = ours.iter().zip(&queries).filter(|(share, query)| **share < 1.0 && !query.is_held_out);
    println!(
        "\nMissed in the tuning half: {:?}",
        Vec::from_iter(missed.map(|(share, query)| format!("{} {share:.1}", query.typed)))
    );
    mean(ours, None, true)
}
