//! What other front ends need: CORS, the method override, and an OpenAPI document with useful types.

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::TestApp;

const SHOP: &str = "https://shop.example.com";

#[tokio::test]
async fn only_named_origins_may_call_the_api_and_never_with_the_cookie() {
    let app = TestApp::with(&Role::ALL, &["--cors-origins=HTTPS://Shop.example.com:443/, http://localhost:5173"]).await;
    let preflight = async |origin: &str| {
        let asking = app.anyone.with("origin", origin).with("access-control-request-method", "PATCH");
        asking.request("OPTIONS", "/v1/me", Vec::new()).await.unwrap().headers().clone()
    };

    let allowed = preflight(SHOP).await;

    assert_eq!(allowed["access-control-allow-origin"], SHOP);
    let headers = allowed["access-control-allow-headers"].to_str().unwrap();
    assert!(
        headers.contains("authorization") && headers.contains("idempotency-key") && !headers.contains("plaza-page")
    );
    assert!(allowed["access-control-allow-methods"].to_str().unwrap().contains("PATCH"));
    assert!(!allowed.contains_key("access-control-allow-credentials"));
    for other in ["https://shop.example.com.evil.test", "http://shop.example.com", "null"] {
        assert!(!preflight(other).await.contains_key("access-control-allow-origin"), "{other}");
    }
    for (caller, path) in [(&app.admin, "/v1/me"), (&app.anyone, "/v1/me"), (&app.anyone, "/v1/nothing")] {
        let answer = caller.with("origin", SHOP).get(path).await;
        assert_eq!(answer.header("access-control-allow-origin"), SHOP);
        assert!(answer.header("access-control-expose-headers").contains("plaza-position"));
    }
    let refused = app.cli(&["serve", "--cors-origins=*"]).await;
    assert!(String::from_utf8(refused.stderr).unwrap().contains("* is not an origin"));

    let app = app.restart_with(&[]).await;
    assert!(!app.admin.with("origin", SHOP).get("/v1/me").await.headers.contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn a_post_can_stand_for_another_command_and_a_get_cannot() {
    let app = TestApp::start().await;
    let path = format!("/v1/places/{}", app.place().await);
    let [as_patch, as_delete, as_get] =
        ["patch", "DELETE", "GET"].map(|it| app.admin.with("x-http-method-override", it));

    as_patch.post(&path, json!({"name": "Renamed"})).await.expect(200);

    assert_eq!(as_delete.read(&path).await["name"], "Renamed");
    assert_eq!(as_get.request("POST", &path, Vec::new()).await.unwrap().status(), 422);
    let stranger = app.user().await.with("x-http-method-override", "DELETE");
    assert_eq!(stranger.send("POST", &path, "").await.status, 403);
    assert_eq!(app.anyone.read(&path).await["name"], "Renamed");
}

/// Collects each field and each parameter of the document, with its schema.
fn collect_named<'a>(value: &'a Value, found: &mut Vec<(&'a str, &'a Value)>) {
    found.extend(value["properties"].as_object().into_iter().flatten().map(|(name, schema)| (name.as_str(), schema)));
    found.extend(value["name"].as_str().zip(value.get("schema")));
    let inner = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    inner.for_each(|inner| collect_named(inner, found));
}

#[tokio::test]
async fn the_document_lists_the_words_of_every_status_and_sort_and_the_api_takes_them() {
    let app = TestApp::start().await;
    let document = app.anyone.read("/openapi.json").await;
    let mut named = Vec::new();
    collect_named(&document, &mut named);

    for (name, schema) in
        named.into_iter().filter(|(name, _)| ["status", "state", "sort", "role", "crs"].contains(name))
    {
        assert!(!schema["type"].to_string().contains("string") || schema["enum"].is_array(), "{name}: {schema}");
    }
    let mut tried = 0;
    for (path, item) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.contains('{')) {
        for parameter in item["get"]["parameters"].as_array().into_iter().flatten() {
            let name = parameter["name"].as_str().unwrap();
            for word in parameter["schema"]["enum"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                let answer = app.admin.get(&format!("{path}?{name}={word}")).await;
                let refusal = &answer.body["errors"][0];
                let is_unknown = refusal["field"] == name && refusal["detail"].as_str().unwrap().starts_with("must be");
                assert!(!is_unknown, "{path}?{name}={word}: {refusal}");
                tried += 1;
            }
        }
    }
    assert!(tried > 50, "only {tried} words were tried");
}
