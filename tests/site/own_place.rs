//! What staff cannot do for themselves at their own place.

use serde_json::json;

use crate::support::TestApp;

#[tokio::test]
async fn nobody_awards_points_to_themselves_or_to_the_places_staff() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let clerk = app.staff_of(&place, "staff").await;
    let guest = app.user().await;
    let challenge = app.challenge(json!({"place_id": place, "slots": 9})).await;
    for user in [&owner, &clerk, &guest, &app.admin] {
        user.join(&challenge).await.expect(200);
    }

    for (by, user) in [(&clerk, &clerk), (&owner, &clerk), (&app.admin, &app.admin)] {
        assert_eq!(by.record(&challenge, user, true).await.outcome(), "409 own_challenge");
    }
    clerk.record(&challenge, &guest, true).await.expect(200);
    assert_eq!(app.count("PointsAwarded").await, 1);
}

#[tokio::test]
async fn the_reviews_of_staff_do_not_count_and_an_appointment_silences_no_critic() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let [guest, friend, critic] = app.people(["Guest", "Friend", "Critic"]).await;
    let own = owner.review(&place, 5).await;
    assert_eq!(app.rating(&place).await, json!([null, 0]));
    for (user, stars) in [(&guest, 3), (&friend, 5), (&critic, 1)] {
        user.review(&place, stars).await;
    }

    for user in [&friend, &critic] {
        let path = format!("/v1/places/{place}/staff/{}", user.id);
        owner.send("PUT", &path, json!({"role": "staff"}).to_string()).await.expect(200);
    }
    assert_eq!(app.rating(&place).await, json!([2.0, 2]));

    let hidden = format!("/v1/admin/posts/{own}/hidden");
    app.admin.put(&hidden).await.expect(200);
    app.admin.delete(&format!("/v1/places/{place}/staff/{}?even_if_last=true", owner.id)).await.expect(204);
    app.admin.delete(&hidden).await.expect(204);
    assert_eq!(app.rating(&place).await, json!([2.0, 2]));
    app.cli_json(&["verify"]).await;
}
