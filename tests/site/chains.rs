//! Several places under one owner, and vouchers that are valid at chosen branches.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::roles::put;
use crate::support::{Answer, Client, TestApp, each, fields, tally, with};

/// Creates places about 1.1 km apart, from south to north, that this user owns.
async fn places_of<const N: usize>(app: &TestApp, owner: &Client) -> [String; N] {
    let mut places = Vec::new();
    for number in 0..N {
        let place = json!({"name": "Tea house", "category": "cafe", "lat": 51.5 + 0.01 * number as f64, "lon": -0.1});
        let place = app.admin.post("/v1/places", place).await.id();
        put(&app.admin, &format!("/v1/places/{place}/staff/{}", owner.id), json!({"role": "owner"})).await.expect(200);
        places.push(place);
    }
    places.try_into().unwrap()
}

async fn form(by: &Client, places: &[&String]) -> Answer {
    by.post("/v1/chains", json!({"name": "Tea & Co", "place_ids": places})).await
}

#[tokio::test]
async fn only_the_owner_of_both_puts_a_place_in_a_chain_and_a_place_is_in_at_most_one() {
    let app = TestApp::start().await;
    let [owner, rival] = app.people(["Owner", "Rival"]).await;
    let [head, branch, second_head, contested] = places_of(&app, &owner).await;
    let [foreign] = places_of(&app, &rival).await;
    let clerk = app.staff_of(&head, "staff").await;
    let branch_owner = app.staff_of(&branch, "owner").await;
    assert_eq!(form(&owner, &[&head, &foreign]).await.status, 403);
    assert_eq!(form(&clerk, &[&head]).await.status, 403);
    assert_eq!(form(&owner, &[]).await.outcome(), "422 invalid");

    let once = owner.with("idempotency-key", "chain");
    let chain = form(&once, &[&head, &branch]).await.id();

    assert_eq!(form(&once, &[&head, &branch]).await.id(), chain);
    assert_eq!(form(&owner, &[&second_head, &branch]).await.outcome(), "409 in_chain");
    let path = format!("/v1/chains/{chain}");
    let member = |place: &str| format!("{path}/places/{place}");
    let chain_of = async |place: &str| app.anyone.read(&format!("/v1/places/{place}")).await["chain_id"].take();
    let branches = async || app.anyone.all(&format!("{path}/places"), "id").await;
    assert_eq!([chain_of(&branch).await, chain_of(&second_head).await], [json!(chain), Value::Null]);
    assert_eq!(branches().await, json!([head, branch]));
    let refused = [
        owner.put(&member(&foreign)).await,
        rival.put(&member(&foreign)).await,
        rival.delete(&member(&branch)).await,
        clerk.delete(&member(&branch)).await,
        branch_owner.patch(&path, json!({"name": "Mine"})).await,
        branch_owner.delete(&path).await,
    ];
    assert_eq!(refused.map(|answer| answer.status), [403; 6]);
    assert_eq!(owner.delete(&member(&head)).await.outcome(), "409 chain_head");
    owner.patch(&path, json!({"name": "Tea and Company"})).await.expect(200);
    assert_eq!(fields(&app.anyone.read(&path).await, "id name head_id"), json!([chain, "Tea and Company", head]));

    let second = form(&owner, &[&second_head]).await.id();
    let to_both = [member(&contested), format!("/v1/chains/{second}/places/{contested}")];
    assert_eq!(tally(&join_all(to_both.iter().map(|path| owner.put(path))).await), "200: 1, 409 in_chain: 1");
    owner.delete(&format!("/v1/chains/{second}")).await.expect(204);
    for _ in 0..2 {
        owner.put(&member(&contested)).await.expect(200);
    }
    branch_owner.delete(&member(&branch)).await.expect(204);
    assert_eq!((branches().await, chain_of(&branch).await), (json!([head, contested]), Value::Null));

    owner.delete(&path).await.expect(204);
    assert_eq!((app.anyone.get(&path).await.status, chain_of(&head).await), (404, Value::Null));
    form(&owner, &[&contested, &head, &second_head]).await.expect(201);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_voucher_is_valid_at_its_chosen_branches_and_the_books_credit_the_branch_that_redeemed_it() {
    let app = TestApp::start().await;
    let [owner, buyer] = app.people(["Owner", "Buyer"]).await;
    let [head, branch, other_branch, outside] = places_of(&app, &owner).await;
    let chain = form(&owner, &[&head, &branch, &other_branch]).await.id();
    let cashier = app.staff_of(&branch, "cashier").await;
    let branch_clerk = app.staff_of(&branch, "staff").await;
    let other_clerk = app.staff_of(&other_branch, "staff").await;
    let key =
        owner.post(&format!("/v1/places/{branch}/keys"), json!({"name": "Till", "scopes": ["redemptions"]})).await;
    let till = app.anyone.signed_in("", key.expect(201)["token"].as_str().unwrap());
    let offer = async |by: &Client, place: &str, valid_at: &str| {
        let voucher = json!({"place_id": place, "title": "Tea", "price": 500, "currency": "GBP"});
        by.post("/v1/vouchers", with(voucher, json!({"branch_ids": [valid_at]}))).await
    };
    assert_eq!(offer(&owner, &head, &outside).await.outcome(), "422 invalid");
    assert_eq!(offer(&other_clerk, &other_branch, &branch).await.status, 403);

    let sale = offer(&owner, &head, &branch).await.id();

    let offered_at =
        async |place: &str| app.anyone.all(&format!("/v1/places/{place}/vouchers?current=true"), "id").await;
    assert_eq!([offered_at(&branch).await, offered_at(&other_branch).await], [json!([sale]), json!([])]);
    let near_the_branch = app.anyone.list("/v1/vouchers?lat=51.511&lon=-0.1&radius=500", 5).await;
    assert_eq!(near_the_branch[0]["distance"].as_f64().unwrap().round(), 111.0);
    let (order, code) = buyer.buy_units_and_pay(&sale, 6).await;
    let redeem_at = async |place: &str| owner.post("/v1/redemptions", json!({"code": code, "place_id": place})).await;
    assert_eq!(other_clerk.redeem(&code).await.outcome(), "403 wrong_place");
    assert_eq!(redeem_at(&other_branch).await.outcome(), "403 wrong_place");
    assert_eq!(owner.redeem(&code).await.expect(422)["errors"][0]["field"], "place_id");
    let uses = [cashier.redeem(&code).await, till.redeem(&code).await, redeem_at(&head).await].map(|it| it.expect(201));
    assert_eq!(each(&uses, "place_id"), json!([branch, branch, head]));

    // Returns the amounts that a place has sold, redeemed and earned.
    let books = async |place: &str| {
        let lines = owner.list(&format!("/v1/places/{place}/books"), 20).await;
        let total =
            |amount: &str| lines.iter().map(|line| line.pointer(amount).unwrap().as_i64().unwrap()).sum::<i64>();
        ["/sold/amount", "/redeemed/amount", "/earned_amount"].map(total)
    };
    assert_eq!([books(&head).await, books(&branch).await], [[3000, 500, 500], [0, 1000, 1000]]);
    assert_eq!(app.balance().await, "earned 1500, unused 1500, owed 0, disputed 0");

    // A branch may undo its own redemptions, but may not refund what another place sold.
    let undo = async |by: &Client, index: usize| {
        by.delete(&format!("/v1/redemptions/{}", uses[index]["id"].as_str().unwrap())).await.status
    };
    assert_eq!(
        [undo(&other_clerk, 0).await, undo(&branch_clerk, 2).await, undo(&branch_clerk, 0).await],
        [403, 403, 204]
    );
    assert_eq!(branch_clerk.refund(&order, json!({})).await.status, 404);
    assert_eq!([books(&head).await, books(&branch).await], [[3000, 500, 500], [0, 500, 500]]);

    // An order stays valid where it was when it was bought, until that branch leaves the chain.
    let path = format!("/v1/vouchers/{sale}");
    owner.patch(&path, json!({"branch_ids": [other_branch]})).await.expect(200);
    let (_, later_code) = buyer.buy_and_pay(&sale).await;
    assert_eq!(buyer.all("/v1/me/orders", "branch_ids").await, json!([[other_branch], [branch]]));
    assert_eq!(cashier.redeem(&later_code).await.outcome(), "403 wrong_place");
    cashier.redeem(&code).await.expect(201);
    owner.delete(&format!("/v1/chains/{chain}/places/{other_branch}")).await.expect(204);
    assert_eq!(other_clerk.redeem(&later_code).await.outcome(), "403 wrong_place");
    assert_eq!(app.anyone.read(&path).await["branch_ids"], json!([]));
    assert_eq!(offered_at(&other_branch).await, json!([]));

    // Refunding everything takes back from each place what it had earned.
    owner.refund(&order, json!({"even_if_redeemed": true})).await.expect(201);
    app.catch_up().await;
    assert_eq!([books(&head).await, books(&branch).await], [[3500, 500, 0], [0, 1000, 0]]);
    app.cli_json(&["verify"]).await;
}
