//! Posts, reviews and likes.

use chrono::TimeDelta;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{TestApp, each, tally, with};

#[tokio::test]
async fn a_post_is_read_as_it_was_written_and_found_until_its_author_deletes_it() {
    let app = TestApp::start().await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let place = app.place().await;
    let new = json!({"title": "Noodles <b>", "body": "汤头浓郁，  值得排队\r\n\tWorth it", "place_id": place});
    let once = ann.with("idempotency-key", "one");
    let post = once.post("/v1/posts", new.clone()).await.id();
    assert_eq!(once.post("/v1/posts", new).await.id(), post);
    let other = bob.say("Noodles again").await;

    let read = app.anyone.get_post(&post).await.expect(200);
    let expected = json!({
        "id": post, "author": {"id": ann.id, "name": "Ann", "avatar_url": null}, "title": "Noodles <b>",
        "body": "汤头浓郁，  值得排队\n\tWorth it", "images": [], "place_id": place, "rating": null, "likes": 0,
        "liked": false, "hidden": false, "created_at": read["created_at"],
        "verified": false, "parent_id": null, "from_place": false, "comments": 0,
    });
    assert_eq!(read, expected);
    assert_eq!(app.anyone.all("/v1/posts", "id").await, json!([other, post]));
    assert_eq!(app.anyone.all(&format!("/v1/posts?place_id={place}"), "id").await, json!([post]));
    assert_eq!(app.anyone.all(&format!("/v1/posts?sort=hot&author_id={}", bob.id), "id").await, json!([other]));
    assert_eq!(app.anyone.found_posts("noodles").await, json!(["Noodles again", "Noodles <b>"]));
    let hit = &app.anyone.read("/v1/search?q=排队").await["items"][0];
    assert_eq!(hit["highlights"], json!({"body": "汤头浓郁， 值得<mark>排队</mark> Worth it"}));
    assert_eq!(app.anyone.read("/v1/search/suggestions?q=nood").await["items"], json!([]));

    ann.patch("/v1/me", json!({"name": "Anne"})).await.expect(200);
    assert_eq!(app.anyone.get_post(&post).await.body["author"]["name"], "Anne");
    assert_eq!(ann.patch(&format!("/v1/posts/{post}"), json!({"body": "x"})).await.status, 405);
    assert_eq!(bob.delete_post(&post).await.outcome(), "403 forbidden");
    assert_eq!([ann.delete_post(&post).await.status, ann.delete_post(&post).await.status], [204, 204]);
    assert_eq!([ann.get_post(&post).await.status, bob.like(&post).await.status], [404, 404]);
    assert_eq!(app.anyone.all("/v1/posts", "id").await, json!([other]));
    assert_eq!(app.anyone.read("/v1/search?type=post&q=noodles").await["total"], 1);
    app.admin.delete_post(&other).await.expect(204);
}

#[tokio::test]
async fn a_wrong_post_names_its_field_and_writes_nothing() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let place = app.place().await;
    let own = user.upload().await;
    let foreign = app.admin.upload().await;
    let head = app.head().await;
    let wrong = [
        (json!({"body": " \n"}), "body: must not be empty, unless the post has pictures".to_owned()),
        (json!({"body": null}), "body: must not be empty, unless the post has pictures".to_owned()),
        (json!({"body": "面".repeat(10_001)}), "body: must be at most 10000 characters long".into()),
        (json!({"body": "a\u{0}"}), "body: must not contain the control character U+0000".into()),
        (json!({"title": "a".repeat(256)}), "title: must be at most 255 characters long".into()),
        (json!({"rating": 4}), "place_id: is needed when rating is given".into()),
        (json!({"rating": 4.5, "place_id": place}), "rating: must be 1, 2, 3, 4 or 5".into()),
        (json!({"rating": 0, "place_id": place}), "rating: must be 1, 2, 3, 4 or 5".into()),
        (json!({"place_id": user.id}), "there is no such place".into()),
        (json!({"image_ids": [own, own]}), "image_ids: must not have a picture twice".into()),
        (json!({"image_ids": vec![&own; 21]}), "image_ids: must have at most 20 entries".into()),
        (
            json!({"image_ids": [own, foreign]}),
            format!("image_ids: has {foreign}, which is not a picture that you have uploaded in the last 24 hours"),
        ),
    ];
    for (fields, detail) in wrong {
        assert_eq!(user.post("/v1/posts", with(json!({"body": "x"}), fields)).await.body["detail"], detail);
    }
    for query in ["sort=top", "place_id=7", "cursor=x"] {
        assert_eq!(user.get(&format!("/v1/posts?{query}")).await.outcome(), "422 invalid");
    }
    assert_eq!(app.head().await, head);
    user.post("/v1/posts", json!({"body": "𠮷".repeat(10_000), "rating": 5.0, "place_id": place})).await.expect(201);
}

#[tokio::test]
async fn a_places_rating_counts_each_persons_latest_review_everywhere() {
    let app = TestApp::start().await;
    let users = app.users(3).await;
    let place = app.place().await;
    let path = format!("/v1/places/{place}");
    app.admin.patch(&path, json!({"rating": 1.5})).await.expect(200);
    let well_rated = async || app.anyone.all("/v1/search?min_rating=4", "rating").await;
    assert_eq!(app.rating(&place).await, json!([1.5, 0]));

    let first = join_all(users.iter().zip([2, 4, 4]).map(|(user, stars)| user.review(&place, stars))).await;
    users[1].post("/v1/posts", json!({"body": "No stars", "place_id": place})).await.expect(201);
    assert_eq!((app.rating(&place).await, well_rated().await), (json!([3.33, 3]), json!([])));
    let second = users[0].review(&place, 5).await;
    assert_eq!((app.rating(&place).await, well_rated().await), (json!([4.33, 3]), json!([4.33])));
    assert_eq!(
        app.anyone.all(&format!("/v1/posts?place_id={place}&reviews"), "rating").await.as_array().unwrap().len(),
        4
    );
    // Reviews are no edit, so they fail no one's If-Match.
    app.admin.with("if-match", "\"2\"").patch(&path, json!({"name": "Renamed"})).await.expect(200);
    assert_eq!((well_rated().await, app.anyone.all("/v1/places", "review_count").await), (json!([4.33]), json!([3])));
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);

    users[0].delete_post(&second).await.expect(204);
    assert_eq!(app.rating(&place).await, json!([3.33, 3]));
    join_all(users.iter().zip(&first).map(|(user, post)| user.delete_post(post))).await;
    assert_eq!(app.rating(&place).await, json!([1.5, 0]));
}

#[tokio::test]
async fn likes_count_once_list_the_first_likers_and_make_a_post_hot() {
    let app = TestApp::start().await;
    let author = app.user().await;
    let fans = app.users(8).await;
    let old = author.say("old").await;
    app.clock.advance(TimeDelta::hours(30));
    let new = author.say("new").await;
    let newest = author.say("newest").await;
    let hot = async || app.anyone.all("/v1/posts?sort=hot", "body").await;
    let seen_by = async |fan: usize| -> Value {
        let post = fans[fan].get_post(&old).await.expect(200);
        json!([post["likes"], post["liked"]])
    };
    assert_eq!(hot().await, json!(["newest", "new", "old"]));

    for fan in &fans[..3] {
        assert_eq!(tally(&join_all([fan.like(&old), fan.like(&old), fan.like(&old)]).await), "200: 3");
    }
    assert_eq!((seen_by(0).await, seen_by(3).await), (json!([3, true]), json!([3, false])));
    assert_eq!(hot().await, json!(["newest", "new", "old"]));
    for fan in &fans[3..] {
        fan.like(&old).await.expect(200);
    }
    assert_eq!(hot().await, json!(["old", "newest", "new"]));
    fans[0].like(&new).await.expect(200);
    assert_eq!(hot().await, json!(["new", "old", "newest"]));
    assert_eq!(fans[0].all("/v1/posts", "liked").await, json!([false, true, true]));

    for _ in 0..2 {
        fans[0].delete(&format!("/v1/posts/{old}/like")).await.expect(204);
    }
    assert_eq!(seen_by(0).await, json!([7, false]));
    let likers = each(&app.anyone.list(&format!("/v1/posts/{old}/likers"), 3).await, "id");
    assert_eq!(likers, Value::from_iter(fans[1..].iter().map(|fan| fan.id.clone())));
    assert_eq!(app.anyone.all(&format!("/v1/posts/{newest}/likers"), "id").await, json!([]));
    // A like reads and writes no stream that grows with the others.
    assert_eq!(app.number("SELECT max(sequence) FROM events WHERE aggregate_type IN ('post', 'like')").await, 2);
}

#[tokio::test]
async fn reviews_are_filtered_either_way_and_a_block_does_not_hide_an_author_from_an_admin_who_asks() {
    let app = TestApp::start().await;
    let ann = app.user().await;
    let review = ann.review(&app.place().await, 3).await;
    let post = ann.say("Hello").await;
    ann.block(&app.admin).await.expect(200);

    for (reviews, id) in [(true, review), (false, post)] {
        assert_eq!(
            app.admin.all(&format!("/v1/posts?author_id={}&reviews={reviews}", ann.id), "id").await,
            json!([id])
        );
    }
}
