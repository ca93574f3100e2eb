//! Places, categories and favourites.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{TestApp, each, tally};

#[tokio::test]
async fn places_are_made_read_and_listed_by_category() {
    let app = TestApp::start().await;
    let mut ids = Vec::new();
    for (name, category) in [("<b>Pool</b>", "Sport"), ("Bakery", "food"), ("Gym", "sport"), ("Court", "sport")] {
        ids.push(
            app.admin
                .post("/v1/places", json!({"name": name, "category": category, "lat": 31.2, "lon": 121.5}))
                .await
                .id(),
        );
    }

    let place = app.anyone.read(&format!("/v1/places/{}", ids[0])).await;
    let sport = app.anyone.list("/v1/places?category=SPORT", 2).await;

    assert_eq!(
        json!([place["name"], place["category"], place["lat"], place["lon"]]),
        json!(["<b>Pool</b>", "Sport", 31.2, 121.5])
    );
    assert_eq!(
        sport.iter().map(|place| place["id"].as_str().unwrap()).collect::<Vec<_>>(),
        [&ids[0], &ids[2], &ids[3]]
    );
    assert_eq!(app.anyone.read("/v1/places?limit=4").await["next"], Value::Null);
}

#[tokio::test]
async fn an_edit_changes_what_it_names_and_null_removes() {
    let app = TestApp::start().await;
    let fields = json!({
        "name": "老街面馆", "other_names": {"en": "Old Street"}, "category": "面馆", "lat": 30.25, "lon": 120.15,
        "address": "老街18号", "district": "老城区", "phone": "0571 0000", "opening_hours": "6:30-21:00",
        "website": "http://noodles.example", "average_price": 2300, "currency": "CNY", "rating": 4.5, "dishes": ["牛肉面"],
    });
    let path = format!("/v1/places/{}", app.admin.post("/v1/places", fields.clone()).await.id());
    let assert_has = async |fields: &Value| {
        let place = app.anyone.read(&path).await;
        fields.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(place[field], *value, "{field}"));
    };
    assert_has(&fields).await;

    app.admin
        .patch(&path, json!({"average_price": 2500, "phone": null, "lat": null, "lon": null, "dishes": null}))
        .await
        .expect(200);

    assert_has(&json!({"average_price": 2500, "currency": "CNY", "phone": null, "lat": null, "dishes": [], "rating": 4.5, "version": 2})).await;
    assert_eq!(app.admin.patch(&path, json!({"name": " 老街面馆 "})).await.expect(200)["version"], 2);
    assert_eq!(app.admin.patch(&path, json!({"name": null})).await.outcome(), "422 invalid");
}

#[tokio::test]
async fn of_edits_that_race_with_one_etag_exactly_one_wins() {
    let app = TestApp::start().await;
    let path = format!("/v1/places/{}", app.place().await);
    let other = app.another_node(&[plaza::settings::Role::Commands]).await;
    let guarded = app.admin.with("if-match", app.anyone.get(&path).await.header("etag"));
    let editors = [guarded.clone(), guarded.via(&other.public_url)];

    let edits = join_all((0..10).map(|n| editors[n % 2].patch(&path, json!({"phone": n.to_string()})))).await;

    assert_eq!(tally(&edits), "200: 1, 412 precondition_failed: 9");
    let winner = edits.iter().position(|edit| edit.status == 200).unwrap();
    let place = app.anyone.get(&path).await;
    assert_eq!(
        (place.header("etag"), &place.body["phone"]),
        (edits[winner].header("etag"), &json!(winner.to_string()))
    );
    assert_eq!(guarded.delete(&path).await.status, 412);
    for (tag, status) in [("nonsense", 412), ("\"9\", W/\"2\"", 200), ("*", 200)] {
        assert_eq!(app.admin.with("if-match", tag).patch(&path, json!({})).await.status, status, "{tag}");
    }
}

#[tokio::test]
async fn a_place_that_has_closed_is_nowhere_and_sells_nothing_until_it_is_reopened() {
    let app = TestApp::start().await;
    let place =
        app.admin.post("/v1/places", json!({"name": "Pool", "category": "sport", "lat": 1, "lon": 1})).await.id();
    let path = format!("/v1/places/{place}");
    let sale = app.voucher(json!({"place_id": place})).await;
    let user = app.user().await;
    let order = user.buy(&sale).await;
    user.put(&format!("{path}/favorite")).await.expect(200);
    let found = async || {
        let lists = ["places?category=sport", "places?lat=1&lon=1", "search?type=place&q=pool", "me/favorites"];
        let lists = join_all(lists.map(async |list| user.list(&format!("/v1/{list}"), 20).await.len())).await;
        (
            lists,
            user.list("/v1/categories", 20).await.len(),
            user.get(&path).await.status,
            user.try_buy(&sale).await.outcome(),
        )
    };

    for _ in 0..2 {
        app.admin.delete(&path).await.expect(204);
    }

    assert_eq!(found().await, (vec![0; 4], 1, 404, "409 ended".into()));
    assert_eq!(
        (app.admin.patch(&path, json!({})).await.status, user.get(&format!("{path}/vouchers")).await.status),
        (404, 404)
    );
    assert_eq!(app.admin.list(&format!("{path}/vouchers"), 20).await[0]["id"], sale);
    app.settle().await;
    assert_eq!(user.order(&order).await["status"], "cancelled");
    app.admin.post(&format!("{path}/reopen"), json!({})).await.expect(200);
    assert_eq!(found().await, (vec![1; 4], 2, 200, "201".into()));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn categories_are_counted_however_they_are_spelt_and_follow_edits() {
    let app = TestApp::start().await;
    let categories = ["Café", "麵館", "cafe", "gym", "面馆", "CAFE", "pool"];
    for category in categories {
        app.admin.post("/v1/places", json!({"name": "A", "category": category})).await.id();
    }
    let counted = async || {
        let listed = app.anyone.list("/v1/categories", 1).await;
        json!([each(&listed, "name"), each(&listed, "count")])
    };
    assert_eq!(counted().await[1], json!([3, 2, 1, 1]));

    let gym = app.anyone.list("/v1/places?category=ＧＹＭ", 20).await.remove(0);
    app.admin
        .patch(&format!("/v1/places/{}", gym["id"].as_str().unwrap()), json!({"category": "pool"}))
        .await
        .expect(200);

    assert_eq!(counted().await, json!([["Café", "pool", "麵館"], [3, 2, 2]]));
}

#[tokio::test]
async fn favourites_are_each_users_own_and_count_once() {
    let app = TestApp::start().await;
    let places = join_all([app.place(), app.place(), app.place()]).await;
    let users = app.users(2).await;
    let favorite = |index: usize| format!("/v1/places/{}/favorite", places[index]);

    for index in [0, 1, 2, 1] {
        users[0].put(&favorite(index)).await.expect(200);
    }
    for (user, index) in [(0, 0), (0, 0), (1, 1)] {
        users[user].delete(&favorite(index)).await.expect(204);
    }

    assert_eq!(each(&users[0].list("/v1/me/favorites", 1).await, "id"), json!([places[2], places[1]]));
    assert_eq!(users[1].list("/v1/me/favorites", 1).await.len(), 0);
    assert_eq!((app.count("FavoriteAdded").await, app.count("FavoriteRemoved").await), (3, 1));
    assert_eq!(users[0].put(&format!("/v1/places/{}/favorite", users[0].id)).await.status, 404);
}
