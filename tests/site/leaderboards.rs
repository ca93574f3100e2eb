//! Leaderboards.

use chrono::{TimeDelta, TimeZone, Utc};
use plaza::features;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Client, TestApp, each, eventually, within};

/// Each id with its score. The ranks must count up from 1.
async fn board(client: &Client, query: &str) -> Value {
    let items = client.list(&format!("/v1/leaderboards/{query}"), 2).await;
    assert_eq!(each(&items, "rank"), Value::from_iter(1..=items.len()));
    items.iter().map(|item| json!([item["id"], item["score"]])).collect()
}

#[tokio::test]
async fn a_tie_goes_to_whoever_got_there_first_in_either_store_and_after_a_replay() {
    let app = TestApp::start().await;
    let users = app.users(6).await;
    // In an order that is neither that of their ids nor its reverse.
    for (user, points) in [(1, 4), (2, 10), (0, 10), (3, 10), (1, 6), (4, 30)] {
        app.award(&users[user], points).await;
    }
    app.admin.record(&app.award(&users[2], 5).await, &users[2], false).await.expect(200);
    users[4].patch("/v1/me", json!({"name": "领跑者"})).await.expect(200);
    let reads = async || {
        let around = users[3].read("/v1/leaderboards/users/me?around=1&period=week").await;
        let first = users[4].read("/v1/leaderboards/users/me").await;
        let nobody = users[5].read("/v1/leaderboards/users/me").await;
        let ranks =
            |mine: &Value| json!([mine["rank"], mine["score"], each(mine["items"].as_array().unwrap(), "rank")]);
        json!([
            board(&app.anyone, "users").await,
            ranks(&around),
            ranks(&first),
            ranks(&nobody),
            first["items"][0]["name"]
        ])
    };
    let order = [(4, 30), (2, 10), (0, 10), (3, 10), (1, 10)].map(|(user, score)| json!([users[user].id, score]));
    let expected = json!([order, [4, 10, [3, 4, 5]], [1, 30, [1, 2, 3, 4]], [null, 0, []], "领跑者"]);

    assert_eq!(reads().await, expected);
    assert!(app.metric(r#"plaza_cache_reads_total{cache="leaderboards",layer="redis",result="hit"}"#) > 0.0);
    app.cli_json(&["replay", "leaderboards", "scores"]).await;
    assert_eq!(reads().await, expected);
    app.stack.redis.set_running(false);
    assert_eq!(reads().await, expected);
}

#[tokio::test]
async fn a_week_and_a_month_begin_at_the_sites_midnight_and_a_loss_goes_to_the_period_of_its_gain() {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--timezone=pacific/auckland"]).await;
    // In Auckland it is then 23:00 on Sunday 31 August, and in UTC the month has 13 hours to go.
    app.clock.advance(Utc.with_ymd_and_hms(2098, 8, 31, 11, 0, 0).unwrap() - app.clock.now());
    let app = app.with_new_admin().await;
    let early = app.user().await;
    let late = app.user().await;
    app.award(&early, 5).await;
    let mistake = app.award(&late, 9).await;
    app.clock.advance(TimeDelta::hours(1));
    app.award(&late, 2).await;
    app.admin.record(&mistake, &late, false).await.expect(200);

    assert_eq!(board(&app.anyone, "users?period=all").await, json!([[early.id, 5], [late.id, 2]]));
    for period in ["week", "Month"] {
        assert_eq!(board(&app.anyone, &format!("users?period={period}")).await, json!([[late.id, 2]]));
        assert_eq!(board(&app.anyone, &format!("users?period={period}&date=2098-08-25")).await, json!([[early.id, 5]]));
    }
    let week = app.anyone.read("/v1/leaderboards/places?period=week").await;
    assert_eq!([&week["first_day"], &week["last_day"]], ["2098-09-01", "2098-09-07"]);
    // The command line has no time zone, and needs none.
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn heat_counts_sales_sign_ups_and_favourites_that_stand() {
    let app = TestApp::start().await;
    let [shop, gym, liked] = [app.place().await, app.place().await, app.place().await];
    let users = app.users(3).await;
    let tea = app.voucher(json!({"place_id": shop})).await;
    let bun = app.voucher(json!({"place_id": shop, "price": 0})).await;
    let run = app.challenge(json!({"place_id": gym})).await;
    let swim = app.challenge(json!({"place_id": gym})).await;
    app.anyone.confirm(&users[0].start_payment(&users[0].buy(&tea).await).await).await;
    for user in &users {
        user.buy(&tea).await;
        user.buy(&bun).await;
        user.join_or_wait(&run).await;
        user.join_or_wait(&swim).await;
        user.put(&format!("/v1/places/{liked}/favorite")).await.expect(200);
    }
    assert_eq!(board(&app.anyone, "places").await, json!([[shop, 12], [gym, 8], [liked, 3]]));
    assert_eq!(board(&app.anyone, "vouchers?period=month").await, json!([[bun, 3], [tea, 1]]));

    app.admin.delete(&format!("/v1/challenges/{swim}")).await.expect(204);
    users[0].leave(&run).await.expect(204);
    users[1].leave(&run).await.expect(204);
    users[0].delete(&format!("/v1/places/{liked}/favorite")).await.expect(204);
    app.admin.delete(&format!("/v1/places/{shop}")).await.expect(204);

    assert_eq!(board(&app.anyone, "places").await, json!([[gym, 2], [liked, 2]]));
    assert_eq!(board(&app.anyone, "vouchers").await, json!([]));
    assert_eq!(app.anyone.read("/v1/leaderboards/places").await["items"][0]["name"], "老街面馆");
}

#[tokio::test]
async fn events_that_come_again_are_not_counted_again() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let models = plaza_projections::ReadModels::new(&app.node.stores);
    app.settle().await;
    let projection = models.leaderboards().projection();
    let before = projection.generations().await.unwrap().live.unwrap();
    app.award(&user, 10).await;
    app.settle().await;

    // As a second worker would that had been frozen, and as the relay does for a stream that was lost.
    let commits = features::all().on_log(app.node.stores.pool.clone()).reader().after(before.checkpoint).await.unwrap();
    let again =
        plaza_eventsourcing::subscription::Selection::of(&commits, projection.spec().aggregates).unwrap().unwrap();
    assert!(!again.events.is_empty() && !projection.apply(before, &again).await.unwrap());
    app.jetstream().await.delete_stream("PLAZA_EVENTS").await.unwrap();
    app.award(&user, 1).await;

    assert_eq!(board(&app.anyone, "users").await, json!([[user.id, 11]]));
}

#[tokio::test]
async fn drift_is_found_counted_and_repaired_without_a_person() {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--drift-check-secs=1"]).await;
    let user = app.user().await;
    app.award(&user, 10).await;
    let checks = |result: &str| {
        app.metric(&format!(r#"plaza_drift_checks_total{{projection="leaderboards",result="{result}"}}"#))
    };
    let drift = || app.metric(r#"plaza_drift_total{projection="leaderboards"}"#);
    app.settle().await;
    eventually("a check has passed", async || checks("clean") > 0.0).await;
    assert_eq!(drift(), 0.0);

    let damage = "local key = redis.call('KEYS', '*:read:leaderboards:' .. redis.call('HGET', KEYS[1], 'live') .. ':users:all')[1]
                  return redis.call('ZINCRBY', key, 5, redis.call('ZRANGE', key, 0, 0)[1])";
    let meta = app.node.stores.redis.key("read:leaderboards");
    assert_eq!(app.redis::<i64>(&["EVAL", damage, "1", &meta]).await, 15);

    // The next check comes fifty times as long after the last as that one took.
    within(std::time::Duration::from_secs(400), "it is repaired", async || checks("repaired") == 1.0).await;
    assert_eq!((drift(), board(&app.anyone, "users").await), (1.0, json!([[user.id, 10]])));
}
