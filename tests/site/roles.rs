//! The roles on the site and at a place, and what each may not do.

use serde_json::{Value, json};

use crate::access::site_staff;
use crate::support::{Answer, Client, TestApp, each};

pub async fn put(by: &Client, path: &str, body: Value) -> Answer {
    by.send("PUT", path, body.to_string()).await
}

async fn set_role(by: &Client, user: &Client, role: &str) -> Answer {
    put(by, &format!("/v1/admin/users/{}/role", user.id), json!({ "role": role })).await
}

#[tokio::test]
async fn a_moderator_sees_no_money_and_only_an_admin_acts_on_the_sites_staff() {
    let app = TestApp::start().await;
    let [finance, support, moderator, buyer] = site_staff(&app, ["finance", "support", "moderator", "user"]).await;
    let (order, code) = buyer.buy_and_pay(&app.flash_sale(1).await).await;

    for (path, expected) in [
        ("/v1/admin/books".to_owned(), [200, 403, 403]),
        ("/v1/admin/orders/owed".to_owned(), [200, 200, 403]),
        (format!("/v1/admin/orders?user_id={}", buyer.id), [200, 200, 403]),
        (format!("/v1/orders/{order}"), [200, 200, 404]),
        (format!("/v1/admin/users/{}/timeline", buyer.id), [403, 200, 403]),
        (format!("/v1/admin/streams/order/{order}"), [403, 403, 403]),
    ] {
        let answers = [finance.get(&path).await, support.get(&path).await, moderator.get(&path).await];
        assert_eq!(answers.each_ref().map(|it| it.status), expected, "{path}");
        assert!(answers.iter().all(|it| !it.body.to_string().contains(&code)), "{path} shows the code");
    }
    assert_eq!(moderator.refund(&order, json!({})).await.status, 404);

    for target in [&app.admin, &finance, &moderator] {
        for (method, end) in
            [("POST", "/password-resets"), ("DELETE", "/sessions"), ("PUT", "/suspension"), ("DELETE", "")]
        {
            let answer = support.send(method, &format!("/v1/admin/users/{}{end}", target.id), "").await;
            assert_eq!(answer.outcome(), "403 forbidden", "{method} {end}");
        }
        assert_eq!(target.read("/v1/me").await["suspended"], false);
    }
    let suspension = format!("/v1/admin/users/{}/suspension", support.id);
    assert_eq!(moderator.put(&suspension).await.outcome(), "403 forbidden");
    app.admin.put(&suspension).await.expect(200);
    assert_eq!(support.get("/v1/admin/users").await.status, 403);
}

#[tokio::test]
async fn a_role_on_the_site_is_marked_and_neither_the_last_admin_nor_the_last_owner_goes_by_accident() {
    let app = TestApp::start().await;
    let [ann] = app.people(["Ann"]).await;
    let post = ann.say("Hello").await;
    let mark = async || app.anyone.get_post(&post).await.expect(200)["author"]["site_staff"].clone();

    assert_eq!(mark().await, Value::Null);
    assert_eq!(ann.patch("/v1/me", json!({"name": "官方客服"})).await.outcome(), "422 invalid");
    assert_eq!(set_role(&app.admin, &ann, "boss").await.outcome(), "422 invalid");
    set_role(&app.admin, &ann, "Support").await.expect(200);
    assert_eq!(mark().await, true);
    ann.patch("/v1/me", json!({"name": "官方客服"})).await.expect(200);
    assert_eq!(set_role(&ann, &ann, "admin").await.status, 403);
    set_role(&app.admin, &ann, "user").await.expect(200);
    assert_eq!((mark().await, ann.get("/v1/admin/users").await.status), (Value::Null, 403));

    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let own_role = format!("/v1/places/{place}/staff/{}", owner.id);
    assert_eq!(owner.delete(&own_role).await.outcome(), "409 last_owner");
    assert_eq!(app.admin.delete(&own_role).await.outcome(), "409 last_owner");
    assert_eq!(put(&app.admin, &own_role, json!({"role": "staff"})).await.outcome(), "409 last_owner");
    let partner = app.staff_of(&place, "owner").await;
    owner.delete(&own_role).await.expect(204);
    let last_role = format!("/v1/places/{place}/staff/{}", partner.id);
    assert_eq!(partner.delete(&last_role).await.outcome(), "409 last_owner");
    partner.delete(&format!("{last_role}?even_if_last=true")).await.expect(204);

    assert_eq!(set_role(&app.admin, &app.admin, "finance").await.outcome(), "409 last_admin");
    assert_eq!(app.admin.delete("/v1/me").await.outcome(), "409 last_admin");
    set_role(&app.admin, &ann, "admin").await.expect(200);
    set_role(&app.admin, &app.admin, "finance").await.expect(200);
    assert_eq!(set_role(&ann, &ann, "user").await.outcome(), "409 last_admin");
}

#[tokio::test]
async fn a_cashier_only_redeems_an_owner_hears_of_new_prices_and_a_key_can_go_with_its_maker() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let clerk = app.staff_of(&place, "staff").await;
    let cashier = app.staff_of(&place, "cashier").await;
    let sale = app.voucher(json!({"place_id": place})).await;
    let voucher = format!("/v1/vouchers/{sale}");
    let (order, code) = app.user().await.buy_and_pay(&sale).await;

    assert_eq!(cashier.patch(&voucher, json!({"price": 1})).await.status, 403);
    assert_eq!(cashier.get(&format!("/v1/orders/{order}")).await.status, 404);
    assert_eq!(cashier.refund(&order, json!({})).await.status, 404);
    cashier.redeem(&code).await.expect(201);

    owner.patch(&voucher, json!({"price": 600})).await.expect(200);
    clerk.patch(&voucher, json!({"title": "Three teas", "price": 600})).await.expect(200);
    assert_eq!(owner.all("/v1/me/notifications", "type").await, json!([]));
    clerk.patch(&voucher, json!({"price": 1})).await.expect(200);
    let told = owner.list("/v1/me/notifications", 20).await;
    assert_eq!(
        ["type", "voucher_id", "amount"].map(|field| each(&told, field)),
        [json!(["price_set"]), json!([sale]), json!([1])]
    );
    assert!(told[0]["text"].as_str().unwrap().contains("Three teas"), "{told:?}");
    assert_eq!(clerk.all("/v1/me/notifications", "type").await, json!([]));

    let keys = format!("/v1/places/{place}/keys");
    let makers = [owner.clone(), app.staff_of(&place, "owner").await, app.staff_of(&place, "owner").await];
    let mut tills = Vec::new();
    for maker in &makers {
        let made = maker.post(&keys, json!({"name": "Till", "scopes": ["books"]})).await.expect(201);
        tills.push(app.anyone.signed_in("", made["token"].as_str().unwrap()));
    }
    let listed = owner.list(&keys, 20).await;
    assert!(makers.iter().all(|maker| listed.iter().any(|key| key["created_by"] == maker.id)), "{listed:?}");
    app.admin.delete(&format!("/v1/places/{place}/staff/{}", makers[1].id)).await.expect(204);
    app.admin.delete(&format!("/v1/places/{place}/staff/{}?revoke_keys=true", makers[2].id)).await.expect(204);
    let mut statuses = Vec::new();
    for till in &tills {
        statuses.push(till.get(&format!("/v1/places/{place}/books")).await.status);
    }
    assert_eq!((statuses, owner.list(&keys, 20).await.len()), (vec![200, 200, 401], 2));
}
