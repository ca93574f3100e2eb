//! The guide: recall at 5 here, and the time to the first token in [`first_token`].

mod first_token;
mod questions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use plaza_assistant::embedding::Embedder;
use plaza_assistant::retrieval::{Filter, Retrieval, Ways};
use plaza_domain::NAMESPACE;
use plaza_domain::place::PlaceDetails;
use plaza_eventsourcing::Redis;
use plaza_eventsourcing::postgres::Database;
use plaza_projections::passages::Kind;
use plaza_projections::{ReadModels, Stores};
use plaza_search::Vocabulary;
use serde_json::{Value, json};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use self::questions::{Question, Review};
use crate::plaza::ALL_ROLES;
use crate::process::{Process, measure};
use crate::report::{median, mib, verdict};
use crate::rig::Rig;

const AT: usize = 5;
/// Plaza's default.
const FLOOR: f32 = 0.4;
const WAYS: [Ways; 3] = [Ways::Keywords, Ways::Vectors, Ways::Both];

#[derive(clap::Args)]
pub struct GuideOptions {
    /// For the guide: CrossWOZ's restaurants
    #[arg(long, value_name = "FILE")]
    restaurants: Option<PathBuf>,

    /// For the guide: ASAP's reviews
    #[arg(long, num_args = 1.., value_name = "FILE")]
    reviews: Vec<PathBuf>,

    /// For the guide: the folder of an embedding model, as from `plaza models fetch`
    #[arg(long, value_name = "FOLDER")]
    embedding_model: Option<PathBuf>,

    /// For the guide: chooses the names, dishes and streets that are asked for
    #[arg(long, default_value = "1")]
    question_seed: u64,
}

pub async fn run(rig: &Rig, options: &GuideOptions, rounds: u32) -> Result<()> {
    let needed = |path: &Option<PathBuf>| {
        anyhow::Ok(std::path::absolute(path.as_ref().context("name --restaurants and --embedding-model")?)?)
    };
    let restaurants = needed(&options.restaurants)?;
    let folder = needed(&options.embedding_model)?;
    let crowd = rig.crowd(1000).await?;
    let mut database = rig.reset().await?;
    let model = first_token::model().await?;
    let flags =
        [format!("--llm-url={model}"), "--llm-model=instant".into(), format!("--embedding-model={}", folder.display())];
    let node = rig.plaza_with(ALL_ROLES, &flags).await?;
    let started = Instant::now();
    measure(rig.cli(&["import", "places", &restaurants.to_string_lossy()]))?;
    let select = "SELECT aggregate_id::uuid, payload->'details' FROM events WHERE event_type = 'PlaceCreated' ORDER BY payload->>'source_id'";
    let places: Vec<(Uuid, Json<PlaceDetails>)> = sqlx::query_as(select).fetch_all(&mut database).await?;
    let places = Vec::from_iter(places.into_iter().map(|(id, Json(place))| (id, place)));
    let reviews = publish(&node, options, &crowd.admin_token, &crowd.tokens).await?;
    let vectors = embedded(&mut database, places.len() + 1 + reviews.len()).await?;
    let counts = [places.len(), reviews.len()];
    let secs = started.elapsed().as_secs();
    let peak = mib(node.peak_mib());
    println!("\n{counts:?} places and reviews have {vectors} vectors after {secs} s. The node took {peak} MiB.");
    first_token::measure(&node, &model, &crowd.tokens, rounds).await?;

    let pool = Database::new(&rig.urls().database, &NAMESPACE)?.pool(4);
    let site = rig.site().await?;
    let stores = Stores::new(pool.clone(), Redis::new(&rig.urls().redis, &site)?, site, None);
    let embedder = Embedder::local(&folder.to_string_lossy(), folder.clone());
    ensure!(embedder.is_ready().await?, "{} has no model", folder.display());
    let read_models = ReadModels::new(&stores);
    let vocabulary = read_models.synonyms().vocabulary(None).await;
    let retrieval = Retrieval::new(read_models.passages().clone(), pool, embedder, FLOOR);
    for wording in &questions::SETS {
        println!("\n{}:", wording.title);
        let questions =
            [questions::of_places(&places, wording, options.question_seed), questions::of_reviews(&reviews, wording)];
        recall(&retrieval, &vocabulary, questions.iter().flatten()).await?;
    }
    Ok(())
}

/// They name no place of their own, so all are given one whose name says nothing.
async fn publish(node: &Process, options: &GuideOptions, admin: &str, tokens: &[String]) -> Result<Vec<Review>> {
    let create = async |path, token: &str, body: Value| {
        let (status, answer) =
            node.call("POST", path, &format!("authorization: Bearer {token}\r\n"), &body.to_string()).await?;
        ensure!(status == 201, "{path}: {answer}");
        Ok(serde_json::from_value::<Uuid>(serde_json::from_str::<Value>(&answer)?["id"].take())?)
    };
    let place = create("/v1/places", admin, json!({"name": "Z", "category": "z"})).await?;
    let mut reviews = Vec::new();
    for file in &options.reviews {
        for row in csv::Reader::from_path(file)?.deserialize::<BTreeMap<String, String>>() {
            let row = row?;
            let token = &tokens[reviews.len() % tokens.len()];
            reviews.push((
                create("/v1/posts", token, json!({"body": row.get("reviewbody"), "place_id": place})).await?,
                row,
            ));
        }
    }
    ensure!(!reviews.is_empty(), "name --reviews");
    Ok(reviews)
}

async fn embedded(database: &mut PgConnection, items: usize) -> Result<i64> {
    for _ in 0..1800 {
        let (done, vectors): (i64, i64) =
            sqlx::query_as("SELECT count(DISTINCT id), count(*) FROM vectors WHERE kind <> 'knowledge'")
                .fetch_one(&mut *database)
                .await?;
        if done == items as i64 {
            return Ok(vectors);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    anyhow::bail!("not everything was embedded in half an hour")
}

/// The share of the first five that is right, or of all right answers if there are fewer.
async fn recall(
    retrieval: &Retrieval,
    vocabulary: &Vocabulary,
    questions: impl Iterator<Item = &Question>,
) -> Result<()> {
    let mut groups = BTreeMap::<&str, Vec<[f64; 3]>>::new();
    let mut times = [const { Vec::new() }; 3];
    for Question { group, kind, text, right, strictly } in questions.filter(|question| !question.strictly.is_empty()) {
        let mut found = Vec::new();
        for (ways, times) in WAYS.into_iter().zip(&mut times) {
            let started = Instant::now();
            let query = retrieval.query(*kind, text, ways).await;
            let query = if *kind == Kind::Place { query.with_synonyms(vocabulary) } else { query };
            found.push(retrieval.search(None, &query, Filter::default(), AT).await?);
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        for (group, right) in [(*group, right), ("All", right), ("All, with one name for each dish", strictly)] {
            let hits = |way: usize| found[way].iter().filter(|found| right.contains(&found.id)).count();
            groups.entry(group).or_default().push([0, 1, 2].map(|way| hits(way) as f64 / right.len().min(AT) as f64));
        }
    }
    let means =
        |shares: &[[f64; 3]]| [0, 1, 2].map(|way| shares.iter().map(|it| it[way]).sum::<f64>() / shares.len() as f64);
    println!("\n| Recall at {AT} | Questions | Keywords | Vectors | Both |\n|---|--:|--:|--:|--:|");
    for (group, shares) in &groups {
        println!("| {group} | {} | {} |", shares.len(), means(shares).map(|mean| format!("{mean:.3}")).join(" | "));
    }
    println!(
        "| Median ms | | {} |",
        times.map(|times| format!("{:.1}", median(times).unwrap_or_default())).join(" | ")
    );
    let [keywords, vectors, both] = means(&groups["All"]);
    println!(
        "\nAt least 0.85: {}. No lower than either alone: {}.",
        verdict(both >= 0.85),
        verdict(both >= keywords.max(vectors))
    );
    Ok(())
}
