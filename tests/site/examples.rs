//! The example consumers.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::stream::assert_stream_equals_log;
use crate::support::{TestApp, busy_sale, eventually, python};

/// `cargo test` builds the examples beside the binary.
fn audit_trail() -> Command {
    Command::new(Path::new(env!("CARGO_BIN_EXE_plaza")).with_file_name("examples").join("audit_trail"))
}

fn sales_by_hour() -> Command {
    python("examples/sales_by_hour.py")
}

fn keeping(app: &TestApp, mut consumer: Command, file: &str) -> Command {
    consumer.arg(app.path(file)).env("PLAZA_NATS_URL", &app.stack.urls.nats);
    consumer
}

/// What it prints when it has read to the end, or else what it says.
async fn once(app: &TestApp, consumer: Command, file: &str) -> Result<Value, String> {
    let mut command = keeping(app, consumer, file);
    let output = tokio::task::spawn_blocking(move || command.arg("--once").output().unwrap()).await.unwrap();
    let printed = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success());
    printed.ok_or_else(|| String::from_utf8(output.stderr).unwrap())
}

async fn resumes_and_misses_nothing(app: &TestApp, consumer: fn() -> Command) -> Value {
    let sale = busy_sale(app).await;
    assert_stream_equals_log(app).await;
    let first = app.head().await;
    assert_eq!(once(app, consumer(), "kept").await.unwrap()["read"], first);

    let mut follower = keeping(app, consumer(), "kept").stdout(Stdio::null()).spawn().unwrap();
    let changed_at = || std::fs::metadata(app.path("kept")).unwrap().modified().unwrap();
    let before = changed_at();
    let free = app.voucher(json!({"price": 0, "currency": "CNY"})).await;
    eventually("it follows", async || app.admin.try_buy(&free).await.status == 201 && changed_at() > before).await;
    follower.kill().and(follower.wait()).unwrap();
    app.anyone.confirm(&app.admin.start_payment(&app.admin.buy(&sale).await).await).await;
    assert_stream_equals_log(app).await;

    let resumed = once(app, consumer(), "kept").await.unwrap();
    assert!(resumed["position"] == app.head().await && resumed["read"].as_i64().unwrap() <= app.head().await - first);
    resumed
}

async fn notices_a_gap_and_another_history(app: &TestApp, consumer: fn() -> Command) {
    app.jetstream().await.get_stream("PLAZA_EVENTS").await.unwrap().purge().sequence(3).await.unwrap();
    let said = once(app, consumer(), "new").await.unwrap_err();
    assert!(said.contains("missed"), "{said}");

    app.sql("UPDATE events SET commit_id = md5(commit_id::text)::uuid").await;
    assert_stream_equals_log(app).await;
    let said = once(app, consumer(), "kept").await.unwrap_err();
    assert!(said.contains("another history"), "{said}");
}

#[tokio::test]
async fn the_audit_trail_has_every_event_once_after_a_kill() {
    let app = TestApp::start().await;
    resumes_and_misses_nothing(&app, audit_trail).await;
    let trail = std::fs::read_to_string(app.path("kept")).unwrap();
    std::fs::write(app.path("kept"), &trail[..trail.len() - 9]).unwrap();

    assert_eq!(once(&app, audit_trail(), "kept").await.unwrap()["read"], 1);

    assert_eq!(std::fs::read_to_string(app.path("kept")).unwrap(), trail);
    let lines = trail.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let logged: Vec<String> = sqlx::query_scalar("SELECT metadata->>'actor' FROM events ORDER BY position")
        .fetch_all(&app.database)
        .await
        .unwrap();
    assert!(lines.map(|line| line["actor"].clone()).eq(logged));
    notices_a_gap_and_another_history(&app, audit_trail).await;
}

#[tokio::test]
async fn sales_by_hour_equal_the_logs_after_a_kill() {
    let app = TestApp::start().await;

    let sales = resumes_and_misses_nothing(&app, sales_by_hour).await;

    let by_hour = r#"SELECT json_agg(hours ORDER BY hour, currency) FROM (
        SELECT to_char(recorded_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:00:00"Z"') AS hour, payload->>'currency' AS currency,
               count(*) AS orders, sum((payload->>'amount')::bigint) AS amount
        FROM events WHERE event_type = 'OrderPaid' GROUP BY 1, 2) hours"#;
    assert_eq!(sales["hours"], sqlx::query_scalar::<_, Value>(by_hour).fetch_one(&app.database).await.unwrap());
    notices_a_gap_and_another_history(&app, sales_by_hour).await;
}
