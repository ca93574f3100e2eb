//! The proof of work that signing up and sending codes can require. The protocol is ALTCHA's.

use data_encoding::{BASE64, HEXLOWER};
use futures_util::future::join_all;
use plaza::settings::Role;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::support::{Answer, Client, TestApp, fields, tally, with};

const EASY: &str = "--proof-of-work-difficulty=200";

fn hash(salt: &str, number: u64) -> String {
    HEXLOWER.encode(digest(&SHA256, format!("{salt}{number}").as_bytes()).as_ref())
}

/// Fetches a challenge and returns its solution.
async fn solve(client: &Client) -> Value {
    let answer = client.get("/v1/auth/challenge").await;
    assert!(answer.header("cache-control").contains("no-store"));
    let mut challenge = answer.expect(200);
    assert_eq!(fields(&challenge, "algorithm maxnumber"), json!(["SHA-256", 200]));
    let salt = challenge["salt"].as_str().unwrap();
    let number = (0..=200).find(|number| challenge["challenge"] == hash(salt, *number)).unwrap();
    challenge.as_object_mut().unwrap().remove("maxnumber");
    with(challenge, json!({ "number": number }))
}

fn encoded(solution: &Value) -> String {
    BASE64.encode(solution.to_string().as_bytes())
}

async fn send_code(client: &Client, phone: u32, solution: Option<&Value>) -> Answer {
    client
        .post("/v1/auth/codes", json!({"phone": format!("139001390{phone:02}"), "altcha": solution.map(encoded)}))
        .await
}

#[tokio::test]
async fn a_proof_works_once_on_any_node_for_ten_minutes_and_only_if_it_solves_the_sites_own_challenge() {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--proof-of-work=always", EASY]).await;
    let other = app.another_node(&[Role::Commands]).await;
    let here = &app.anyone;
    let there = &app.anyone.via(&other.public_url);
    let account = json!({"username": "someone", "password": "long enough"});
    assert_eq!(here.post("/v1/users", account.clone()).await.outcome(), "403 proof_required");
    assert_eq!(send_code(here, 0, None).await.outcome(), "403 proof_required");

    let solution = solve(here).await;
    let salt = solution["salt"].as_str().unwrap();
    for wrong in [
        with(solution.clone(), json!({"number": solution["number"].as_u64().unwrap() + 1})),
        with(solution.clone(), json!({"number": 201, "challenge": hash(salt, 201)})),
        with(solution.clone(), json!({"signature": solve(here).await["signature"]})),
        with(solution.clone(), json!({"signature": ""})),
        json!("not a solution"),
    ] {
        assert_eq!(send_code(here, 0, Some(&wrong)).await.outcome(), "403 proof_required", "{wrong}");
    }
    let nodes = [here, there, here, there].into_iter().zip(1..);
    let answers = join_all(nodes.map(|(node, phone)| send_code(node, phone, Some(&solution)))).await;
    assert_eq!(tally(&answers), "202: 1, 403 proof_required: 3");
    let sign_up = async |solution: &Value| {
        there.post("/v1/users", with(account.clone(), json!({"altcha": encoded(solution)}))).await.outcome()
    };
    assert_eq!(sign_up(&solution).await, "403 proof_required");

    let timely = solve(here).await;
    let late = solve(here).await;
    app.advance_clock_and_settle(480).await;
    assert_eq!(sign_up(&timely).await, "201");
    app.advance_clock_and_settle(121).await;
    assert_eq!(send_code(here, 9, Some(&late)).await.outcome(), "403 proof_required");
    here.post("/v1/auth/sessions", account).await.expect(201);
}

#[tokio::test]
async fn a_proof_is_needed_only_from_a_busy_address_until_the_whole_site_is_busy() {
    let limits = "--rate-limits=proof_address=2/1h,proof_site=6/1h";
    let app = TestApp::with(&Role::ALL, &["--trusted-proxies=127.0.0.1", "--proof-of-work=busy", EASY, limits]).await;
    let from = |host: u32| app.anyone.with("x-forwarded-for", format!("192.0.2.{host}"));
    let busy = from(1);
    let mut statuses = Vec::new();

    for phone in 0..3 {
        statuses.push(send_code(&busy, phone, None).await.status);
    }
    assert_eq!(statuses, [202, 202, 403]);
    send_code(&busy, 2, Some(&solve(&busy).await)).await.expect(202);
    send_code(&from(2), 3, None).await.expect(202);

    for host in 10..14 {
        send_code(&from(host), host, None).await;
    }
    let newcomer = from(20);
    assert_eq!(send_code(&newcomer, 20, None).await.outcome(), "403 proof_required");
    send_code(&newcomer, 20, Some(&solve(&newcomer).await)).await.expect(202);
}
