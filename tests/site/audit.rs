//! Reading the log, and how far its consumers have come.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, eventually};

async fn lines(app: &TestApp, arguments: &[&str]) -> Vec<Value> {
    let output = app.cli(&[&["events"], arguments, &["--json"]].concat()).await;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

async fn kinds(app: &TestApp, arguments: &[&str]) -> String {
    lines(app, arguments).await.iter().filter_map(|line| line["event_type"].as_str()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn tail_finds_the_last_matching_events_however_far_back_they_are() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(2).await;
    let buyer = app.user().await;
    let bought = buyer.try_buy(&sale).await;
    let request = bought.header("x-request-id").to_owned();
    let position = bought.position();
    for _ in 0..3 {
        app.users(1500).await;
    }
    app.advance_clock_and_settle(900).await;

    assert_eq!(kinds(&app, &["tail", "-n", "3"]).await, "AccountOpened OrderExpired StockReleased");
    assert_eq!(kinds(&app, &["tail", "-n", "2", "--aggregate", "Stock"]).await, "StockReserved StockReleased");
    assert_eq!(kinds(&app, &["tail", "--id", &bought.id()]).await, "OrderPlaced OrderExpired");
    assert_eq!(kinds(&app, &["tail", "--request", &request]).await, "StockReserved OrderPlaced");
    assert_eq!(kinds(&app, &["tail", "--actor", &buyer.id, "--event", "orderplaced"]).await, "OrderPlaced");
    assert_eq!(kinds(&app, &["tail", "--actor", "reactor"]).await, "OrderExpired StockReleased");
    assert_eq!(lines(&app, &["tail", "--after", &position.to_string()]).await.len(), 4502);
    assert_eq!(kinds(&app, &["tail", "-n", "0"]).await, "");
}

#[tokio::test]
async fn tail_follows_new_events_and_ends_quietly_with_its_reader() {
    let app = TestApp::start().await;
    let mut command = crate::process::plaza(app.dir.path());
    let mut tail = command.args(["events", "tail", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(tail.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(printed.next().unwrap().contains("AccountOpened by operator"));

    let place = app.place().await;
    assert!(printed.next().unwrap().contains(&format!("place {place} PlaceCreated by user:{}", app.admin.id)));

    drop(printed);
    app.place().await;
    assert!(tail.wait().unwrap().success());
}

#[tokio::test]
async fn an_aggregate_is_shown_as_of_any_position_or_time() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(2).await;
    let buyer = app.user().await;
    let bought = buyer.try_buy(&sale).await;
    let position = bought.position();
    let order = bought.id();
    // The two events' times must differ.
    app.sql("SELECT pg_sleep(0.005)").await;
    buyer.cancel(&order).await.expect(200);
    let path = format!("/v1/admin/streams/order/{order}");

    let events = app.admin.list(&path, 1).await;
    let placed_at = events[0]["recorded_at"].as_str().unwrap().replace('Z', "+00:00");
    for (at, status, count) in [("", "cancelled", 2), (&position.to_string(), "pending", 1), (&placed_at, "pending", 1)]
    {
        let shown = app.admin.read(&format!("{path}?at={at}")).await;
        assert_eq!(
            (&shown["state"]["placed"]["status"], &shown["items"]),
            (&json!(status), &json!(events[..count])),
            "{at}"
        );
    }

    assert_eq!(events[1]["metadata"]["actor"], format!("user:{}", buyer.id));
    let shown = lines(&app, &["show", "stock", &sale, "--at", &placed_at]).await;
    assert_eq!((shown.len(), &shown[2]["state"]["taken"], &shown[2]["position"]), (3, &json!(1), &json!(position)));
    assert_eq!(app.admin.get(&format!("{path}?at=1")).await.outcome(), "404 not_found");
    assert_eq!(app.admin.get(&format!("{path}?at=yesterday")).await.outcome(), "422 invalid");
    assert_eq!(app.admin.get(&format!("/v1/admin/streams/%00/{order}")).await.outcome(), "422 invalid");
}

#[tokio::test]
async fn an_export_has_every_column_of_every_event_and_a_failed_one_leaves_the_old_file() {
    let app = TestApp::start().await;
    app.admin.buy(&app.flash_sale(1).await).await;
    app.users(2000).await;
    let file = app.dir.path().join("log.jsonl");

    assert_eq!(app.cli_json(&["events", "export", "log.jsonl"]).await["exported"], app.head().await);

    let exported = std::fs::read_to_string(&file).unwrap();
    let same_rows =
        "SELECT count(*) FROM unnest($1::text[]) line, json_populate_record(NULL::events, line::json) exported
                     JOIN events USING (position) WHERE exported::text = events::text";
    let same_rows = sqlx::query_scalar::<_, i64>(same_rows).bind(exported.lines().collect::<Vec<_>>());
    assert_eq!(same_rows.fetch_one(&app.database).await.unwrap(), app.head().await);
    assert_eq!(app.cli(&["events", "export"]).await.stdout, exported.as_bytes());

    app.sql("DELETE FROM events WHERE position = 3").await;
    let failure = String::from_utf8(app.cli(&["events", "export", "log.jsonl"]).await.stderr).unwrap();
    assert!(failure.contains("no event at position 3"), "{failure}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), exported);
}

#[tokio::test]
async fn status_shows_lag_a_missing_worker_and_a_store_that_is_away() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let sale = app.flash_sale(1).await;
    let worker = app.another_node(&[Role::Workers]).await;
    app.settle().await;
    eventually("a reactor has caught up", async || app.cli_json(&["status"]).await["reactors"][0]["lag"] == 0).await;
    assert_eq!(app.cli_json(&["status"]).await["has_worker"], true);

    worker.stop().await;
    app.admin.buy(&sale).await;
    app.stack.redis.set_running(false);

    let status = app.cli_json(&["status"]).await;
    let listed = app.admin.read("/v1/admin/projections").await["items"].clone();
    assert_eq!((&status["has_worker"], &status["head"]), (&json!(false), &json!(app.head().await)));
    for projections in [&status["projections"], &listed] {
        let rows = projections
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["node"].is_null())
            .map(|row| json!([row["name"], row["lag"], row["error"].is_string()]));
        assert_eq!(
            json!(rows.collect::<Vec<_>>()),
            json!([
                ["places", 2, false],
                ["vouchers", 2, false],
                ["voucher_pages", null, true],
                ["orders", 2, false],
                ["settlement", 2, false],
                ["nearby", null, true],
                ["challenges", 2, false],
                ["scores", 2, false],
                ["leaderboards", null, true],
                ["notifications", 2, false],
                ["posts", 2, false],
                ["follows", null, true],
                ["links", 2, false],
                ["clicks", 2, false],
                ["chats", 2, false],
                ["knowledge", 2, false],
                ["place_profiles", 2, false],
                ["place_reviews", 2, false],
                ["synonyms", 2, false],
                ["oversight", 2, false]
            ])
        );
    }
}

#[tokio::test]
async fn the_log_is_listed_from_its_end_and_an_event_has_its_chain_of_causes() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(2).await;
    let buyers = app.users(2).await;
    let (order, _) = tokio::join!(buyers[0].buy(&sale), buyers[1].buy(&sale));
    app.advance_clock_and_settle(1000).await;

    let all = crate::support::each(&app.admin.list("/v1/admin/events", 3).await, "position");
    assert_eq!(all, serde_json::Value::from_iter((1..=app.head().await).rev()));
    let expired = app.admin.list("/v1/admin/events?type=Order&event_type=orderexpired", 1).await;
    assert_eq!(expired.len(), 2);
    assert_eq!(app.admin.list("/v1/admin/events?event_type=order.OrderExpired", 5).await, expired);
    for unknown in ["OrderExpird", "stock.OrderExpired"] {
        app.admin.get(&format!("/v1/admin/events?event_type={unknown}")).await.expect(422);
    }
    let position = &expired.iter().find(|event| event["aggregate_id"] == order).unwrap()["position"];
    let chain = app.admin.read(&format!("/v1/admin/events/{position}/causes")).await;
    let mut kinds =
        Vec::from_iter(chain["items"].as_array().unwrap().iter().map(|event| event["event_type"].as_str().unwrap()));
    kinds.chunks_mut(2).for_each(<[_]>::sort_unstable);
    assert_eq!(kinds, ["OrderPlaced", "StockReserved", "OrderExpired", "StockReleased"]);
    assert_eq!(app.admin.get("/v1/admin/events/999999/causes").await.outcome(), "404 not_found");
}
