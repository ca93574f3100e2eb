//! Notifications, as a list and live.

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Client, TestApp, each, eventually};

const LIST: &str = "/v1/me/notifications";
const STREAM: &str = "/v1/me/notifications/stream";

async fn unread(user: &Client) -> Value {
    user.read(&format!("{LIST}/unread")).await["unread"].take()
}

#[tokio::test]
async fn each_fact_reaches_those_whom_it_concerns_in_their_language_and_the_sites_time() {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--timezone=Europe/London"]).await;
    app.clock.advance("2098-07-01T06:00:00Z".parse::<chrono::DateTime<chrono::Utc>>().unwrap() - app.clock.now());
    let app = app.with_new_admin().await;
    let users = app.users(3).await;
    let [leaver, user, waiting] = &users[..] else { panic!() };
    let challenge = app
        .challenge(
            json!({"slots": 1, "points": 1, "starts_at": "2098-07-01T12:00:00Z", "ends_at": "2098-07-01T23:30:00Z"}),
        )
        .await;
    let path = format!("/v1/challenges/{challenge}");
    for user in &users {
        user.join_or_wait(&challenge).await;
    }
    leaver.leave(&challenge).await.expect(204);
    app.admin.patch(&path, json!({"starts_at": "2098-07-01T17:00:00+08:00"})).await.expect(200);
    let sale = app.voucher(json!({"currency": "CNY"})).await;
    app.anyone.confirm(&user.start_payment(&user.buy(&sale).await).await).await;
    user.buy(&app.voucher(json!({"price": 0})).await).await;
    let late = user.start_payment(&user.buy(&sale).await).await;
    for secs in [900, 6400, 60, 3600] {
        app.advance_clock_and_settle(secs).await;
    }
    app.anyone.confirm(&late).await;
    app.settle().await;
    app.admin.record(&challenge, user, true).await.expect(200);
    app.admin.delete(&path).await.expect(204);

    let worded = async |user: &Client| {
        let items = user.list(LIST, 3).await;
        String::from_iter(
            items
                .iter()
                .rev()
                .map(|item| format!("{}: {}\n", item["type"].as_str().unwrap(), item["text"].as_str().unwrap())),
        )
    };
    let english = user.with("accept-language", "fr, en-GB;q=0.8, zh;q=0.5");
    let in_english = worded(&english).await;
    let in_chinese = worded(user).await;
    insta::assert_snapshot!("wording", format!("{in_english}\n{in_chinese}"));
    assert_eq!(user.patch("/v1/me", json!({"language": "ZH-cn"})).await.expect(200)["language"], "zh");
    assert_eq!(worded(&english).await, in_chinese);
    assert_eq!(each(&leaver.list(LIST, 20).await, "type"), json!(["joined"]));
    assert_eq!(each(&waiting.list(LIST, 20).await, "type"), json!(["challenge_cancelled", "challenge_changed"]));
}

#[tokio::test]
async fn what_was_read_stays_read_through_a_replay_and_only_its_owner_can_read_it() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let other = app.user().await;
    for winner in [&user, &user, &other] {
        app.award(winner, 10).await;
    }
    let ids = each(&user.list(LIST, 20).await, "id");
    let one = |index: usize| format!("{LIST}/{}/read", ids[index].as_str().unwrap());
    let all =
        async |user: &Client, body: Value| user.send("PUT", &format!("{LIST}/read"), body.to_string()).await.status;

    assert_eq!(
        [
            other.put(&one(0)).await.status,
            app.admin.put(&one(0)).await.status,
            all(&other, json!({"through": ids[0]})).await
        ],
        [404; 3]
    );
    assert_eq!(
        [user.put(&one(0)).await.status, user.put(&one(0)).await.status, all(&user, json!({"through": ids[2]})).await],
        [204; 3]
    );
    let before = user.read(LIST).await;
    assert_eq!(each(before["items"].as_array().unwrap(), "read"), json!([true, false, true, true]));
    assert_eq!(each(&user.list(&format!("{LIST}?unread=true"), 20).await, "id"), json!([ids[1]]));
    assert_eq!((&before["unread"], app.count("NotificationRead").await), (&json!(1), 1));

    app.cli_json(&["replay", "notifications"]).await;
    assert_eq!(user.read(LIST).await, before);
    assert_eq!(all(&user, json!({})).await, 204);
    assert_eq!([unread(&user).await, unread(&other).await], [0, 2]);
    app.award(&user, 10).await;
    assert_eq!(unread(&user).await, 2);
}

#[tokio::test]
async fn a_stream_on_any_node_gives_each_once_through_a_replay_and_goes_on_where_it_ended() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let other = app.user().await;
    let node = app.another_node(&[Role::Queries]).await;
    app.award(&user, 1).await;
    let mut live = user.via(&node.public_url).listen(STREAM).await;
    assert_eq!(live.next().await.unwrap(), ("unread".to_owned(), json!({"unread": 2})));

    let challenge = app.challenge(json!({})).await;
    other.join(&challenge).await.expect(200);
    user.join(&challenge).await.expect(200);
    assert_eq!(live.next_of("notification").await, user.read(LIST).await["items"][0]);
    app.cli_json(&["replay", "notifications"]).await;
    app.admin.patch(&format!("/v1/challenges/{challenge}"), json!({"title": "Hill run\ndata: x"})).await.expect(200);
    assert_eq!(live.next_of("notification").await["type"], "challenge_changed");
    assert_eq!(live.next().await.unwrap().1, json!({"unread": 4}));
    user.put(&format!("{LIST}/read")).await.expect(204);
    assert_eq!(live.next().await.unwrap().1, json!({"unread": 0}));

    node.stop().await;
    assert_eq!(live.next().await, None);
    for completed in [true, false].repeat(60) {
        app.admin.record(&challenge, &user, completed).await.expect(200);
    }
    let mut live = user.with("last-event-id", live.last_id).listen(STREAM).await;
    for expected in ["points_won", "points_taken_back"].repeat(60) {
        assert_eq!(live.next_of("notification").await["type"], expected);
    }
    assert_eq!(live.next().await.unwrap().1, json!({"unread": 120}));

    user.delete("/v1/auth/sessions/current").await.expect(204);
    app.admin.record(&challenge, &user, true).await.expect(200);
    assert_eq!(live.next().await, None);
}

#[tokio::test]
async fn a_user_has_ten_streams_at_most_and_a_closed_one_makes_room() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let mut streams = futures_util::future::join_all((0..10).map(|_| user.listen(STREAM))).await;

    assert_eq!(user.get(STREAM).await.outcome(), "429 too_many_streams");
    assert_eq!(app.admin.with("last-event-id", "x").get(STREAM).await.outcome(), "400 unreadable");
    streams.pop();
    eventually("there is room", async || user.get(STREAM).await.status == 200).await;
    app.award(&user, 1).await;
    for live in &mut streams {
        assert_eq!(live.next_of("notification").await["type"], "joined");
    }
}
