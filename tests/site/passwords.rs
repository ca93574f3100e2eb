//! Changing a password, ending sessions, and what a suspension takes away.

use serde_json::json;

use crate::support::{Answer, Client, TestApp, eventually};

async fn sign_in(app: &TestApp, password: &str) -> Answer {
    app.anyone.post("/v1/auth/sessions", json!({"username": "reader", "password": password})).await
}

async fn change(client: &Client, current: &str, new: &str) -> Answer {
    client.send("PUT", "/v1/me/password", json!({"current_password": current, "password": new}).to_string()).await
}

/// Two sessions of one new account.
async fn two_sessions(app: &TestApp) -> [Client; 2] {
    let first = app.anyone.post("/v1/users", json!({"username": "reader", "password": "first phrase"})).await;
    [first, sign_in(app, "first phrase").await].map(|session| app.anyone.in_session(&session.expect(201)))
}

#[tokio::test]
async fn a_new_password_needs_the_old_one_and_ends_the_other_sessions() {
    let app = TestApp::start().await;
    let [here, elsewhere] = two_sessions(&app).await;
    elsewhere.read("/v1/me").await;
    for (current, new, field) in
        [("wrong phrase", "second phrase", "current_password"), ("first phrase", "short", "password")]
    {
        assert_eq!(change(&here, current, new).await.expect(422)["errors"][0]["field"], field);
    }
    assert_eq!(change(&app.admin, "", "second phrase").await.outcome(), "409 no_password");

    for _ in 0..2 {
        change(&here.with("idempotency-key", "once"), "first phrase", "second phrase").await.expect(204);
    }

    assert_eq!([here.get("/v1/me").await.status, elsewhere.get("/v1/me").await.status], [200, 401]);
    assert_eq!([sign_in(&app, "first phrase").await.status, sign_in(&app, "second phrase").await.status], [401, 201]);
}

#[tokio::test]
async fn a_person_an_admin_and_an_operator_can_each_end_sessions_and_the_operator_resets_a_password() {
    let app = TestApp::start().await;
    let [here, elsewhere] = two_sessions(&app).await;
    let ends =
        async |client: &Client| eventually("it has ended", async || client.get("/v1/me").await.status == 401).await;
    let new_session = async || app.anyone.in_session(&sign_in(&app, "first phrase").await.expect(201));

    here.delete("/v1/me/sessions").await.expect(204);
    assert_eq!([here.get("/v1/me").await.status, elsewhere.get("/v1/me").await.status], [200, 401]);
    app.admin.delete(&format!("/v1/admin/users/{}/sessions", here.id)).await.expect(204);
    assert_eq!(here.get("/v1/me").await.status, 401);
    let third = new_session().await;
    assert_eq!(app.cli_json(&["users", "end-sessions", "Reader"]).await["ended"], 1);
    ends(&third).await;

    let fourth = new_session().await;
    let reset = app.cli_json(&["users", "reset-password", "reader"]).await;
    ends(&fourth).await;
    sign_in(&app, reset["password"].as_str().unwrap()).await.expect(201);
    assert!(app.cli_error(&["users", "reset-password", "nobody"]).await.contains("no account has"));
}

#[tokio::test]
async fn a_suspension_takes_every_role_and_key_away_until_someone_else_lifts_it() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let admin = app.admin.clone();
    let app = app.with_new_admin().await;
    let owner = app.staff_of(&place, "owner").await;
    let key = owner.post(&format!("/v1/places/{place}/keys"), json!({"name": "Till", "scopes": ["books"]})).await;
    let key = app.anyone.signed_in("", key.expect(201)["token"].as_str().unwrap());
    let books = format!("/v1/places/{place}/books");
    let statuses = async || {
        let edit = owner.patch(&format!("/v1/places/{place}"), json!({"phone": "1"})).await;
        [
            admin.get("/v1/admin/books").await,
            admin.get(&books).await,
            owner.get(&books).await,
            edit,
            key.get(&books).await,
        ]
        .map(|it| it.status)
    };
    assert_eq!(statuses().await, [200; 5]);

    for user in [&admin, &owner] {
        app.admin.put(&format!("/v1/admin/users/{}/suspension", user.id)).await.expect(200);
    }

    assert_eq!(statuses().await, [403, 403, 403, 403, 401]);
    assert_eq!(admin.delete(&format!("/v1/admin/users/{}/suspension", admin.id)).await.status, 403);
    assert_eq!(
        (admin.read("/v1/me").await["role"].take(), owner.all("/v1/me/roles", "role").await),
        (json!("user"), json!([]))
    );
    app.admin.delete(&format!("/v1/admin/users/{}/suspension", owner.id)).await.expect(204);
    app.cli_json(&["users", "reinstate", &admin.id]).await;
    eventually("the roles are back", async || statuses().await == [200; 5]).await;
}
