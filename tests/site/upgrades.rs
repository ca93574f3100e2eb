//! A read model that gets a new version while the nodes of the older release go on.

use plaza::settings::Role;
use serde_json::json;

use crate::support::{TestApp, busy_sale, eventually};

const LIVE_VERSION: &str = "SELECT version::bigint FROM projection_generations WHERE name = 'orders' AND live";

#[tokio::test]
async fn a_new_version_goes_live_only_together_with_a_worker_that_can_keep_it_current() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--rate-limit-scale=1000"]).await;
    let worker = app.first_worker().await;
    let sale = busy_sale(&app).await;
    worker.stop().await;
    let current = app.number(LIVE_VERSION).await;
    // This is what a worker of an older release looks like while it runs.
    app.sql(
        "UPDATE projection_generations SET version = 0 WHERE name = 'orders';
         INSERT INTO leases VALUES ('consumers', gen_random_uuid(), now() + interval '1 day')",
    )
    .await;

    app.cli_json(&["replay", "orders"]).await;
    assert_eq!(app.number(LIVE_VERSION).await, 0, "the older worker would have stood still");

    let order = app.user().await.buy(&sale).await;
    let for_queries = async {
        let node = app.another_node(&[Role::Queries]).await;
        assert_eq!(app.number(LIVE_VERSION).await, current, "it serves nothing from the older version");
        node
    };
    let (queries, _worker) = tokio::join!(for_queries, app.another_node(&[Role::Workers]));

    let admin = app.admin.via(&queries.public_url);
    assert_eq!(admin.order(&order).await["status"], "pending");
    app.clock.advance(chrono::TimeDelta::hours(1));
    eventually("it expires", async || admin.order(&order).await["status"] == json!("expired")).await;
}
