//! Who may call what, and which node serves it.

use plaza::settings::Role;
use plaza_commands::started_by;
use plaza_domain::Actor;
use plaza_identity::NewAccount;
use serde_json::{Value, json};

use crate::staff::{valid_request, was_admitted};
use crate::support::{Client, TestApp};

const SOME_ID: &str = "01900000-0000-7000-8000-000000000000";
const SITE_ROLES: [&str; 3] = ["finance", "support", "moderator"];
const PLACE_ROLES: [&str; 3] = ["cashier", "staff", "owner"];

pub fn with_ids(route: &str, id: &str) -> String {
    [
        "{id}",
        "{place_id}",
        "{user_id}",
        "{payment_id}",
        "{key_id}",
        "{invitation_id}",
        "{code}",
        "{domain}",
        "{name}",
        "{position}",
    ]
    .iter()
    .fold(
        route.replace("{type}", "order").replace("{month}", "2026-03").replace("{provider}", "wechat"),
        |path, name| path.replace(name, id),
    )
}

/// Opens an account for each of these roles on the site.
pub async fn site_staff<const N: usize>(app: &TestApp, roles: [&str; N]) -> [Client; N] {
    let accounts = roles.iter().map(|role| NewAccount::new(plaza_domain::Role::parse(role).unwrap())).collect();
    let sessions = app.node.accounts.open(started_by(Actor::Operator).metadata, accounts).await.unwrap();
    std::array::from_fn(|at| app.anyone.signed_in(&sessions[at].user.id.to_string(), sessions[at].token.as_str()))
}

/// The method, the route and the security of each operation in the OpenAPI document.
async fn operations(app: &TestApp) -> Vec<(String, String, Value)> {
    let document = app.anyone.read("/openapi.json").await;
    let mut operations = Vec::new();
    for (route, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            operations.push((method.to_uppercase(), route.clone(), operation["security"].clone()));
        }
    }
    assert!(operations.len() > 20);
    operations
}

/// Whether one of an operation's alternatives names this role.
fn lists(security: &Value, role: &str) -> bool {
    security.as_array().unwrap().contains(&json!({"bearer": [role]}))
}

#[tokio::test]
async fn every_route_admits_exactly_those_whom_the_openapi_document_names() {
    let app = TestApp::start().await;
    let made_up = app.anyone.signed_in("", "plz_made-up");

    for (method, route, security) in operations(&app).await {
        let path = with_ids(&route, SOME_ID);
        assert!(!path.contains('{'), "with_ids does not know a parameter of {route}");
        // Some routes end the caller's session, so each route gets new callers.
        let signed_in = site_staff(&app, ["user", "admin", "finance", "support", "moderator"]).await;
        let mut refusals = Vec::new();
        for caller in [&app.anyone, &made_up].into_iter().chain(&signed_in) {
            refusals
                .push(Some(caller.send(&method, &path, "").await.status).filter(|status| [401, 403].contains(status)));
        }

        let expected = match &security[0] {
            anyone if *anyone == json!({}) => [None; 7],
            user if *user == json!({"bearer": []}) => [Some(401), Some(401), None, None, None, None, None],
            admin if *admin == json!({"bearer": ["admin"]}) => {
                let [finance, support, moderator] = SITE_ROLES.map(|role| (!lists(&security, role)).then_some(403));
                [Some(401), Some(401), Some(403), None, finance, support, moderator]
            }
            // What a user gets depends on the place. The next test and the staff tests go through each of these.
            role if PLACE_ROLES.iter().any(|it| *role == json!({"bearer": [it]})) => {
                let [finance, support, moderator] =
                    SITE_ROLES.map(|role| if lists(&security, role) { None } else { refusals[2] });
                [Some(401), Some(401), refusals[2], None, finance, support, moderator]
            }
            _ => panic!("{method} {route} does not say who may call it"),
        };
        assert_eq!(refusals, expected, "{method} {route}");
    }
}

#[tokio::test]
async fn a_route_of_a_place_admits_a_cashier_only_to_redeem_and_the_sites_staff_only_if_it_names_them() {
    let app = TestApp::start().await;
    let of_the_site = site_staff(&app, SITE_ROLES).await;
    let cashier_elsewhere = app.staff_of(&app.place().await, "cashier").await;

    let mut wrong = Vec::new();
    let mut tried = 0;
    for (method, route, security) in operations(&app).await {
        if security[0] == json!({"bearer": ["admin"]}) {
            let answer = cashier_elsewhere.send(&method, &with_ids(&route, SOME_ID), "").await;
            assert_eq!(answer.status, 403, "{method} {route}");
        }
        if !PLACE_ROLES.iter().any(|it| security[0] == json!({"bearer": [it]})) {
            continue;
        }
        let place = app.place().await;
        let cashier = app.staff_of(&place, "cashier").await;
        let (path, body) = valid_request(&app, &place, &method.to_lowercase(), &route).await;
        let is_scan = route.ends_with("/scans");
        // The till of a closed place still shows the place's name.
        let redeems = is_scan || ["/v1/redemptions", "/v1/places/{id}/closed"].contains(&&*route);

        let mut callers = Vec::from_iter(
            SITE_ROLES.into_iter().zip(&of_the_site).map(|(role, it)| (role, it, lists(&security, role))),
        );
        callers.extend([("another place's cashier", &cashier_elsewhere, false), ("cashier", &cashier, redeems)]);
        for (role, caller, may) in callers {
            let answer = caller.send(&method, &path, body.to_string()).await;
            let is_admitted = was_admitted(&answer) || (is_scan && answer.status == 422);
            let is_right = if may { is_admitted } else { answer.status == 403 };
            if !is_right {
                wrong.push(format!("{method} {route}: {role} got {}", answer.outcome()));
            }
        }
        tried += 1;
    }

    assert_eq!(wrong, Vec::<String>::new());
    assert!(tried >= 21);
}

#[tokio::test]
async fn an_order_is_for_its_buyer_and_admins_alone() {
    let app = TestApp::start().await;
    let buyer = app.user().await;
    let stranger = app.user().await;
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
        for (method, route, _) in &operations {
            let path = with_ids(route, SOME_ID);
            let detail = caller.send(method, &path, "").await.body["detail"].to_string();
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
    let sale = app.flash_sale(1).await;
    let buyer = app.user().await;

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

    // A generated client names its functions by these.
    let operations = document["paths"].as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().values());
    let mut names = std::collections::HashSet::new();
    for name in operations.map(|operation| operation["operationId"].as_str().unwrap()) {
        assert!(names.insert(name), "two operations are named {name}");
    }
    insta::assert_json_snapshot!("openapi", document);
    assert_eq!(app.anyone.get("/docs").await.header("location"), "/docs/");
    assert!(app.anyone.read("/docs/").await.as_str().unwrap().contains("swagger-ui"));
    assert_eq!(app.anyone.send("HEAD", "/v1/places", "").await.status, 200);
}

#[tokio::test]
async fn the_metrics_of_a_public_site_need_their_token() {
    let statuses = async |app: &TestApp| {
        let anyone = app.anyone.via(&format!("http://{}", app.node.address));
        let callers =
            [anyone.with("x-forwarded-for", "192.0.2.1"), anyone.signed_in("", "wrong"), anyone.signed_in("", "right")];
        Vec::from_iter(
            futures_util::future::join_all(callers.iter().map(|it| it.get("/metrics")))
                .await
                .iter()
                .map(|it| it.status),
        )
    };

    let app = TestApp::with(&[Role::Commands], &[]).await;
    assert_eq!(statuses(&app).await, [401, 200, 200]);
    let app = app.restart_with(&["--public-url=https://city.example"]).await;
    assert_eq!(statuses(&app).await, [401, 401, 401]);
    let app = app.restart_with(&["--public-url=https://city.example", "--metrics-token=right"]).await;
    assert_eq!(statuses(&app).await, [401, 401, 200]);
}

#[tokio::test]
async fn a_node_whose_writes_find_the_disk_full_is_not_ready_and_recovers_without_traffic() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(1).await;
    let buyer = app.user().await;
    app.sql(
        "CREATE FUNCTION disk_full() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE FUNCTION no_new_table() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER disk_full BEFORE INSERT ON events EXECUTE FUNCTION disk_full();
         CREATE EVENT TRIGGER disk_full ON ddl_command_start WHEN TAG IN ('CREATE TABLE AS') EXECUTE FUNCTION no_new_table()",
    )
    .await;

    assert_eq!(buyer.try_buy(&sale).await.status, 503);

    assert!(app.anyone.get("/readyz").await.expect(503)["detail"].as_str().unwrap().contains("disk"));
    assert!(String::from_utf8(app.cli(&["doctor"]).await.stdout).unwrap().contains("the disk of Postgres is full"));
    app.sql("DROP FUNCTION disk_full, no_new_table CASCADE").await;
    crate::support::eventually("it is ready", async || app.anyone.get("/readyz").await.status == 200).await;
}
