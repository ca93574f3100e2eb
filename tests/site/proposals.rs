//! Suggested places and corrections, and merchants' claims and applications.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::roles::put;
use crate::support::{Answer, Client, TestApp, each, eventually, fields, files_under, tally};

const QUEUE: &str = "/v1/admin/proposals";
const MINE: &str = "/v1/me/proposals";

async fn judge(by: &Client, proposal: &str, verdict: Value) -> Answer {
    put(by, &format!("{QUEUE}/{proposal}"), verdict).await
}

async fn approve(app: &TestApp, proposal: &str) -> Answer {
    judge(&app.admin, proposal, json!({"approved": true})).await
}

#[tokio::test]
async fn a_suggestion_changes_nothing_until_an_admin_approves_it_and_then_only_what_it_names() {
    let app = TestApp::start().await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let place = app.admin.post("/v1/places", json!({"name": "Pool", "category": "sport", "phone": "1"})).await.id();
    let path = format!("/v1/places/{place}");
    let suggest = async |suggestion: Value| ann.post("/v1/suggestions", suggestion).await;
    for (wrong, outcome) in [
        (json!({"place": {"name": "No category"}}), "422 invalid"),
        (json!({"place": {"name": "Stars", "category": "cafe", "rating": 5}}), "422 invalid"),
        (json!({"place_id": place}), "422 invalid"),
        (json!({"place_id": place, "place": {"phone": "1"}}), "422 invalid"),
        (json!({"place_id": place, "place": {"lat": 91, "lon": 0}}), "422 invalid"),
        (json!({"place_id": ann.id, "closed": true}), "404 not_found"),
    ] {
        assert_eq!(suggest(wrong.clone()).await.outcome(), outcome, "{wrong}");
    }

    let new_place = json!({"place": {"name": "Bakery", "category": "food"}});
    let once = ann.with("idempotency-key", "bakery");
    let bakery = once.post("/v1/suggestions", new_place.clone()).await.id();
    assert_eq!(once.post("/v1/suggestions", new_place).await.id(), bakery);
    let correction = suggest(json!({"place_id": place, "place": {"phone": "2"}, "note": "I rang them"})).await.id();
    let renaming = suggest(json!({"place_id": place, "place": {"name": "Puddle"}})).await.id();
    let regretted = suggest(json!({"place_id": place, "note": "Never mind"})).await.id();
    let closure = suggest(json!({"place_id": place, "closed": true})).await.id();

    assert_eq!(app.anyone.all("/v1/places", "name").await, json!(["Pool"]));
    assert_eq!(bob.delete(&format!("/v1/proposals/{regretted}")).await.status, 404);
    ann.delete(&format!("/v1/proposals/{regretted}")).await.expect(204);
    assert_eq!(approve(&app, &regretted).await.outcome(), "409 already_judged");
    app.admin.patch(&path, json!({"phone": "3", "address": "1 High Street"})).await.expect(200);
    let queue = app.admin.list(QUEUE, 1).await;
    assert_eq!(each(&queue, "id"), json!([bakery, correction, renaming, closure]));
    assert_eq!(fields(&queue[0], "type place_id place_name"), json!(["new_place", null, "Bakery"]));
    assert_eq!(
        fields(&queue[1], "type place_name note changes"),
        json!(["correction", "Pool", "I rang them", [{"field": "phone", "present": "3", "proposed": "2"}]])
    );
    assert_eq!(queue[1]["user"]["name"], "Ann");

    // Two admins approve the same suggestion at once, and one place is made.
    let answers = join_all([approve(&app, &bakery), approve(&app, &bakery)]).await;
    assert_eq!(tally(&answers), "200: 1, 409 already_judged: 1");
    assert_eq!(approve(&app, &correction).await.expect(200), json!({"id": correction, "place_id": place}));
    judge(&app.admin, &renaming, json!({"approved": false, "reason": "The sign says Pool"})).await.expect(200);
    assert_eq!(approve(&app, &renaming).await.outcome(), "409 already_judged");
    assert_eq!(fields(&app.anyone.read(&path).await, "name phone address"), json!(["Pool", "2", "1 High Street"]));
    approve(&app, &closure).await.expect(200);

    assert_eq!(app.anyone.all("/v1/places", "name").await, json!(["Bakery"]));
    let mine = ann.list(MINE, 2).await;
    assert_eq!(each(&mine, "status"), json!(["approved", "withdrawn", "turned_down", "approved", "approved"]));
    assert_eq!(mine[2]["reason"], "The sign says Pool");
    assert_eq!(json!([mine[4]["place_id"]]), app.anyone.all("/v1/places", "id").await);
    assert_eq!(
        ann.all("/v1/me/notifications", "type").await,
        json!(["proposal_approved", "proposal_turned_down", "proposal_approved", "proposal_approved"])
    );
    for (user, empty) in [(&ann, "/v1/me/roles"), (&bob, MINE), (&app.admin, QUEUE)] {
        assert_eq!(user.all(empty, "id").await, json!([]), "{empty}");
    }
    app.cli_json(&["verify"]).await;
    app.cli_json(&["replay", "--all"]).await;
    assert_eq!(ann.list(MINE, 2).await, mine);
}

#[tokio::test]
async fn an_approved_claim_makes_an_owner_and_its_evidence_is_private_and_erased_with_its_author() {
    let app = TestApp::start().await;
    let [merchant, impostor] = app.people(["Merchant", "Impostor"]).await;
    let place = app.place().await;
    let licence = merchant.upload().await;
    let claim = async |by: &Client, claim: Value| by.post("/v1/claims", claim).await;
    for wrong in [json!({"place_id": place}), json!({"place_id": place, "evidence": " "}), json!({"evidence": "Mine"})]
    {
        assert_eq!(claim(&merchant, wrong.clone()).await.outcome(), "422 invalid", "{wrong}");
    }

    let evidence = json!({"place_id": place, "evidence": "Licence zyzzyva-91", "image_ids": [licence]});
    let true_claim = claim(&merchant, evidence).await.id();
    let application = json!({"place": {"name": "Second shop", "category": "cafe"}, "evidence": "Lease zyzzyva-92"});
    let application = claim(&merchant, application).await.id();
    let false_claim = claim(&impostor, json!({"place_id": place, "evidence": "Trust me"})).await.id();

    let picture = format!("/v1/images/{licence}");
    let may_see = async || {
        let answers = join_all([&app.anyone, &impostor, &merchant, &app.admin].map(|user| user.get(&picture))).await;
        assert_eq!(answers[3].header("cache-control"), "no-store");
        Vec::from_iter(answers.iter().map(|answer| answer.status))
    };
    assert_eq!(may_see().await, [404, 404, 200, 200]);
    assert_eq!(app.anyone.get(&format!("{picture}?thumbnail")).await.status, 404);
    assert!(!(app.rows("TABLE events").await + &app.rows("TABLE receipts").await).contains("zyzzyva"));
    let queue = app.admin.list(QUEUE, 20).await;
    assert_eq!(each(&queue, "type"), json!(["claim", "application", "claim"]));
    assert_eq!(fields(&queue[0], "note has_owner"), json!(["Licence zyzzyva-91", false]));
    assert_eq!(queue[0]["images"][0]["id"], licence);
    app.catch_up().await;
    assert_eq!(merchant.all("/v1/me/data-views", "shown").await, json!(["evidence"]));
    assert_eq!(merchant.all(MINE, "has_owner").await, json!([null, null]));
    assert_eq!(merchant.patch(&format!("/v1/places/{place}"), json!({})).await.status, 403);
    assert_eq!(judge(&merchant, &true_claim, json!({"approved": true})).await.status, 403);

    approve(&app, &true_claim).await.expect(200);
    let second_shop = approve(&app, &application).await.expect(200)["place_id"].take();

    let roles = merchant.list("/v1/me/roles", 20).await;
    assert_eq!(each(&roles, "role"), json!(["owner", "owner"]));
    assert!([json!(place), second_shop].iter().all(|place| roles.iter().any(|role| role["place_id"] == *place)));
    merchant.patch(&format!("/v1/places/{place}"), json!({"phone": "1"})).await.expect(200);
    assert_eq!(may_see().await, [404, 404, 200, 200]);
    assert_eq!(app.admin.all(QUEUE, "has_owner").await, json!([true]));

    // The claim of someone who has deleted their account leaves the queue, and can give no role.
    for user in [&impostor, &merchant] {
        user.delete("/v1/me").await.expect(204);
    }
    assert!([404, 409].contains(&approve(&app, &false_claim).await.status));
    eventually("the queue is empty", async || app.admin.list(QUEUE, 20).await.is_empty()).await;
    eventually("the evidence is deleted", async || files_under(&app.dir.path().join("pictures")).is_empty()).await;
    assert_eq!(app.anyone.all("/v1/places", "name").await, json!(["老街面馆", "Second shop"]));
    app.cli_json(&["verify"]).await;
}
