//! What a site does while a server is down or frozen, and that it recovers by itself.

use futures_util::future::{join, join_all};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use plaza::settings::Role;
use serde_json::json;

use crate::stream::assert_stream_equals_log;
use crate::support::{TestApp, busy_sale, eventually, every_read, tally};

/// Thaws when it is dropped, also in a test that fails.
struct Frozen(Vec<Pid>);

impl Frozen {
    fn new(pids: Vec<Pid>) -> Self {
        pids.iter().for_each(|pid| _ = kill(*pid, Signal::SIGSTOP));
        Self(pids)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.iter().for_each(|pid| _ = kill(*pid, Signal::SIGCONT));
    }
}

async fn until_breaker(app: &TestApp, server: &str, open: bool) {
    let series = format!(r#"plaza_breaker_open{{server="{server}"}}"#);
    eventually(&format!("{series} is {open}"), async || app.metric(&series) == f64::from(u8::from(open))).await;
}

#[tokio::test]
async fn without_redis_it_sells_keeps_people_signed_in_and_reads_from_postgres() {
    let app = TestApp::start().await;
    let sale = busy_sale(&app).await;
    let buyers = app.users(2).await;
    let hits = || app.metric(r#"plaza_cache_reads_total{cache="voucher_pages",layer="redis",result="hit"}"#);

    for (buyer, freeze) in buyers.iter().zip([false, true]) {
        let before = every_read(&app, &sale).await;
        let frozen = freeze.then(|| Frozen::new(vec![app.stack.redis.pid().unwrap()]));
        app.stack.redis.set_running(freeze);

        assert_eq!(every_read(&app, &sale).await, before);
        until_breaker(&app, "redis", true).await;
        buyer.order(&buyer.buy(&sale).await).await;
        assert_eq!(app.anyone.remaining(&sale).await, before[0]["remaining"].as_i64().unwrap() - 1);

        drop(frozen);
        app.stack.redis.set_running(true);
        let without = hits();
        let with = async || app.anyone.remaining(&app.flash_sale(1).await).await.is_number();
        eventually("it reads from Redis again", async || with().await && hits() > without).await;
    }
}

#[tokio::test]
async fn with_nats_frozen_it_sells_and_expires_and_the_stream_is_filled_afterwards() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(1).await;
    let frozen = Frozen::new(vec![app.stack.nats.pid().unwrap()]);

    let order = app.admin.buy(&sale).await;
    let payment = app.admin.start_payment(&order).await;
    app.advance_clock_and_settle(900).await;
    app.anyone.confirm(&payment).await;
    app.settle().await;

    assert_eq!(app.admin.order(&order).await["refunded_amount"], 500);
    until_breaker(&app, "nats", true).await;
    eventually("status says so", async || app.cli_json(&["status"]).await["relay_error"] == "NATS is down").await;
    drop(frozen);
    assert_stream_equals_log(&app).await;
}

#[tokio::test]
async fn with_postgres_frozen_commands_are_refused_without_a_try_and_what_is_cached_is_served() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(10).await;
    let buyers = app.users(5).await;
    app.settle().await;
    let backends = sqlx::query_scalar("SELECT pid FROM pg_stat_activity").fetch_all(&app.database).await.unwrap();
    let frozen =
        Frozen::new(app.stack.postgres.pid().into_iter().chain(backends.into_iter().map(Pid::from_raw)).collect());

    let under_way = buyers[0].with("idempotency-key", "once");
    assert_eq!(under_way.try_buy(&sale).await.outcome(), "503 unavailable");
    until_breaker(&app, "postgres", true).await;
    let refused = join_all(buyers[1..].iter().map(|buyer| buyer.try_buy(&sale))).await;
    assert_eq!(tally(&refused), "503 unavailable: 4");
    assert_eq!(app.anyone.remaining(&sale).await, 10);
    assert_eq!(app.anyone.get("/v1/places").await.outcome(), "503 unavailable");
    assert_eq!(app.metric("plaza_engine_queue_depth"), 0.0);
    assert_eq!(app.metric(r#"plaza_refusals_total{code="unavailable"}"#), 6.0);

    drop(frozen);
    eventually("it sells again", async || under_way.try_buy(&sale).await.status == 201).await;
    assert_eq!(app.anyone.remaining(&sale).await, 9, "nothing that was refused was done later");
}

#[tokio::test]
async fn slow_reads_are_ended_by_the_server_and_take_nothing_from_the_engine() {
    let app = TestApp::with(&Role::ALL, &["--query-connections=2", "--query-timeout-ms=1000"]).await;
    let sale = app.flash_sale(10).await;
    let buyers = app.users(5).await;
    app.settle().await;
    crate::cache::until_filter_is_ready(&app, &app.node.public_url).await;
    let mut report = app.database.begin().await.unwrap();
    sqlx::query("LOCK places").execute(&mut *report).await.unwrap();
    let stuck = async || app.number("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'").await;

    let buy = async {
        eventually("the pool is full", async || stuck().await == 2).await;
        join_all(buyers.iter().map(|buyer| buyer.try_buy(&sale))).await
    };
    let (reads, purchases) = join(join_all((0..20).map(|_| app.anyone.get("/v1/places"))), buy).await;

    assert_eq!((tally(&reads), tally(&purchases)), ("503 unavailable: 20".into(), "201: 5".into()));
    eventually("the server has ended every read, though the lock is still held", async || stuck().await == 0).await;
    assert_eq!(app.metric(r#"plaza_breaker_open{server="postgres"}"#), 0.0);
}

#[tokio::test]
async fn doctor_passes_a_sound_site_and_names_each_thing_that_is_wrong() {
    let app = TestApp::with(&[Role::Commands], &[]).await;
    let worker = app.another_node(&[Role::Workers]).await;
    app.settle().await;
    assert_stream_equals_log(&app).await;
    let findings = app.cli_json(&["doctor"]).await["findings"].clone();
    // How full the disk is depends on the machine.
    assert_eq!(findings[0]["subject"], "Disk");
    let levels = findings.as_array().unwrap().iter().skip(1).map(|it| json!([it["subject"], it["level"]]));
    assert!(
        levels.eq(["Postgres", "Redis", "NATS", "Pictures", "Workers"].map(|subject| json!([subject, "ok"]))),
        "{findings}"
    );
    let says = async |lines: &[&str]| {
        let output = app.cli(&["doctor"]).await;
        let said = String::from_utf8(output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(output.status.code() == Some(1) && lines.iter().all(|line| said.contains(line)), "{said}");
    };

    worker.stop().await;
    app.cli_json(&["effects", "pause"]).await;
    app.sql("ALTER SYSTEM SET full_page_writes = off").await;
    app.sql("SELECT pg_reload_conf()").await;
    app.redis::<()>(&["CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"]).await;
    app.jetstream().await.delete_stream("PLAZA_EVENTS").await.unwrap();
    says(&[
        "problem Postgres full_page_writes is off",
        "problem Redis Redis has maxmemory-policy allkeys-lru",
        "warning NATS there is no stream",
        "problem Workers none is running",
        "warning Workers outside effects are paused",
    ])
    .await;

    app.stack.postgres.set_running(false);
    app.stack.nats.set_running(false);
    says(&["problem Postgres cannot use the database", "problem NATS NATS is down"]).await;
}
