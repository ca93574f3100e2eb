//! A place's owners and staff.

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Answer, Client, TestApp, each};

async fn appoint(by: &Client, place: &str, user: &Client, role: &str) -> Answer {
    by.send("PUT", &format!("/v1/places/{place}/staff/{}", user.id), json!({ "role": role }).to_string()).await
}

async fn remove(by: &Client, place: &str, user: &Client) -> u16 {
    by.delete(&format!("/v1/places/{place}/staff/{}", user.id)).await.status
}

/// The path and the body of a request about this place that its owner may make, with all that it needs made first.
pub async fn valid_request(app: &TestApp, place: &str, method: &str, route: &str) -> (String, Value) {
    let someone = app.user().await;
    let voucher = json!({"place_id": place, "title": "Tea", "price": 1, "currency": "GBP"});
    let challenge = json!({"place_id": place, "title": "Run", "slots": 1, "points": 1, "starts_at": app.in_secs(-1), "ends_at": app.in_secs(600)});
    let key = json!({"name": "Till", "scopes": ["books"]});
    let mut path = route.replace("{user_id}", &someone.id).replace("{month}", "2026-03");
    let kind = route.split('/').nth(2).unwrap();
    let (id, body) = match (kind, method) {
        ("places", "delete") if route.contains("{key_id}") => {
            path = path.replace("{key_id}", &app.admin.post(&format!("/v1/places/{place}/keys"), key).await.id());
            (place.to_owned(), json!({}))
        }
        ("places", _) if route.contains("/invitations") => {
            let invitation = app.admin.post(&format!("/v1/places/{place}/invitations"), json!({})).await.id();
            path = path.replace("{invitation_id}", &invitation);
            (place.to_owned(), json!({}))
        }
        ("places", _) if route.ends_with("/closed") => {
            app.admin.delete(&format!("/v1/places/{place}")).await.expect(204);
            (place.to_owned(), json!({}))
        }
        ("places", _) if route.ends_with("/orders/find") => {
            path += &format!("?q={}", someone.buy(&app.voucher(voucher).await).await);
            (place.to_owned(), json!({}))
        }
        ("places", "post") => (place.to_owned(), key),
        ("places", "put") => (place.to_owned(), json!({"role": "staff"})),
        ("places", _) => (place.to_owned(), json!({})),
        ("chains", "post") => (String::new(), json!({"name": "Tea & Co", "place_ids": [place]})),
        ("chains", _) => {
            // The other place has the same people, because adding a branch needs an owner of both places.
            let branch = app.place().await;
            for member in app.admin.list(&format!("/v1/places/{place}/staff"), 20).await {
                let user = app.anyone.signed_in(member["user_id"].as_str().unwrap(), "");
                appoint(&app.admin, &branch, &user, member["role"].as_str().unwrap()).await.expect(200);
            }
            path = path.replace("{place_id}", &branch);
            let places = if method == "put" { json!([place]) } else { json!([place, branch]) };
            let chain = app.admin.post("/v1/chains", json!({"name": "Tea & Co", "place_ids": places})).await.id();
            (chain, if method == "patch" { json!({"name": "Tea and Company"}) } else { json!({}) })
        }
        ("challenges", "post") => (String::new(), challenge),
        ("challenges", _) => {
            let id = app.challenge(challenge).await;
            someone.join(&id).await.expect(200);
            (id, if method == "put" { json!({"completed": true}) } else { json!({}) })
        }
        ("vouchers", _) if route.ends_with("/stock") => {
            (app.voucher(json!({"place_id": place, "stock": 1})).await, json!({"quantity": 1}))
        }
        ("vouchers", "post") => (String::new(), voucher),
        ("vouchers", _) => (app.voucher(voucher).await, json!({})),
        _ if route.ends_with("/cancel") => (someone.buy(&app.voucher(voucher).await).await, json!({})),
        _ => {
            let (order, code) = someone.buy_and_pay(&app.voucher(voucher).await).await;
            if method == "delete" {
                app.admin.redeem(&code).await.expect(201);
            }
            let body = match route {
                "/v1/redemptions" => json!({ "code": code }),
                "/v1/orders/{id}/void" => json!({"fee": 0}),
                _ => json!({}),
            };
            (order, body)
        }
    };
    (path.replace("{id}", &id), body)
}

/// Whether the caller got past the access check. The rules of an order may still have refused the request.
pub fn was_admitted(answer: &Answer) -> bool {
    let rules = ["already_redeemed", "voided", "nothing_owed", "nothing_failed"];
    answer.status < 300 || rules.iter().any(|code| answer.body["code"] == *code)
}

#[tokio::test]
async fn every_route_for_staff_or_owners_admits_those_of_its_place_and_of_no_other() {
    let app = TestApp::start().await;
    let users = app.users(4).await;
    let other = app.place().await;
    let [user, other_owner, staff, owner] = &users[..] else { panic!() };
    appoint(&app.admin, &other, other_owner, "owner").await.expect(200);

    let mut tried = 0;
    for (path, item) in app.anyone.read("/openapi.json").await["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let Some(needed @ ("cashier" | "staff" | "owner")) = operation["security"][0]["bearer"][0].as_str() else {
                continue;
            };
            let place = app.place().await;
            appoint(&app.admin, &place, owner, "owner").await.expect(200);
            appoint(owner, &place, staff, "staff").await.expect(200);
            let (path, body) = valid_request(&app, &place, method, path).await;
            let mut statuses = Vec::new();
            for caller in [user, other_owner, staff, owner] {
                let answer = caller.send(&method.to_uppercase(), &path, body.to_string()).await;
                let is_admitted = was_admitted(&answer) || (path.ends_with("/scans") && answer.status == 422);
                statuses.push(if is_admitted { 200 } else { answer.status });
            }

            assert_eq!(statuses, [403, 403, if needed == "owner" { 403 } else { 200 }, 200], "{method} {path}");
            tried += 1;
        }
    }
    assert!(tried >= 18);
}

#[tokio::test]
async fn an_admin_sees_to_owners_an_owner_to_staff_and_anyone_may_leave() {
    let app = TestApp::start().await;
    let users = app.users(3).await;
    let place = app.place().await;
    let [owner, partner, staff] = &users[..] else { panic!() };
    for (user, role) in [(owner, "owner"), (partner, "Owner"), (staff, "staff"), (staff, "staff")] {
        appoint(&app.admin, &place, user, role).await.expect(200);
    }
    assert_eq!(
        each(&staff.list(&format!("/v1/places/{place}/staff"), 1).await, "role"),
        json!(["owner", "owner", "staff"])
    );
    assert_eq!(each(&staff.list("/v1/me/roles", 20).await, "place_id"), json!([place]));

    let nobody = app.anyone.signed_in(&place, "");
    for (by, user, role, status) in [
        (owner, staff, "owner", 403),
        (owner, partner, "staff", 403),
        (staff, staff, "owner", 403),
        (owner, &nobody, "staff", 404),
        (owner, staff, "boss", 422),
    ] {
        assert_eq!(appoint(by, &place, user, role).await.status, status, "{role}");
    }
    assert_eq!(
        [
            remove(owner, &place, partner).await,
            remove(partner, &place, partner).await,
            remove(staff, &place, staff).await
        ],
        [403, 204, 204]
    );

    assert_eq!(each(&owner.list(&format!("/v1/places/{place}/staff"), 20).await, "user_id"), json!([owner.id]));
    assert_eq!(owner.patch(&format!("/v1/places/{place}"), json!({"rating": 5})).await.outcome(), "422 invalid");
    assert_eq!(app.count("StaffAppointed").await, 3);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_removal_holds_from_the_next_request_on_also_on_a_node_that_remembers_the_role() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let staff = app.user().await;
    let other = app.another_node(&[Role::Commands, Role::Queries]).await;
    let there = staff.via(&other.public_url).with("plaza-position", "");
    let path = format!("/v1/places/{place}");
    let statuses =
        async || [there.get(&format!("{path}/staff")).await.status, there.patch(&path, json!({})).await.status];

    for _ in 0..5 {
        appoint(&app.admin, &place, &staff, "staff").await.expect(200);
        assert_eq!(statuses().await, [200; 2]);
        remove(&app.admin, &place, &staff).await;
        assert_eq!(statuses().await, [403; 2]);
    }
}

#[tokio::test]
async fn staff_read_and_cancel_their_places_orders_and_never_see_a_code() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let users = app.users(2).await;
    let [staff, buyer] = &users[..] else { panic!() };
    appoint(&app.admin, &place, staff, "staff").await.expect(200);
    let sale = app.voucher(json!({"place_id": place})).await;
    let [paid, pending, elsewhere] =
        [buyer.buy(&sale).await, buyer.buy(&sale).await, buyer.buy(&app.flash_sale(1).await).await];
    app.anyone.confirm(&buyer.start_payment(&paid).await).await;

    assert_eq!(staff.try_start_payment(&pending).await.status, 404);
    assert_eq!([staff.cancel(&pending).await.status, staff.cancel(&elsewhere).await.status], [200, 404]);
    assert_eq!(staff.get(&format!("/v1/orders/{elsewhere}")).await.status, 404);

    let mut seen = staff.list(&format!("/v1/vouchers/{sale}/orders"), 20).await;
    seen.push(staff.order(&paid).await);
    assert_eq!(each(&seen, "status"), json!(["cancelled", "paid", "paid"]));
    assert!(
        seen.iter().all(|order| order["redemption_code"] == Value::Null)
            && buyer.order(&paid).await["redemption_code"].is_string()
    );
}

#[tokio::test]
async fn adding_someone_never_replaces_the_role_that_they_have() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let add = async |user: &Client| {
        let body = json!({"role": "staff", "only_if_new": true}).to_string();
        app.admin.send("PUT", &format!("/v1/places/{place}/staff/{}", user.id), body).await.outcome()
    };
    let clerk = app.user().await;

    assert_eq!([add(&owner).await, add(&clerk).await, add(&clerk).await], ["409 already_staff", "200", "200"]);
    assert_eq!(app.admin.all(&format!("/v1/places/{place}/staff"), "role").await, json!(["owner", "staff"]));
}
