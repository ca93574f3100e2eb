//! The redirect: on every node, without its servers, and within its limit.

use plaza::settings::Role;
use serde_json::json;

use super::TARGET;
use crate::support::{TestApp, eventually};

fn reads(app: &TestApp, layer: &str) -> f64 {
    app.metric(&format!(r#"plaza_cache_reads_total{{cache="links",layer="{layer}",result="hit"}}"#))
}

#[tokio::test]
async fn a_new_link_works_at_once_on_every_node_and_an_edit_reaches_all_without_a_position() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let other = app.another_node(&[Role::Queries]).await;
    let visitor = app.anyone.via(&other.public_url).with("plaza-position", "");
    eventually("the filter is ready", async || {
        visitor.click(&uuid::Uuid::now_v7().to_string()).await;
        reads(&app, "bloom") > 0.0
    })
    .await;
    for code in ["a", "b", "c", "d", "e"] {
        assert_eq!(visitor.click(code).await, "404 not_found");
        let link = user.shorten(code, json!({})).await;
        assert_eq!(visitor.click(code).await, TARGET);

        user.patch(&link, json!({"url": "http://b.example/", "alias": code.repeat(2)})).await.expect(200);

        assert!(visitor.click(&code.repeat(2)).await.starts_with("http"));
        eventually("the edit is there", async || visitor.click(code).await == "http://b.example/").await;
    }
}

#[tokio::test]
async fn the_most_clicked_are_warmed_and_are_served_without_postgres_and_others_without_redis() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let hot = user.shorten("hot", json!({})).await;
    user.shorten("cold", json!({})).await;
    user.shorten("colder", json!({})).await;
    app.anyone.click("hot").await;
    user.stats_of(&hot, 1).await;
    let other = app.another_node(&[Role::Queries]).await;
    let visitor = app.anyone.via(&other.public_url).with("plaza-position", "");
    eventually("it is warmed", async || app.metric("plaza_links_warmed") == 1.0).await;

    app.stack.redis.set_running(false);
    let before = reads(&app, "memory");
    assert_eq!((visitor.click("hot").await, reads(&app, "memory")), (TARGET.into(), before + 1.0));
    assert_eq!(visitor.click("cold").await, TARGET);
    app.stack.postgres.set_running(false);
    app.clock.advance(chrono::TimeDelta::hours(1));

    assert_eq!([visitor.click("colder").await, visitor.click("never").await], ["503 unavailable"; 2]);
    assert_eq!([visitor.click("hot").await, visitor.click("cold").await], [TARGET; 2]);
}

#[tokio::test]
async fn the_limit_is_for_the_nearest_address_that_is_no_trusted_proxy() {
    let app =
        TestApp::with(&Role::ALL, &["--trusted-proxies=127.0.0.1,192.0.2.2", "--rate-limits=redirect=2/1h"]).await;
    app.admin.shorten("a", json!({})).await;
    let mut outcomes = Vec::new();

    for hops in ["198.51.100.9, 203.0.113.7, 192.0.2.2", "203.0.113.7", "198.51.100.1, 203.0.113.7", "198.51.100.9"] {
        outcomes.push(app.anyone.with("x-forwarded-for", hops).click("a").await);
    }

    assert_eq!(outcomes, [TARGET, TARGET, "429 rate_limited", TARGET]);
}

#[tokio::test]
async fn a_short_domain_serves_codes_at_its_root_and_is_no_target() {
    let app = TestApp::with(&Role::ALL, &["--short-domain=City.example"]).await;
    let made = app.admin.try_shorten(json!({"alias": "docs"})).await.expect(201);
    let visitor = app.anyone.with("host", "CITY.example:443");

    assert_eq!(made["short_url"], "https://city.example/docs");
    for path in ["/DOCS", "/docs/?utm=1", "/s/docs"] {
        let answer = visitor.get(path).await;
        assert_eq!([answer.header("location"), answer.header("cache-control")], [TARGET, "no-store"]);
    }
    assert_eq!([visitor.get("/metrics").await.status, app.anyone.get("/metrics").await.status], [404, 200]);
    assert_eq!(app.admin.try_shorten(json!({"url": "http://city.example/docs"})).await.status, 422);
}
