//! Read models: current on demand, exactly once, and rebuilt while the site stays up.

use futures_util::future::{join, join_all};
use plaza::features;
use plaza::settings::Role;
use plaza_eventsourcing::subscription::Selection;
use plaza_projections::ReadModels;
use serde_json::json;

use crate::support::{TestApp, busy_sale, eventually, every_read};

#[tokio::test]
async fn a_replay_mends_damage_leaves_every_read_the_same_and_removes_the_old_generation() {
    let app = TestApp::start().await;
    let sale = busy_sale(&app).await;
    let before = every_read(&app, &sale).await;
    let head = app.head().await;
    let keys = async || app.redis::<Vec<String>>(&["KEYS", "*:read:voucher_pages:*:voucher:*"]).await;
    app.sql("UPDATE orders SET amount = 1; DELETE FROM places").await;
    app.redis::<()>(&["HSET", &keys().await[0], "taken", "7"]).await;

    let replayed = app.cli_json(&["replay", "--all"]).await;

    assert_eq!(
        replayed["rebuilt"].as_array().unwrap().iter().map(|model| &model["position"]).collect::<Vec<_>>(),
        [head; 21]
    );
    assert_eq!((every_read(&app, &sale).await, app.head().await), (before, head));
    assert_eq!(
        (app.number("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'read\\_%'").await, keys().await.len()),
        (16, 1)
    );
    assert!(String::from_utf8(app.cli(&["replay", "odrers"]).await.stderr).unwrap().contains(
        "places, vouchers, voucher_pages, orders, settlement, nearby, challenges, scores, leaderboards, notifications, posts, follows, links, clicks, chats, knowledge, place_profiles, place_reviews, synonyms, oversight, search"
    ));
}

#[tokio::test]
async fn during_replays_no_read_fails_or_goes_backwards() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"stock": 100_000, "per_user_limit": 100_000})).await;
    let buyer = app.user().await;
    let replaying = std::cell::Cell::new(true);
    let replay = async {
        for _ in 0..3 {
            app.cli_json(&["replay", "orders", "vouchers", "voucher_pages"]).await;
        }
        replaying.set(false);
    };
    let sell = async {
        let without_position = buyer.with("plaza-position", "");
        let mut sold = 0;
        while replaying.get() {
            let order = buyer.buy(&sale).await;
            sold += 1;
            for reader in [&buyer, &without_position] {
                assert_eq!(reader.remaining(&sale).await, 100_000 - sold);
                assert_eq!(reader.read("/v1/me/orders?limit=1").await["items"][0]["id"], order);
            }
        }
        sold
    };

    let ((), sold) = join(replay, sell).await;

    assert_eq!(buyer.list("/v1/me/orders", 100).await.len(), sold);
}

#[tokio::test]
async fn a_query_waits_for_its_position_and_ignores_one_beyond_the_log() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let worker = app.another_node(&[Role::Workers]).await;
    let sale = app.flash_sale(2).await;
    app.settle().await;
    worker.stop().await;
    app.user().await.buy(&sale).await;

    for ignored in ["", "1", "999999", "99999999999999999999999999"] {
        assert_eq!(app.anyone.with("plaza-position", ignored).remaining(&sale).await, 2);
    }
    assert_eq!(app.anyone.get(&format!("/v1/vouchers/{sale}")).await.outcome(), "503 catching_up");

    let (remaining, _worker) = join(app.anyone.remaining(&sale), app.another_node(&[Role::Workers])).await;
    assert_eq!(remaining, 1);
}

#[tokio::test]
async fn what_was_made_on_one_node_is_found_at_once_on_another_without_a_position() {
    let app = TestApp::start().await;
    let other = app.another_node(&[Role::Queries]).await;
    let reader = app.admin.via(&other.public_url).with("plaza-position", "");

    for _ in 0..10 {
        reader.read(&format!("/v1/places/{}", app.place().await)).await;
        let sale = app.flash_sale(1).await;
        reader.remaining(&sale).await;
        reader.order(&app.admin.buy(&sale).await).await;
    }
}

#[tokio::test]
async fn a_flushed_or_half_written_redis_is_rebuilt_without_a_person() {
    let app = TestApp::start().await;
    let sale = busy_sale(&app).await;
    let before = every_read(&app, &sale).await;

    app.redis::<()>(&["FLUSHALL"]).await;
    assert_eq!(every_read(&app, &sale).await, before);

    app.settle().await;
    // The script's increment fails on this, halfway through its work.
    let page = app.redis::<Vec<String>>(&["KEYS", "*:read:voucher_pages:*:voucher:*"]).await.remove(0);
    app.redis::<()>(&["HSET", &page, "taken", "not a number"]).await;
    app.user().await.buy(&sale).await;
    assert_eq!(app.anyone.remaining(&sale).await, 7);
}

#[tokio::test]
async fn a_batch_is_applied_once_however_many_workers_try() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let sale = app.flash_sale(5).await;
    app.cli_json(&["replay", "--all"]).await;
    app.user().await.buy(&sale).await;
    let reader = features::all().on_log(app.node.stores.pool.clone()).reader();

    for model in features::all().on_read_models(&ReadModels::new(&app.node.stores)).read_models().to_vec() {
        let projection = model.projection();
        let live = projection.generations().await.unwrap().live.unwrap();
        let commits = reader.after(live.checkpoint).await.unwrap();
        let selection = Selection::of(&commits, projection.spec().aggregates).unwrap().unwrap();
        let applied = join_all((0..3).map(|_| projection.apply(live, &selection))).await;
        assert_eq!(applied.into_iter().filter(|applied| *applied.as_ref().unwrap()).count(), 1);
    }

    assert_eq!(app.anyone.remaining(&sale).await, 4);
}

#[tokio::test]
async fn a_projection_stops_at_an_event_that_it_does_not_know_and_holds_up_no_other() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let known = app.head().await;
    app.sql(&format!(
        "INSERT INTO events VALUES ('place', '{place}', 2, 'PlaceFlooded', '1', '{{\"type\": \"PlaceFlooded\"}}', '{{}}',
                                    {known} + 1, gen_random_uuid(), now())"
    ))
    .await;

    assert_eq!(app.anyone.remaining(&app.flash_sale(3).await).await, 3);

    eventually("it says so", async || app.metric(r#"plaza_job_failures_total{job="places"}"#) > 0.0).await;
    assert_eq!(app.number("SELECT position FROM projection_generations WHERE name = 'places'").await, known);
    eventually("status names the event", async || {
        let status = app.cli_json(&["status"]).await;
        status["projections"][0]["error"].as_str().is_some_and(|error| error.contains("cannot read PlaceFlooded"))
    })
    .await;
    let failed_replay = String::from_utf8(app.cli(&["replay", "places"]).await.stderr).unwrap();
    assert!(failed_replay.contains(&format!("position {}: cannot read PlaceFlooded", known + 1)), "{failed_replay}");
}

#[tokio::test]
async fn a_redis_that_may_evict_a_read_model_is_refused() {
    let app = TestApp::start().await;
    app.redis::<()>(&["CONFIG", "SET", "maxmemory", "1gb"]).await;
    app.redis::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]).await;

    let refusal = app.cli(&["serve", "--payments=sandbox", "--sms=log", "--listen=0"]).await;

    assert!(String::from_utf8(refusal.stderr).unwrap().contains("maxmemory-policy allkeys-lru"));
}

#[tokio::test]
async fn a_next_generation_that_is_behind_holds_the_live_one_still_and_then_takes_over() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let sale = app.flash_sale(5).await;
    let reader = features::all().on_log(app.node.stores.pool.clone()).reader();
    app.cli_json(&["replay", "--all"]).await;
    app.admin.buy(&sale).await;

    for model in features::all().on_read_models(&ReadModels::new(&app.node.stores)).read_models().to_vec() {
        let projection = model.projection();
        projection.begin().await.unwrap();
        let generations = projection.generations().await.unwrap();
        let live = generations.live.unwrap();
        let next = generations.next.unwrap();
        assert!(!projection.promote(next.number).await.unwrap());

        projection.hold_live(std::time::Duration::from_secs(600)).await.unwrap();
        let commits = reader.after(live.checkpoint).await.unwrap();
        let selection = Selection::of(&commits, projection.spec().aggregates).unwrap().unwrap();
        assert!(!projection.apply(live, &selection).await.unwrap());

        plaza_eventsourcing::projection::rebuild(projection, &reader, &|_, _| ()).await.unwrap();
        assert_eq!(projection.generations().await.unwrap().live.unwrap().number, next.number);
    }

    let _worker = app.another_node(&[Role::Workers]).await;
    app.user().await.buy(&sale).await;
    assert_eq!(app.anyone.remaining(&sale).await, 3);
}

#[tokio::test]
async fn a_long_transaction_on_a_read_model_does_not_let_a_replay_stop_the_site() {
    let app = TestApp::start().await;
    let sale = busy_sale(&app).await;
    let live = app.number("SELECT number FROM projection_generations WHERE name = 'orders'").await;
    let mut report = app.database.begin().await.unwrap();
    let mut backup = app.database.begin().await.unwrap();
    sqlx::query("TABLE orders").execute(&mut *report).await.unwrap();
    sqlx::query(&format!("TABLE read_orders_{live}.orders")).execute(&mut *backup).await.unwrap();

    let refused = String::from_utf8(app.cli(&["replay", "orders"]).await.stderr).unwrap();
    assert!(refused.contains("a long transaction is reading it"), "{refused}");
    app.admin.order(&app.user().await.buy(&sale).await).await;

    report.commit().await.unwrap();
    app.cli_json(&["replay", "orders"]).await;
    backup.commit().await.unwrap();
    app.cli_json(&["replay", "orders"]).await;
    assert_eq!(app.number("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'read_orders%'").await, 1);
}
