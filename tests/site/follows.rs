//! Follows and blocks, and the notifications of followers and likes.

use futures_util::future::join_all;
use image::ImageFormat;
use serde_json::{Value, json};

use crate::support::{Client, TestApp, eventually, photo};

async fn names(viewer: &Client, user: &Client, list: &str) -> Value {
    viewer.all(&format!("/v1/users/{}/{list}", user.id), "name").await
}

#[tokio::test]
async fn followers_counts_and_follows_in_common_come_from_redis_and_are_the_same_without_it() {
    let app = TestApp::start().await;
    let people @ [ann, bob, ..] = &app.people(["Ann", "Bob", "Cy", "Di", "Ed", "Flo"]).await;
    for (user, others) in [(ann, [1, 2, 3, 4, 4]), (bob, [5, 4, 3, 2, 0])] {
        for other in others {
            user.follow(&people[other]).await.expect(200);
        }
    }
    bob.delete(&format!("/v1/users/{}/follow", ann.id)).await.expect(204);
    assert_eq!(ann.follow(ann).await.outcome(), "409 own_account");
    assert_eq!(ann.put(&format!("/v1/users/{}/follow", app.place().await)).await.outcome(), "404 not_found");
    let post = bob.say("Hello").await;
    ann.like(&post).await.expect(200);
    let reads = async || {
        let lists =
            [names(ann, bob, "following"), names(ann, &people[4], "followers"), names(ann, bob, "common-follows")];
        json!([
            join_all(lists).await,
            ann.read(&format!("/v1/users/{}", bob.id)).await,
            ann.all("/v1/me/feed", "liked").await
        ])
    };
    let expected = json!([
        [["Cy", "Di", "Ed", "Flo"], ["Bob", "Ann"], ["Cy", "Di", "Ed"]],
        {"id": bob.id, "name": "Bob", "avatar_url": null, "followers": 1, "following": 4, "followed_by_me": true,
         "follows_me": false, "suspended": false},
        [true],
    ]);

    let from_redis = || app.metric(r#"plaza_cache_reads_total{cache="follows",layer="redis",result="hit"}"#);
    eventually("Redis answers", async || (reads().await, from_redis() >= 9.0) == (expected.clone(), true)).await;
    assert_eq!(reads().await, expected);
    app.stack.redis.set_running(false);
    assert_eq!(reads().await, expected);
}

#[tokio::test]
async fn a_block_ends_follows_both_ways_and_hides_each_from_the_other() {
    let app = TestApp::start().await;
    let [ann, bob, cy] = &app.people(["Ann", "Bob", "Cy"]).await;
    let posts = [ann.say("word of Ann").await, bob.say("word of Bob").await, cy.say("word of Cy").await];
    for (user, other) in [(ann, bob), (bob, ann)] {
        join_all([user.follow(other), user.follow(cy)]).await;
        user.like(&posts[2]).await.expect(200);
        assert_eq!(user.all("/v1/me/feed", "body").await.as_array().unwrap().len(), 3);
    }

    for user in [ann, bob] {
        user.send("PUT", "/v1/me/avatar", photo(ImageFormat::Png, 8, 8)).await.expect(200);
    }

    ann.block(bob).await.expect(200);

    for (user, other, own, hidden) in [(ann, bob, "Ann", &posts[1]), (bob, ann, "Bob", &posts[0])] {
        let shown = json!(["word of Cy", format!("word of {own}")]);
        let lists = [
            user.all("/v1/me/feed", "body").await,
            user.all("/v1/posts", "body").await,
            user.found_posts("word").await,
        ];
        assert_eq!(lists, [shown.clone(), shown.clone(), shown]);
        let paths = ["", "/followers", "/avatar"].map(|list| format!("/v1/users/{}{list}", other.id));
        let answers = [
            user.get(&paths[0]).await,
            user.get(&paths[1]).await,
            user.get(&paths[2]).await,
            user.get_post(hidden).await,
            user.like(hidden).await,
        ];
        assert_eq!(answers.map(|answer| answer.status), [404; 5]);
        assert_eq!(
            [names(user, user, "following").await, names(user, user, "followers").await],
            [json!(["Cy"]), json!([])]
        );
        let likers = user.all(&format!("/v1/posts/{}/likers", posts[2]), "name").await;
        assert_eq!([names(user, cy, "followers").await, likers], [json!([own]), json!([own])]);
        assert_eq!(user.all("/v1/me/notifications", "users").await, json!([[]]));
    }
    assert_eq!([ann.follow(bob).await.outcome(), bob.follow(ann).await.outcome()], ["409 blocked", "404 not_found"]);
    assert_eq!(
        [ann.all("/v1/me/blocks", "name").await, bob.all("/v1/me/blocks", "name").await],
        [json!(["Bob"]), json!([])]
    );

    bob.delete(&format!("/v1/users/{}/block", ann.id)).await.expect(204);
    assert_eq!(bob.get_post(&posts[0]).await.status, 404);
    ann.delete(&format!("/v1/users/{}/block", bob.id)).await.expect(204);
    assert_eq!((bob.get_post(&posts[0]).await.status, names(bob, bob, "following").await), (200, json!(["Cy"])));
}

#[tokio::test]
async fn likes_and_new_followers_are_told_in_one_notification_each_until_it_is_read() {
    let app = TestApp::start().await;
    let [author, ann, bob] = app.people(["Author", "Ann", "Bob"]).await;
    let crowd = app.users(40).await;
    let [author, chinese] = ["en", "zh"].map(|language| author.with("accept-language", language));
    let post = author.say("Popular").await;
    author.like(&post).await.expect(200);
    for _ in 0..2 {
        ann.like(&post).await.expect(200);
        ann.follow(&author).await.expect(200);
        ann.delete(&format!("/v1/posts/{post}/like")).await.expect(204);
        ann.delete(&format!("/v1/users/{}/follow", author.id)).await.expect(204);
    }
    join_all(crowd.iter().map(|fan| fan.like(&post))).await;

    let told = author.read("/v1/me/notifications").await;
    let texts = json!(["Ann started following you.", "Ann and 40 others liked your post."]);
    assert_eq!((author.all("/v1/me/notifications", "text").await, &told["unread"]), (texts, &json!(2)));
    let likes = &told["items"][1];
    assert_eq!(
        json!([likes["type"], likes["post_id"], likes["count"], likes["users"][0]["id"]]),
        json!(["post_liked", post, 41, ann.id])
    );

    author.put(&format!("/v1/me/notifications/{}/read", likes["id"].as_str().unwrap())).await.expect(204);
    bob.like(&post).await.expect(200);
    bob.follow(&author).await.expect(200);
    let in_chinese = async || chinese.all("/v1/me/notifications", "text").await;
    let texts = json!(["Bob赞了你的帖子。", "Ann等 2 人关注了你。", "Ann等 41 人赞了你的帖子。"]);
    assert_eq!(in_chinese().await, texts);
    app.cli_json(&["replay", "notifications"]).await;
    assert_eq!(in_chinese().await, texts);
}
