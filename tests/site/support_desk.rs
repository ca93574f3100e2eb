//! The support desk: finding people and orders, acting on an account, and the record of who looked.

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::access::site_staff;
use crate::support::{Client, Endpoint, TestApp, each, state};

const PHONE: &str = "13800138000";

/// Starts a site whose text messages go to the returned mock, as JSON with `to`, `code` and `text`.
pub async fn site_with_sms() -> (TestApp, Endpoint) {
    let sender = Endpoint::start().await;
    let url = format!("--sms-url={}/send", sender.url);
    let body = r#"--sms-body={"to": "{national}", "code": "{code}", "text": "{text}"}"#;
    (TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--sms=http", &url, body]).await, sender)
}

pub async fn sign_in_by_phone(app: &TestApp, sender: &Endpoint, phone: &str) -> Client {
    let next = sender.calls().len() + 1;
    app.anyone.post("/v1/auth/codes", json!({ "phone": phone })).await.expect(202);
    let code = sender.call(next).await.json()["code"].clone();
    app.anyone
        .in_session(&app.anyone.post("/v1/auth/sessions", json!({"phone": phone, "code": code})).await.expect(201))
}

#[tokio::test]
async fn support_finds_a_person_by_what_they_can_say_on_the_phone_and_their_order_by_any_of_its_names() {
    let (app, sender) = site_with_sms().await;
    let [support, finance] = site_staff(&app, ["support", "finance"]).await;
    let ann = sign_in_by_phone(&app, &sender, PHONE).await;
    ann.patch("/v1/me", json!({"name": "王小安"})).await.expect(200);
    let [bob] = app.people(["Bob Smith"]).await;
    // This site sends no mail, so the address cannot be verified in the usual way.
    app.sql(&format!("UPDATE accounts SET email = 'bob@mail.example' WHERE id = '{}'", bob.id)).await;
    app.admin.put(&format!("/v1/admin/users/{}/suspension", bob.id)).await.expect(200);
    let found = async |query: &str, field: &str| support.all(&format!("/v1/admin/users?{query}"), field).await;

    for (query, expected) in [
        ("q=138%200013%208000", json!([ann.id])),
        ("q=%2B8613800138000", json!([ann.id])),
        ("q=8000", json!([ann.id])),
        ("q=小安", json!([ann.id])),
        ("q=Bob@Mail.example", json!([bob.id])),
        ("q=SMITH", json!([bob.id])),
        ("q=%25", json!([])),
        ("suspended=true", json!([bob.id])),
        ("role=finance", json!([finance.id])),
    ] {
        assert_eq!(found(query, "id").await, expected, "{query}");
    }
    assert_eq!(found(&format!("q={}", ann.id), "name").await, json!(["王小安"]));
    assert_eq!(found("role=any", "role").await, json!(["finance", "support", "admin"]));
    assert_eq!(
        [found("q=13800138000", "phone").await, found("q=小安", "phone").await, found("q=smith", "email").await],
        [json!(["+8613800138000"]), json!(["***8000"]), json!(["b***@mail.example"])]
    );
    assert_eq!(support.read(&format!("/v1/admin/users/{}", ann.id)).await["phone"], "+8613800138000");

    let sale = app.voucher(json!({})).await;
    let order = ann.buy(&sale).await;
    let payment = ann.start_payment(&order).await;
    app.anyone.confirm(&payment).await;
    let code = ann.order(&order).await["redemption_code"].as_str().unwrap().to_owned();
    let later = ann.buy(&sale).await;
    for typed in [&code, &code.to_lowercase(), &order, &payment, &format!("https://city.example/orders/{order}")] {
        let orders = support.list(&format!("/v1/admin/orders?q={typed}"), 20).await;
        assert_eq!([each(&orders, "id"), each(&orders, "redemption_code")], [json!([order]), json!([null])], "{typed}");
    }
    assert_eq!(support.all(&format!("/v1/admin/orders?q={sale}"), "id").await, json!([]));
    assert_eq!(support.all(&format!("/v1/admin/orders?user_id={}", ann.id), "id").await, json!([later, order]));
    assert_eq!(support.get("/v1/admin/orders").await.outcome(), "422 invalid");

    let timeline = support.list(&format!("/v1/admin/users/{}/timeline", ann.id), 2).await;
    assert_eq!(timeline[0]["order_id"], later);
    assert_eq!(timeline.last().unwrap()["type"], "AccountOpened");
    assert!(timeline.iter().any(|it| it["type"] == "OrderPaid" && it["order_id"] == order), "{timeline:?}");
}

#[tokio::test]
async fn support_refunds_resets_signs_out_suspends_and_erases_and_never_gets_a_way_into_the_account() {
    let (app, sender) = site_with_sms().await;
    let [support, without_contact] = site_staff(&app, ["support", "user"]).await;
    let ann = sign_in_by_phone(&app, &sender, PHONE).await;
    let account = format!("/v1/admin/users/{}", ann.id);
    let (order, _) = ann.buy_and_pay(&app.flash_sale(1).await).await;

    support.refund(&order, json!({"amount": 200})).await.expect(201);
    assert_eq!(state(&app.settled_order(&order).await), ("paid", 200));

    support.delete(&format!("{account}/sessions")).await.expect(204);
    assert_eq!(ann.get("/v1/me").await.status, 401);

    let resets = format!("{account}/password-resets");
    assert_eq!(support.post(&resets, json!({"phone": "13900139000"})).await.outcome(), "422 invalid");
    assert_eq!(support.post(&resets, json!({})).await.expect(202), json!({"sent_to": "phone"}));
    let message = sender.call(2).await.json();
    let token = message["code"].as_str().unwrap();
    assert_eq!(message["to"], PHONE);
    assert!(message["text"].as_str().unwrap().contains(&format!("/reset?token={token}")), "{message}");
    assert!(!app.rows("TABLE events").await.contains(token));
    assert!(!support.read(&account).await.to_string().contains(token));
    let reset = json!({"token": token, "password": "a new password"});
    app.anyone.post("/v1/auth/password-resets", reset.clone()).await.expect(204);
    assert_eq!(app.anyone.post("/v1/auth/password-resets", reset).await.status, 401);
    assert_eq!(support.read(&account).await["has_password"], true);

    support.put(&format!("{account}/suspension")).await.expect(200);
    assert_eq!(support.read(&account).await["suspended"], true);
    support.delete(&format!("{account}/suspension")).await.expect(204);
    let newest = support.read(&format!("{account}/timeline?limit=1")).await["items"][0].clone();
    assert_eq!([&newest["type"], &newest["actor"]], ["AccountReinstated", &format!("user:{}", support.id)]);

    support.delete(&account).await.expect(204);
    assert_eq!(support.get(&account).await.status, 404);
    assert_eq!(support.all(&format!("/v1/admin/users?q={PHONE}"), "id").await, json!([]));
    assert_eq!(support.delete(&format!("/v1/admin/users/{}", support.id)).await.status, 403);

    let nowhere = support.post(&format!("/v1/admin/users/{}/password-resets", without_contact.id), json!({})).await;
    assert_eq!((nowhere.outcome().as_str(), sender.calls().len()), ("409 no_contact", 2));
}

#[tokio::test]
async fn each_look_at_personal_data_is_recorded_and_the_person_sees_that_but_not_who_looked() {
    let app = TestApp::start().await;
    let [support, moderator] = site_staff(&app, ["support", "moderator"]).await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    ann.buy(&app.flash_sale(1).await).await;
    let report = format!("/v1/users/{}/reports", ann.id);
    app.user().await.post(&report, json!({"reason": "spam"})).await.expect(201);
    let account = format!("/v1/admin/users/{}", ann.id);

    assert_eq!(moderator.get(&account).await.status, 403);
    support.read("/v1/admin/users?q=ann").await;
    support.read(&account).await;
    support.read(&format!("/v1/admin/orders?user_id={}", ann.id)).await;
    assert_eq!(support.list(&format!("{account}/reports"), 20).await.len(), 1);
    support.read(&format!("{account}/timeline")).await;

    let head = app.head().await;
    let own = ann.with("plaza-position", head).list("/v1/me/data-views", 2).await;
    assert_eq!(each(&own, "shown"), json!(["timeline", "reports", "orders", "account", "search"]));
    assert!(own.iter().all(|view| view["viewer_id"].is_null()));
    assert_eq!(bob.with("plaza-position", head).list("/v1/me/data-views", 20).await, Vec::<Value>::new());
    let viewers = app.admin.all(&format!("/v1/admin/data-views?user_id={}", ann.id), "viewer_id").await;
    assert_eq!(viewers, json!(vec![&support.id; 5]));
    assert_eq!(app.admin.all(&format!("/v1/admin/data-views?viewer_id={}", moderator.id), "shown").await, json!([]));
}

#[tokio::test]
async fn opening_someones_order_is_recorded_but_not_each_time_that_its_page_reloads() {
    let app = TestApp::start().await;
    let [buyer, support] = site_staff(&app, ["user", "support"]).await;
    let order = format!("/v1/orders/{}", buyer.buy(&app.flash_sale(1).await).await);
    buyer.read(&order).await;
    assert_eq!(app.count("PersonalDataViewed").await, 0);

    for _ in 0..5 {
        support.read(&order).await;
    }

    // A window of ten minutes may have ended meanwhile.
    let recorded = app.count("PersonalDataViewed").await;
    assert!((1..=2).contains(&recorded), "{recorded}");
    app.clock.advance(chrono::TimeDelta::minutes(10));
    support.read(&order).await;
    assert_eq!(app.count("PersonalDataViewed").await, recorded + 1);
}
