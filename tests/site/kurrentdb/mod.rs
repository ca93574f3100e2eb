//! To and from KurrentDB, through its official client and against a stand-in for its server.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{Servers, TestApp, busy_sale, python};

/// It ends when this is dropped, which closes its input.
struct StandIn(#[allow(dead_code)] Child, String);

fn stand_in(fail_at: u32) -> StandIn {
    let mut metadata = Command::new(env!("CARGO"));
    let metadata = metadata.args(["metadata", "--format-version=1", "--all-features", "--locked"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let client =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "kurrentdb").unwrap();
    let mut command = python("tests/site/kurrentdb/stand_in.py");
    command.arg(Path::new(client["manifest_path"].as_str().unwrap()).with_file_name("protos"));
    command.args(["--fail-at", &fail_at.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    StandIn(child, format!("--kurrentdb=kurrentdb://127.0.0.1:{port}?tls=false&gossipTimeout=30000"))
}

#[tokio::test]
async fn an_interrupted_export_goes_on_and_the_round_trip_is_identical() {
    // The third append is a voucher's, whose stock follows in the same commit.
    let StandIn(_server, url) = &stand_in(3);
    let app = TestApp::start().await;
    let copy = Servers::start().await;
    busy_sale(&app).await;
    let export = async || app.cli_json(&["events", "export", url]).await["exported"].as_i64().unwrap();
    let import = async || copy.cli_json(&["events", "import", url]).await["imported"].as_i64().unwrap();

    let said = app.cli_error(&["events", "export", url]).await;
    assert!(said.contains("at position 3, in voucher-"), "{said}");
    assert_eq!(import().await, 2, "half a commit is not imported");
    assert_eq!(export().await, app.head().await - 3);
    app.sql(
        r#"INSERT INTO events
           SELECT 'account', aggregate_id, 1 + number, 'AccountProfileChanged', '1', '{"type": "AccountProfileChanged"}',
                  metadata, (SELECT max(position) FROM events) + number, md5((number / 70)::text)::uuid, now()
           FROM events, generate_series(1, 4500) number WHERE position = 1"#,
    )
    .await;
    assert_eq!([export().await, export().await], [4500, 0]);
    assert_eq!([import().await, import().await], [app.head().await - 2, 0]);

    assert_eq!(copy.rows("TABLE events").await, app.rows("TABLE events").await);
    copy.cli_json(&["verify"]).await;
    app.sql("UPDATE events SET commit_id = gen_random_uuid()").await;
    assert!(app.cli_error(&["events", "export", url]).await.contains("it holds another history"));
}
