//! The second factor: an authenticator app, and recovery codes.

use chrono::TimeDelta;
use data_encoding::BASE32_NOPAD;
use plaza::settings::Role;
use ring::hmac;
use serde_json::{Value, json};

use crate::support::{Answer, Client, TestApp, with};
use crate::wechat::{code_of, site_with_wechat};

const PHONE: &str = "13912345678";

/// An authenticator app, as RFC 6238 describes it.
struct Authenticator(hmac::Key);

impl Authenticator {
    async fn begin(user: &Client) -> Self {
        let setup = user.post("/v1/me/totp", json!({})).await.expect(201);
        let secret = setup["secret"].as_str().unwrap();
        assert!(setup["uri"].as_str().unwrap().contains(&format!("?secret={secret}&")), "{setup}");
        Self(hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &BASE32_NOPAD.decode(secret.as_bytes()).unwrap()))
    }

    /// Moves the site's clock on by one step, and returns the code of that step.
    fn next_code(&self, app: &TestApp) -> String {
        app.clock.advance(TimeDelta::seconds(30));
        let tag = hmac::sign(&self.0, &(app.clock.now().timestamp() / 30).to_be_bytes());
        let bytes: &[u8] = tag.as_ref();
        let offset = usize::from(bytes[19] & 0xf);
        let number = u32::from_be_bytes(bytes[offset..offset + 4].try_into().unwrap());
        format!("{:06}", (number & 0x7fff_ffff) % 1_000_000)
    }

    /// Switches the second factor on, and returns the recovery codes.
    async fn confirm(&self, app: &TestApp, user: &Client) -> Value {
        send_code(user, "PUT", &self.next_code(app)).await.expect(200)["recovery_codes"].take()
    }
}

async fn send_code(user: &Client, method: &str, code: &str) -> Answer {
    user.send(method, "/v1/me/totp", json!({ "code": code }).to_string()).await
}

fn password() -> Value {
    json!({"username": "reader", "password": "first phrase"})
}

async fn sign_up(app: &TestApp) -> Client {
    app.anyone.in_session(&app.anyone.post("/v1/users", password()).await.expect(201))
}

async fn sign_in(app: &TestApp, credentials: Value) -> Answer {
    app.anyone.post("/v1/auth/sessions", credentials).await
}

async fn sign_in_with(app: &TestApp, totp: impl Into<Value>) -> String {
    let totp: Value = totp.into();
    sign_in(app, with(password(), json!({ "totp": totp }))).await.outcome()
}

async fn sms_proof(app: &TestApp) -> Value {
    json!({"phone": PHONE, "code": app.code_for(PHONE).await})
}

#[tokio::test]
async fn every_kind_of_sign_in_needs_the_second_factor_also_after_a_reset() {
    let app = site_with_wechat().await;
    let user = sign_up(&app).await;
    user.send("PUT", "/v1/me/phone", sms_proof(&app).await.to_string()).await.expect(200);
    user.send("PUT", "/v1/me/wechat", code_of("li", "browser").to_string()).await.expect(200);
    let authenticator = Authenticator::begin(&user).await;
    authenticator.confirm(&app, &user).await;
    let second_step =
        async |ticket: &Value| sign_in(&app, json!({"ticket": ticket, "totp": authenticator.next_code(&app)})).await;

    for credentials in [sms_proof(&app).await, password(), code_of("li", "browser"), code_of("li", "mini_program")] {
        let refused = sign_in(&app, credentials.clone()).await.expect(401);
        assert_eq!(refused["code"], "totp_required", "{credentials}");
        let ticket = &refused["ticket"];
        assert_eq!(sign_in(&app, json!({ "ticket": ticket })).await.status, 401);
        assert_eq!(sign_in(&app, json!({"ticket": ticket, "totp": "000000"})).await.outcome(), "401 wrong_totp");
        assert_eq!(second_step(ticket).await.expect(201)["user"]["id"], user.id);
    }

    let before_reset = sign_in(&app, password()).await.expect(401)["ticket"].take();
    let new = json!({"password": "second phrase"});
    app.anyone.post("/v1/auth/password-resets", with(sms_proof(&app).await, new.clone())).await.expect(204);
    assert_eq!(second_step(&before_reset).await.outcome(), "401 wrong_credentials");
    let refused = sign_in(&app, with(password(), new)).await.expect(401);
    assert_eq!(refused["code"], "totp_required");
    second_step(&refused["ticket"]).await.expect(201);
    app.clock.advance(TimeDelta::minutes(3));
    let traded = sign_in(&app, json!({ "ticket": refused["ticket"] })).await.expect(401);
    app.clock.advance(TimeDelta::minutes(2));
    for ticket in [&refused["ticket"], &traded["ticket"]] {
        assert_eq!(second_step(ticket).await.outcome(), "401 wrong_credentials");
    }
}

#[tokio::test]
async fn a_secret_counts_once_it_is_confirmed_and_each_code_and_recovery_code_works_once() {
    let app = TestApp::start().await;
    let user = sign_up(&app).await;
    assert_eq!(send_code(&user, "PUT", "000000").await.outcome(), "409 totp_not_begun");
    let authenticator = Authenticator::begin(&user).await;
    assert_eq!(send_code(&user, "PUT", "000000").await.outcome(), "422 invalid");
    let elsewhere = app.anyone.in_session(&sign_in(&app, password()).await.expect(201));

    let recovery = authenticator.confirm(&app, &user).await;

    assert_eq!([user.get("/v1/me").await.status, elsewhere.get("/v1/me").await.status], [200, 401]);
    assert_eq!(user.post("/v1/me/totp", json!({})).await.outcome(), "409 totp_on");
    assert_eq!(user.get("/v1/me/totp").await.status, 404, "the secret is not shown again");
    for code in [json!(authenticator.next_code(&app)), recovery[0].clone()] {
        let wrong_password = with(password(), json!({"password": "wrong phrase", "totp": code}));
        assert_eq!(sign_in(&app, wrong_password).await.outcome(), "401 wrong_credentials");
        assert_eq!(sign_in_with(&app, code.clone()).await, "201");
        assert_eq!(sign_in_with(&app, code).await, "401 wrong_totp");
    }
    assert_eq!(user.read("/v1/me").await["recovery_codes_left"], 9);

    let replaced = user.post("/v1/me/recovery-codes", json!({"code": recovery[1]})).await.expect(201);
    assert_eq!(sign_in_with(&app, recovery[2].clone()).await, "401 wrong_totp");
    assert_eq!(sign_in_with(&app, replaced["recovery_codes"][0].as_str().unwrap().to_uppercase()).await, "201");

    assert_eq!(send_code(&user, "DELETE", "000000").await.outcome(), "422 invalid");
    send_code(&user, "DELETE", &authenticator.next_code(&app)).await.expect(204);
    assert_eq!(sign_in(&app, password()).await.expect(201)["user"]["has_totp"], false);
}

#[tokio::test]
async fn guesses_are_limited_for_each_account_and_a_site_can_require_the_second_factor_of_its_staff() {
    let app = TestApp::with(&Role::ALL, &["--require-staff-totp=true", "--rate-limits=totp_guess=4/1h"]).await;
    let user = sign_up(&app).await;
    let authenticator = Authenticator::begin(&user).await;
    authenticator.confirm(&app, &user).await;

    // The confirmation was the first of the four.
    for _ in 0..3 {
        assert_eq!(sign_in_with(&app, "000000").await, "401 wrong_totp");
    }
    assert_eq!(sign_in_with(&app, authenticator.next_code(&app)).await, "429 rate_limited");

    let admin = &app.admin;
    let place = json!({"name": "老街面馆", "category": "restaurant"});
    assert_eq!(admin.get("/v1/admin/books").await.outcome(), "403 totp_setup_required");
    assert_eq!(admin.post("/v1/places", place.clone()).await.status, 403);
    let authenticator = Authenticator::begin(admin).await;
    authenticator.confirm(&app, admin).await;
    admin.read("/v1/admin/books").await;
    admin.post("/v1/places", place).await.expect(201);
    assert_eq!(user.get("/v1/admin/books").await.outcome(), "403 forbidden");
    send_code(admin, "DELETE", &authenticator.next_code(&app)).await.expect(204);
    assert_eq!(admin.get("/v1/admin/books").await.outcome(), "403 totp_setup_required");
}
