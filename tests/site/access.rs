//! Who may call what, and which node serves it.

use plaza::node::Role;
use serde_json::{Value, json};

use crate::support::TestApp;

const SOME_ID: &str = "01900000-0000-7000-8000-000000000000";

pub fn with_ids(route: &str, id: &str) -> String {
    ["{id}", "{user_id}", "{payment_id}", "{key_id}", "{code}", "{domain}", "{name}", "{position}"]
        .iter()
        .fold(route.replace("{type}", "order"), |path, name| path.replace(name, id))
}

/// The method, a path that matches, and the security of each operation in the OpenAPI document.
async fn operations(app: &TestApp) -> Vec<(String, String, Value)> {
    let document = app.anyone.read("/openapi.json").await;
    let mut operations = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let path = with_ids(path, SOME_ID);
            operations.push((method.to_uppercase(), path, json!([operation["security"][0]])));
        }
    }
    assert!(operations.len() > 20);
    operations
}

#[tokio::test]
async fn every_route_admits_exactly_those_whom_the_openapi_document_names() {
    let mut app = TestApp::start().await;

    for (method, path, security) in operations(&app).await {
        app = app.with_new_admin().await;
        let mut refusals = Vec::new();
        for caller in [&app.anyone, &app.anyone.signed_in("", "plz_made-up"), &app.user().await, &app.admin] {
            refusals
                .push(Some(caller.send(&method, &path, "").await.status).filter(|status| [401, 403].contains(status)));
        }

        let expected = match security {
            anyone if anyone == json!([{}]) => [None; 4],
            user if user == json!([{"bearer": []}]) => [Some(401), Some(401), None, None],
            admin if admin == json!([{"bearer": ["admin"]}]) => [Some(401), Some(401), Some(403), None],
            // What a user gets depends on the place. The staff tests go through each of these.
            role if ["staff", "owner"].iter().any(|it| role == json!([{"bearer": [it]}])) => {
                [Some(401), Some(401), refusals[2], None]
            }
            _ => panic!("{method} {path} does not say who may call it"),
        };
        assert_eq!(refusals, expected, "{method} {path}");
    }
}

#[tokio::test]
async fn an_order_is_for_its_buyer_and_admins_alone() {
    let app = TestApp::start().await;
    let (buyer, stranger) = (app.user().await, app.user().await);
    let order = buyer.buy(&app.flash_sale(1).await).await;

    assert_eq!(stranger.get(&format!("/v1/orders/{order}")).await.outcome(), "404 not_found");
    assert_eq!(stranger.cancel(&order).await.outcome(), "404 not_found");
    assert_eq!(stranger.try_start_payment(&order).await.outcome(), "404 not_found");
    assert_eq!(stranger.list("/v1/me/orders", 20).await, Vec::<Value>::new());
    assert_eq!(app.admin.order(&order).await["status"], "pending");
    assert_eq!(app.admin.cancel(&order).await.outcome(), "200");
}

#[tokio::test]
async fn a_node_serves_only_its_roles_and_every_node_serves_its_health() {
    let app = TestApp::start().await;
    let operations = operations(&app).await;

    for role in Role::ALL {
        let node = app.another_node(&[role]).await;
        let caller = app.anyone.via(&node.public_url);
        for (method, path, _) in &operations {
            let detail = caller.send(method, path, "").await.body["detail"].to_string();
            let needed = if method == "GET" { Role::Queries } else { Role::Commands };
            assert_eq!(detail.contains("this node does not have"), role != needed, "{role:?}: {method} {path}");
        }
        for path in ["/healthz", "/readyz", "/metrics"] {
            assert_eq!(caller.get(path).await.status, 200, "{role:?}: {path}");
        }
    }
}

#[tokio::test]
async fn without_postgres_a_node_is_alive_but_not_ready_and_then_it_recovers() {
    let app = TestApp::start().await;
    let (sale, buyer) = (app.flash_sale(1).await, app.user().await);

    app.stack.postgres.set_running(false);
    assert_eq!(app.anyone.get("/healthz").await.status, 200);
    assert_eq!(app.anyone.get("/readyz").await.outcome(), "503 not_ready");
    assert_eq!(buyer.try_buy(&sale).await.outcome(), "503 unavailable");
    app.stack.postgres.set_running(true);

    crate::support::eventually("it sells again", async || buyer.try_buy(&sale).await.status == 201).await;
    assert_eq!(app.anyone.remaining(&sale).await, 0);
}

#[tokio::test]
async fn the_openapi_document_and_its_page_are_served() {
    let app = TestApp::start().await;
    let mut document = app.anyone.read("/openapi.json").await;
    document["info"]["version"] = json!("any");

    insta::assert_json_snapshot!("openapi", document);
    assert_eq!(app.anyone.get("/docs").await.header("location"), "/docs/");
    assert!(app.anyone.read("/docs/").await.as_str().unwrap().contains("swagger-ui"));
    assert_eq!(app.anyone.send("HEAD", "/v1/places", "").await.status, 200);
}
