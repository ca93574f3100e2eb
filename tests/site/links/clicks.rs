//! The ways of a click into the log.

use futures_util::{StreamExt, stream};
use plaza::settings::Role;
use serde_json::json;

use super::TARGET;
use crate::support::{Client, TestApp, eventually};

fn sent(app: &TestApp, to: &str) -> f64 {
    app.metric(&format!(r#"plaza_clicks_sent_total{{to="{to}"}}"#))
}

/// A few at a time: a node that has just started asks Postgres for each, and refuses those that wait too long.
async fn click(visitor: &Client, code: &str, times: usize) {
    let visitor = visitor.with("plaza-position", "");
    stream::iter(0..times).for_each_concurrent(4, async |_| assert_eq!(visitor.click(code).await, TARGET)).await;
}

async fn with_queue(app: &TestApp) -> async_nats::jetstream::Context {
    let nats = app.jetstream().await;
    eventually("a worker has made the queue", async || nats.get_stream("PLAZA_CLICKS").await.is_ok()).await;
    nats
}

#[tokio::test]
async fn clicks_travel_over_nats_in_batches_and_one_that_comes_twice_counts_once() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let worker = app.another_node(&[Role::Workers]).await;
    let link = app.admin.shorten("a", json!({})).await;
    let nats = with_queue(&app).await;
    app.settle().await;
    worker.stop().await;
    click(&app.anyone, "a", 50).await;
    eventually("they wait in NATS", async || sent(&app, "nats") == 50.0).await;
    let stream = nats.get_stream("PLAZA_CLICKS").await.unwrap();
    assert_eq!(stream.cached_info().config.max_bytes, 256 << 20);
    let batches = stream.cached_info().state.messages as i64;

    let first = stream.get_raw_message(1).await.unwrap().payload;
    for message in [first.clone(), "nonsense".into(), first] {
        nats.publish("plaza.clicks", message).await.unwrap().await.unwrap();
    }
    let _workers = [app.another_node(&[Role::Workers]).await, app.another_node(&[Role::Workers]).await];

    eventually("the queue is empty", async || stream.get_info().await.unwrap().state.messages == 0).await;
    assert_eq!((app.count("ClicksCounted").await, batches < 25), (batches, true));
    assert_eq!(app.admin.stats_of(&link, 50).await["clicks"], 50);
}

#[tokio::test]
async fn without_nats_they_go_to_the_log_and_without_postgres_too_they_wait_until_the_buffer_overflows() {
    let app = TestApp::with(&Role::ALL, &["--click-buffer=5"]).await;
    let a = app.admin.shorten("a", json!({})).await;
    let b = app.admin.shorten("b", json!({})).await;
    app.stack.nats.set_running(false);
    for code in ["a", "b"] {
        assert_eq!(app.anyone.click(code).await, TARGET);
        app.admin.stats_of(if code == "a" { &a } else { &b }, 1).await;
    }
    assert_eq!(sent(&app, "log"), 2.0);

    app.stack.postgres.set_running(false);
    let mut rounds = 0;
    let dropped = || app.metric("plaza_clicks_dropped_total") as u64;
    eventually("it overflows", async || {
        rounds += 1;
        _ = click(&app.anyone, "a", 1).await;
        _ = click(&app.anyone, "b", 1).await;
        dropped() > 0
    })
    .await;
    app.stack.postgres.set_running(true);

    eventually("each is counted or dropped", async || sent(&app, "log") as u64 + dropped() == 2 + 2 * rounds).await;
    let total = "SELECT sum(clicks)::bigint FROM click_totals";
    eventually("the rest are in the statistics", async || {
        sqlx::query_scalar::<_, i64>(total)
            .fetch_one(&app.database)
            .await
            .is_ok_and(|sum| sum as f64 == sent(&app, "log"))
    })
    .await;
    assert!(sent(&app, "log") > 3.0);
}

#[tokio::test]
async fn a_node_that_stops_loses_none_and_sampling_keeps_totals_exact() {
    let app = TestApp::with(&Role::ALL, &["--click-sample=0.25"]).await;
    let link = app.admin.shorten("a", json!({})).await;
    with_queue(&app).await;
    let other = app.another_node(&[Role::Queries]).await;
    click(&app.anyone.via(&other.public_url), "a", 400).await;

    other.stop().await;

    assert_eq!(sent(&app, "log") + sent(&app, "nats"), 400.0);
    let stats = app.admin.stats_of(&link, 400).await;
    assert_eq!(
        json!([stats["clicks"], stats["unique_visitors"], stats["devices"][0]["clicks"]]),
        json!([400, 1, stats["detailed_clicks"]])
    );
    assert!((40..170).contains(&stats["detailed_clicks"].as_u64().unwrap()), "{stats}");
}
