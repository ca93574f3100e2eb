//! The cache, judged by the statements that Postgres logs.

mod refill;

use futures_util::future::join_all;
use plaza::settings::Role;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use uuid::Uuid;

use crate::support::{TestApp, eventually, tally};

const READS_A_PLACE: &str = "JOIN places ON id = ANY";
const READS_THE_HEAD: &str = "ORDER BY position DESC LIMIT 1";

/// A node that answers queries, with no worker whose own statements would be counted.
async fn quiet_site() -> (TestApp, String) {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let place = app.place().await;
    app.cli_json(&["replay", "--all"]).await;
    app.sql("ALTER SYSTEM SET log_statement = 'all'").await;
    app.sql("SELECT pg_reload_conf()").await;
    until_filter_is_ready(&app, &app.node.public_url).await;
    (app, format!("/v1/places/{place}"))
}

pub async fn until_filter_is_ready(app: &TestApp, url: &str) {
    eventually("the Bloom filter is ready", async || {
        let before = reads(app, "bloom", "hit");
        app.anyone.via(url).get(&format!("/v1/places/{}", Uuid::now_v7())).await;
        reads(app, "bloom", "hit") > before
    })
    .await;
}

fn reads(app: &TestApp, layer: &str, result: &str) -> f64 {
    app.metric(&format!(r#"plaza_cache_reads_total{{cache="places",layer="{layer}",result="{result}"}}"#))
}

fn statements(app: &TestApp, with: &str) -> usize {
    std::fs::read_to_string(app.path("logs/postgres.log")).unwrap().matches(with).count()
}

#[tokio::test]
async fn a_thousand_readers_of_one_expired_place_cause_one_query_and_none_waits_for_it() {
    let (app, path) = quiet_site().await;
    let before = statements(&app, READS_A_PLACE);
    assert_eq!(tally(&join_all((0..200).map(|_| app.anyone.get(&path))).await), "200: 200");
    assert_eq!(statements(&app, READS_A_PLACE) - before, 1);
    let mut blocker = app.database.begin().await.unwrap();
    sqlx::raw_sql(r#"UPDATE places SET details = details || '{"name": "Mended"}'; LOCK places"#)
        .execute(&mut *blocker)
        .await
        .unwrap();

    let blocked_since = std::time::Instant::now();
    app.clock.advance(chrono::TimeDelta::seconds(361));
    for _ in 0..5 {
        let answers = join_all((0..200).map(|_| app.anyone.get(&path))).await;
        assert!(answers.iter().all(|answer| answer.body["name"] == "老街面馆"));
    }

    blocker.commit().await.unwrap();
    // On a slow machine the lock outlasts the query's five seconds, and it is sent again.
    let timeouts = blocked_since.elapsed().as_secs() as usize / 5;
    eventually("it is refreshed", async || app.anyone.read(&path).await["name"] == "Mended").await;
    let refreshes = statements(&app, READS_A_PLACE) - before - 1;
    assert!((1..=1 + timeouts).contains(&refreshes), "{refreshes}");
}

#[tokio::test]
async fn a_hundred_thousand_unknown_ids_over_two_hundred_connections_cause_under_two_thousand_queries() {
    let (app, _) = quiet_site().await;
    let caused = || statements(&app, READS_A_PLACE) + statements(&app, READS_THE_HEAD);
    let before = caused();
    let ask = |address| async move {
        let mut connection = BufReader::new(tokio::net::TcpStream::connect(address).await.unwrap());
        let mut answer = Vec::new();
        for _ in 0..500 {
            connection
                .write_all(format!("GET /v1/places/{} HTTP/1.1\r\nhost: test\r\n\r\n", Uuid::new_v4()).as_bytes())
                .await
                .unwrap();
            answer.clear();
            connection.read_until(b'}', &mut answer).await.unwrap();
            assert!(answer.starts_with(b"HTTP/1.1 404"));
        }
    };

    tokio::task::JoinSet::from_iter((0..200).map(|_| ask(app.node.address))).join_all().await;

    assert!((500..2000).contains(&(caused() - before)), "{}", caused() - before);
    assert!(reads(&app, "bloom", "hit") > 99_000.0);
}

#[tokio::test]
async fn a_new_node_fills_its_memory_from_redis_and_a_miss_is_cached_too() {
    let (app, path) = quiet_site().await;
    let closed = format!("/v1/places/{}", app.place().await);
    app.admin.delete(&closed).await.expect(204);
    let worker = app.another_node(&[Role::Workers]).await;
    app.settle().await;
    worker.stop().await;
    let read_both =
        async |url: &str| [app.anyone.via(url).get(&path).await.status, app.anyone.via(url).get(&closed).await.status];
    assert_eq!(read_both(&app.node.public_url).await, [200, 404]);
    let other = app.another_node(&[Role::Queries]).await;
    until_filter_is_ready(&app, &other.public_url).await;
    let counts = || [reads(&app, "memory", "hit"), reads(&app, "redis", "hit"), statements(&app, READS_A_PLACE) as f64];
    let before = counts();

    for _ in 0..3 {
        assert_eq!(read_both(&other.public_url).await, [200, 404]);
    }

    assert_eq!(counts(), [before[0] + 4.0, before[1] + 2.0, before[2]]);
    assert_eq!(reads(&app, "postgres", "hit"), 1.0);
}

#[tokio::test]
async fn an_edit_reaches_every_node_by_itself_and_at_once_with_its_position() {
    let app = TestApp::start().await;
    let path = format!("/v1/places/{}", app.place().await);
    let other = app.another_node(&[Role::Queries]).await;
    let readers = [app.anyone.clone(), app.anyone.via(&other.public_url)];

    for round in 0..20 {
        app.stack.nats.set_running(round < 15);
        let name = json!(format!("Name {round}"));
        app.admin.patch(&path, json!({ "name": name })).await.expect(200);
        let [first, second] = [&readers[round % 2], &readers[1 - round % 2]];
        assert_eq!(first.read(&path).await["name"], name);
        eventually("the other has it", async || second.with("plaza-position", "").read(&path).await["name"] == name)
            .await;
    }
}

#[tokio::test]
async fn lifetimes_differ_and_without_postgres_what_is_cached_is_served_even_past_them() {
    let app = TestApp::start().await;
    app.places((0..40).map(|id| json!({"id": id, "name": "Stall"}))).await;
    until_filter_is_ready(&app, &app.node.public_url).await;
    let paths: Vec<_> = app
        .anyone
        .list("/v1/places", 100)
        .await
        .iter()
        .map(|it| format!("/v1/places/{}", it["id"].as_str().unwrap()))
        .collect();
    join_all(paths[1..].iter().map(|path| app.anyone.read(path))).await;
    let keys = async || app.redis::<Vec<String>>(&["KEYS", "*:cache:places:*"]).await;
    eventually("they are in Redis", async || keys().await.len() >= 39).await;
    let mut lifetimes = join_all(keys().await.iter().map(async |key| app.redis::<i64>(&["TTL", key]).await)).await;
    lifetimes.sort();
    assert!(lifetimes[lifetimes.len() - 1] <= 360 && lifetimes[35] - lifetimes[3] > 40, "{lifetimes:?}");

    app.stack.postgres.set_running(false);
    app.clock.advance(chrono::TimeDelta::seconds(1000));

    for _ in 0..2 {
        assert_eq!(
            tally(&join_all(paths.iter().map(|path| app.anyone.get(path))).await),
            "200: 39, 503 unavailable: 1"
        );
    }
}

#[tokio::test]
async fn what_was_cached_from_a_damaged_read_model_goes_with_its_repair() {
    let (app, path) = quiet_site().await;
    app.sql("DELETE FROM places").await;
    assert_eq!(app.anyone.get(&path).await.status, 404);

    app.cli_json(&["verify", "--repair"]).await;

    eventually("it is found", async || app.anyone.get(&path).await.status == 200).await;
}
