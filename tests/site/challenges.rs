//! Announcing, editing, listing and finding challenges.

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, each};

#[tokio::test]
async fn a_challenge_moves_through_the_lists_and_search_as_time_passes() {
    let app = TestApp::start().await;
    let place = json!({"name": "南山游泳馆", "category": "pool", "district": "南山区", "lat": 30.2, "lon": 120.1});
    let place = app.admin.post("/v1/places", place).await.id();
    let at = |title: &str, starts: i64| json!({"place_id": place, "title": title, "starts_at": app.in_secs(starts), "ends_at": app.in_secs(starts + 7200)});
    let late = app.challenge(at("周末游泳接力", 90_000)).await;
    let soon = app.challenge(at("Dawn swim", 9000)).await;
    let cancelled = app.challenge(at("Night swim", 9000)).await;
    let elsewhere = app.challenge(json!({"description": "Bring a towel.\r\nNo swimming."})).await;
    app.admin.delete(&format!("/v1/challenges/{cancelled}")).await.expect(204);
    let listed = async |query: &str| each(&app.anyone.list(&format!("/v1/challenges?{query}"), 1).await, "id");
    let found =
        async |query: &str| each(&app.anyone.list(&format!("/v1/search?type=challenge&{query}"), 5).await, "id");

    assert_eq!(listed("").await, json!([elsewhere, cancelled, soon, late]));
    assert_eq!(listed(&format!("place_id={place}")).await, json!([cancelled, soon, late]));
    assert_eq!(listed("status=Upcoming").await, json!([soon, late]));
    assert_eq!(listed("status=cancelled").await, json!([cancelled]));
    assert_eq!(found("q=swim").await, json!([soon, late, elsewhere]));
    assert_eq!(found("q=接力&category=pool&district=南山区&lat=30.2&lon=120.1&radius=50").await, json!([late]));

    for (secs, status) in [(9000, "running"), (7200, "ended")] {
        app.advance_clock_and_settle(secs).await;
        assert_eq!(listed(&format!("status={status}&place_id={place}")).await, json!([soon]));
        assert_eq!(found(&format!("status={status}&category=pool")).await, json!([soon]));
        assert_eq!(app.anyone.read(&format!("/v1/challenges/{soon}")).await["status"], status);
    }
    assert_eq!(found("status=upcoming").await, json!([late]));
}

#[tokio::test]
async fn an_edit_changes_what_it_names_or_nothing_and_a_cancellation_is_final() {
    let app = TestApp::start().await;
    let challenge = app.challenge(json!({"description": "Flat", "signup_closes_at": app.in_secs(600)})).await;
    let path = format!("/v1/challenges/{challenge}");
    let user = app.user().await;
    user.join(&challenge).await.expect(200);
    let before = app.anyone.read(&path).await;

    assert_eq!(app.admin.patch(&path, json!({"title": "New", "slots": 0})).await.outcome(), "409 slots_below_taken");
    assert_eq!(app.admin.patch(&path, json!({"slots": 9, "ends_at": app.in_secs(60)})).await.outcome(), "422 invalid");
    app.admin.patch(&path, json!({"slots": 2, "title": " River  run "})).await.expect(200);
    assert_eq!((app.anyone.read(&path).await, app.count("ChallengeChanged").await), (before.clone(), 0));

    let change = json!({"title": "Hill run", "slots": 1, "description": null, "signup_closes_at": null});
    app.admin.patch(&path, change.clone()).await.expect(200);
    let after = app.anyone.read(&path).await;
    assert_ne!(after["version"], before["version"]);
    assert_eq!(after, crate::support::with(crate::support::with(before, change), json!({"version": after["version"]})));

    assert_eq!([app.admin.delete(&path).await.status, app.admin.delete(&path).await.status], [204; 2]);
    for refused in [
        app.admin.patch(&path, json!({"slots": 5})).await,
        app.admin.join(&challenge).await,
        app.admin.record(&challenge, &user, true).await,
    ] {
        assert_eq!(refused.outcome(), "409 cancelled");
    }
    assert_eq!(app.count("ChallengeCancelled").await, 1);
}

#[tokio::test]
async fn a_challenge_follows_its_place_and_takes_no_one_while_that_is_closed() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let users = app.users(3).await;
    let challenge = app.challenge(json!({"place_id": place, "slots": 1})).await;
    let shown = async || {
        app.settle().await;
        let client = app.anyone.with("plaza-position", app.head().await);
        let listed = client.list("/v1/challenges", 5).await;
        let found = client.list("/v1/search?q=river", 5).await;
        json!([each(&listed, "place_name"), each(&found, "district")])
    };
    users[0].join(&challenge).await.expect(200);
    users[1].join_or_wait(&challenge).await;

    app.admin.patch(&format!("/v1/places/{place}"), json!({"name": "Lido", "district": "North"})).await.expect(200);
    assert_eq!(shown().await, json!([["Lido"], ["North"]]));

    app.admin.delete(&format!("/v1/places/{place}")).await.expect(204);
    assert_eq!(app.anyone.read(&format!("/v1/challenges/{challenge}")).await["signup_open"], false);
    assert_eq!(users[2].join(&challenge).await.outcome(), "409 signup_closed");
    users[0].leave(&challenge).await.expect(204);
    assert_eq!(shown().await, json!([[], []]));
    assert_eq!(users[1].participants(&challenge, "joined").await, json!([]));

    app.admin.post(&format!("/v1/places/{place}/reopen"), json!({})).await.expect(200);
    assert_eq!(shown().await, json!([["Lido"], ["North"]]));
    let told: Vec<Value> = users[1].with("plaza-position", app.head().await).list("/v1/me/notifications", 5).await;
    assert_eq!(each(&told, "type"), json!(["moved_up", "venue_closed"]));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_slot_freed_at_a_closed_place_is_served_though_no_worker_saw_the_place_closed() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let place = app.place().await;
    let users = app.users(2).await;
    let challenge = app.challenge(json!({"place_id": place, "slots": 1})).await;
    users[0].join(&challenge).await.expect(200);
    users[1].join_or_wait(&challenge).await;
    app.admin.delete(&format!("/v1/places/{place}")).await.expect(204);
    users[0].leave(&challenge).await.expect(204);
    app.admin.post(&format!("/v1/places/{place}/reopen"), json!({})).await.expect(200);

    let _worker = app.another_node(&[Role::Workers]).await;
    app.settle().await;

    assert_eq!(users[1].join_or_wait(&challenge).await, "joined");
}
