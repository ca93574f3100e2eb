//! Deadlines go by the database's clock, whatever a node's own says.

use chrono::TimeDelta;
use plaza::settings::Role;
use serde_json::json;

use crate::support::{TestApp, eventually};

#[tokio::test]
async fn a_worker_whose_clock_is_ahead_expires_only_what_is_due_and_deletes_no_session() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let buyer = app.user().await;
    let fresh = buyer.buy(&app.voucher(json!({})).await).await;
    let brief = buyer.buy(&app.voucher(json!({"pay_within_secs": 1})).await).await;
    app.sql(&format!("INSERT INTO sessions VALUES ('old', '{}', now())", buyer.id)).await;

    let _worker = app.node_with_clock_off_by(&[Role::Workers], TimeDelta::days(31)).await;

    eventually("the brief order has expired", async || app.count("OrderExpired").await > 0).await;
    eventually("it has tidied", async || {
        app.number("SELECT count(*) FROM sessions WHERE token_hash = 'old'").await == 0
    })
    .await;
    assert_eq!(
        [app.settled_order(&fresh).await["status"].take(), buyer.order(&brief).await["status"].take()],
        ["pending", "expired"]
    );
    assert_eq!(app.number("SELECT count(*) FROM sessions").await, 2);
}

#[tokio::test]
async fn a_node_whose_clock_is_behind_sets_a_deadline_by_the_database() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"starts_at": app.in_secs(-60)})).await;
    let node = app.node_with_clock_off_by(&[Role::Commands], -TimeDelta::hours(1)).await;

    app.user().await.via(&node.public_url).buy(&sale).await;

    let left = "SELECT round(extract(epoch FROM (payload->>'pay_by')::timestamptz - recorded_at) / 60)::bigint
                FROM events WHERE event_type = 'OrderPlaced'";
    assert_eq!(app.number(left).await, 15);
}
