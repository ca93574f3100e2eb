//! Phone numbers and email addresses, resetting a password by them, one's own sessions, and reserved names.

use std::collections::HashMap;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::mail::{Mailpit, all_is_sent};
use crate::support::{Answer, Client, Endpoint, TestApp, each, with};

const PHONE: &str = "13912345678";
const NEW_PHONE: &str = "13787654321";
const EMAIL: &str = "wilhelmina@example.com";
const NEW_EMAIL: &str = "oddfellow@example.com";
const PASSWORD: &str = "first phrase";

/// A site whose mail and text messages can be read.
struct Site {
    app: TestApp,
    mailpit: Mailpit,
    sms: Endpoint,
}

impl Site {
    async fn start() -> Self {
        let (mailpit, sms) = (Mailpit::start().await, Endpoint::start().await);
        let url = format!("--sms-url={}/?to={{national}}&code={{code}}&text={{text}}", sms.url);
        Self { app: mailpit.site(&["--sms=http", url.as_str()]).await, mailpit, sms }
    }

    /// Returns the text messages that a number has got, oldest first.
    fn texts(&self, phone: &str) -> Vec<HashMap<String, String>> {
        let mut texts = Vec::new();
        for call in self.sms.calls() {
            let query = call.uri.query().unwrap().as_bytes();
            let text: HashMap<String, String> = url::form_urlencoded::parse(query).into_owned().collect();
            if text["to"] == phone {
                texts.push(text);
            }
        }
        texts
    }

    /// Counts the notices of a change that each contact has got.
    async fn notices(&self, contacts: [&str; 4]) -> Vec<usize> {
        all_is_sent(&self.app).await;
        let mut counts = Vec::new();
        for contact in contacts {
            let by_sms = self.texts(contact).iter().filter(|text| text["text"].contains("已变更")).count();
            let by_mail = self.mailpit.subjects(contact).await.iter().filter(|it| it.contains("已变更")).count();
            counts.push(by_sms + by_mail);
        }
        counts
    }

    /// Asks for a code, and returns it with its contact, as the fields of a request.
    async fn proof(&self, contact: &str) -> Value {
        if contact.contains('@') {
            return json!({"email": contact, "code": self.mailpit.code_for(&self.app, contact).await});
        }
        self.app.anyone.post("/v1/auth/codes", json!({ "phone": contact })).await.expect(202);
        let text = self.texts(contact).into_iter().rfind(|text| !text["code"].is_empty()).unwrap();
        json!({"phone": contact, "code": text["code"]})
    }

    async fn set(&self, user: &Client, contact: &str) -> Answer {
        prove(user, &self.proof(contact).await).await
    }

    /// Signs up as `reader`, with both contacts.
    async fn reader(&self) -> Client {
        let reader = sign_up(&self.app, "reader").await;
        for contact in [PHONE, EMAIL] {
            self.set(&reader, contact).await.expect(200);
        }
        reader
    }

    async fn reset(&self, proof: &Value, password: &str) -> Answer {
        self.app.anyone.post("/v1/auth/password-resets", with(proof.clone(), json!({ "password": password }))).await
    }
}

async fn prove(user: &Client, proof: &Value) -> Answer {
    let path = if proof["email"].is_null() { "/v1/me/phone" } else { "/v1/me/email" };
    user.send("PUT", path, proof.to_string()).await
}

async fn sign_up(app: &TestApp, username: &str) -> Client {
    let session = app.anyone.post("/v1/users", json!({"username": username, "password": PASSWORD})).await;
    app.anyone.in_session(&session.expect(201))
}

async fn sign_in(client: &Client, username: &str, password: &str) -> Answer {
    client.post("/v1/auth/sessions", json!({"username": username, "password": password})).await
}

/// Returns the name of each table that holds one of the four contacts.
async fn tables_with_contacts(app: &TestApp) -> Vec<String> {
    let tables = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text
                  NOT IN ('pg_catalog', 'information_schema') AND relpersistence <> 't'";
    let mut found = Vec::new();
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&app.database).await.unwrap() {
        let rows = app.rows(&format!("TABLE {table}")).await;
        if [PHONE, NEW_PHONE, EMAIL, NEW_EMAIL].into_iter().any(|contact| rows.contains(contact)) {
            found.push(table);
        }
    }
    found
}

#[tokio::test]
async fn a_contact_is_set_with_its_own_code_the_old_ones_are_told_and_none_outlives_the_account() {
    let site = Site::start().await;
    let app = &site.app;
    let reader = site.reader().await;
    let other = app.user().await;
    assert_eq!(site.notices([PHONE, EMAIL, NEW_PHONE, NEW_EMAIL]).await, [1, 0, 0, 0], "the phone hears of the email");

    for (taken, outcome, new) in [(PHONE, "409 phone_taken", NEW_PHONE), (EMAIL, "409 email_taken", NEW_EMAIL)] {
        assert_eq!(site.set(&other, taken).await.outcome(), outcome);
        let for_another_contact = site.proof(taken).await["code"].take();
        let field = if new == NEW_PHONE { "phone" } else { "email" };
        let refused = prove(&reader, &json!({ field: new, "code": for_another_contact })).await.expect(422);
        assert_eq!(refused["errors"][0]["field"], "code");
    }
    let before = site.notices([PHONE, EMAIL, NEW_PHONE, NEW_EMAIL]).await;

    let proof = site.proof(NEW_PHONE).await;
    assert_eq!(prove(&reader, &proof).await.expect(200)["phone"], format!("+86{NEW_PHONE}"));
    assert_eq!(prove(&other, &proof).await.outcome(), "422 invalid", "a code works once");
    assert_eq!(site.notices([PHONE, EMAIL, NEW_PHONE, NEW_EMAIL]).await, [before[0] + 1, before[1] + 1, 0, 0]);
    assert_eq!(site.set(&reader, NEW_EMAIL).await.expect(200)["email"], NEW_EMAIL);
    assert_eq!(site.notices([PHONE, EMAIL, NEW_PHONE, NEW_EMAIL]).await, [before[0] + 1, before[1] + 2, 1, 0]);
    for (login, status) in [(PHONE, 401), (EMAIL, 401), (NEW_PHONE, 201), (NEW_EMAIL, 201)] {
        assert_eq!(sign_in(&app.anyone, login, PASSWORD).await.status, status, "{login}");
    }

    app.settle().await;
    let export = reader.read("/v1/me/export").await;
    assert_eq!(export["user"]["phone"], format!("+86{NEW_PHONE}"));
    assert_eq!(export["user"]["email"], NEW_EMAIL);
    assert_eq!(export["sessions"].as_array().unwrap().len(), 3);
    assert_eq!(tables_with_contacts(app).await, ["accounts"], "the log has no contact");
    reader.delete("/v1/me").await.expect(204);
    app.settle().await;
    assert_eq!(tables_with_contacts(app).await, Vec::<String>::new());
    site.set(&other, NEW_EMAIL).await.expect(200);
}

#[tokio::test]
async fn either_contact_resets_a_password_once_and_no_answer_tells_who_has_an_account() {
    let site = Site::start().await;
    let anyone = &site.app.anyone;
    let mut session = site.reader().await;
    let mut old = PASSWORD;

    for (field, own, unknown, new) in
        [("phone", PHONE, NEW_PHONE, "second phrase"), ("email", EMAIL, NEW_EMAIL, "third phrase")]
    {
        let mut answers = Vec::new();
        for contact in [own, unknown] {
            let asked = anyone.post("/v1/auth/codes", json!({ field: contact })).await.expect(202);
            let guessed = site.reset(&json!({ field: contact, "code": "0000000" }), new).await.expect(401);
            let tried = sign_in(anyone, contact, "wrong phrase").await.expect(401);
            answers.push(json!([asked, guessed["code"], guessed["detail"], tried["code"], tried["detail"]]));
        }
        assert_eq!(answers[0], answers[1]);
        assert_eq!(site.reset(&site.proof(unknown).await, new).await.outcome(), "401 wrong_credentials");
        session.read("/v1/me").await;

        let proof = site.proof(own).await;
        assert_eq!(site.reset(&proof, "short").await.expect(422)["errors"][0]["field"], "password");
        site.reset(&proof, new).await.expect(204);

        assert_eq!(site.reset(&proof, "another phrase").await.outcome(), "401 wrong_credentials");
        assert_eq!([session.get("/v1/me").await.status, sign_in(anyone, "reader", old).await.status], [401, 401]);
        session = anyone.in_session(&sign_in(anyone, "reader", new).await.expect(201));
        old = new;
    }

    let late = site.proof(EMAIL).await;
    site.app.clock.advance(TimeDelta::minutes(5));
    assert_eq!(site.reset(&late, "another phrase").await.outcome(), "401 wrong_credentials");
}

#[tokio::test]
async fn changing_a_contact_and_leaving_need_a_sign_in_within_the_last_15_minutes() {
    let site = Site::start().await;
    let anyone = &site.app.anyone;
    let stale = site.reader().await;
    site.app.clock.advance(TimeDelta::minutes(15));
    let (phone, email) = (site.proof(NEW_PHONE).await, site.proof(NEW_EMAIL).await);
    let fresh = anyone.in_session(&sign_in(anyone, "reader", PASSWORD).await.expect(201));

    let attempts = async |user: &Client| {
        [
            prove(user, &phone).await,
            prove(user, &email).await,
            user.delete("/v1/me/email").await,
            user.post("/v1/me/totp", json!({})).await,
            user.delete("/v1/me").await,
        ]
        .map(|answer| answer.outcome())
    };

    assert_eq!(attempts(&stale).await, ["403 recent_sign_in_required"; 5]);
    assert_eq!(stale.read("/v1/me").await["email"], EMAIL);
    assert_eq!(attempts(&fresh).await, ["200", "200", "204", "201", "204"]);
}

#[tokio::test]
async fn a_person_sees_and_ends_their_own_sessions_and_no_one_elses() {
    let app = TestApp::start().await;
    let here = sign_up(&app, "reader").await;
    let stranger = app.user().await;
    let firefox =
        app.anyone.with("user-agent", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0");
    app.clock.advance(TimeDelta::seconds(1));
    let elsewhere = app.anyone.in_session(&sign_in(&firefox, "reader", PASSWORD).await.expect(201));

    let sessions = here.list("/v1/me/sessions", 1).await;

    assert_eq!(each(&sessions, "current"), json!([false, true]));
    assert_eq!(sessions[0]["address"], "127.0.0.1");
    assert!(sessions[0]["device"].as_str().unwrap().to_lowercase().contains("firefox"), "{sessions:?}");
    assert_eq!(each(&stranger.list("/v1/me/sessions", 10).await, "current"), json!([true]));
    let path = format!("/v1/me/sessions/{}", sessions[0]["id"].as_str().unwrap());
    stranger.delete(&path).await.expect(204);
    elsewhere.read("/v1/me").await;
    here.delete(&path).await.expect(204);
    assert_eq!([here.get("/v1/me").await.status, elsewhere.get("/v1/me").await.status], [200, 401]);
    assert_eq!(each(&here.list("/v1/me/sessions", 10).await, "current"), json!([true]));
}

#[tokio::test]
async fn only_the_sites_staff_can_take_a_name_that_claims_to_be_the_site() {
    let app = TestApp::start().await;
    let user = sign_up(&app, "badminton").await;

    for username in ["admin", "Adm1n", "ａｄｍｉｎ", "admin_88", "官方客服"] {
        let answer = app.anyone.post("/v1/users", json!({"username": username, "password": PASSWORD})).await;
        assert_eq!((answer.status, &answer.body["errors"][0]["field"]), (422, &json!("username")), "{username}");
    }
    for name in ["官方客服", "客 服小王", "客\u{200b}服", "管理員", "a d m i n", "\u{430}dmin", "Plaza Support"]
    {
        let new = json!({"username": "reader", "password": PASSWORD, "name": name});
        for answer in [user.patch("/v1/me", json!({ "name": name })).await, app.anyone.post("/v1/users", new).await] {
            assert_eq!((answer.status, &answer.body["errors"][0]["field"]), (422, &json!("name")), "{name}");
        }
    }

    assert_eq!(user.patch("/v1/me", json!({"name": "Stafford"})).await.expect(200)["name"], "Stafford");
    assert_eq!(app.admin.patch("/v1/me", json!({"name": "官方客服"})).await.expect(200)["name"], "官方客服");
}
