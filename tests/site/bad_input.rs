//! Bad input gets an error that names the field and the cause, and writes nothing.

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Answer, Endpoint, TestApp, with};

fn summary(answer: Answer) -> String {
    if answer.status == 422 {
        assert!(answer.body["errors"][0]["field"].is_string(), "{}", answer.body);
    }
    format!("{}: {}", answer.outcome(), answer.body["detail"].as_str().unwrap_or_default())
}

#[tokio::test]
async fn each_mistake_is_named() {
    let app = TestApp::start().await;
    let voucher = json!({"place_id": app.place().await, "title": "Tea", "price": 1, "currency": "gbp"});
    let place = json!({"name": "Pool", "category": "sport"});
    let user = json!({"username": "someone", "password": "long enough"});
    let challenge = json!({
        "place_id": voucher["place_id"], "title": "Run", "slots": 1, "points": 1,
        "starts_at": "2027-03-01T08:00:00Z", "ends_at": "2027-03-01T10:00:00Z",
    });
    let head = app.head().await;
    let changes = [
        ("/v1/places", &place, json!({"name": " "})),
        ("/v1/places", &place, json!({"name": "a\0b"})),
        ("/v1/places", &place, json!({"name": 5})),
        ("/v1/places", &place, json!({"nmae": "Pool"})),
        ("/v1/places", &place, json!({"lat": 121.5, "lon": 31.2})),
        ("/v1/places", &place, json!({"lat": 31.2})),
        ("/v1/places", &place, json!({"lat": "31.2", "lon": 121.5})),
        ("/v1/places", &place, json!({"lat": 31.2, "lon": 121.5, "crs": "mars"})),
        ("/v1/places", &place, json!({"website": "javascript:alert(1)"})),
        ("/v1/places", &place, json!({"rating": 9})),
        ("/v1/places", &place, json!({"average_price": 2300})),
        ("/v1/places", &place, json!({"dishes": "noodles"})),
        ("/v1/vouchers", &voucher, json!({"price": 9.99})),
        ("/v1/vouchers", &voucher, json!({"price": -1})),
        ("/v1/vouchers", &voucher, json!({"price": null})),
        ("/v1/vouchers", &voucher, json!({"currency": "RMB"})),
        ("/v1/vouchers", &voucher, json!({"stock": -1})),
        ("/v1/vouchers", &voucher, json!({"stock": 1, "per_user_limit": 0})),
        ("/v1/vouchers", &voucher, json!({"pay_within_secs": 0})),
        ("/v1/vouchers", &voucher, json!({"starts_at": "2027-03-01 10:00"})),
        (
            "/v1/vouchers",
            &voucher,
            json!({"starts_at": "2027-03-01T10:00:00Z", "ends_at": "2027-03-01T17:00:00+08:00"}),
        ),
        ("/v1/vouchers", &voucher, json!({"place_id": "7"})),
        (
            "/v1/vouchers",
            &voucher,
            json!({"valid_from": "2027-03-01T10:00:00Z", "valid_until": "2027-03-01T10:00:00Z"}),
        ),
        ("/v1/redemptions", &json!({}), json!({"code": "7K3M-Q9ZD"})),
        ("/v1/admin/webhooks", &json!({}), json!({"url": "hooks.example/in"})),
        ("/v1/admin/webhooks", &json!({}), json!({"url": "", "event_types": ["order.paid"]})),
        ("/v1/challenges", &challenge, json!({"slots": 1_000_000_001})),
        ("/v1/challenges", &challenge, json!({"points": 1_000_001})),
        ("/v1/challenges", &challenge, json!({"ends_at": "2027-03-01T16:00:00+08:00"})),
        ("/v1/challenges", &challenge, json!({"signup_closes_at": "2027-03-01T10:00:01Z"})),
        ("/v1/challenges", &challenge, json!({"signup_opens_at": "2027-03-01T10:00:00Z"})),
        ("/v1/challenges", &challenge, json!({"description": "a\u{7}"})),
        ("/v1/users", &user, json!({"password": "short"})),
        ("/v1/users", &user, json!({"username": "two words"})),
        ("/v1/auth/codes", &json!({}), json!({"phone": "07400 123456"})),
        ("/v1/auth/sessions", &user, json!({"code": "123456"})),
    ];
    let mut seen = Vec::new();
    for (path, valid, change) in changes {
        let body = with(valid.clone(), change.clone());
        seen.push(format!("{path} {change}\n  {}", summary(app.admin.post(path, body).await)));
    }
    let deep = format!(r#"{{"other_names": {}"#, "[".repeat(5000));
    for body in
        ["", "[]", "name=Pool", r#"{"name": "Pool""#, r#"{"name":"a","name":"b"}"#, r#"{"name":"\ud800"}"#, &deep]
    {
        seen.push(format!("/v1/places {body:.30}\n  {}", summary(app.admin.send("POST", "/v1/places", body).await)));
    }
    for query in ["?limit=0", "?limit=101", "?cursor=x", "?page=2", "?category=%00", "/7", "/%ff", "/7/nothing"] {
        seen.push(format!("/v1/places{query}\n  {}", summary(app.anyone.get(&format!("/v1/places{query}")).await)));
    }
    for path in [
        "places?lat=1",
        "places?radius=5",
        "places?lat=1,5&lon=2",
        "places?lat=1&lon=2&radius=-1",
        "places?lat=NaN&lon=2",
        "places?lat=1&lon=2&cursor=MQ",
        "search?type=shop",
        "search?min_rating=6",
        "search?sort=distance",
        "search?sort=price",
        "search?cursor=MQ",
        "search?query=tea",
        "challenges?status=open",
        "challenges?place_id=7",
        "leaderboards/users?period=year",
        "leaderboards/users?period=week&date=1/3/2027",
        "leaderboards/places?date=2027-03-01",
    ] {
        seen.push(format!("/v1/{path}\n  {}", summary(app.anyone.get(&format!("/v1/{path}")).await)));
    }
    seen.push(summary(app.anyone.get(&format!("/v1/search?q={}", "a".repeat(1001))).await));
    seen.push(summary(app.anyone.with("plaza-position", "-1").get("/v1/places").await));
    seen.push(summary(app.admin.with("idempotency-key", "k".repeat(256)).post("/v1/places", place).await));
    seen.push(summary(app.admin.send("POST", "/v1/places", " ".repeat(256 * 1024 + 1)).await));
    seen.push(summary(app.admin.send("POST", "/v1/places", " ".repeat(20 << 20)).await));
    seen.push(summary(app.admin.with("if-match", "\"1\"").patch("/v1/me", json!({"name": "New"})).await));
    seen.push(summary(app.admin.with("if-match", "\"1\"").post("/v1/chats", json!({})).await));
    seen.push(summary(app.admin.send("PUT", "/v1/places", "").await));

    insta::assert_snapshot!("mistakes", seen.join("\n"));
    assert_eq!(app.head().await, head);
}

#[tokio::test]
async fn no_value_in_any_field_of_any_command_causes_a_500() {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--webhook-networks=127.0.0.1"]).await;
    let sale = app.flash_sale(5).await;
    let place = app.place().await;
    let challenge = app.challenge(json!({})).await;
    app.admin.join(&challenge).await.expect(200);
    let (order, code) = app.admin.buy_and_pay(&sale).await;
    let endpoint = Endpoint::start().await;
    let webhook =
        app.admin.post("/v1/admin/webhooks", json!({"url": endpoint.url, "event_types": ["ApiKeyRevoked"]})).await.id();
    let document = app.anyone.read("/openapi.json").await;
    let valid = json!({
        "name": "Pool", "category": "sport", "lat": 1, "lon": 1, "place_id": app.place().await, "title": "Tea",
        "price": 1, "currency": "GBP", "username": "someone", "password": "long enough", "slots": 1, "points": 1,
        "code": code, "scopes": ["books"], "url": endpoint.url, "event_types": ["ApiKeyRevoked"],
        "starts_at": "1970-01-01T00:00:00Z", "ends_at": "9999-12-31T23:59:59.999Z",
    });
    let nasty = json!([
        null, true, -1, 0, 4_294_967_295_u32, i64::MAX, u64::MAX, 1e308, "", "\0", "\\u0000", "'; --", "ﷺ".repeat(2000),
        "+0", "9999-12-31T23:59:60Z", "2999-01-01T23:59:60.5Z", "0000-01-01T00:00:00+23:59", [], ["\0"], {}, {"\0": "\0"},
    ]);

    let mut tried = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let Some(schema) = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str()
            else {
                continue;
            };
            let fields = document.pointer(&schema[1..]).unwrap()["properties"].as_object().unwrap();
            let base = fields.keys().filter_map(|field| Some((field.clone(), valid.get(field)?.clone())));
            for (field, value) in
                fields.keys().flat_map(|field| nasty.as_array().unwrap().iter().map(move |v| (field, v)))
            {
                let body = Value::Object(base.clone().chain([(field.clone(), value.clone())]).collect());
                let id = match path.split('/').nth(2).unwrap() {
                    "places" => &place,
                    "challenges" => &challenge,
                    "orders" => &order,
                    "admin" => &webhook,
                    _ => &sale,
                };
                let answer = app
                    .admin
                    .send(
                        &method.to_uppercase(),
                        &path.replace("{id}", id).replace("{user_id}", &app.admin.id),
                        body.to_string(),
                    )
                    .await;
                assert!(answer.status < 500, "{method} {path} {body}: {}", answer.body);
                tried += 1;
            }
        }
    }

    assert!(tried > 500);
    // Whatever was accepted must not stop a projection either.
    app.settle().await;
    app.admin.list("/v1/me/notifications", 100).await;
    for place in app.anyone.list("/v1/places", 100).await {
        app.anyone.list(&format!("/v1/places/{}/vouchers", place["id"].as_str().unwrap()), 100).await;
    }
}

#[tokio::test]
async fn no_value_in_any_parameter_of_any_query_causes_a_500() {
    let app = TestApp::start().await;
    let place =
        app.admin.post("/v1/places", json!({"name": "Pool", "category": "sport", "lat": 1, "lon": 1})).await.id();
    app.settle().await;
    let document = app.anyone.read("/openapi.json").await;
    let cursors = [
        json!(i64::MIN),
        json!([i64::MIN, i64::MAX]),
        json!([8_000_000_000_000_000_i64, 0]),
        json!([u32::MAX, u32::MAX]),
        json!(["+262142-12-31", place, "\0", place]),
        json!(["-262143-01-01", place, "", place]),
        json!([i64::MIN, "\0"]),
        json!({"distance_mm": u64::MAX, "id": place}),
        json!({"score": 65535, "distance_m": -1e308, "order": i64::MIN}),
    ];
    let cursors =
        cursors.map(|cursor| base64::Engine::encode(&base64::prelude::BASE64_URL_SAFE_NO_PAD, cursor.to_string()));
    let nasty = ["", "%00", "%ff", "-1", "0", "-0", "90", "180", "1e308", "inf", "'--", "%EF%B7%BA", "%CC%81", "*"]
        .map(String::from);

    let mut tried = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        let parameters = item["get"]["parameters"].as_array().into_iter().flatten().filter(|it| it["in"] == "query");
        let names: Vec<&str> = parameters.map(|it| it["name"].as_str().unwrap()).collect();
        for (name, value) in names.iter().flat_map(|name| nasty.iter().chain(&cursors).map(move |value| (name, value)))
        {
            let point = ["lat", "lon"].iter().filter(|other| names.contains(other) && *other != name);
            for others in [String::new(), point.map(|other| format!("&{other}=1")).collect()] {
                let path =
                    format!("{}?{name}={value}{others}", path.replace("{id}", &place).replace("{type}", "place"));
                let answer = app.admin.get(&path).await;
                assert!(answer.status < 500, "{path}: {answer:?}");
                tried += 1;
            }
        }
    }
    assert!(tried > 1000);
}
