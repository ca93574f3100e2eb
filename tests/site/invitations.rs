//! Invitations to work at a place.

use chrono::TimeDelta;
use plaza::settings::Role;
use serde_json::{Value, json};

use crate::support::{Answer, Client, TestApp};

async fn invite(by: &Client, place: &str, body: Value) -> Answer {
    by.post(&format!("/v1/places/{place}/invitations"), body).await
}

fn path_of(invitation: &Value) -> String {
    format!("/v1/invitations/{}", invitation["code"].as_str().unwrap())
}

async fn accept(user: &Client, invitation: &Value) -> String {
    user.put(&format!("{}/acceptance", path_of(invitation))).await.outcome()
}

async fn roles(user: &Client) -> Value {
    user.all("/v1/me/roles", "role").await
}

#[tokio::test]
async fn an_invitation_makes_one_cashier_by_its_link_or_waits_for_the_account_of_its_phone() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let open = format!("/v1/places/{place}/invitations");

    let link = invite(&owner, &place, json!({})).await.expect(201);
    assert_eq!(link["url"], format!("/invitations/{}", link["code"].as_str().unwrap()));
    assert_eq!(ann.read(&path_of(&link)).await["place_id"], place);
    // The id is no secret, so a code that is right only in that part must not work.
    let mistyped = json!({"code": format!("{}{}", &link["code"].as_str().unwrap()[..32], "0".repeat(32))});
    assert_eq!(accept(&ann, &mistyped).await, "404 not_found");
    assert_eq!(
        [accept(&ann, &link).await, accept(&ann, &link).await, accept(&bob, &link).await],
        ["200", "200", "404 not_found"]
    );
    assert_eq!([roles(&ann).await, roles(&bob).await], [json!(["cashier"]), json!([])]);
    owner.delete(&format!("/v1/places/{place}/staff/{}", ann.id)).await.expect(204);
    accept(&ann, &link).await;
    assert_eq!(roles(&ann).await, json!([]), "a used link must not bring back someone who was removed");

    let by_phone = invite(&owner, &place, json!({"phone": "138 0013 8000", "role": "staff"})).await.expect(201);
    assert_eq!(owner.all(&open, "phone").await, json!(["+8613800138000"]));
    assert_eq!(bob.read(&path_of(&by_phone)).await["phone"], "***8000");
    assert_eq!(accept(&bob, &by_phone).await, "404 not_found");
    assert_eq!(bob.all("/v1/me/invitations", "id").await, json!([]));
    let code = app.code_for("13800138000").await;
    let session = app.anyone.post("/v1/auth/sessions", json!({"phone": "13800138000", "code": code})).await.expect(201);
    let invitee = app.anyone.in_session(&session);
    let waiting = invitee.list("/v1/me/invitations", 20).await;
    assert_eq!(accept(&invitee, &waiting[0]).await, "200");
    assert_eq!([roles(&invitee).await, owner.all(&open, "id").await], [json!(["staff"]), json!([])]);
    assert!(!app.rows("TABLE events").await.contains("13800138000"));

    let lower = invite(&owner, &place, json!({})).await.expect(201);
    assert_eq!(accept(&invitee, &lower).await, "200");
    assert_eq!(roles(&invitee).await, json!(["staff"]));

    for (by, body, status) in [
        (&invitee, json!({}), 403),
        (&owner, json!({"role": "owner"}), 403),
        (&owner, json!({"role": "boss"}), 422),
        (&owner, json!({"phone": "12"}), 422),
    ] {
        assert_eq!(invite(by, &place, body.clone()).await.status, status, "{body}");
    }
    let as_owner = invite(&app.admin, &place, json!({"role": "owner"})).await.expect(201);
    assert_eq!([owner.all(&open, "role").await, app.admin.all(&open, "role").await], [json!([]), json!(["owner"])]);
    assert_eq!(accept(&bob, &as_owner).await, "200");
    assert_eq!(roles(&bob).await, json!(["owner"]));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn an_invitation_ends_when_it_is_withdrawn_or_a_week_old_or_its_sender_has_left_and_they_are_limited() {
    let app = TestApp::with(&Role::ALL, &["--rate-limits=invitation=3/1d"]).await;
    let place = app.place().await;
    let elsewhere = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let partner = app.staff_of(&place, "owner").await;
    let neighbour = app.staff_of(&elsewhere, "owner").await;
    let user = app.user().await;
    let withdrawn = invite(&owner, &place, json!({})).await.expect(201);
    let in_time = invite(&owner, &place, json!({})).await.expect(201);
    let too_late = invite(&owner, &place, json!({"role": "staff"})).await.expect(201);
    assert_eq!(invite(&owner, &place, json!({})).await.status, 429);

    let id = withdrawn["id"].as_str().unwrap();
    assert_eq!(neighbour.delete(&format!("/v1/places/{elsewhere}/invitations/{id}")).await.status, 404);
    for _ in 0..2 {
        owner.delete(&format!("/v1/places/{place}/invitations/{id}")).await.expect(204);
    }
    assert_eq!(accept(&user, &withdrawn).await, "404 not_found");
    assert_eq!(user.get(&path_of(&withdrawn)).await.status, 404);

    let orphaned = invite(&partner, &place, json!({})).await.expect(201);
    app.admin.delete(&format!("/v1/places/{place}/staff/{}", partner.id)).await.expect(204);
    assert_eq!([accept(&partner, &orphaned).await, accept(&user, &orphaned).await], ["404 not_found"; 2]);
    assert_eq!(roles(&user).await, json!([]));

    app.clock.advance(TimeDelta::days(7) - TimeDelta::hours(1));
    assert_eq!(accept(&user, &in_time).await, "200");
    app.clock.advance(TimeDelta::hours(1));
    assert_eq!(accept(&user, &too_late).await, "404 not_found");
    assert_eq!(roles(&user).await, json!(["cashier"]));
    assert_eq!(owner.all(&format!("/v1/places/{place}/invitations"), "id").await, json!([]));
}
