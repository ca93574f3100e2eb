//! Sign-in codes through real senders' protocols, against stand-ins.

use std::collections::HashMap;

use axum::Json;
use axum::http::StatusCode;
use base64::Engine;
use chrono::TimeDelta;
use plaza::settings::Role;
use serde_json::json;

use crate::support::{Answer, Endpoint, TestApp};

const ACCOUNT: &str = "AC00000000000000000000000000000000";

async fn ask(app: &TestApp, phone: &str) -> Answer {
    app.anyone.post("/v1/auth/codes", json!({ "phone": phone })).await
}

#[tokio::test]
async fn twilio_gets_each_code_once_up_to_the_sites_daily_cap() {
    let twilio = Endpoint::start().await;
    twilio.answer(|_| Some((StatusCode::CREATED, Json(json!({"sid": "SM1", "status": "queued"})))));
    let flags = format!(
        "--sms=twilio --twilio-url={} --twilio-account={ACCOUNT} --twilio-token=SK1:secret --twilio-from=+15005550006 --sms-daily-cap=3 \
         --rate-limits=code_address_daily=50/1d",
        twilio.url
    );
    let app = TestApp::with(&[Role::Commands], &Vec::from_iter(flags.split(' '))).await;

    ask(&app, "138 0013 8000").await.expect(202);

    let call = twilio.call(1).await;
    let form: HashMap<_, _> = url::form_urlencoded::parse(call.body.as_bytes()).collect();
    assert_eq!(format!("{} {}", call.method, call.uri), format!("POST /2010-04-01/Accounts/{ACCOUNT}/Messages.json"));
    assert_eq!(
        call.header("authorization"),
        format!("Basic {}", base64::prelude::BASE64_STANDARD.encode("SK1:secret"))
    );
    assert_eq!([&form["To"], &form["From"]], ["+8613800138000", "+15005550006"]);
    for (status, code, outcome) in [(400, 21_614, "422 invalid"), (500, 20_500, "503 unavailable")] {
        twilio.answer(move |_| {
            Some((StatusCode::from_u16(status).unwrap(), Json(json!({"code": code, "status": status}))))
        });
        assert_eq!(ask(&app, "13800138001").await.outcome(), outcome);
    }

    assert_eq!((ask(&app, "13800138000").await.outcome(), twilio.calls().len()), ("429 sms_cap_reached".into(), 3));
    let code = form["Body"].split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 6).unwrap();
    app.anyone.post("/v1/auth/sessions", json!({"phone": "13800138000", "code": code})).await.expect(201);
    app.redis::<()>(&["FLUSHALL"]).await;
    assert_eq!(ask(&app, "13800138002").await.outcome(), "429 sms_cap_reached");
    app.clock.advance(TimeDelta::days(1));
    assert_eq!((ask(&app, "13800138002").await.status, twilio.calls().len()), (503, 4));
}

#[tokio::test]
async fn a_template_is_filled_in_as_an_address_and_as_json_and_its_answer_is_checked() {
    let sender = Endpoint::start().await;
    sender.answer(|_| Some(r#"{"result":"sent"}"#));
    let flags = [
        "--sms=http",
        &format!("--sms-url={}/send?to={{phone}}", sender.url),
        r#"--sms-body={"mobile": "{national}", "text": "{text}", "vars": ["{code}"]}"#,
        "--sms-headers=X-Key: a:b | X-Other: c",
        r#"--sms-text=【青溪】"{code}" & {phone}"#,
        r#"--sms-expect="sent""#,
    ];
    let app = TestApp::with(&[Role::Commands], &flags).await;

    ask(&app, "+86 138 0013 8000").await.expect(202);

    let call = sender.call(1).await;
    let code = call.json()["vars"][0].as_str().unwrap().to_owned();
    assert_eq!(
        call.json(),
        json!({"mobile": "13800138000", "text": format!("【青溪】\"{code}\" & {{phone}}"), "vars": [code]})
    );
    assert_eq!(
        [call.uri.query().unwrap(), call.header("x-key"), call.header("content-type")],
        ["to=%2B8613800138000", "a:b", "application/json"]
    );
    app.anyone.post("/v1/auth/sessions", json!({"phone": "13800138000", "code": code})).await.expect(201);
    sender.answer(|_| Some(r#"{"result":"no credit"}"#));
    assert_eq!(ask(&app, "13800138000").await.status, 503);
}

async fn site_with(sender: &Endpoint, flags: &[&str]) -> TestApp {
    let url = format!("--sms-url={}/?to={{national}}&country={{calling_code}}&code={{code}}", sender.url);
    TestApp::with(&[Role::Commands], &[&["--sms=http", &url, "--trusted-proxies=127.0.0.1"], flags].concat()).await
}

#[tokio::test]
async fn strangers_cannot_use_up_the_days_messages_and_the_answer_does_not_tell_who_has_an_account() {
    let sender = Endpoint::start().await;
    let app = site_with(&sender, &["--sms-daily-cap=10"]).await;
    app.cli_json(&["users", "create", "--phone", "13900139000"]).await;
    let ask_from = async |address: u8, phone: String| {
        let caller = app.anyone.with("x-forwarded-for", format!("192.0.2.{address}"));
        caller.post("/v1/auth/codes", json!({ "phone": phone })).await
    };

    let mut outcomes = Vec::new();
    for (number, address) in [1, 1, 1, 1, 2, 2, 2, 3].into_iter().enumerate() {
        outcomes.push(ask_from(address, format!("1380013800{number}")).await.status);
    }
    assert_eq!((outcomes, sender.calls().len()), (vec![202, 202, 202, 429, 202, 202, 202, 202], 7));

    let stranger = ask_from(4, "13800138009".into()).await.expect(202);
    let member = ask_from(4, "13900139000".into()).await.expect(202);
    assert_eq!((&stranger, &member["accounts_only"]), (&member, &json!(true)));
    assert!(sender.call(8).await.uri.query().unwrap().starts_with("to=13900139000&"));
    assert_eq!(app.number("SELECT sent::bigint FROM sms_days").await, 8);
}

#[tokio::test]
async fn a_real_sender_serves_only_the_sites_region_unless_it_is_told_otherwise() {
    let sender = Endpoint::start().await;
    let app = site_with(&sender, &[]).await;

    let refused = ask(&app, "+44 7911 123456").await.expect(422);

    assert_eq!((&refused["errors"][0]["field"], sender.calls().len()), (&json!("phone"), 0));
    drop(app);
    ask(&site_with(&sender, &["--sms-regions=cn,gb"]).await, "+44 7911 123456").await.expect(202);
    assert!(sender.call(1).await.uri.query().unwrap().starts_with("to=7911123456&country=44&"));
}
