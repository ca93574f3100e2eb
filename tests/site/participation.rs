//! Slots, the waiting list and points.

use futures_util::future::join_all;
use plaza::settings::Role;
use plaza_commands::started_by;
use serde_json::json;

use crate::support::{Client, TestApp, each, tally};

fn ids<'a>(users: impl IntoIterator<Item = &'a Client>) -> serde_json::Value {
    users.into_iter().map(|user| user.id.clone()).collect()
}

#[tokio::test]
async fn two_hundred_on_a_hundred_slots_through_two_nodes_are_exactly_a_hundred() {
    let app = TestApp::start().await;
    let challenge = app.challenge(json!({"slots": 100})).await;
    let other = app.another_node(&[Role::Commands]).await;
    let urls = [&app.node.public_url, &other.public_url];
    let users = Vec::from_iter(app.users(200).await.iter().zip(urls.iter().cycle()).map(|(user, url)| user.via(url)));

    let answers = join_all(users.iter().map(|user| user.join(&challenge))).await;

    assert_eq!(tally(&answers), "200: 100, 409 full: 100");
    let filled = app.number("SELECT max(position) FROM events WHERE event_type = 'ParticipantJoined'").await;
    assert!(answers.iter().all(|answer| answer.status == 200 || answer.position() >= filled));
    let listed = app.admin.participants(&challenge, "joined").await;
    let is_listed = |user: &Client| listed.as_array().unwrap().contains(&json!(user.id));
    assert!(users.iter().zip(&answers).all(|(user, answer)| is_listed(user) == (answer.status == 200)));
    assert_eq!(app.anyone.read(&format!("/v1/challenges/{challenge}")).await["joined"], 100);

    // Each node remembers it as full, and must not say so once the other has freed a slot.
    let (inside, outside): (Vec<_>, Vec<_>) = users.iter().partition(|user| is_listed(user));
    for (round, (leaver, joiner)) in inside.iter().zip(outside).take(6).enumerate() {
        leaver.via(urls[round % 2]).leave(&challenge).await.expect(204);
        joiner.via(urls[1 - round % 2]).join(&challenge).await.expect(200);
    }
}

#[tokio::test]
async fn a_double_click_changes_nothing_and_a_sixth_try_is_refused() {
    let app = TestApp::with(&Role::ALL, &["--rate-limits=join=5/1h"]).await;
    let challenge = app.challenge(json!({})).await;
    let user = app.user().await;

    let answers = join_all((0..6).map(|_| user.join(&challenge))).await;

    assert_eq!(tally(&answers), "200: 5, 429 rate_limited: 1");
    assert_eq!(app.count("ParticipantJoined").await, 1);
}

#[tokio::test]
async fn the_waiting_list_is_served_in_order_in_the_commit_that_frees_a_slot_and_only_while_sign_up_is_open() {
    let app = TestApp::start().await;
    let window = json!({"slots": 1, "signup_opens_at": app.in_secs(600), "signup_closes_at": app.in_secs(1200)});
    let challenge = app.challenge(window).await;
    let users = app.users(6).await;
    let path = format!("/v1/challenges/{challenge}");
    let lists = async || {
        [app.admin.participants(&challenge, "joined").await, app.admin.participants(&challenge, "waiting").await]
    };
    assert_eq!(users[0].join(&challenge).await.outcome(), "409 signup_not_open");
    app.advance_clock_and_settle(600).await;
    for (number, user) in users.iter().enumerate().chain([(1, &users[1])]) {
        assert_eq!(user.join_or_wait(&challenge).await, if number == 0 { "joined" } else { "waiting" });
    }

    users[2].leave(&challenge).await.expect(204);
    users[0].leave(&challenge).await.expect(204);
    assert_eq!(users[0].join(&challenge).await.outcome(), "409 full");
    assert_eq!(users[0].join_or_wait(&challenge).await, "waiting");
    app.admin.patch(&path, json!({"slots": 3})).await.expect(200);
    assert_eq!(lists().await, [ids([&users[1], &users[3], &users[4]]), ids([&users[5], &users[0]])]);
    assert_eq!(users[0].read(&format!("{path}/participation")).await["waiting_number"], 2);
    let together = "SELECT count(*) FROM events moved JOIN events freed USING (commit_id)
                    WHERE moved.event_type = 'ParticipantsMovedUp' AND freed.position = moved.position - 1";
    assert_eq!(app.number(together).await, 2);

    app.advance_clock_and_settle(600).await;
    users[1].leave(&challenge).await.expect(204);
    app.admin.patch(&path, json!({"slots": 4})).await.expect(200);
    assert_eq!(users[2].join(&challenge).await.outcome(), "409 signup_closed");
    assert_eq!(lists().await, [ids(&users[3..5]), ids([&users[5], &users[0]])]);

    app.admin.patch(&path, json!({"signup_closes_at": null})).await.expect(200);
    assert_eq!(lists().await, [ids(users[3..].iter().chain(&users[..1])), json!([])]);
    let counts = app.anyone.read(&path).await;
    assert_eq!([&counts["joined"], &counts["waiting"]], [4, 0]);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn points_are_awarded_once_and_taken_back_as_they_were_given() {
    let app = TestApp::start().await;
    let challenge = app.challenge(json!({"slots": 1, "starts_at": app.in_secs(600)})).await;
    let path = format!("/v1/challenges/{challenge}");
    let user = app.user().await;
    let waiting = app.user().await;
    user.join(&challenge).await.expect(200);
    user.leave(&challenge).await.expect(204);
    user.join(&challenge).await.expect(200);
    waiting.join_or_wait(&challenge).await;
    assert_eq!(app.admin.record(&challenge, &user, true).await.outcome(), "409 not_started");
    app.advance_clock_and_settle(600).await;
    assert_eq!(app.admin.record(&challenge, &waiting, true).await.outcome(), "409 not_joined");
    assert_eq!(user.read("/v1/me/points").await, json!({"items": [], "next": null, "total": 0}));

    assert_eq!(tally(&join_all((0..5).map(|_| app.admin.record(&challenge, &user, true))).await), "200: 5");
    assert_eq!(user.leave(&challenge).await.outcome(), "409 already_completed");
    assert_eq!(user.list("/v1/me/challenges", 5).await[0]["participation"]["completed"], true);
    app.admin.patch(&path, json!({"points": 25})).await.expect(200);
    for completed in [true, false, false, true] {
        app.admin.record(&challenge, &user, completed).await.expect(200);
    }
    let other = app.award(&user, 3).await;
    app.admin.delete(&path).await.expect(204);

    let entries = user.list("/v1/me/points", 2).await;
    assert_eq!(each(&entries, "points"), json!([-25, 3, 25, -10, 10]));
    assert_eq!(each(&entries, "reason"), json!(["cancelled", "completed", "completed", "corrected", "completed"]));
    assert_eq!(each(&entries[..2], "challenge_id"), json!([challenge, other]));
    assert_eq!(user.read("/v1/me/points").await["total"], 3);
    assert_eq!(each(&user.list("/v1/me/challenges", 1).await, "status"), json!(["running", "cancelled"]));
    assert_eq!(waiting.list("/v1/me/challenges", 1).await[0]["participation"]["status"], "waiting");
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn thousands_move_up_and_lose_their_points_in_one_commit() {
    let app = TestApp::start().await;
    let challenge = app.challenge(json!({"slots": 0})).await;
    let path = format!("/v1/challenges/{challenge}");
    let id = challenge.parse::<uuid::Uuid>().unwrap().into();
    let users = Vec::from_iter((0..2500).map(|_| plaza_domain::UserId(uuid::Uuid::new_v4())));
    let challenges = &app.node.use_cases.challenges();
    let context = started_by(plaza_domain::Actor::Operator);
    let admin = plaza_domain::Caller::new(plaza_domain::UserId(uuid::Uuid::new_v4()), plaza_domain::Role::Admin);
    let counts = async || {
        let client = app.anyone.with("plaza-position", app.head().await);
        let page = client.read(&path).await;
        let board = client.list("/v1/leaderboards/users", 100).await;
        json!([page["joined"], page["completed"], board.len()])
    };

    join_all(users.iter().map(async |user| challenges.join(context, *user, id, true).await.unwrap())).await;
    app.admin.patch(&path, json!({"slots": 2500})).await.expect(200);
    join_all(users.iter().map(async |user| challenges.record(context, admin, id, *user, true).await.unwrap())).await;
    assert_eq!(counts().await, json!([2500, 2500, 2500]));
    app.admin.delete(&path).await.expect(204);

    assert_eq!(counts().await, json!([2500, 0, 0]));
    app.cli_json(&["verify"]).await;
}
