//! `plaza serve`, `migrate` and settings.

use serde_json::json;

use super::*;
use crate::support::{Servers, TestApp, open_tempdir};

pub const SERVE: [&str; 3] = ["serve", "--payments=sandbox", "--sms=log"];

#[tokio::test]
async fn serve_needs_a_current_schema_and_to_be_told_its_providers() {
    let servers = Servers::start().await;
    servers.sql("CREATE DATABASE empty").await;
    let dir = open_tempdir();
    let urls = &servers.stack.urls;
    let command = |arguments: &[&str]| {
        let mut command = plaza(dir.path());
        command
            .args(arguments)
            .env("PLAZA_DATABASE_URL", format!("{}/empty", urls.database.rsplit_once('/').unwrap().0));
        command.env("PLAZA_REDIS_URL", &urls.redis).env("PLAZA_NATS_URL", &urls.nats);
        command
    };

    assert!(refusal(&mut command(&SERVE)).contains("run `plaza migrate`"));
    assert!(command(&["migrate"]).output().unwrap().status.success());
    assert_eq!(command(&["migrate", "--json"]).output().unwrap().stdout, b"{\"applied\":0}\n");
    assert!(refusal(&mut command(&["serve", "--sms=log"])).contains("PLAZA_PAYMENTS"));
    assert!(refusal(&mut command(&SERVE[..2])).contains("PLAZA_SMS"));
    assert!(refusal(plaza(dir.path()).args(SERVE)).contains("no `plaza up` is running"));

    for (setting, url) in
        [("PLAZA_DATABASE_URL", &urls.database), ("PLAZA_REDIS_URL", &urls.redis), ("PLAZA_NATS_URL", &urls.nats)]
    {
        let said = refusal(command(&SERVE).env(setting, url.replace('@', "wrong@")));
        assert!(said.contains("password"), "{said}");
    }

    assert!(command(&["effects", "pause"]).output().unwrap().status.success());
    let mut node = Running::start(&mut command(&SERVE)).await;
    assert_eq!(node.client.read("/v1/places").await, json!({"items": [], "next": null}));
    assert_eq!(node.logs("reason", "an operator paused them").await["level"], "WARN");

    servers.sql("ALTER DATABASE empty SET default_transaction_isolation = 'serializable'").await;
    assert!(refusal(&mut command(&SERVE)).contains("set it to 'read committed'"));
}

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let servers = Servers::start().await;
    let dir = servers.dir.path();
    let file = servers.dir.path().join("plaza.toml");
    let region = |variable: Option<&str>, flag: &[&str]| {
        let mut command = plaza(dir);
        command.envs(variable.map(|region| ("PLAZA_PHONE_REGION", region)));
        let said = refusal(command.args(["users", "create", "--phone", "1"]).args(flag));
        said.split("outside ").nth(1).unwrap_or_else(|| panic!("{said}"))[..2].to_owned()
    };
    assert_eq!(region(None, &[]), "CN");

    std::fs::write(&file, "\u{feff}phone_region = 'de'\r\nrate-limit-scale = 2\r\n[rate_limits]\r\nbuy = '9/s'\r\n")
        .unwrap();
    assert_eq!(
        [region(None, &[]), region(Some("FR"), &[]), region(Some("FR"), &["--phone-region=GB"])],
        ["DE", "FR", "GB"]
    );

    std::fs::write(&file, "phone_regoin = 'DE'").unwrap();
    assert!(refusal(plaza(dir).arg("migrate")).contains("plaza.toml: there is no setting \"phone_regoin\""));
    assert!(plaza(dir).args(["serve", "--help"]).output().unwrap().status.success());
    std::fs::write(&file, "engine_queue = 0").unwrap();
    let said = refusal(plaza(dir).args(SERVE));
    assert!(said.contains("plaza.toml") && said.contains("engine_queue"), "{said}");
}

#[tokio::test]
async fn the_log_has_the_sign_in_code_and_a_line_with_each_requests_id() {
    let servers = Servers::start().await;
    let mut node = Running::start(plaza(servers.dir.path()).args(SERVE)).await;
    node.client.post("/v1/auth/codes", json!({"phone": "13800138000"})).await.expect(202);

    let code = node.logs("message", "sign-in code").await["code"].clone();
    let answer = node.client.post("/v1/auth/sessions", json!({"phone": "13800138000", "code": code})).await;

    let line = node.logs("request_id", answer.header("x-request-id")).await;
    assert_eq!(json!([line["route"], line["status"]]), json!(["/v1/auth/sessions", 201]));
    assert!(
        node.client
            .read("/metrics")
            .await
            .as_str()
            .unwrap()
            .contains(r#"route="/v1/auth/sessions",method="POST",status="201""#)
    );
}

#[tokio::test]
async fn at_sigterm_a_request_under_way_is_answered() {
    let app = TestApp::start().await;
    let node = Running::start(plaza(app.dir.path()).args(SERVE)).await;
    let sale = app.flash_sale(1).await;
    let buyer = app.user().await.via(&node.client.url);
    let mut blocker = app.database.begin().await.unwrap();
    sqlx::query("LOCK claims").execute(&mut *blocker).await.unwrap();

    let stop = async {
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'";
        eventually("the purchase waits", async || app.number(waiting).await == 1).await;
        node.signal(Signal::SIGTERM);
        let address = node.client.url.strip_prefix("http://").unwrap();
        eventually("it takes no more connections", async || std::net::TcpStream::connect(address).is_err()).await;
        blocker.commit().await.unwrap();
    };
    let (answer, ()) = tokio::join!(buyer.try_buy(&sale), stop);

    assert_eq!(answer.outcome(), "201");
    assert!(node.end(Signal::SIGTERM).success());
}

#[test]
fn play_money_and_logged_codes_are_refused_beyond_loopback_unless_they_are_allowed() {
    let dir = crate::support::open_tempdir();
    // Nothing is bound: each of these fails before it would listen.
    let said = |arguments: &str| {
        let nowhere = ["DATABASE", "REDIS", "NATS"].map(|server| (format!("PLAZA_{server}_URL"), "nowhere"));
        refusal(plaza(dir.path()).envs(nowhere).args(arguments.split(' ')))
    };

    for (arguments, is_refused) in [
        ("up --listen=0.0.0.0:0", true),
        ("serve --listen=0.0.0.0:0 --payments=sandbox --sms=off", true),
        ("serve --listen=[::]:0 --payments=stripe --sms=log", true),
        ("serve --listen=0.0.0.0:0 --payments=sandbox --sms=log --allow-insecure=no", true),
        ("serve --listen=0.0.0.0:0 --payments=sandbox --sms=log --allow-insecure", false),
        ("serve --listen=0.0.0.0:0 --payments=stripe --sms=off", false),
        ("up --listen=127.0.0.1:0 --public-url=https://city.example", true),
        ("serve --listen=127.0.0.1:0 --public-url=http://localhost:81 --payments=sandbox --sms=log", false),
        ("serve --listen=[::1]:0 --payments=sandbox --sms=log", false),
    ] {
        assert_eq!(said(arguments).contains("is not loopback"), is_refused, "{arguments}");
    }
    assert!(said("up --gateway-url=http://127.0.0.1:1").contains("PLAZA_PAYMENTS does not choose it"));
}
