//! The export, and the right to leave.

use image::ImageFormat;
use plaza::settings::Role;
use plaza_commands::started_by;
use serde_json::{Value, json};

use crate::support::{Client, TestApp, each, eventually, files_under, photo};

const PHONE: &str = "13912345678";
/// The last is that of a post that was deleted before.
const WORDS: [&str; 4] = ["quetzalcoatl", "麤鱻", "zugzwangnote", "xylographer"];
const NAME: &str = "Wilhelmina Oddfellow";

struct Scene {
    leaver: Client,
    friend: Client,
    place: String,
    challenge: String,
    order: String,
    post: String,
    liked: String,
}

/// Someone who has used every part of the site.
async fn scene(app: &TestApp) -> Scene {
    let credentials = json!({"phone": PHONE, "code": app.code_for(PHONE).await});
    let leaver = app.anyone.in_session(&app.anyone.post("/v1/auth/sessions", credentials).await.expect(201));
    let [friend, foe] = app.people(["Friend", "Foe"]).await;
    let place = app.place().await;
    let keyed = |key| leaver.with("idempotency-key", key);
    let liked = friend.review(&place, 5).await;
    keyed("name").patch("/v1/me", json!({ "name": NAME })).await.expect(200);
    leaver.send("PUT", "/v1/me/avatar", photo(ImageFormat::Png, 8, 8)).await.expect(200);
    let images = [leaver.upload().await, leaver.upload().await];
    let review = json!({"title": WORDS[0], "body": WORDS[1], "place_id": place, "rating": 1, "image_ids": images[..1]});
    let post = keyed("post").post("/v1/posts", review).await.id();
    let deleted = leaver.say(WORDS[3]).await;
    assert_eq!(friend.found_posts(WORDS[3]).await, json!([WORDS[3]]));
    leaver.delete_post(&deleted).await.expect(204);
    let challenge = app.challenge(json!({"slots": 1})).await;
    leaver.join_or_wait(&challenge).await;
    friend.join_or_wait(&challenge).await;
    app.award(&leaver, 7).await;
    let claim = json!({"place_id": place, "evidence": WORDS[2], "image_ids": [leaver.upload().await]});
    let suggestion = json!({"place": {"name": WORDS[0], "category": "shop"}, "note": WORDS[1]});
    let answers = [
        keyed("claim").post("/v1/claims", claim).await,
        keyed("suggestion").post("/v1/suggestions", suggestion).await,
        keyed("comment").post(&format!("/v1/posts/{liked}/comments"), json!({"body": WORDS[2]})).await,
        leaver.enter(&app.flash_sale(0).await).await,
        leaver.follow(&friend).await,
        friend.follow(&leaver).await,
        leaver.like(&liked).await,
        friend.like(&post).await,
        leaver.post(&format!("/v1/users/{}/reports", foe.id), json!({"reason": "abuse", "note": WORDS[2]})).await,
        leaver.block(&foe).await,
        leaver.put(&format!("/v1/places/{place}/favorite")).await,
        app.admin.send("PUT", &format!("/v1/places/{place}/staff/{}", leaver.id), r#"{"role": "staff"}"#).await,
    ];
    let link = json!({"url": format!("https://{}.example/", WORDS[2]), "alias": "Oddfellow", "title": WORDS[1]});
    let link = keyed("link").post("/v1/links", link).await.id();
    keyed("edit").patch(&format!("/v1/links/{link}"), json!({"alias": "Wilhelmina"})).await.expect(200);
    app.anyone.get("/s/oddfellow").await.expect(302);
    assert!(answers.iter().all(|answer| answer.status < 300), "{answers:?}");
    leaver.ask(&format!("I love {}. Where is it?", WORDS[0])).await;
    let (order, _) = leaver.buy_and_pay(&app.flash_sale(1).await).await;
    app.settle().await;
    assert_eq!(friend.read("/v1/me/feed").await["items"][0]["author"]["name"], NAME);
    Scene { leaver, friend, place, challenge, order, post, liked }
}

/// All that each store holds: every table of every schema, every key, every message, and the index's files.
async fn contents(app: &TestApp) -> [(&str, Vec<u8>); 4] {
    let tables = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text
                  NOT IN ('pg_catalog', 'information_schema') AND relpersistence <> 't'";
    let mut postgres = String::new();
    let mut redis = Vec::new();
    let mut nats = Vec::new();
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&app.database).await.unwrap() {
        postgres += &app.rows(&format!("TABLE {table}")).await;
    }
    app.redis::<()>(&["CONFIG", "SET", "rdbcompression", "no"]).await;
    for key in app.redis::<Vec<String>>(&["KEYS", "*"]).await {
        redis.extend(
            [key.as_bytes(), &app.redis::<Option<Vec<u8>>>(&["DUMP", &key]).await.unwrap_or_default()].concat(),
        );
    }
    let stream = app.jetstream().await.get_stream("PLAZA_EVENTS").await.unwrap();
    for sequence in 1..=stream.cached_info().state.last_sequence {
        nats.extend(stream.get_raw_message(sequence).await.unwrap().payload);
    }
    let index = files_under(&app.dir.path().join("search"))
        .into_iter()
        .flat_map(|file| std::fs::read(file).unwrap_or_default());
    [("Postgres", postgres.into_bytes()), ("Redis", redis), ("NATS", nats), ("the index", index.collect())]
}

async fn traces(app: &TestApp, key: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (store, bytes) in contents(app).await {
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        assert!(text.len() > 1000, "{store} was not read");
        let sought = [PHONE, "wilhelmina", "oddfellow", key].into_iter().chain(WORDS);
        found.extend(sought.filter(|word| text.contains(word)).map(|word| format!("{word} in {store}")));
    }
    found
}

#[tokio::test]
async fn one_who_leaves_is_found_in_no_store_before_or_after_a_replay_and_the_books_still_add_up() {
    let app = TestApp::start().await;
    let Scene { leaver, friend, place, challenge, order, post, liked } = scene(&app).await;
    // A node that has stopped leaves an index behind.
    let other = app.another_node(&[Role::Queries]).await;
    assert_eq!(friend.via(&other.public_url).found_posts(WORDS[0]).await, json!([WORDS[0]]));
    other.stop().await;
    let key = app.rows(&format!("SELECT encode(key, 'hex') FROM accounts WHERE id = '{}'", leaver.id)).await;
    let key = key.trim_matches(['(', ')']);
    let books = app.admin.read("/v1/admin/books").await;
    let before = traces(&app, key).await;
    for expected in [format!("{PHONE} in Postgres"), format!("{key} in Postgres"), format!("{} in the index", WORDS[0])]
    {
        assert!(before.contains(&expected), "the search would not have found {expected}: {before:?}");
    }

    leaver.delete("/v1/me").await.expect(204);

    let paths = ["/v1/me".to_owned(), format!("/v1/users/{}", leaver.id), format!("/v1/posts/{post}")];
    let statuses =
        [leaver.get(&paths[0]).await.status, friend.get(&paths[1]).await.status, friend.get(&paths[2]).await.status];
    assert_eq!((statuses, friend.get("/s/wilhelmina").await.status), ([401, 404, 404], 410));
    let same_alias = json!({"url": "https://a.example", "alias": "oddfellow"});
    assert_eq!(friend.post("/v1/links", same_alias).await.outcome(), "409 alias_taken");
    let seen = async || {
        let me = friend.read(&format!("/v1/users/{}", friend.id)).await;
        json!({
            "feed": friend.all("/v1/me/feed", "id").await, "follows": [me["followers"], me["following"]],
            "likes": friend.get_post(&liked).await.body["likes"], "rating": app.rating(&place).await,
            "staff": app.admin.all(&format!("/v1/places/{place}/staff"), "user_id").await,
            "joined": friend.all(&format!("/v1/challenges/{challenge}/participants?status=joined"), "user_id").await,
            "note": app.admin.read("/v1/admin/reports").await["items"][0]["reports"][0]["note"],
            "order": app.admin.order(&order).await["status"], "books": app.admin.read("/v1/admin/books").await,
            "comments": friend.get_post(&liked).await.body["comments"], "entries": app.count("EntryWithdrawn").await,
            "proposals": app.admin.all("/v1/admin/proposals", "id").await,
            "pictures": files_under(&app.dir.path().join("pictures")).len(),
        })
    };
    let expected = json!({
        "feed": [liked], "follows": [0, 0], "likes": 0, "rating": [5.0, 1], "staff": [], "joined": [friend.id],
        "note": null, "order": "paid", "books": books, "pictures": 0, "comments": 0, "entries": 1, "proposals": [],
    });
    eventually("all is undone", async || seen().await == expected).await;
    eventually("no trace is left", async || traces(&app, key).await.is_empty()).await;
    let of_the_guide = "SELECT (SELECT count(*) FROM chat_turns) + (SELECT count(text) FROM preferences)";
    eventually("the guide has forgotten them", async || app.number(of_the_guide).await == 0).await;
    assert_eq!(app.number(&format!("SELECT count(*) FROM sessions WHERE user_id = '{}'", leaver.id)).await, 0);

    app.cli_json(&["replay", "--all"]).await;
    assert_eq!((traces(&app, key).await, seen().await), (Vec::new(), expected));
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);
    let again = app.anyone.post("/v1/auth/sessions", json!({"phone": PHONE, "code": app.code_for(PHONE).await})).await;
    let again = app.anyone.in_session(&again.expect(201));
    assert_ne!(again.id, leaver.id);
    let (admin, path) = (app.admin.with("idempotency-key", "erase"), format!("/v1/admin/users/{}", again.id));
    let answers = [
        admin.delete(&path).await,
        admin.delete(&path).await,
        app.admin.delete(&path).await,
        again.get("/v1/me").await,
    ];
    assert_eq!(answers.map(|answer| answer.status), [204, 204, 404, 401]);
}

#[tokio::test]
async fn a_slot_that_was_taken_by_a_request_still_under_way_is_given_up_too() {
    let app = TestApp::start().await;
    let challenge = app.challenge(json!({"slots": 1})).await;
    let leaver = app.user().await;
    leaver.delete("/v1/me").await.expect(204);
    let is_through = "SELECT count(*) FROM reactor_work WHERE reactor = 'people' AND due_at > now()";
    eventually("all was undone once", async || app.number(is_through).await == 1).await;
    let [user, id] = [&leaver.id, &challenge].map(|id| id.parse::<uuid::Uuid>().unwrap());
    let context = started_by(plaza_domain::Actor::Operator);
    app.node.use_cases.challenges().join(context, user.into(), id.into(), false).await.unwrap();

    app.clock.advance(chrono::TimeDelta::seconds(60));

    eventually("it is given up", async || app.count("ParticipantLeft").await == 1).await;
}

#[tokio::test]
async fn the_export_has_every_list_that_is_mine_over_all_its_pages() {
    let app = TestApp::start().await;
    let Scene { leaver, .. } = scene(&app).await;
    futures_util::future::join_all((0..101).map(|_| leaver.say("More"))).await;
    app.admin.read(&format!("/v1/admin/users/{}", leaver.id)).await;
    app.admin
        .post(&format!("/v1/places/{}/invitations", app.place().await), json!({ "phone": PHONE }))
        .await
        .expect(201);
    app.admin.post("/v1/admin/words", json!({"words": ["quokka"], "action": "hold"})).await.expect(204);
    leaver.patch("/v1/me", json!({"name": "Quokka"})).await.expect(200);

    let export = leaver.with("plaza-position", 0).read("/v1/me/export").await;

    assert_eq!(json!([export["user"]["name"], export["user"]["phone"]]), json!([NAME, format!("+86{PHONE}")]));
    let posts = export["posts"].as_array().unwrap();
    assert_eq!((posts.len(), &posts[102]["body"]), (103, &json!(WORDS[1])));
    assert_eq!(each(export["reports"].as_array().unwrap(), "note"), json!([WORDS[2]]));
    let document = app.anyone.read("/openapi.json").await;
    let mine = document["paths"].as_object().unwrap().iter().filter(|(_, item)| item["get"].is_object());
    let mine = mine.filter_map(|(path, _)| path.strip_prefix("/v1/me/")).filter(|name| !name.contains('/'));
    // The tests of WeChat cover its list, and the secret of a second factor is never exported.
    for name in mine.filter(|name| !["export", "feed", "wechat", "totp"].contains(name)) {
        let listed = leaver.list(&format!("/v1/me/{name}"), 100).await;
        assert!(!listed.is_empty() && export[name] == Value::from(listed), "{name}: {}", export[name]);
    }
    assert_eq!(export["links"][0]["code"], "Wilhelmina");
    assert_eq!(json!([export["following"][0]["name"], export["followers"][0]["name"]]), json!(["Friend", "Friend"]));
}
