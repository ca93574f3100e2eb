//! What a query may ask for.

use futures_util::future::join_all;
use plaza::node::Role;
use serde_json::{Value, json};

use crate::support::TestApp;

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
                                  1, 1, 1, 1, 1, 1, 0, 0, 0, 0
         FROM generate_series(1, 100001) number",
    )
    .await;

    let refusal = app.admin.get("/v1/admin/books?from=2027-03-01&to=2027-03-01&format=csv").await.expect(422);

    assert_eq!(refusal["detail"], "from: gives over 100000 lines; ask for fewer days");
}
