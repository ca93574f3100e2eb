//! Read models that are interrupted, outdated, stopped or rolled back.

use plaza::features;
use plaza::settings::Role;
use plaza_projections::ReadModels;
use serde_json::json;

use crate::support::{TestApp, busy_sale, eventually, every_read};

const GENERATIONS: &str = "SELECT name, version, live FROM projection_generations";

#[tokio::test]
async fn a_replay_that_is_killed_halfway_goes_on_from_there() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(2).await;
    let early = app.user().await.buy(&sale).await;
    for _ in 0..5 {
        app.users(2000).await;
    }
    let late = app.user().await.buy(&sale).await;
    app.settle().await;
    features::all().on_read_models(&ReadModels::new(&app.node.stores)).read_models().to_vec()[3]
        .projection()
        .begin()
        .await
        .unwrap();
    let next = app.number("SELECT number FROM projection_generations WHERE NOT live").await;
    // The replay waits at this row, which is in its second page.
    let mut blocker = app.database.begin().await.unwrap();
    let columns = "id, position, user_id, voucher_id, place_id, amount, currency, created_at, pay_by, status,
                   refunded_amount, created_on, is_unused, quantity";
    let block =
        format!("INSERT INTO read_orders_{next}.orders ({columns}) SELECT {columns} FROM orders WHERE id = '{late}'");
    sqlx::query(&block).execute(&mut *blocker).await.unwrap();

    let mut replay = crate::process::plaza(app.dir.path()).args(["replay", "orders"]).spawn().unwrap();
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'";
    eventually("it is halfway", async || app.number(waiting).await == 1).await;
    replay.kill().and(replay.wait()).unwrap();
    blocker.rollback().await.unwrap();

    let reached = app.cli_json(&["status"]).await["projections"][3]["rebuilt_to"].as_i64().unwrap();
    assert!((1..app.head().await).contains(&reached), "{reached}");
    // The mark survives only if the first page is not applied again.
    app.sql(&format!("UPDATE read_orders_{next}.orders SET amount = 7")).await;
    app.cli_json(&["replay", "orders"]).await;
    assert_eq!(
        json!([app.admin.order(&early).await["amount"], app.admin.order(&late).await["amount"]]),
        json!([7, 500])
    );
    assert_eq!(
        app.number(&format!("SELECT count(*) FROM pg_indexes WHERE schemaname = 'read_orders_{next}'")).await,
        13
    );
}

#[tokio::test]
async fn a_read_model_of_an_older_version_rebuilds_itself_and_a_newer_one_waits_for_a_replay() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let worker = app.first_worker().await;
    let sale = busy_sale(&app).await;
    let live = app.number("SELECT number FROM projection_generations WHERE name = 'orders'").await;
    // The old version has another column, and each connection prepares its statements for that.
    let table = format!("read_orders_{live}.orders");
    app.sql(&format!("ALTER TABLE {table} ADD old text; CREATE OR REPLACE VIEW orders AS TABLE {table}")).await;
    let before = every_read(&app, &sale).await;
    let current = app.rows(GENERATIONS).await;
    worker.stop().await;
    let meta = app.redis::<Vec<String>>(&["KEYS", "*:read:voucher_pages"]).await.remove(0);
    let state =
        async || app.redis::<String>(&["HGET", &meta, &app.redis::<String>(&["HGET", &meta, "live"]).await]).await;
    let live: String = app.redis(&["HGET", &meta, "live"]).await;
    app.redis::<()>(&["HSET", &meta, &live, &state().await.replacen('3', "0", 1)]).await;
    app.sql("UPDATE projection_generations SET version = 0; UPDATE orders SET amount = 1").await;

    let _worker = app.another_node(&[Role::Workers]).await;

    let schemas = "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'read\\_%'";
    eventually("all are new, and the old are gone", async || {
        app.rows(GENERATIONS).await == current && state().await.starts_with("3 ") && app.number(schemas).await == 16
    })
    .await;
    assert_eq!(every_read(&app, &sale).await, before);

    app.sql("UPDATE projection_generations SET version = version + 1 WHERE name = 'orders'").await;
    let error = async || app.admin.read("/v1/admin/projections").await["items"][3]["error"].to_string();
    eventually("it says what to do", async || error().await.contains("run `plaza replay orders`")).await;
    app.cli_json(&["replay", "orders"]).await;
    app.admin.order(&app.user().await.buy(&sale).await).await;
}

#[tokio::test]
async fn a_projection_names_the_one_event_that_it_cannot_apply_and_stores_all_before_it() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let sale = app.flash_sale(20).await;
    let buyers = app.users(12).await;
    let lost = buyers[0].buy(&sale).await;
    app.cli_json(&["replay", "--all"]).await;
    app.sql("DELETE FROM orders").await;
    for buyer in &buyers[1..7] {
        buyer.buy(&sale).await;
    }
    let before = app.head().await;
    buyers[0].cancel(&lost).await.expect(200);
    for buyer in &buyers[7..] {
        buyer.buy(&sale).await;
    }

    let _worker = app.another_node(&[Role::Workers]).await;

    let orders = async || app.cli_json(&["status"]).await["projections"][3].clone();
    eventually("it has stopped", async || orders().await["error"].is_string()).await;
    let named =
        format!("at position {}: cannot apply OrderCancelled of order {lost}: the read model lacks", before + 1);
    let stopped = orders().await;
    assert!(stopped["error"].as_str().unwrap().starts_with(&named) && stopped["position"] == before, "{stopped}");
    assert_eq!(app.anyone.remaining(&sale).await, 9);

    app.cli_json(&["verify", "--repair"]).await;
    assert_eq!(app.admin.order(&lost).await["status"], "cancelled");
}

#[tokio::test]
async fn a_redis_that_was_rolled_back_is_not_believed_and_catches_up() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let sale = app.flash_sale(5).await;
    let worker = app.another_node(&[Role::Workers]).await;
    app.settle().await;
    let mut saved = Vec::new();
    for pattern in ["*:read:voucher_pages", "*:voucher:*"] {
        let key = app.redis::<Vec<String>>(&["KEYS", pattern]).await.remove(0);
        saved.push((app.redis::<Vec<(String, String)>>(&["HGETALL", &key]).await, key));
    }
    app.admin.buy(&sale).await;
    app.settle().await;
    assert_eq!(app.anyone.remaining(&sale).await, 4);
    worker.stop().await;

    for (fields, key) in &saved {
        for (field, value) in fields {
            app.redis::<()>(&["HSET", key, field, value]).await;
        }
    }

    let new_node = app.another_node(&[Role::Queries]).await;
    for url in [&app.node.public_url, &new_node.public_url] {
        assert_eq!(app.anyone.via(url).with("plaza-position", "").remaining(&sale).await, 4);
    }
    let _worker = app.another_node(&[Role::Workers]).await;
    app.settle().await;
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_frozen_worker_loses_its_lock_on_a_read_model() {
    let app = TestApp::start().await;
    app.settle().await;
    let mut frozen = app.database.begin().await.unwrap();
    let hold = "SELECT take_lock(number::integer + 1) FROM projection_generations WHERE name = 'orders' FOR UPDATE";
    sqlx::query(hold).execute(&mut *frozen).await.unwrap();

    let order = app.admin.buy(&app.flash_sale(1).await).await;

    eventually("it is readable", async || app.admin.get(&format!("/v1/orders/{order}")).await.status == 200).await;
    assert!(frozen.commit().await.is_err());
}

#[tokio::test]
async fn a_rebuild_that_is_asked_for_waits_for_a_worker_and_mends_the_read_model() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let worker = app.another_node(&[Role::Workers]).await;
    let order = app.admin.buy(&app.flash_sale(1).await).await;
    app.settle().await;
    worker.stop().await;
    app.sql("UPDATE orders SET amount = 1").await;
    let ask = async |name| app.admin.post(&format!("/v1/admin/projections/{name}/rebuild"), json!({})).await;
    let rebuild = async || {
        let all = app.admin.list("/v1/admin/projections", 100).await;
        all.into_iter().find(|it| it["name"] == "orders").unwrap()["rebuild"].take()
    };

    let first = ask("orders").await.expect(202);
    assert_eq!((ask("Orders").await.expect(202), ask("nothing").await.status), (first.clone(), 404));
    assert!(rebuild().await["asked_at"].is_string() && rebuild().await["ended_at"].is_null());
    let _worker = app.another_node(&[Role::Workers]).await;

    eventually("it has ended", async || rebuild().await["ended_at"].is_string()).await;
    assert_eq!(json!([rebuild().await["error"], app.admin.order(&order).await["amount"]]), json!([null, 500]));
    assert_ne!(ask("orders").await.expect(202), first);
}
