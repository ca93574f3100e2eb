//! What needs a phone number, the word list, the queue of held texts, and the operator's screening service.

use axum::Json;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::access::site_staff;
use crate::gateway::SECRET;
use crate::roles::put;
use crate::support::guide::says;
use crate::support::{Answer, Client, Endpoint, TestApp, each, eventually};
use crate::support_desk::{sign_in_by_phone, site_with_sms};

const TARGET: &str = "https://a.example/";

async fn list_words(by: &Client, words: &[&str], action: &str) {
    by.post("/v1/admin/words", json!({"words": words, "action": action})).await.expect(204);
}

async fn try_say(user: &Client, body: &str) -> Answer {
    user.post("/v1/posts", json!({ "body": body })).await
}

/// Returns `published`, `held`, or the refusal of a post with this body.
async fn fate(user: &Client, body: &str) -> String {
    let answer = try_say(user, body).await;
    match answer.body["held"].as_bool() {
        Some(true) => "held".to_owned(),
        Some(false) => "published".to_owned(),
        None => answer.outcome(),
    }
}

async fn judge(by: &Client, id: &str, version: u32, approved: bool) -> String {
    put(by, &format!("/v1/admin/holds/{id}"), json!({"approved": approved, "version": version})).await.outcome()
}

/// Tries a post, a comment, a review, an order, a link to another site and a link to a place. Returns which of them
/// need a phone number.
async fn needs_phone(app: &TestApp, user: &Client) -> Vec<&'static str> {
    let place = app.place().await;
    let comments = format!("/v1/posts/{}/comments", app.admin.say("Hello").await);
    let answers = [
        ("posts", try_say(user, "Hello").await),
        ("comments", user.post(&comments, json!({"body": "Hello"})).await),
        ("reviews", user.post("/v1/posts", json!({"body": "Good", "place_id": place, "rating": 5})).await),
        ("orders", user.try_buy(&app.flash_sale(1).await).await),
        ("links", user.post("/v1/links", json!({ "url": TARGET })).await),
        ("own links", user.post("/v1/links", json!({ "place_id": place })).await),
    ];
    let refused = answers.into_iter().filter(|(_, answer)| answer.status != 201);
    Vec::from_iter(refused.map(|(activity, answer)| {
        assert_eq!(answer.outcome(), "403 phone_required", "{activity}");
        activity
    }))
}

#[tokio::test]
async fn with_a_real_sender_reviews_and_outside_links_need_a_phone_and_a_setting_chooses_otherwise() {
    let (app, sender) = site_with_sms().await;
    let verified = sign_in_by_phone(&app, &sender, "13800138000").await;
    let [user, moderator] = site_staff(&app, ["user", "moderator"]).await;

    assert_eq!(needs_phone(&app, &user).await, ["reviews", "links"]);
    assert_eq!(needs_phone(&app, &verified).await, Vec::<&str>::new());
    assert_eq!(needs_phone(&app, &moderator).await, Vec::<&str>::new());

    let app = app.restart_with(&["--require-phone=posts,orders"]).await;
    let user = app.user().await;
    assert_eq!(needs_phone(&app, &user).await, ["posts", "comments", "reviews", "orders"]);
    let code = app.code_for("13900139000").await;
    put(&user, "/v1/me/phone", json!({"phone": "13900139000", "code": code})).await.expect(200);
    eventually("the new number counts", async || try_say(&user, "Hello").await.status == 201).await;
}

#[tokio::test]
async fn a_listed_word_is_refused_however_it_is_written_and_wherever_it_would_appear() {
    let (app, model) = TestApp::with_model(&[]).await;
    model.script(|question, _| {
        says(if question.contains("Which tea") { "Try Longjing." } else { "Casino nights are fun." })
    });
    let [moderator, user] = site_staff(&app, ["moderator", "user"]).await;
    let link = format!("/v1/links/{}", user.post("/v1/links", json!({ "url": TARGET })).await.id());
    list_words(&moderator, &["赌博", "Casino"], "refuse").await;
    list_words(&moderator, &["free money"], "hold").await;

    for (body, expected) in [
        ("A CASINO!", "422 invalid"),
        ("去ｃａｓｉｎｏ玩", "422 invalid"),
        ("网上賭博", "422 invalid"),
        ("赌 * 博", "422 invalid"),
        ("free money at the casino", "422 invalid"),
        ("FREE   Money", "held"),
        ("打个赌，博物馆见", "published"),
        ("Casinos", "published"),
    ] {
        assert_eq!(fate(&user, body).await, expected, "{body}");
    }
    let messages = format!("{}/messages", user.chat().await);
    let sign_up = json!({"username": "someone", "password": "long enough", "name": "賭博"});
    for (method, path, body, field) in [
        ("POST", "/v1/posts", json!({"title": "賭博", "body": "Hello"}), "title"),
        ("PATCH", "/v1/me", json!({"name": "Casino Joe"}), "name"),
        ("POST", "/v1/users", sign_up, "name"),
        ("POST", "/v1/links", json!({"url": TARGET, "title": "賭 博"}), "title"),
        ("POST", "/v1/links", json!({"url": TARGET, "alias": "casino"}), "alias"),
        ("PATCH", link.as_str(), json!({"title": "ＣＡＳＩＮＯ"}), "title"),
        ("POST", messages.as_str(), json!({"text": "Where is a casino?"}), "text"),
        ("POST", messages.as_str(), json!({"text": "Where is free money?"}), "text"),
    ] {
        let refusal = user.send(method, path, body.to_string()).await.expect(422);
        assert_eq!(refusal["errors"][0]["field"], field, "{method} {path} {body}");
    }

    assert!(model.calls().is_empty());
    assert!(user.ask("Which tea is good?").await.to_string().contains("Longjing"));
    let answer = user.ask("What can I do tonight?").await.to_string();
    assert!(!answer.contains("Casino"), "{answer}");

    list_words(&moderator, &["CASINO"], "allow").await;
    list_words(&moderator, &["赌博"], "hold").await;
    assert_eq!([fate(&user, "A casino").await, fate(&user, "賭博").await], ["published", "held"]);
    assert_eq!(moderator.all("/v1/admin/words", "action").await, json!(["hold", "hold"]));
}

#[tokio::test]
async fn a_held_text_is_shown_to_no_one_until_a_moderator_approves_it_and_its_author_learns_the_outcome() {
    let app = TestApp::start().await;
    let [moderator] = site_staff(&app, ["moderator"]).await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let place = app.place().await;
    let unrated = app.rating(&place).await;
    list_words(&moderator, &["bargain"], "hold").await;
    let told = async |user: &Client| user.list("/v1/me/notifications", 20).await[0]["type"].clone();

    let review = json!({"body": "A bargain, says zebrafish", "place_id": place, "rating": 5});
    let review = ann.post("/v1/posts", review).await.id();
    let post = ann.say("Another bargain").await;
    assert_eq!(told(&ann).await, "text_held");
    assert_eq!([bob.get_post(&review).await.status, ann.get_post(&review).await.status], [404, 200]);
    assert_eq!(app.anyone.all("/v1/posts", "id").await, json!([]));
    assert_eq!(app.anyone.found_posts("zebrafish").await, json!([]));
    assert_eq!(app.rating(&place).await, unrated);
    let queue = moderator.list("/v1/admin/holds", 1).await;
    assert_eq!([each(&queue, "id"), each(&queue, "cause")], [json!([review, post]), json!(["word_list", "word_list"])]);
    assert_eq!(queue[0]["post"]["body"], "A bargain, says zebrafish");
    assert_eq!(ann.all("/v1/me/holds", "cause").await, json!([null, null]));
    assert_eq!(bob.all("/v1/me/holds", "id").await, json!([]));

    assert_eq!(judge(&moderator, &review, 1, true).await, "200");
    assert_eq!(told(&ann).await, "text_approved");
    assert_eq!(judge(&moderator, &post, 1, false).await, "200");
    assert_eq!(told(&ann).await, "text_turned_down");
    assert_eq!(judge(&moderator, &post, 1, true).await, "404 not_found");
    assert_eq!(app.anyone.all("/v1/posts", "id").await, json!([review]));
    assert_eq!(app.rating(&place).await[1], 1);

    for name in ["Bargain Okapi", "Bargain Quokka"] {
        assert_eq!(bob.patch("/v1/me", json!({ "name": name })).await.expect(200)["name"], "Bob");
    }
    assert_eq!(moderator.all("/v1/admin/holds", "text").await, json!(["Bargain Quokka"]));
    assert_eq!(judge(&moderator, &bob.id, 1, true).await, "409 text_replaced");
    assert_eq!(judge(&moderator, &bob.id, 2, true).await, "200");
    assert_eq!(bob.read("/v1/me").await["name"], "Bargain Quokka");

    let link = bob.post("/v1/links", json!({"url": TARGET, "alias": "menu", "title": "Bargain narwhal"})).await.id();
    let click = async || app.anyone.get("/s/menu").await.status;
    assert_ne!(click().await, 302);
    assert_eq!(judge(&moderator, &link, 1, true).await, "200");
    eventually("the approved link redirects", async || click().await == 302).await;
    bob.patch(&format!("/v1/links/{link}"), json!({"title": "Bargain axolotl"})).await.expect(200);
    eventually("the edited link is held again", async || click().await != 302).await;
    assert_eq!(moderator.all("/v1/admin/holds", "type").await, json!(["link"]));
    bob.delete(&format!("/v1/links/{link}")).await.expect(204);
    assert_eq!(moderator.list("/v1/admin/holds", 20).await, Vec::<Value>::new());

    bob.post(&format!("/v1/posts/{review}/reports"), json!({"reason": "spam"})).await.expect(201);
    moderator.put(&format!("/v1/admin/posts/{review}/hidden")).await.expect(200);
    assert_eq!([told(&ann).await, told(&bob).await], ["post_removed", "report_upheld"]);

    let log = app.rows("TABLE events").await;
    for word in ["zebrafish", "Okapi", "Quokka", "narwhal", "axolotl"] {
        assert!(!log.contains(word), "{word} is in the log");
    }
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_screening_service_gets_signed_calls_and_what_it_does_not_pass_in_time_is_held() {
    let service = Endpoint::start().await;
    service.answer(|call| {
        // The verdict is the text itself. A picture has no text, and is held.
        let verdict = call.json()["text"].as_str().unwrap_or("hold").to_owned();
        (verdict != "silence").then(|| Json(json!({ "verdict": verdict })))
    });
    let url = format!("--screening-url={}/judge", service.url);
    let secret = format!("--screening-secret={SECRET}");
    let flags = ["--rate-limit-scale=1000", "--screening-timeout-ms=2000", &url, &secret];
    let app = TestApp::with(&Role::ALL, &flags).await;
    let user = app.user().await;

    for (body, expected) in
        [("pass", "published"), ("refuse", "422 invalid"), ("hold", "held"), ("nonsense", "held"), ("silence", "held")]
    {
        assert_eq!(fate(&user, body).await, expected, "{body}");
    }
    let with_picture = json!({"body": "pass", "image_ids": [user.upload().await]});
    assert_eq!(user.post("/v1/posts", with_picture).await.expect(201)["held"], true);

    assert_eq!(
        app.admin.all("/v1/admin/holds", "cause").await,
        json!(["service", "no_answer", "no_answer", "service"])
    );
    assert_eq!(app.anyone.all("/v1/posts", "body").await, json!(["pass"]));
    let calls = service.calls();
    assert_eq!(calls[0].json(), json!({"kind": "post", "user_id": user.id, "text": "pass"}));
    assert!(calls.iter().all(|call| call.is_signed_with(SECRET)));
    assert!(calls.iter().any(|call| call.json()["picture"]["media_type"] == "image/jpeg"));

    // Someone who may not edit a place or its vouchers causes no call to the service.
    let place = app.place().await;
    let description = json!({"description": "pass", "image_ids": [user.upload().await]});
    for path in [format!("/v1/places/{place}"), format!("/v1/vouchers/{}", app.flash_sale(1).await)] {
        let before = service.calls().len();
        assert_eq!((user.patch(&path, description.clone()).await.status, service.calls().len()), (403, before));
    }
}

#[tokio::test]
async fn approving_a_text_never_lifts_a_moderators_block_and_a_repeated_post_tells_whether_it_is_held() {
    let app = TestApp::start().await;
    let [user, moderator] = site_staff(&app, ["user", "moderator"]).await;
    list_words(&moderator, &["bargain"], "hold").await;
    let blocked = user.post("/v1/links", json!({"url": TARGET, "alias": "first"})).await.id();
    let held = user.post("/v1/links", json!({"url": TARGET, "alias": "second", "title": "Bargain"})).await.id();
    for link in [&blocked, &held] {
        moderator.put(&format!("/v1/admin/links/{link}/block")).await.expect(200);
    }

    user.patch(&format!("/v1/links/{blocked}"), json!({"title": "Bargain"})).await.expect(200);

    assert_eq!(moderator.list("/v1/admin/holds", 20).await, Vec::<Value>::new());
    for link in [&blocked, &held] {
        assert_eq!(judge(&moderator, link, 1, true).await, "404 not_found");
    }

    let once = user.with("idempotency-key", "one");
    assert_eq!(fate(&once, "A bargain").await, "held");
    for action in ["allow", "refuse"] {
        list_words(&moderator, &["bargain"], action).await;
        assert_eq!(fate(&once, "A bargain").await, "held", "{action}");
    }
}
