//! What a query may ask for.

use futures_util::future::join_all;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, each};

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

#[tokio::test]
async fn each_query_is_answered_up_to_its_limit() {
    let app = TestApp::start().await;
    app.places((0..101).map(|number| json!({"id": number, "name": "Pool", "category": format!("kind {number}")})))
        .await;
    let link = app.admin.post("/v1/links", json!({"url": "https://example.com"})).await.id();
    let stats = format!("/v1/links/{link}/stats?to=2027-01-01&");
    app.settle().await;

    for (path, field, within, past) in [
        ("/v1/places?", "limit", "1", "0"),
        ("/v1/places?", "limit", "100", "101"),
        ("/v1/leaderboards/users/me?", "around", "50", "51"),
        ("/v1/search?", "q", "a".repeat(1000).as_str(), "a".repeat(1001).as_str()),
        (stats.as_str(), "from", "2026-01-01", "2025-12-31"),
    ] {
        app.admin.read(&format!("{path}{field}={within}")).await;
        assert_eq!(app.admin.get(&format!("{path}{field}={past}")).await.expect(422)["errors"][0]["field"], field);
    }
    assert_eq!(length(&app.admin.read("/v1/places").await["items"]), 20);
    assert_eq!(length(&app.admin.read("/v1/places?limit=100").await["items"]), 100);
    assert_eq!(length(&app.admin.read("/v1/search?q=pool").await["facets"]["category"]), 100);

    let stream = format!("{}/stream", app.admin.chat().await);
    let _open = join_all((0..20).map(|_| app.admin.listen(&stream))).await;
    assert_eq!(app.admin.get(&stream).await.outcome(), "429 too_many_streams");
}

#[tokio::test]
async fn books_of_over_a_hundred_thousand_lines_are_no_file() {
    // A busy machine may need longer than a query usually has.
    let app = TestApp::with(&Role::ALL, &["--query-timeout-ms=50000"]).await;
    app.settle().await;
    app.sql(
        "INSERT INTO books SELECT lpad(number::text, 32, '0')::uuid, '2027-03-01', 'GBP', gen_random_uuid(),
                                  1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
         FROM generate_series(1, 100001) number",
    )
    .await;

    let refusal = app.admin.get("/v1/admin/books?from=2027-03-01&to=2027-03-01&format=csv").await.expect(422);

    assert_eq!(refusal["detail"], "from: gives over 100000 lines; ask for fewer days");
}

#[tokio::test]
async fn a_filter_looks_at_20_000_events_for_a_page_and_a_chain_has_20_causes() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--query-timeout-ms=50000"]).await;
    app.sql(
        r#"INSERT INTO events
           SELECT 'account', aggregate_id, 1 + number, 'AccountProfileChanged', '1', '{"type": "AccountProfileChanged"}',
                  jsonb_set(metadata::jsonb, '{causation_id}', to_jsonb(number::text))::json,
                  1 + number, gen_random_uuid(), now()
           FROM events, generate_series(1, 20000) number"#,
    )
    .await;
    let opened = "/v1/admin/events?event_type=AccountOpened";

    assert_eq!(length(&app.admin.read(opened).await["items"]), 0);
    assert_eq!(each(&app.admin.list(opened, 20).await, "position"), json!([1]));
    let chain = app.admin.read("/v1/admin/events/100/causes").await;
    assert_eq!(each(chain["items"].as_array().unwrap(), "position"), Value::from_iter(81..=100));
}

#[tokio::test]
async fn a_case_shows_ten_of_its_reports() {
    let app = TestApp::start().await;
    let path = format!("/v1/users/{}/reports", app.user().await.id);
    for user in app.users(11).await {
        user.post(&path, json!({"reason": "spam"})).await.expect(201);
    }

    let case = &app.admin.read("/v1/admin/reports").await["items"][0];

    assert_eq!(json!([case["count"], length(&case["reports"])]), json!([11, 10]));
}
