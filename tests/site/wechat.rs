//! Signing in with WeChat, against a stand-in.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use plaza::settings::Role;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Answer, Call, Client, Endpoint, TestApp, each, with};

const APPS: [&str; 3] = ["browser", "website", "mini_program"];

/// Returns the fields of a request with a new code, which WeChat has given to this person in this app.
pub fn code_of(person: &str, app: &str) -> Value {
    json!({"wechat_app": app, "wechat_code": format!("{app}.{person}.{}", Uuid::new_v4().simple())})
}

/// Answers as WeChat's API does. The people `snapshot`, `busy` and `unbound` stand for its special cases.
fn exchange(call: &Call, used: &mut HashSet<String>) -> Value {
    let query = call.uri.query().unwrap_or_default().as_bytes();
    let query: HashMap<String, String> = url::form_urlencoded::parse(query).into_owned().collect();
    let given = |name: &str| query.get(name).cloned().unwrap_or_default();
    let error = |errcode: i32| json!({"errcode": errcode, "errmsg": "refused, rid: 1"});
    let app = given("appid").replace("wx-", "");
    let (path, code) = match app.as_str() {
        "mini_program" => ("/sns/jscode2session", given("js_code")),
        _ => ("/sns/oauth2/access_token", given("code")),
    };
    if call.method != "GET" || call.uri.path() != path || given("grant_type") != "authorization_code" {
        return error(40002);
    }
    if given("secret") != format!("secret-{app}") {
        return error(40125);
    }
    let Some((person, _)) = code.strip_prefix(&format!("{app}.")).and_then(|rest| rest.split_once('.')) else {
        return error(40029);
    };
    if !used.insert(code.clone()) {
        return error(40163);
    }
    let ids = json!({ "openid": format!("open-{app}-{person}") });
    match person {
        "busy" => error(-1),
        "unbound" => ids,
        "snapshot" => with(ids, json!({"is_snapshotuser": 1})),
        _ => with(ids, json!({ "unionid": format!("union-{person}") })),
    }
}

/// Starts a stand-in for WeChat, and a site that has all three apps there.
pub async fn site_with_wechat() -> TestApp {
    let wechat = Endpoint::start().await;
    let used = Mutex::new(HashSet::<String>::new());
    // Like WeChat, it labels its JSON as plain text, and gives an error the status 200.
    wechat.answer(move |call| Some(exchange(call, &mut used.lock().unwrap()).to_string()));
    let flags = format!(
        "--rate-limit-scale=1000 --wechat-api-url={0} --wechat-open-url={0} \
         --wechat-app-id=wx-browser --wechat-app-secret=secret-browser \
         --wechat-website-app-id=wx-website --wechat-website-app-secret=secret-website \
         --wechat-mini-app-id=wx-mini_program --wechat-mini-app-secret=secret-mini_program",
        wechat.url
    );
    TestApp::with(&Role::ALL, &Vec::from_iter(flags.split(' '))).await
}

async fn sign_in(app: &TestApp, credentials: Value) -> Answer {
    app.anyone.post("/v1/auth/sessions", credentials).await
}

async fn session(app: &TestApp, credentials: Value) -> Client {
    app.anyone.in_session(&sign_in(app, credentials).await.expect(201))
}

#[tokio::test]
async fn one_person_has_one_account_in_all_three_apps_and_can_add_a_phone() {
    let app = site_with_wechat().await;
    let phone = "13912345678";

    let li = session(&app, code_of("li", "mini_program")).await;
    for kind in APPS {
        assert_eq!(session(&app, code_of("li", kind)).await.id, li.id, "{kind}");
    }

    assert_ne!(session(&app, code_of("wang", "browser")).await.id, li.id);
    let identities = li.read("/v1/me/export").await["wechat"].take();
    assert_eq!(each(identities.as_array().unwrap(), "app_id"), json!(["wx-browser", "wx-mini_program", "wx-website"]));
    assert_eq!(each(identities.as_array().unwrap(), "union_id"), json!(["union-li", "union-li", "union-li"]));
    let log = app.rows("TABLE events").await;
    assert!(log.contains(&li.id) && !log.contains("union-li") && !log.contains("open-browser"));

    // Without a union id, only the open id recognises a person.
    let unbound = session(&app, code_of("unbound", "browser")).await;
    assert_eq!(session(&app, code_of("unbound", "browser")).await.id, unbound.id);
    assert_ne!(session(&app, code_of("unbound", "website")).await.id, unbound.id);

    assert_eq!(li.delete("/v1/me/wechat").await.outcome(), "409 last_way_in");
    let proof = json!({"phone": phone, "code": app.code_for(phone).await});
    li.send("PUT", "/v1/me/phone", proof.to_string()).await.expect(200);
    assert_eq!(session(&app, json!({"phone": phone, "code": app.code_for(phone).await})).await.id, li.id);

    let other = app.user().await;
    let link = async || other.send("PUT", "/v1/me/wechat", code_of("li", "website").to_string()).await;
    assert_eq!(link().await.outcome(), "409 wechat_taken");
    li.delete("/v1/me/wechat").await.expect(204);
    assert_eq!(link().await.expect(200)["has_wechat"], true);
    assert_eq!(session(&app, code_of("li", "browser")).await.id, other.id);
    other.delete("/v1/me").await.expect(204);
    assert_eq!(app.number("SELECT count(*) FROM wechat_identities WHERE union_id = 'union-li'").await, 0);
}

#[tokio::test]
async fn each_browser_is_sent_to_its_own_consent_page_and_a_refused_code_opens_no_account() {
    let app = site_with_wechat().await;
    for (agent, page, scope) in [
        ("Mozilla/5.0 MicroMessenger/8.0.50", "/connect/oauth2/authorize?appid=wx-browser", "snsapi_userinfo"),
        ("Mozilla/5.0 Firefox/128.0", "/connect/qrconnect?appid=wx-website", "snsapi_login"),
    ] {
        let answer = app.anyone.with("user-agent", agent).get("/sign-in/wechat").await;
        let (start, state) = answer.header("location").split_once("&state=").unwrap();
        assert!(start.contains(&format!("{page}&redirect_uri=")), "{start}");
        assert!(start.ends_with(&format!("&response_type=code&scope={scope}")), "{start}");
        assert!(answer.header("set-cookie").contains(state.strip_suffix("#wechat_redirect").unwrap()), "{answer:?}");
    }
    let used = code_of("li", "browser");
    sign_in(&app, used.clone()).await.expect(201);
    let accounts = app.number("SELECT count(*) FROM accounts").await;

    for (credentials, outcome) in [
        (used, "401 wrong_credentials"),
        (json!({"wechat_app": "mini_program", "wechat_code": "made up"}), "401 wrong_credentials"),
        (with(code_of("wang", "browser"), json!({"wechat_app": "website"})), "401 wrong_credentials"),
        (code_of("snapshot", "browser"), "401 wrong_credentials"),
        (code_of("busy", "website"), "503 unavailable"),
        (code_of("wang", "watch"), "422 invalid"),
    ] {
        assert_eq!(sign_in(&app, credentials.clone()).await.outcome(), outcome, "{credentials}");
    }

    assert_eq!(app.number("SELECT count(*) FROM accounts").await, accounts);
}
