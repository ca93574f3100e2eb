//! A place's API keys.

use serde_json::json;

use crate::support::{TestApp, each};

const SCOPES: [&str; 6] = ["books", "challenges", "orders", "redemptions", "refunds", "vouchers"];

#[tokio::test]
async fn a_key_opens_the_routes_of_its_scopes_at_its_own_place_and_no_others() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let elsewhere = app.place().await;
    let key = async |place: &str, scopes: &[&str]| {
        let made = app
            .admin
            .post(&format!("/v1/places/{place}/keys"), json!({"name": "Till", "scopes": scopes}))
            .await
            .expect(201);
        app.anyone.signed_in("", made["token"].as_str().unwrap())
    };
    let whole = key(&place, &SCOPES).await;
    let foreign = key(&elsewhere, &SCOPES).await;

    let mut opened = 0;
    for (route, item) in app.anyone.read("/openapi.json").await["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap().iter().filter(|(_, it)| it["security"][0] != json!({})) {
            let scope = operation["security"].as_array().unwrap().iter().find_map(|way| way["key"][0].as_str());
            let Some(scope) = scope else {
                let path = crate::access::with_ids(route, &place);
                assert_eq!(whole.send(&method.to_uppercase(), &path, "").await.status, 403, "{method} {route}");
                continue;
            };
            let (path, body) = crate::staff::valid_request(&app, &place, method, route).await;
            let others = Vec::from_iter(SCOPES.into_iter().filter(|other| *other != scope));
            let mut statuses = Vec::new();
            for caller in [&key(&place, &others).await, &foreign, &key(&place, &[scope]).await] {
                let answer = caller.send(&method.to_uppercase(), &path, body.to_string()).await;
                statuses.push(if crate::staff::was_admitted(&answer) { 200 } else { answer.status });
            }
            assert!(matches!(statuses[..], [403, 403 | 404, 200]), "{method} {route}: {statuses:?}");
            opened += 1;
        }
    }
    assert_eq!(opened, 25);
}

#[tokio::test]
async fn a_token_is_stored_nowhere_sees_no_code_and_ends_with_its_key() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let buyer = app.user().await;
    let owner = app.staff_of(&place, "owner").await;
    let keys = format!("/v1/places/{place}/keys");
    let make = async || {
        owner
            .with("idempotency-key", "once")
            .post(&keys, json!({"name": "Till", "scopes": ["Redemptions", "orders"]}))
            .await
            .expect(201)
    };
    let made = make().await;
    let id = made["id"].as_str().unwrap();
    let token = made["token"].as_str().unwrap();
    let till = app.anyone.signed_in("", token);
    let (order, code) = buyer.buy_and_pay(&app.voucher(json!({"place_id": place})).await).await;

    assert_eq!(make().await, made);
    assert_eq!(each(&owner.list(&keys, 5).await, "scopes"), json!([["orders", "redemptions"]]));
    assert!(!(app.rows("TABLE events").await + &app.rows("TABLE receipts").await).contains(&token[token.len() - 32..]));
    assert!(till.order(&order).await["redemption_code"].is_null());
    till.redeem(&code).await.expect(201);
    assert!(
        app.rows("SELECT metadata FROM events WHERE event_type = 'OrderRedeemed'").await.contains(&format!("key:{id}"))
    );
    assert_eq!(app.anyone.signed_in("", &token[..token.len() - 1]).redeem(&code).await.status, 401);

    assert_eq!(app.admin.delete(&format!("/v1/places/{}/keys/{id}", app.place().await)).await.status, 404);
    owner.delete(&format!("{keys}/{id}")).await.expect(204);
    assert_eq!((till.redeem(&code).await.status, owner.list(&keys, 5).await), (401, vec![]));
}
