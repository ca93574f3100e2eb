//! Vectors. `scripts/test-vectors.sh` runs these again on a Postgres that has pgvector, and with a real model.

use axum::Json;
use axum::http::StatusCode;
use plaza::settings::Role;
use plaza_assistant::embedding::Embedder;
use plaza_stand_ins::openai;
use serde_json::{Value, json};

use crate::support::{Endpoint, TestApp, eventually};

/// A text's vector says which of these it speaks of.
const MEANINGS: [&[&str]; 3] = [&["refund", "money back", "退款"], &["noodle", "面"], &["loud", "吵"]];

fn meaning(text: &str) -> Vec<f32> {
    let known = MEANINGS.map(|words| f32::from(words.iter().any(|word| text.to_lowercase().contains(word))));
    // What speaks of none of them is like nothing else.
    let other = text.bytes().map(usize::from).sum::<usize>() % 61;
    known.into_iter().chain((0..61).map(|index| f32::from(index == other && known == [0.0; 3]))).collect()
}

async fn with_embeddings() -> (TestApp, Endpoint) {
    let endpoint = Endpoint::start().await;
    endpoint.answer(|call| match call.body.contains("filtered") {
        true => Some(Err(StatusCode::BAD_REQUEST)),
        false => Some(Ok(Json(openai::embeddings(&call.json(), meaning)))),
    });
    let flags =
        [&format!("--embedding-url={}/v1", endpoint.url), "--embedding-model=meanings", "--rate-limit-scale=1000"];
    let app = TestApp::with(&Role::ALL, &flags).await;
    app.hide_help().await;
    (app, endpoint)
}

async fn until_found(app: &TestApp, tool: &str, arguments: Value, ids: Value) {
    eventually(&format!("{arguments} finds {ids}"), async || {
        app.anyone.finds(tool, arguments.clone(), "id").await == ids
    })
    .await;
}

#[tokio::test]
async fn meaning_and_exact_terms_are_both_found_and_keywords_serve_when_the_endpoint_fails() {
    let (app, endpoint) = with_embeddings().await;
    let filler = "Nothing of note is in this paragraph at all.\n\n".repeat(40);
    let place = app.place().await;
    app.teach("First", "The endpoint has this filtered out.").await;
    let refunds = app.teach("规则", &format!("{filler}未使用的代金券可以退款。\n\n{filler}")).await;
    let pass = app.teach("Membership", "ZetaPass is 9 a month.").await;

    until_found(&app, "search_knowledge", json!({"query": "Can I have my money back?"}), json!([refunds])).await;
    until_found(&app, "search_places", json!({"query": "noodles"}), json!([place])).await;

    let finds = async |query: &str, limit: u32| {
        app.anyone.finds("search_knowledge", json!({"query": query, "limit": limit}), "id").await
    };
    let chunk = app.anyone.finds("search_knowledge", json!({"query": "money back"}), "text").await[0].to_string();
    assert!(chunk.contains("可以退款") && chunk.len() < 600, "{chunk}");
    assert_eq!([finds("money back with ZetaPass", 1).await, finds("loud", 5).await], [json!([pass]), json!([])]);
    assert_eq!(app.anyone.finds("search_places", json!({"query": "noodles", "min_rating": 4}), "id").await, json!([]));
    let has_pgvector = std::env::var_os("PLAZA_TEST_PGVECTOR").is_some();
    let indexes = "SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%hnsw%'";
    eventually("pgvector is used if it is there", async || {
        app.number(indexes).await == if has_pgvector { 2 } else { 0 }
    })
    .await;
    assert_eq!(finds("money back", 5).await, json!([refunds]));
    endpoint.answer(|_| Some(StatusCode::INTERNAL_SERVER_ERROR));
    assert_eq!([finds("ZetaPass", 5).await, finds("money back", 5).await], [json!([pass]), json!([])]);
}

#[tokio::test]
async fn nothing_is_embedded_twice_and_vectors_go_with_their_text_and_their_author() {
    let (app, endpoint) = with_embeddings().await;
    let author = app.user().await;
    let place = app.place().await;
    let other_place = app.place().await;
    let review = async |place: &str, body| {
        author.post("/v1/posts", json!({"body": body, "place_id": place, "rating": 2})).await.id()
    };
    let loud = review(&place, "太吵了").await;
    let deleted = review(&other_place, "很吵").await;
    author.ask("I like quiet rooms").await;
    let owned = format!("SELECT count(*) FROM vectors WHERE owner_id = '{}'", author.id);
    eventually("all is embedded", async || {
        app.number(&owned).await == 3 && app.number("SELECT count(*) FROM vectors").await == 5
    })
    .await;
    until_found(&app, "search_reviews", json!({"query": "loud", "place": place}), json!([loud])).await;
    let embedded = || {
        Vec::from_iter(
            endpoint
                .calls()
                .iter()
                .map(|call| call.json()["input"].to_string())
                .filter(|input| !input.contains("loud")),
        )
    };
    let before = embedded();

    app.cli_json(&["replay", "--all"]).await;
    author.delete_post(&deleted).await.expect(204);

    eventually("the deleted review's vector is gone", async || app.number(&owned).await == 2).await;
    until_found(&app, "search_reviews", json!({"query": "loud"}), json!([loud])).await;
    assert_eq!(embedded(), before);
    author.delete("/v1/me").await.expect(204);
    assert_eq!(
        (app.number(&owned).await, app.anyone.finds("search_reviews", json!({"query": "loud"}), "id").await),
        (0, json!([]))
    );
}

/// The cosines are those that sentence-transformers' own documentation gives for this model.
#[tokio::test]
#[ignore = "it downloads 90 MB; scripts/test-vectors.sh runs it"]
async fn a_fetched_model_is_taken_up_by_a_running_node_and_agrees_with_its_reference() {
    let name = "sentence-transformers/all-MiniLM-L6-v2";
    let flag = format!("--embedding-model={name}");
    let app = TestApp::with(&Role::ALL, &[&flag]).await;
    app.hide_help().await;
    let rules = app.teach("Refunds", "In a day.").await;
    assert_eq!(app.anyone.finds("search_knowledge", json!({"query": "refund"}), "id").await, json!([rules]));

    let fetched = app.cli_json(&["models", "fetch", &flag]).await;

    // Unoptimised, the model is slower than a query may be.
    let embedded = "SELECT count(*) FROM vectors WHERE cardinality(vector) = 384";
    eventually("the document is embedded", async || app.number(embedded).await == 1).await;
    let model = Embedder::local(name, fetched["folder"].as_str().unwrap().into());
    assert!(model.is_ready().await.unwrap());
    let vectors = model
        .passages(&["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."])
        .await
        .unwrap();
    let cosine =
        |(left, right): (usize, usize)| vectors[left].iter().zip(&vectors[right]).map(|(a, b)| a * b).sum::<f32>();
    assert_eq!([(0, 1), (0, 2), (1, 2)].map(|pair| format!("{:.3}", cosine(pair))), ["0.666", "0.105", "0.141"]);
}
