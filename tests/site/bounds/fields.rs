//! What a command may hold.

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{TestApp, with};

/// A value at the limit, and one past it.
type Edge = [Value; 2];

fn sized(most: usize, value: impl Fn(usize) -> Value) -> Edge {
    [value(most), value(most + 1)]
}

/// Of three bytes each, so that counting bytes would fail.
fn text(chars: usize) -> String {
    "茶".repeat(chars)
}

fn chars(most: usize) -> Edge {
    sized(most, |chars| text(chars).into())
}

fn up_to(most: i64) -> Edge {
    [most.into(), (most + 1).into()]
}

fn down_to(least: i64) -> Edge {
    [least.into(), (least - 1).into()]
}

fn entries(most: usize) -> Edge {
    sized(most, |count| (0..count).map(|number| number.to_string()).collect())
}

fn entry_chars(most: usize) -> Edge {
    sized(most, |chars| json!([text(chars)]))
}

fn padded(start: &str, most: usize) -> Edge {
    sized(most, |bytes| format!("{start}{}", "a".repeat(bytes - start.len())).into())
}

fn of_a_place() -> Vec<(&'static str, Edge)> {
    vec![
        ("name", chars(255)),
        ("district", chars(255)),
        ("phone", chars(255)),
        ("category", chars(100)),
        ("address", chars(500)),
        ("opening_hours", chars(1000)),
        ("website", padded("https://example.com/", 2000)),
        ("website", padded("example.com/", 2000 - "http://".len())),
        ("other_names", sized(500, |count| (0..count).map(|number| (number.to_string(), "Pool")).collect())),
        ("other_names", sized(255, |chars| json!({"en": text(chars)}))),
        ("other_names", sized(35, |chars| Value::from_iter([(text(chars), "Pool")]))),
        ("dishes", entries(500)),
        ("dishes", entry_chars(255)),
        ("keywords", entries(500)),
        ("keywords", entry_chars(255)),
        ("description", chars(5000)),
    ]
}

fn of_a_voucher() -> Vec<(&'static str, Edge)> {
    vec![
        ("title", chars(255)),
        ("price", down_to(0)),
        ("price", up_to(1_000_000_000_000)),
        ("list_price", up_to(1_000_000_000_000)),
        ("description", chars(5000)),
        ("rules", entries(50)),
        ("rules", entry_chars(500)),
        ("min_account_age_days", up_to(3650)),
        ("stock", down_to(0)),
        ("stock", up_to(1_000_000_000)),
        ("per_user_limit", down_to(1)),
        ("per_user_limit", up_to(1_000_000_000)),
        ("pay_within_secs", down_to(1)),
        ("pay_within_secs", up_to(366 * 86_400)),
        ("starts_at", [json!("1970-01-01T00:00:00Z"), json!("1969-12-31T23:59:59.999Z")]),
        ("ends_at", [json!("9999-12-31T23:59:59.999Z"), json!("9999-12-31T23:59:00-00:01")]),
    ]
}

fn of_a_challenge() -> Vec<(&'static str, Edge)> {
    vec![
        ("title", chars(255)),
        ("description", chars(10_000)),
        ("slots", down_to(0)),
        ("slots", up_to(1_000_000_000)),
        ("points", down_to(0)),
        ("points", up_to(1_000_000)),
    ]
}

fn of_a_link() -> Vec<(&'static str, Edge)> {
    vec![
        ("url", padded("https://example.com/", 8192)),
        ("alias", chars(100)),
        ("title", chars(1000)),
        ("tags", entries(50)),
        ("tags", entry_chars(100)),
        ("max_clicks", down_to(1)),
        ("max_clicks", up_to(4_294_967_295)),
    ]
}

#[tokio::test]
async fn each_field_is_taken_up_to_its_limit() {
    let app = TestApp::with(&[Role::Commands], &["--rate-limit-scale=1000"]).await;
    let admin = &app.admin;
    let place = app.place().await;
    let mut images = Vec::new();
    for _ in 0..86 {
        images.push(admin.upload().await);
    }
    let pool = json!({"name": "Pool", "category": "sport"});
    let voucher = json!({"place_id": place, "title": "Tea", "price": 1, "currency": "GBP", "stock": 1});
    let challenge = json!({
        "place_id": place, "title": "Run", "slots": 1, "points": 1,
        "starts_at": app.in_secs(60), "ends_at": app.in_secs(120),
    });
    // A picture has one use, so each field takes its own. The picture past a limit is refused, and stays unused.
    let pictures = |first: usize, most: usize| ("image_ids", sized(most, |count| json!(images[first..first + count])));
    let comments = format!("POST /v1/posts/{}/comments", admin.say("Hello").await);
    let orders = format!("POST /v1/vouchers/{}/orders", app.voucher(json!({})).await);
    let suggestion = admin.post("/v1/suggestions", json!({"place_id": place, "closed": true})).await.id();
    let verdict = format!("PUT /v1/admin/proposals/{suggestion}");
    let keys = format!("POST /v1/places/{place}/keys");
    let reports = format!("POST /v1/users/{}/reports", app.user().await.id);
    let messages = format!("POST {}/messages", admin.chat().await);
    let usernames = vec![("username", [json!("ab"), json!("a")]), ("username", chars(64))];
    let routes = [
        ("POST /v1/places", pool.clone(), of_a_place()),
        ("POST /v1/places", pool.clone(), vec![pictures(20, 50)]),
        ("POST /v1/vouchers", voucher.clone(), of_a_voucher()),
        ("POST /v1/vouchers", voucher, vec![pictures(70, 10)]),
        (orders.as_str(), json!({}), vec![("quantity", down_to(1)), ("quantity", up_to(100))]),
        (comments.as_str(), json!({}), vec![("body", chars(2000))]),
        ("POST /v1/chains", json!({"place_ids": [place]}), vec![("name", chars(255))]),
        ("POST /v1/suggestions", json!({ "place_id": place }), vec![("note", chars(5000))]),
        (
            "POST /v1/claims",
            json!({"place": pool, "evidence": "Mine"}),
            vec![("evidence", chars(5000)), pictures(80, 5)],
        ),
        (verdict.as_str(), json!({"approved": false}), vec![("reason", chars(5000))]),
        ("POST /v1/challenges", challenge, of_a_challenge()),
        ("POST /v1/links", json!({"url": "https://example.com"}), of_a_link()),
        (
            "POST /v1/posts",
            json!({"body": "Good"}),
            vec![("title", chars(255)), ("body", chars(10_000)), pictures(0, 20)],
        ),
        (
            "POST /v1/knowledge",
            json!({"title": "Rules", "body": "None"}),
            vec![("title", chars(255)), ("body", padded("", 200_000))],
        ),
        ("POST /v1/users", json!({"password": "long enough"}), usernames),
        ("POST /v1/users", json!({"username": "brief"}), vec![("password", [json!(text(8)), json!(text(7))])]),
        ("POST /v1/users", json!({"username": "wordy"}), vec![("password", chars(1024))]),
        ("PATCH /v1/me", json!({}), vec![("name", chars(100))]),
        ("POST /v1/chats", json!({}), vec![("title", chars(255))]),
        (messages.as_str(), json!({}), vec![("text", chars(8000))]),
        (keys.as_str(), json!({"scopes": ["books"]}), vec![("name", chars(100))]),
        (reports.as_str(), json!({"reason": "spam"}), vec![("note", chars(2000))]),
    ];

    for (route, valid, fields) in routes {
        let (method, path) = route.split_once(' ').unwrap();
        for (field, [within, past]) in fields {
            let body = |value: Value| with(valid.clone(), Value::from_iter([(field, value)])).to_string();
            let refused = admin.send(method, path, body(past)).await;
            assert_eq!(refused.outcome(), "422 invalid", "{route} {field}");
            assert_eq!(refused.body["errors"][0]["field"], field, "{route}");
            let taken = admin.send(method, path, body(within)).await;
            assert!((200..300).contains(&taken.status), "{route} {field}: {}", taken.body);
        }
    }
    for (bytes, outcome) in [(255, "201"), (256, "422 invalid")] {
        let keyed = admin.with("idempotency-key", "k".repeat(bytes));
        assert_eq!(keyed.post("/v1/places", pool.clone()).await.outcome(), outcome);
    }
    for (bytes, outcome) in [(262_144, "201"), (262_145, "413 too_large")] {
        let mut body = pool.to_string().into_bytes();
        body.resize(bytes, b' ');
        assert_eq!(admin.send("POST", "/v1/places", body).await.outcome(), outcome);
    }
}
