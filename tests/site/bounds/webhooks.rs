//! How many webhooks and deliveries there may be. Every address here is one of the test's own servers on loopback.

use plaza::settings::Role;
use plaza_messaging::webhooks::Webhooks;
use serde_json::json;

use crate::support::{Answer, Endpoint, TestApp, eventually};

async fn site() -> TestApp {
    TestApp::with(&[Role::Commands], &["--rate-limit-scale=1000", "--webhook-networks=127.0.0.1"]).await
}

async fn hook(app: &TestApp, url: &str) -> Answer {
    app.admin.post("/v1/admin/webhooks", json!({"url": url, "event_types": ["PlaceCreated"]})).await
}

#[tokio::test]
async fn a_site_keeps_a_hundred_webhooks_and_thirty_days_of_deliveries() {
    let app = site().await;
    let endpoint = Endpoint::start().await;
    let url = |bytes: usize| format!("{:a<bytes$}", format!("{}/", endpoint.url));

    assert_eq!(hook(&app, &url(2001)).await.expect(422)["errors"][0]["field"], "url");
    let first = hook(&app, &url(2000)).await.id();
    for _ in 1..100 {
        hook(&app, &endpoint.url).await.expect(201);
    }
    assert_eq!(hook(&app, &endpoint.url).await.outcome(), "409 too_many_webhooks");

    app.sql(&format!(
        "INSERT INTO webhook_deliveries (id, webhook_id, position, status, queued_at)
         SELECT gen_random_uuid(), '{first}', hours, 'delivered', now() - hours * interval '1 hour'
         FROM unnest(ARRAY[719, 721]) hours"
    ))
    .await;
    Webhooks { pool: app.pool(), clock: app.clock.utc() }.delete_old_deliveries().await.unwrap();
    assert_eq!(app.number("SELECT max(position) FROM webhook_deliveries").await, 719);
}

#[tokio::test]
async fn an_endpoint_has_sixteen_deliveries_under_way_and_gets_no_more_while_5000_wait() {
    let app = site().await;
    let silent = Endpoint::start().await;
    let full = Endpoint::start().await;
    let nearly_full = Endpoint::start().await;
    silent.answer(|_| None::<()>);
    hook(&app, &silent.url).await.expect(201);
    for (endpoint, waiting) in [(&full, 5000), (&nearly_full, 4999)] {
        let id = hook(&app, &endpoint.url).await.id();
        app.sql(&format!(
            "INSERT INTO webhook_deliveries (id, webhook_id, position, status, due_at, queued_at)
             SELECT gen_random_uuid(), '{id}', -number, 'pending', now() + interval '1 day', now()
             FROM generate_series(1, {waiting}) number"
        ))
        .await;
    }
    app.places((0..17).map(|number| json!({"id": number, "name": "Pool"}))).await;

    let _worker = app.another_node(&[Role::Workers]).await;
    silent.call(16).await;
    nearly_full.call(17).await;

    assert_eq!([silent.calls().len(), full.calls().len()], [16, 0]);
}

#[tokio::test]
async fn an_endpoint_has_20_seconds_to_answer() {
    let app = site().await;
    let silent = Endpoint::start().await;
    silent.answer(|_| None::<()>);
    hook(&app, &silent.url).await.expect(201);
    app.places([json!({"id": 1, "name": "Pool"})]).await;

    let _worker = app.another_node(&[Role::Workers]).await;
    let timed_out = "FROM webhook_deliveries WHERE attempts->0->>'error' = 'it did not answer in time'";
    eventually("it has failed", async || app.number(&format!("SELECT count(*) {timed_out}")).await == 1).await;

    let waited_ms = app.number(&format!("SELECT (attempts->0->>'ms')::bigint {timed_out}")).await;
    assert!(waited_ms >= 20_000, "it gave up after {waited_ms} ms");
}
