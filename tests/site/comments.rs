//! Comments on posts, and reviews by people who have redeemed a voucher at the place.

use serde_json::{Value, json};

use crate::roles::put;
use crate::support::{Answer, Client, TestApp, each, eventually, fields};

async fn comment(by: &Client, post: &str, body: &str) -> Answer {
    by.post(&format!("/v1/posts/{post}/comments"), json!({ "body": body })).await
}

async fn comments(reader: &Client, post: &str) -> Value {
    reader.all(&format!("/v1/posts/{post}/comments"), "body").await
}

/// Returns the type and the post of each notification of these types that a user has, newest first.
async fn told(user: &Client, types: &[&str]) -> Value {
    let all = user.list("/v1/me/notifications", 20).await;
    let chosen = all.iter().filter(|it| types.iter().any(|name| it["type"] == *name));
    chosen.map(|it| fields(it, "type post_id")).collect()
}

#[tokio::test]
async fn comments_stand_only_under_their_post_and_the_places_replies_are_marked() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let cashier = app.staff_of(&place, "cashier").await;
    let rival = app.staff_of(&app.place().await, "owner").await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    ann.follow(&bob).await.expect(200);
    let review = ann.review(&place, 2).await;

    let once = bob.with("idempotency-key", "comment");
    let first = comment(&once, &review, "Try the quince").await.id();
    assert_eq!(comment(&once, &review, "Try the quince").await.id(), first);
    for (user, body) in [(&owner, "We are sorry"), (&ann, "Thank you"), (&cashier, "Me too"), (&rival, "Come to us")] {
        assert_eq!(comment(user, &review, body).await.expect(201)["held"], false);
    }

    let path = format!("/v1/posts/{review}/comments");
    let listed = app.anyone.list(&path, 2).await;
    assert_eq!(each(&listed, "body"), json!(["Try the quince", "We are sorry", "Thank you", "Me too", "Come to us"]));
    assert_eq!(each(&listed, "from_place"), json!([false, true, false, false, false]));
    assert_eq!(fields(&listed[0], "id parent_id rating"), json!([first, review, null]));
    assert_eq!(fields(&ann.get_post(&review).await.body, "comments parent_id"), json!([5, null]));
    for list in ["/v1/posts".to_owned(), format!("/v1/posts?place_id={place}"), "/v1/me/feed".to_owned()] {
        assert_eq!(ann.all(&list, "id").await, json!([review]), "{list}");
    }
    assert_eq!(ann.all(&format!("/v1/posts?author_id={}", bob.id), "id").await, json!([]));
    assert_eq!([ann.found_posts("quince").await, bob.all("/v1/me/posts", "id").await], [json!([]), json!([first])]);
    let commented = json!(["post_commented", review]);
    assert_eq!(
        told(&ann, &["post_commented", "place_replied"]).await,
        json!([commented, commented, ["place_replied", review], commented])
    );
    for (post, body, outcome) in [
        (&first, "A reply to a comment", "422 invalid"),
        (&review, " ", "422 invalid"),
        (&review, "好".repeat(2001).as_str(), "422 invalid"),
        (&place, "No such post", "404 not_found"),
    ] {
        assert_eq!(comment(&bob, post, body).await.outcome(), outcome);
    }

    // A reply stays the place's after its author has left the place.
    app.admin.delete(&format!("/v1/places/{place}/staff/{}?even_if_last=true", owner.id)).await.expect(204);
    assert_eq!(owner.delete_post(&first).await.status, 403);
    bob.delete_post(&first).await.expect(204);
    assert_eq!(app.anyone.all(&path, "from_place").await, json!([true, false, false, false]));
    assert_eq!(ann.get_post(&review).await.body["comments"], 4);
    app.cli_json(&["verify"]).await;

    ann.delete_post(&review).await.expect(204);
    assert_eq!([app.anyone.get(&path).await.status, comment(&bob, &review, "Late").await.status], [404, 404]);
    assert_eq!(app.anyone.get_post(listed[1]["id"].as_str().unwrap()).await.status, 404);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn blocks_moderation_and_erasure_treat_a_comment_as_they_treat_a_post() {
    let app = TestApp::start().await;
    let [author, blocked, rude, seller, leaver] = app.people(["Author", "Blocked", "Rude", "Seller", "Leaver"]).await;
    let post = author.say("Hello").await;
    let count = async || app.anyone.get_post(&post).await.body["comments"].take();
    app.admin.post("/v1/admin/words", json!({"words": ["bargain"], "action": "hold"})).await.expect(204);
    app.admin.post("/v1/admin/words", json!({"words": ["casino"], "action": "refuse"})).await.expect(204);
    comment(&blocked, &post, "First").await.expect(201);
    let insult = comment(&rude, &post, "Fool").await.id();
    comment(&leaver, &post, "Zyzzyva").await.expect(201);

    assert_eq!(comment(&seller, &post, "Casino").await.outcome(), "422 invalid");
    let held = comment(&seller, &post, "A bargain").await.expect(201);
    assert_eq!((&held["held"], count().await), (&json!(true), json!(3)));
    assert_eq!(comments(&author, &post).await, json!(["First", "Fool", "Zyzzyva"]));
    assert_eq!(told(&author, &["post_commented"]).await.as_array().unwrap().len(), 3);
    assert_eq!(app.admin.all("/v1/admin/holds", "type").await, json!(["post"]));
    let hold = format!("/v1/admin/holds/{}", held["id"].as_str().unwrap());
    put(&app.admin, &hold, json!({"approved": true, "version": 1})).await.expect(200);
    assert_eq!(count().await, 4);

    author.post(&format!("/v1/posts/{insult}/reports"), json!({"reason": "abuse"})).await.expect(201);
    assert_eq!(app.admin.list("/v1/admin/reports", 5).await[0]["post"]["body"], "Fool");
    app.admin.put(&format!("/v1/admin/posts/{insult}/hidden")).await.expect(200);
    assert_eq!((comments(&author, &post).await, count().await), (json!(["First", "Zyzzyva", "A bargain"]), json!(3)));

    author.block(&blocked).await.expect(200);
    assert_eq!(comments(&author, &post).await, json!(["Zyzzyva", "A bargain"]));
    assert_eq!(comments(&rude, &post).await[0], "First");
    assert_eq!(comment(&blocked, &post, "Again").await.outcome(), "404 not_found");
    assert_eq!(blocked.get(&format!("/v1/posts/{post}/comments")).await.outcome(), "404 not_found");

    app.admin.put(&format!("/v1/admin/users/{}/suspension", seller.id)).await.expect(200);
    assert_eq!(comment(&seller, &post, "Again").await.outcome(), "403 suspended");
    leaver.delete("/v1/me").await.expect(204);
    assert_eq!(comments(&app.anyone, &post).await, json!(["First"]));
    assert!(!(app.rows("TABLE events").await + &app.rows("TABLE posts").await).contains("Zyzzyva"));

    // Hiding a post hides what stands under it.
    app.admin.put(&format!("/v1/admin/posts/{post}/hidden")).await.expect(200);
    assert_eq!(app.anyone.get(&format!("/v1/posts/{post}/comments")).await.status, 404);
    assert_eq!(comment(&rude, &post, "Again").await.outcome(), "404 not_found");
    app.settle().await;
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_review_by_the_places_own_staff_is_marked() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let [guest] = app.people(["Guest"]).await;
    app.staff_of(&place, "cashier").await.review(&place, 5).await;
    guest.review(&place, 3).await;

    assert_eq!(app.anyone.all(&format!("/v1/posts?place_id={place}"), "from_place").await, json!([false, true]));
}

#[tokio::test]
async fn a_review_is_verified_while_its_author_has_a_redemption_at_that_place() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let clerk = app.staff_of(&place, "staff").await;
    let sale = app.voucher(json!({ "place_id": place })).await;
    let [early, late, elsewhere] = app.people(["Early", "Late", "Elsewhere"]).await;
    let (_, code) = early.buy_and_pay(&sale).await;
    clerk.redeem(&code).await.expect(201);
    let (_, code) = elsewhere.buy_and_pay(&app.flash_sale(1).await).await;
    app.admin.redeem(&code).await.expect(201);
    let (_, code) = late.buy_units_and_pay(&sale, 2).await;
    let invitation = early.list("/v1/me/notifications", 20).await.remove(0);
    assert_eq!(fields(&invitation, "type place_id"), json!(["order_redeemed", place]));

    let reviews = [early.review(&place, 5).await, late.review(&place, 4).await, elsewhere.review(&place, 1).await];
    early.post("/v1/posts", json!({"body": "No stars", "place_id": place})).await.expect(201);

    let of_place = format!("/v1/posts?place_id={place}");
    let verified = async || app.anyone.all(&format!("{of_place}&verified=true"), "id").await;
    assert_eq!(app.anyone.all(&of_place, "verified").await, json!([false, false, false, true]));
    assert_eq!(verified().await, json!([reviews[0]]));
    let announced = Value::from_iter(reviews.iter().rev().map(|review| json!(["new_review", review])));
    assert_eq!([told(&owner, &["new_review"]).await, told(&clerk, &["new_review"]).await], [announced, json!([])]);

    let uses = [clerk.redeem(&code).await.id(), clerk.redeem(&code).await.id()];
    assert_eq!(app.anyone.get_post(&reviews[1]).await.body["verified"], true);
    clerk.delete(&format!("/v1/redemptions/{}", uses[0])).await.expect(204);
    assert_eq!(verified().await, json!([reviews[1], reviews[0]]));
    clerk.delete(&format!("/v1/redemptions/{}", uses[1])).await.expect(204);
    assert_eq!(verified().await, json!([reviews[0]]));
    assert_eq!(app.anyone.get_post(&reviews[1]).await.body["verified"], false);

    // The spread of stars counts each person's latest review.
    let spread = async || fields(&app.anyone.read(&format!("/v1/places/{place}")).await, "rating_counts review_count");
    assert_eq!(spread().await, json!([[1, 0, 0, 1, 1], 3]));
    late.review(&place, 5).await;
    assert_eq!(spread().await, json!([[1, 0, 0, 0, 2], 3]));
    elsewhere.delete("/v1/me").await.expect(204);
    eventually("the erased review no longer counts", async || spread().await == json!([[0, 0, 0, 0, 2], 2])).await;
    app.cli_json(&["verify"]).await;
    app.cli_json(&["replay", "--all"]).await;
    assert_eq!((spread().await, verified().await), (json!([[0, 0, 0, 0, 2], 2]), json!([reviews[0]])));
}
