//! Finding and merging duplicate places, and exporting places.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Answer, TestApp, each, eventually, fields, tally};

async fn merge(app: &TestApp, old: &str, into: &str) -> Answer {
    app.admin.post(&format!("/v1/admin/places/{old}/merge"), json!({ "into_id": into })).await
}

#[tokio::test]
async fn a_merge_carries_over_reviews_vouchers_and_favourites_but_no_role_or_key() {
    let app = TestApp::start().await;
    let old = app.place().await;
    let kept = app.place().await;
    let old_owner = app.staff_of(&old, "owner").await;
    let new_owner = app.staff_of(&kept, "owner").await;
    let key = json!({"name": "Till", "scopes": ["redemptions", "vouchers"]});
    let key = old_owner.post(&format!("/v1/places/{old}/keys"), key).await.expect(201);
    let old_till = app.anyone.signed_in("", key["token"].as_str().unwrap());
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let sale =
        json!({"place_id": old, "title": "Tea", "price": 500, "currency": "GBP", "stock": 5, "per_user_limit": 2});
    let sale = old_owner.post("/v1/vouchers", sale).await.id();
    let (_, code) = ann.buy_units_and_pay(&sale, 2).await;
    old_owner.redeem(&code).await.expect(201);
    let pending = bob.buy(&sale).await;
    // Bob reviewed both places, and only his later review counts.
    let reviews = [bob.review(&old, 1).await, ann.review(&old, 5).await, bob.review(&kept, 3).await];
    for (user, place) in [(&ann, &old), (&bob, &old), (&bob, &kept)] {
        user.put(&format!("/v1/places/{place}/favorite")).await.expect(200);
    }

    assert_eq!(merge(&app, &old, &kept).await.expect(200), json!({ "id": kept }));

    let seen = async || {
        let posts = app.anyone.list(&format!("/v1/posts?place_id={kept}"), 2).await;
        json!({
            "place": fields(&app.anyone.read(&format!("/v1/places/{kept}")).await, "rating review_count rating_counts"),
            "posts": each(&posts, "id"),
            "verified": each(&posts, "verified"),
            "vouchers": app.anyone.all(&format!("/v1/places/{kept}/vouchers"), "id").await,
            "favourites": [ann.all("/v1/me/favorites", "id").await, bob.all("/v1/me/favorites", "id").await],
            "places": app.anyone.all("/v1/places", "id").await,
            "found": app.anyone.all("/v1/search?type=place&q=老街", "id").await,
        })
    };
    let expected = json!({
        "place": [4.0, 2, [0, 0, 1, 0, 1]], "posts": [reviews[2], reviews[1], reviews[0]],
        "verified": [false, true, false], "vouchers": [sale], "favourites": [[kept], [kept]],
        "places": [kept], "found": [kept],
    });
    app.catch_up().await;
    // The route waits only briefly for the reactor.
    eventually("the favourites have moved", async || seen().await["favourites"] == expected["favourites"]).await;
    eventually("the reviews have moved", async || seen().await["place"] == expected["place"]).await;
    assert_eq!(seen().await, expected);
    let moved = app.anyone.get(&format!("/v1/places/{old}")).await;
    assert!(moved.header("location").ends_with(&format!("/v1/places/{kept}")), "{moved:?}");
    assert_eq!(fields(&moved.expect(301), "code place_id"), json!(["merged", kept]));

    merge(&app, &old, &kept).await.expect(200);
    for (owner, place) in [(&old_owner, &old), (&new_owner, &kept)] {
        let told = owner.list("/v1/me/notifications", 20).await;
        let of_merge = told.iter().filter(|it| it["type"] == "place_merged");
        assert_eq!(Value::from_iter(of_merge.map(|it| it["place_id"].clone())), json!([place]));
    }

    let voucher = format!("/v1/vouchers/{sale}");
    for caller in [&old_owner, &old_till] {
        let answers = [
            caller.redeem(&code).await,
            caller.patch(&voucher, json!({"price": 1})).await,
            caller.get(&format!("{voucher}/orders")).await,
            caller.patch(&format!("/v1/places/{kept}"), json!({"name": "Mine"})).await,
        ];
        assert_eq!(answers.map(|answer| answer.status), [403; 4]);
    }
    assert_eq!(old_owner.cancel(&pending).await.status, 404);
    assert_eq!(new_owner.all(&format!("/v1/places/{kept}/staff"), "user_id").await, json!([new_owner.id]));
    assert_eq!(new_owner.all(&format!("/v1/places/{kept}/keys"), "id").await, json!([]));
    assert_eq!(new_owner.get(&format!("/v1/places/{old}/books")).await.status, 403);

    // The sale goes on at the place that is kept, and so do its orders.
    assert_eq!(new_owner.redeem(&code).await.expect(201)["place_id"], kept);
    bob.pay(&pending).await;
    new_owner.refund(&pending, json!({})).await.expect(201);
    assert_eq!(bob.order(&bob.buy(&sale).await).await["place_id"], kept);
    assert_eq!(ann.try_buy(&sale).await.outcome(), "409 limit_reached");
    assert_eq!(app.balance().await, "earned 1000, unused 0, owed 0, disputed 0");

    app.cli_json(&["verify"]).await;
    app.cli_json(&["replay", "--all"]).await;
    assert_eq!(seen().await, expected);
    bob.delete_post(&reviews[2]).await.expect(204);
    assert_eq!(app.rating(&kept).await, json!([3.0, 2]));
    ann.delete("/v1/me").await.expect(204);
    eventually("Ann's review no longer counts", async || app.rating(&kept).await == json!([1.0, 1])).await;
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn places_of_one_name_that_are_close_are_reported_until_they_are_merged_and_a_merge_is_final() {
    let app = TestApp::start().await;
    let mut ids = Vec::new();
    // A ten-thousandth of a degree of latitude is 11 m.
    for (name, lat) in [("Café Nero", 31.2), ("CAFE NERO", 31.2003), ("Café Nero", 31.202), ("Bakery", 31.2)] {
        let place = json!({"name": name, "category": "food", "lat": lat, "lon": 121.5});
        ids.push(app.admin.post("/v1/places", place).await.id());
    }
    let [first, twin, distant, bakery] = &ids[..] else { panic!() };
    let pairs = async |query: &str| {
        let pairs = app.admin.list(&format!("/v1/admin/places/duplicates{query}"), 1).await;
        let pair =
            |it: &Value| json!([it["first"]["id"], it["second"]["id"], it["distance"].as_f64().unwrap().round()]);
        Vec::from_iter(pairs.iter().map(pair))
    };
    assert_eq!(pairs("").await, [json!([first, twin, 33.0])]);
    assert_eq!((pairs("?radius=30").await.len(), pairs("?radius=300").await.len()), (0, 3));
    assert_eq!(app.admin.get("/v1/admin/places/duplicates?radius=1001").await.outcome(), "422 invalid");
    let sale = app.voucher(json!({ "place_id": twin })).await;
    let (_, code) = app.user().await.buy_and_pay(&sale).await;
    app.user().await.review(twin, 4).await;
    app.admin.post("/v1/chains", json!({"name": "Bakeries", "place_ids": [bakery]})).await.expect(201);

    for (old, into, outcome) in [
        (twin, twin, "422 invalid"),
        (twin, &sale, "422 invalid"),
        (&sale, first, "404 not_found"),
        (bakery, first, "409 in_chain"),
        (twin, first, "200"),
        (twin, first, "200"),
        (twin, distant, "409 merged"),
    ] {
        assert_eq!(merge(&app, old, into).await.outcome(), outcome);
    }

    assert_eq!(pairs("").await, Vec::<Value>::new());
    assert_eq!(app.admin.post(&format!("/v1/places/{twin}/reopen"), json!({})).await.outcome(), "409 merged");

    // Of two admins who merge two places into each other at once, one succeeds.
    let answers = join_all([merge(&app, first, distant), merge(&app, distant, first)]).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 200).count(), 1, "{}", tally(&answers));
    let survivor = if answers[0].status == 200 { distant } else { first };
    merge(&app, survivor, bakery).await.expect(200);

    // The oldest address leads straight to the place that is left.
    assert_eq!(app.anyone.get(&format!("/v1/places/{twin}")).await.expect(301)["place_id"], *bakery);
    eventually("the review has moved", async || app.rating(bakery).await == json!([4.0, 1])).await;
    let offered = async || app.anyone.all(&format!("/v1/places/{bakery}/vouchers"), "id").await;
    eventually("the voucher has moved", async || offered().await == json!([sale])).await;
    app.staff_of(bakery, "cashier").await.redeem(&code).await.expect(201);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn an_export_of_the_open_places_gives_the_same_places_when_it_is_imported() {
    let app = TestApp::start().await;
    let places = [
        json!({
            "name": "老街面馆, \"总店\"", "other_names": {"en": "Old Street"}, "category": "面馆", "lat": 30.2512345,
            "lon": 120.1512345, "address": "老街18号", "district": "老城区", "phone": "+86 571 0000 0000",
            "opening_hours": "Mo-Fr 06:30-21:00; Sa 08:00-12:00", "website": "https://noodles.example/?a=1&b=2",
            "average_price": 2350, "currency": "CNY", "rating": 4.5, "dishes": ["牛肉面", "小笼包"],
            "description": "Since 1921.\nCash only.",
        }),
        json!({
            "name": "=1+1", "category": "bar", "average_price": 1200, "currency": "JPY", "phone": "+86 1, +86 2",
            "dishes": ["盐焗鸡，半只"], "description": "Tom's menu:\n- tea\n- rice",
        }),
    ];
    let names = places[0].as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    for place in &places {
        app.admin.post("/v1/places", place.clone()).await.expect(201);
    }
    app.admin.delete(&format!("/v1/places/{}", app.place().await)).await.expect(204);
    // The places of one file are listed in no fixed order.
    let listed = async || {
        let mut places = app.anyone.list("/v1/places", 20).await;
        places.sort_by_key(|place| place["name"].to_string());
        places
    };
    let reviewed = listed().await[0]["id"].take();
    let review = app.admin.review(reviewed.as_str().unwrap(), 2).await;
    let details = |places: Vec<Value>| Vec::from_iter(places.iter().map(|place| fields(place, &names)));
    let original = details(listed().await);
    assert_eq!(app.admin.get("/v1/admin/places/export?format=pdf").await.outcome(), "422 invalid");

    let csv = app.admin.download("/v1/admin/places/export?format=csv").await;
    let geojson = app.admin.download("/v1/admin/places/export?format=geojson").await;

    let collection: Value = serde_json::from_slice(&geojson).unwrap();
    assert_eq!(collection["type"], "FeatureCollection");
    assert_eq!(
        each(collection["features"].as_array().unwrap(), "geometry"),
        json!([{"type": "Point", "coordinates": [120.1512345, 30.2512345]}, null])
    );
    let cells = csv::Reader::from_reader(&csv[..]).into_records().map(Result::unwrap).collect::<Vec<_>>();
    assert!(cells.iter().flatten().all(|cell| !cell.starts_with('=')), "a spreadsheet would run it: {cells:?}");
    let import = async |file: &[u8]| {
        let report = app.admin.send("POST", "/v1/admin/imports/places", file).await.expect(200);
        fields(&report, "created updated unchanged skipped warnings")
    };

    // The site recognises its own places, and an average of reviews does not become a place's own rating.
    for file in [&csv, &geojson] {
        assert_eq!(import(file).await, json!([0, 0, 2, 0, []]));
    }
    app.admin.delete_post(&review).await.expect(204);
    assert_eq!(import(&csv).await, json!([0, 0, 2, 0, []]));
    assert_eq!(app.rating(reviewed.as_str().unwrap()).await, json!([null, 0]));

    // With ids that the site does not know, each file makes the places anew, as it does on another site.
    let ids = Vec::from_iter(listed().await.iter().map(|place| place["id"].as_str().unwrap().to_owned()));
    for (format, file) in [("csv", csv), ("geojson", geojson)] {
        for place in listed().await {
            app.admin.delete(&format!("/v1/places/{}", place["id"].as_str().unwrap())).await.expect(204);
        }
        let file = String::from_utf8(file).unwrap();
        let file = ids.iter().fold(file, |file, id| file.replace(id, &format!("{format}-{id}")));
        assert_eq!(import(file.as_bytes()).await, json!([2, 0, 0, 0, []]), "{format}");
        assert_eq!(details(listed().await), original, "{format}");
    }
}
