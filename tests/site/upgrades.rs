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

/// The library adopts the tables that Plaza's own migrations have made, so the two must never differ.
#[tokio::test]
async fn the_library_makes_the_same_tables_and_functions_as_a_site_has() {
    const OBJECTS: &str = "
        SELECT concat_ws(' ', table_name, column_name, data_type, collation_name, is_nullable, column_default)
        FROM information_schema.columns WHERE table_schema = 'public'
        UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
        UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
        UNION ALL SELECT regexp_replace(regexp_replace(pg_get_functiondef(oid), '--[^\\n]*', '', 'g'), '\\s+', ' ', 'g')
        FROM pg_proc WHERE pronamespace = 'public'::regnamespace";
    let site = crate::support::Servers::start().await;
    site.sql("CREATE DATABASE library_alone").await;
    let options = (*site.database.connect_options()).clone().database("library_alone");
    let mut alone = sqlx::ConnectOptions::connect(&options).await.unwrap();

    plaza_eventsourcing::migrations::apply(&mut alone).await.unwrap();

    let of_library: Vec<String> = sqlx::query_scalar(OBJECTS).fetch_all(&mut alone).await.unwrap();
    let of_site: Vec<String> = sqlx::query_scalar(OBJECTS).fetch_all(&site.database).await.unwrap();
    assert!(of_library.iter().any(|object| object.contains("append_events")));
    assert_eq!(Vec::from_iter(of_library.iter().filter(|object| !of_site.contains(object))), [""; 0]);
}
