//! The log out of one site, and into another.

use std::fs;

use serde_json::{Value, json};

use crate::process::plaza;
use crate::support::{Servers, TestApp, busy_sale, eventually, late_payment, open_tempdir};

async fn exported(app: &TestApp) -> String {
    String::from_utf8(app.cli(&["events", "export"]).await.stdout).unwrap()
}

#[tokio::test]
async fn a_round_trip_is_identical_can_be_repeated_and_continued_and_repeats_no_effect() {
    let app = TestApp::start().await;
    let copy = Servers::start().await;
    let sale = busy_sale(&app).await;
    let file = app.path("log.jsonl");
    let short = app.head().await;
    app.cli_json(&["events", "export", &file]).await;
    assert_eq!(
        copy.cli_json(&["events", "import", &file]).await,
        json!({"imported": short, "unchanged": 0, "dead_letters": 0})
    );
    for _ in 0..3 {
        app.users(1500).await;
    }
    app.cli_json(&["effects", "pause"]).await;
    let unrefunded = late_payment(&app, &sale).await;
    app.cli_json(&["events", "export", &file]).await;
    let long = app.head().await;

    let counts = [copy.cli_json(&["events", "import", &file]).await, copy.cli_json(&["events", "import", &file]).await];

    assert_eq!(counts[0], json!({"imported": long - short, "unchanged": short, "dead_letters": 1}));
    assert_eq!(counts[1], json!({"imported": 0, "unchanged": long, "dead_letters": 0}));
    app.node.caught_up().await.unwrap();
    for table in ["TABLE events", "TABLE claims", "TABLE orders"] {
        assert_eq!(copy.rows(table).await, app.rows(table).await, "{table}");
    }
    assert_eq!(copy.cli(&["events", "export"]).await.stdout, fs::read(&file).unwrap());
    copy.cli_json(&["verify"]).await;

    let copy = TestApp::on(copy).await;
    let later = late_payment(&copy, &sale).await;
    eventually("its own refunds are made", async || copy.admin.order(&later).await["refunded_amount"] == 500).await;
    assert_eq!(copy.admin.order(&unrefunded).await["refunded_amount"], 0);
    assert_eq!(
        copy.rows("SELECT aggregate_id FROM reactor_work WHERE due_at IS NULL").await,
        format!("({unrefunded})")
    );
    assert!(app.cli_json(&["effects", "resume"]).await["paused"] == false);
    app.settle().await;
    app.cli_json(&["events", "export", &file]).await;
    assert!(
        copy.cli_error(&["events", "import", &file]).await.contains(&format!("another event at position {}", long + 1))
    );
}

#[tokio::test]
async fn a_file_as_another_program_saved_it_gives_the_same_log_in_a_new_folder() {
    let app = TestApp::start().await;
    busy_sale(&app).await;
    let clean = exported(&app).await;
    let windows = format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n\r\n").trim_end());
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();

    for saved in [windows.into_bytes(), utf16] {
        let dir = open_tempdir();
        fs::write(dir.path().join("log"), saved).unwrap();
        let input = fs::File::open(dir.path().join("log")).unwrap();
        let imported = plaza(dir.path()).args(["events", "import", "-"]).stdin(input).output().unwrap();
        assert!(imported.status.success(), "{imported:?}");
        assert_eq!(plaza(dir.path()).args(["events", "export"]).output().unwrap().stdout, clean.as_bytes());
    }
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_line_and_cause_and_writes_nothing() {
    let app = TestApp::start().await;
    let copy = Servers::start().await;
    busy_sale(&app).await;
    let clean = exported(&app).await;
    let file = copy.path("log.jsonl");
    let lines: Vec<&str> = clean.lines().collect();
    let with = |field: &str, value: Value| {
        let mut fourth: Value = serde_json::from_str(lines[3]).unwrap();
        fourth[field] = value;
        clean.replace(lines[3], &fourth.to_string())
    };

    for (text, cause) in [
        (clean[..clean.len() - 20].to_owned(), &*format!("line {}: it ends inside an event", lines.len())),
        (clean.replace(&format!("{}\n", lines[2]), ""), "line 3: position 4 follows 2"),
        (lines[..3].join("\n"), "its last event is not the last of its commit"),
        (lines[1..].join("\n"), "it begins at position 2, but this log ends at 0"),
        (format!("[{}]", lines.join(",")), "line 1: it is not a JSON object"),
        (lines.concat(), "line 1: something follows the event"),
        ("x".repeat(2 << 20), "line 1: it is longer than 1 MiB"),
        (with("position", json!("4")), "line 4: position: invalid type"),
        (with("colour", json!(1)), "line 4: colour: unknown field"),
        (with("sequence", json!(2)), "at position 4: sequence 2 is not the next of stock"),
        (with("aggregate_id", json!("7")), "line 4: aggregate_id must be a UUID"),
        (with("event_type", json!("StockChanged")), "line 4: event_type is StockChanged"),
        (with("event_version", json!("2")), "line 4: cannot read StockOpened version 2"),
        (with("recorded_at", json!("2001-01-01T00:00:00Z")), "line 4: recorded_at is earlier"),
        (with("metadata", json!({"actor": "a\0"})), "line 4: metadata: text must not contain the character NUL"),
    ] {
        fs::write(&file, text).unwrap();
        let said = copy.cli_error(&["events", "import", &file]).await;
        assert!(said.contains(cause), "{cause}: {said}");
        assert_eq!(copy.rows("SELECT position FROM events UNION SELECT 0 FROM claims").await, "");
    }
}
