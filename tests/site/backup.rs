//! Backups, and what a restore does to all that remembers more than they do.

use std::fs;
use std::io::{Read, Write};

use plaza::settings::Role;
use serde_json::json;

use crate::stream::assert_stream_equals_log;
use crate::support::{Servers, TestApp, busy_sale, eventually, every_read, late_payment};

const TABLES: &str = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'";

async fn effects_paused(app: &TestApp) -> String {
    app.rows("SELECT effects_paused FROM site WHERE effects_paused IS NOT NULL").await
}

fn repack(file: &str, change: impl Fn(String) -> String) {
    let mut text = String::new();
    flate2::read::GzDecoder::new(fs::File::open(file).unwrap()).read_to_string(&mut text).unwrap();
    let mut packed = flate2::write::GzEncoder::new(fs::File::create(file).unwrap(), Default::default());
    packed.write_all(change(text).as_bytes()).unwrap();
}

#[tokio::test]
async fn every_table_says_whether_a_backup_holds_it() {
    let known = "'plaza: backed up', 'plaza: emptied by a restore', 'plaza: left alone'";
    let silent = format!("{TABLES} AND coalesce(obj_description(oid, 'pg_class'), '') NOT IN ({known})");
    assert_eq!(Servers::start().await.rows(&silent).await, "(_sqlx_migrations)");
}

#[tokio::test]
async fn a_backup_brings_the_whole_site_back_on_new_servers_and_effects_wait_for_the_operator() {
    let app = TestApp::start().await;
    let new = Servers::start().await;
    let sale = busy_sale(&app).await;
    let file = app.path("site.backup");
    let buyer = app.user().await.with("idempotency-key", "once");
    buyer.patch("/v1/me", json!({"name": "\\. 老街 \\N"})).await.expect(200);
    let pending = app.admin.buy(&sale).await;
    app.cli_json(&["effects", "pause"]).await;
    let owed = late_payment(&app, &sale).await;
    eventually("it is noted", async || app.number("SELECT count(*) FROM reactor_work").await == 1).await;
    let before = every_read(&app, &sale).await;
    assert_eq!(app.cli_json(&["backup", &file]).await["position"], app.head().await);

    new.cli_json(&["restore", &file]).await;

    for table in ["events", "claims", "receipts", "accounts", "reactor_work"] {
        assert_eq!(new.rows(&format!("TABLE {table}")).await, app.rows(&format!("TABLE {table}")).await, "{table}");
    }
    new.cli_json(&["verify"]).await;
    assert_eq!(new.rows("TABLE sessions").await, "");
    // The sessions are put back, so that the same people can compare what they see.
    let sessions = "SELECT json_agg(sessions)::text FROM sessions";
    let sessions: String = sqlx::query_scalar(sessions).fetch_one(&app.database).await.unwrap();
    new.sql(&format!("INSERT INTO sessions SELECT * FROM json_populate_recordset(NULL::sessions, '{sessions}')")).await;
    let new = TestApp::on(new).await;
    assert_eq!(every_read(&new, &sale).await, before, "with the same redemption codes");
    let repeat = buyer.via(&new.node.public_url).patch("/v1/me", json!({"name": "Other"})).await;
    assert_eq!(repeat.outcome(), "422 idempotency_key_reused");

    late_payment(&new, &sale).await;
    eventually("both wait", async || new.reactor("refunds").await["waiting"] == 2).await;
    assert!(effects_paused(&new).await.contains("was restored"));
    assert_eq!(
        (new.count("OrderRefundConfirmed").await, new.number("SELECT count(DISTINCT number) FROM reactor_work").await),
        (1, 2)
    );
    let since = new.user().await.buy(&sale).await;
    new.clock.advance(chrono::TimeDelta::hours(1));
    eventually("a new order expires", async || new.admin.order(&since).await["status"] == "expired").await;
    assert_eq!(new.admin.order(&pending).await["status"], "pending", "it may have been paid since the backup");
    new.cli_json(&["effects", "resume"]).await;
    new.settle().await;
    assert_eq!(new.admin.order(&owed).await["refunded_amount"], 500);
}

#[tokio::test]
async fn after_a_restore_under_running_nodes_nothing_holds_the_lost_future_even_once_its_positions_are_reused() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &["--rate-limit-scale=1000"]).await;
    let worker = app.first_worker().await;
    let file = app.path("site.backup");
    let sale = app.flash_sale(1).await;
    app.cli_json(&["backup", &file]).await;
    let lost_buyer = app.user().await;
    let lost_order = lost_buyer.buy(&sale).await;
    let lost_sale = app.flash_sale(9).await;
    assert_eq!(app.admin.try_buy(&sale).await.outcome(), "409 sold_out");
    app.settle().await;
    assert_stream_equals_log(&app).await;
    assert_eq!(app.anyone.remaining(&lost_sale).await, 9);
    worker.stop().await;
    let lost_head = app.head().await;

    assert!(app.cli_error(&["restore", &file]).await.contains("add --replace"));
    // With another Redis, so that this site's keeps its future.
    app.cli_json(&["restore", "--replace", &file, "--redis-url", &format!("{}/1", app.stack.urls.redis)]).await;
    app.cli_json(&["effects", "resume"]).await;
    let buyers = app.users(20).await;
    let app = app.with_new_admin().await;

    assert!(app.head().await > lost_head);
    eventually("the session is gone", async || lost_buyer.try_buy(&lost_sale).await.status == 401).await;
    let anyone = app.anyone.with("plaza-position", "");
    eventually("the page is not served", async || anyone.get(&format!("/v1/vouchers/{lost_sale}")).await.status != 200)
        .await;
    assert_eq!(buyers[0].try_buy(&lost_sale).await.outcome(), "404 not_found");
    buyers[0].buy(&sale).await;

    let _worker = app.another_node(&[Role::Workers]).await;
    assert_stream_equals_log(&app).await;
    assert_eq!(app.admin.get(&format!("/v1/orders/{lost_order}")).await.status, 404);
    eventually("Redis is rebuilt", async || app.cli(&["verify"]).await.status.success()).await;
    assert_eq!(effects_paused(&app).await, "", "the operator has resumed already");
}

#[tokio::test]
async fn a_restore_by_other_means_is_noticed_by_nats_or_redis_alone_and_repeats_no_refund() {
    restore_by_other_means(async |app| app.redis(&["FLUSHALL"]).await).await;
    restore_by_other_means(async |app| _ = app.jetstream().await.delete_stream("PLAZA_EVENTS").await.unwrap()).await;
}

async fn restore_by_other_means(lose_one: impl AsyncFn(&TestApp)) {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let sale = app.flash_sale(5).await;
    late_payment(&app, &sale).await;
    let kept = app.head().await;
    let lost_user = app.user().await;
    lost_user.buy(&sale).await;
    let worker = app.another_node(&[Role::Workers]).await;
    app.settle().await;
    assert_stream_equals_log(&app).await;
    worker.stop().await;

    app.sql(&format!(
        "DELETE FROM events WHERE position > {kept}; DELETE FROM reactor_progress WHERE name = 'refunds';
         DELETE FROM accounts WHERE id = '{}'",
        lost_user.id
    ))
    .await;
    app.users(10).await;
    lose_one(&app).await;
    let _worker = app.another_node(&[Role::Workers]).await;

    assert_stream_equals_log(&app).await;
    eventually("the reactors follow", async || {
        let expiry = app.reactor("expiry").await;
        let refunds = app.reactor("refunds").await;
        json!([expiry["lag"], refunds["lag"], refunds["waiting"]]) == json!([0, 0, 1])
    })
    .await;
    eventually("it is paused", async || effects_paused(&app).await.contains("has lost events")).await;
    assert_eq!((app.count("OrderRefundConfirmed").await, app.anyone.remaining(&sale).await), (0, json!(5)));
    app.cli_json(&["effects", "resume"]).await;
    app.settle().await;
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_notice_that_comes_again_after_a_restore_asks_for_the_same_refund() {
    let app = TestApp::start().await;
    let order = app.admin.buy(&app.flash_sale(1).await).await;
    let payment = app.admin.start_payment(&order).await;
    app.admin.cancel(&order).await.expect(200);
    app.cli_json(&["backup", "site.backup"]).await;
    std::fs::write(app.path("key.txt"), "a private key").unwrap();
    assert!(app.cli_error(&["backup", "key.txt"]).await.contains("is not a backup"));
    assert_eq!(std::fs::read_to_string(app.path("key.txt")).unwrap(), "a private key");
    let refund = "SELECT payload->'refund'->>'id' FROM events WHERE event_type = 'OrderRefundRequested'";
    app.anyone.confirm(&payment).await;
    let first = app.rows(refund).await;

    app.cli_json(&["restore", "--replace", "site.backup"]).await;
    app.anyone.confirm(&payment).await;

    assert_eq!((first.len(), app.rows(refund).await), (38, first));
}

#[tokio::test]
async fn a_backup_of_an_older_schema_is_migrated() {
    let app = TestApp::start().await;
    let new = Servers::start().await;
    busy_sale(&app).await;
    let file = app.path("site.backup");
    app.sql("DROP TABLE vectors, rebuild_requests, running_nodes; ALTER TABLE site DROP revocations_waived_until")
        .await;
    app.sql(
        "DROP TABLE wechat_identities, outbox, mail_progress, invitations, merchant_authorizations, provider_bills",
    )
    .await;
    app.sql("DROP TABLE sessions, accounts, session_changes, provider_sweeps, sms_days, webhooks, webhook_deliveries")
        .await;
    app.sql("DROP TABLE id_segments; DELETE FROM _sqlx_migrations WHERE version > 2").await;
    assert_eq!(app.cli_json(&["backup", &file]).await["migration"], 2);

    new.cli_json(&["restore", &file]).await;

    for select in ["TABLE events", "SELECT id, secret FROM site"] {
        assert_eq!(new.rows(select).await, app.rows(select).await);
    }
    new.cli_json(&["verify"]).await;
    new.cli_json(&["users", "create"]).await;
}

#[tokio::test]
async fn a_file_that_is_damaged_newer_or_of_another_running_site_changes_nothing() {
    let app = TestApp::start().await;
    let other = Servers::start().await;
    let sale = busy_sale(&app).await;
    let file = app.path("site.backup");
    app.cli_json(&["backup", &file]).await;
    let whole = fs::read(&file).unwrap();
    let before = every_read(&app, &sale).await;
    let refused = async |cause: &str| {
        let said = app.cli_error(&["restore", "--replace", &file]).await;
        assert!(said.contains(cause), "{cause}: {said}");
        assert_eq!((every_read(&app, &sale).await, effects_paused(&app).await), (before.clone(), String::new()));
        fs::write(&file, &whole).unwrap();
    };

    fs::write(&file, &whole[..whole.len() - 3]).unwrap();
    refused("damaged or cut short").await;
    assert!(app.cli_error(&["events", "export", &file]).await.contains("it is a backup"));
    fs::remove_file(&file).unwrap();
    app.cli_json(&["events", "export", &file]).await;
    refused("not a file that `plaza backup` wrote").await;
    for (from, to, cause) in [
        (r#""plaza_backup":1"#, r#""plaza_backup":2"#, "a newer Plaza"),
        (r#""migration":"#, r#""migration":99"#, "a newer Plaza"),
        (r#""position":"#, r#""position":1"#, "events instead of"),
        (r#""table":"sessions""#, r#""table":"leases""#, "it has a table \"leases\""),
        ("OrderPaid\t1\t", "OrderPaid\t1\tx", "the table events"),
    ] {
        repack(&file, |text| text.replace(from, to));
        refused(cause).await;
    }
    other.cli_json(&["backup", &file]).await;
    refused("stop every node first").await;

    app.sql("ALTER TABLE events DISABLE TRIGGER USER; DELETE FROM events WHERE position = 2").await;
    assert!(app.cli_error(&["backup", &file]).await.contains("the log lacks 1 of its events"));
    assert_eq!(fs::read(&file).unwrap(), whole);
}
