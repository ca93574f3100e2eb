//! Reports, hiding and suspension.

use image::ImageFormat;
use serde_json::json;

use crate::support::{TestApp, each, eventually, photo};

#[tokio::test]
async fn reports_queue_by_subject_until_an_admin_dismisses_them_or_hides_the_post() {
    let app = TestApp::start().await;
    let [ann, bob, cy] = app.people(["Ann", "Bob", "Cy"]).await;
    let place = app.place().await;
    let image = ann.upload().await;
    let post = ann
        .post("/v1/posts", json!({"body": "Awful", "place_id": place, "rating": 1, "image_ids": [image]}))
        .await
        .id();
    let of_post = format!("/v1/posts/{post}/reports");
    let of_ann = format!("/v1/users/{}/reports", ann.id);
    bob.review(&place, 5).await;
    for (user, path, report) in [
        (&bob, &of_post, json!({"reason": "Fake", "note": "Never ate there"})),
        (&cy, &of_ann, json!({"reason": "abuse"})),
        (&bob, &of_post, json!({"reason": "spam"})),
        (&cy, &of_post, json!({"reason": "spam"})),
    ] {
        user.post(path, report).await.expect(201);
    }
    assert_eq!(ann.post(&of_post, json!({"reason": "spam"})).await.outcome(), "409 own_account");
    assert_eq!(bob.post(&of_ann, json!({"reason": "dull"})).await.outcome(), "422 invalid");

    let queue = app.admin.list("/v1/admin/reports", 1).await;
    assert_eq!(
        json!([each(&queue, "type"), each(&queue, "id"), each(&queue, "count")]),
        json!([["post", "user"], [post, ann.id], [2, 1]])
    );
    assert_eq!(json!([queue[0]["post"]["body"], queue[0]["user"]["name"]]), json!(["Awful", "Ann"]));
    assert_eq!(each(queue[0]["reports"].as_array().unwrap(), "note"), json!(["Never ate there", null, null]));

    let hidden = format!("/v1/admin/posts/{post}/hidden");
    let seen = async || {
        let statuses = [bob.get_post(&post).await.status, bob.get(&format!("/v1/images/{image}")).await.status];
        json!([
            statuses,
            bob.found_posts("awful").await,
            ann.all("/v1/me/feed", "body").await,
            app.rating(&place).await
        ])
    };
    app.admin.delete(&format!("/v1/admin/reports/{}", ann.id)).await.expect(204);
    app.admin.put(&hidden).await.expect(200);
    assert_eq!(seen().await, json!([[404, 404], [], [], [5.0, 1]]));
    assert_eq!(
        [ann.get_post(&post).await.body["hidden"].clone(), ann.all("/v1/me/posts", "hidden").await],
        [json!(true), json!([true])]
    );
    assert_eq!(app.admin.all("/v1/admin/posts/hidden", "id").await, json!([post]));
    assert_eq!(app.admin.get(&format!("/v1/images/{image}")).await.header("cache-control"), "no-store");
    assert_eq!(
        [app.admin.all("/v1/admin/reports", "id").await, cy.all("/v1/me/reports", "outcome").await],
        [json!([]), json!(["hidden", "dismissed"])]
    );

    app.admin.delete(&hidden).await.expect(204);
    assert_eq!(seen().await, json!([[200, 200], ["Awful"], ["Awful"], [3.0, 2]]));
    bob.post(&of_post, json!({"reason": "fake"})).await.expect(201);
    assert_eq!(app.admin.all("/v1/admin/reports", "count").await, json!([1]));
    app.admin.delete_post(&post).await.expect(204);
    assert_eq!(bob.all("/v1/me/reports", "outcome").await, json!(["deleted", "hidden", "hidden"]));
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);
}

#[tokio::test]
async fn a_suspended_person_is_hidden_and_silent_but_keeps_their_orders_until_it_is_lifted() {
    let app = TestApp::start().await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let place = app.place().await;
    let review = ann.review(&place, 1).await;
    let other = bob.say("Hello").await;
    let order = ann.buy(&app.flash_sale(1).await).await;
    let suspension = format!("/v1/admin/users/{}/suspension", ann.id);
    let reports = |id: &str| format!("/v1/users/{id}/reports");
    bob.follow(&ann).await.expect(200);
    bob.post(&reports(&ann.id), json!({"reason": "spam"})).await.expect(201);
    let seen = async || {
        let statuses = [bob.get_post(&review).await.status, bob.get(&format!("/v1/users/{}", ann.id)).await.status];
        json!([statuses, bob.found_posts("review").await, bob.all("/v1/me/feed", "body").await])
    };

    app.admin.put(&suspension).await.expect(200);

    assert_eq!(seen().await, json!([[404, 404], [], ["Hello"]]));
    let following = format!("/v1/users/{}/following", bob.id);
    assert_eq!(bob.list(&following, 2).await, [json!({"id": ann.id, "name": null, "avatar_url": null})]);
    assert_eq!(app.user().await.all(&following, "id").await, json!([]));
    eventually("the rating follows", async || app.rating(&place).await == json!([null, 0])).await;
    eventually("the report is closed", async || bob.all("/v1/me/reports", "outcome").await == json!(["suspended"]))
        .await;
    let picture = photo(ImageFormat::Png, 4, 4);
    let refused = [
        ann.post("/v1/posts", json!({"body": "x"})).await,
        ann.like(&other).await,
        ann.follow(&bob).await,
        ann.post(&reports(&bob.id), json!({"reason": "spam"})).await,
        ann.send("POST", "/v1/images", picture.clone()).await,
        ann.send("PUT", "/v1/me/avatar", picture).await,
    ];
    assert_eq!(refused.map(|answer| answer.outcome()), ["403 suspended"; 6]);
    let export = ann.read("/v1/me/export").await;
    assert_eq!(json!([export["user"]["suspended"], export["posts"][0]["id"]]), json!([true, review]));
    ann.cancel(&order).await.expect(200);

    app.admin.delete(&suspension).await.expect(204);
    eventually("she is back", async || seen().await == json!([[200, 200], ["A review"], ["Hello", "A review"]])).await;
    assert_eq!(app.rating(&place).await, json!([1.0, 1]));
}

#[tokio::test]
async fn a_person_has_five_open_reports_on_a_post_and_its_author_cannot_delete_them() {
    let app = TestApp::start().await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let post = ann.say("Cheap watches").await;
    let report = async |note: Option<&str>| {
        bob.post(&format!("/v1/posts/{post}/reports"), json!({"reason": "spam", "note": note})).await.outcome()
    };

    for note in [Some("1"), Some("1"), None, Some("2"), Some("3"), Some("4"), Some("5")] {
        assert_eq!(report(note).await, "201");
    }
    assert_eq!(report(Some("6")).await, "409 already_reported");
    ann.delete_post(&post).await.expect(204);

    let case = &app.admin.list("/v1/admin/reports", 20).await[0];
    assert_eq!(
        json!([case["type"], case["post"], case["user"]["id"], case["count"]]),
        json!(["post", null, ann.id, 1])
    );
    assert_eq!(each(case["reports"].as_array().unwrap(), "note"), json!(["1", "2", "3", "4", "5"]));

    ann.delete("/v1/me").await.expect(204);
    app.settle().await;
    assert_eq!(app.admin.all("/v1/admin/reports", "id").await, json!([]));
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);
}

#[tokio::test]
async fn people_and_posts_that_a_block_hides_do_not_shorten_a_page() {
    let app = TestApp::start().await;
    let [reader, author, hidden, shown] = app.people(["Reader", "Author", "Hidden", "Shown"]).await;
    let post = author.say("Quince jam").await;
    for person in [&hidden, &shown] {
        person.like(&post).await.expect(200);
    }
    for person in [&shown, &hidden] {
        person.follow(&author).await.expect(200);
    }
    hidden.say("Quince").await;
    reader.block(&hidden).await.expect(200);
    let first = async |path: String| each(reader.read(&path).await["items"].as_array().unwrap(), "id");

    assert_eq!(first(format!("/v1/posts/{post}/likers?limit=1")).await, json!([shown.id]));
    assert_eq!(first(format!("/v1/users/{}/followers?limit=1", author.id)).await, json!([shown.id]));
    assert_eq!(first("/v1/search?q=quince&limit=1".into()).await, json!([post]));
}
