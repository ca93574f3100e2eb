//! What a deal and a place show, and how people find deals.

use serde_json::{Value, json};

use crate::support::{TestApp, each, eventually, fields, files_under, with};

#[tokio::test]
async fn a_deal_shows_its_rules_and_its_saving_and_an_order_keeps_those_that_it_was_bought_with() {
    let app = TestApp::start().await;
    let buyer = app.user().await;
    let deal = json!({"description": "A pot each", "rules": ["Weekdays only", " ", "Eat in"], "list_price": 800});
    let sale = app.voucher(deal).await;
    let path = format!("/v1/vouchers/{sale}");
    let shown = async || fields(&app.anyone.read(&path).await, "description rules list_price saving refund_on_lapse");
    assert_eq!(shown().await, json!(["A pot each", ["Weekdays only", "Eat in"], 800, 300, false]));
    let (early, _) = buyer.buy_and_pay(&sale).await;

    let mut versions = Vec::new();
    for change in [
        json!({"list_price": 900}),
        json!({"description": "A cup each"}),
        json!({"rules": ["Mondays only"]}),
        json!({"rules": ["Mondays only", ""]}),
        json!({"refund_on_lapse": true}),
    ] {
        app.admin.patch(&path, change).await.expect(200);
        versions.push(buyer.read(&path).await["terms_version"].take());
    }

    assert_eq!(versions, [1, 2, 3, 3, 4]);
    let bought = async |order: &str| fields(&buyer.order(order).await, "description rules refund_on_lapse");
    assert_eq!(bought(&early).await, json!(["A pot each", ["Weekdays only", "Eat in"], false]));
    assert_eq!(bought(&buyer.buy(&sale).await).await, json!(["A cup each", ["Mondays only"], true]));

    app.admin.post("/v1/admin/words", json!({"words": ["casino"], "action": "hold"})).await.expect(204);
    for (change, field) in [
        (json!({"list_price": 500}), "list_price"),
        (json!({"price": 900}), "list_price"),
        (json!({"description": "茶".repeat(5001)}), "description"),
        (json!({"rules": vec!["A rule"; 51]}), "rules"),
        (json!({"rules": ["x".repeat(501)]}), "rules"),
        (json!({"description": "Next to the casino"}), "description"),
        (json!({"rules": ["Not in the casino"]}), "rules"),
    ] {
        assert_eq!(app.admin.patch(&path, change).await.expect(422)["errors"][0]["field"], field);
    }
    assert_eq!(shown().await, json!(["A cup each", ["Mondays only"], 900, 400, true]));

    app.admin.patch(&path, json!({"description": null, "rules": null, "list_price": null})).await.expect(200);
    assert_eq!(shown().await, json!([null, [], null, null, true]));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_picture_of_a_deal_or_a_place_has_one_use_outlives_its_uploader_and_goes_when_it_is_removed() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    let mut pictures = Vec::new();
    for _ in 0..5 {
        pictures.push(owner.upload().await);
    }
    let [first, second, cover, gallery, unused] = &pictures[..] else { panic!() };
    let deal = json!({"place_id": place, "title": "Tea", "price": 1, "currency": "GBP", "image_ids": [first, second]});
    let once = owner.with("idempotency-key", "deal");
    let sale = once.post("/v1/vouchers", deal.clone()).await.id();
    assert_eq!(once.post("/v1/vouchers", deal.clone()).await.id(), sale);
    let deal_path = format!("/v1/vouchers/{sale}");
    let place_path = format!("/v1/places/{place}");
    let looks = json!({"description": "Since 1921", "cover_id": cover, "image_ids": [gallery]});
    owner.patch(&place_path, looks).await.expect(200);

    let of_a_stranger = app.user().await.upload().await;
    let refused = [
        owner.post("/v1/vouchers", deal).await,
        owner.post("/v1/posts", json!({"body": "Mine", "image_ids": [cover]})).await,
        owner.patch(&place_path, json!({"image_ids": [gallery, first]})).await,
        owner.patch(&deal_path, json!({"image_ids": [first, of_a_stranger]})).await,
        owner.patch(&deal_path, json!({"image_ids": [place]})).await,
    ];
    assert_eq!(refused.map(|answer| answer.outcome()), ["422 invalid"; 5]);

    // A colleague may reorder pictures that someone else uploaded.
    let colleague = app.staff_of(&place, "staff").await;
    colleague.patch(&deal_path, json!({"image_ids": [second, first]})).await.expect(200);
    owner.delete("/v1/me").await.expect(204);
    app.advance_clock_and_settle(25 * 3600).await;

    // Each picture has a thumbnail.
    let files = || files_under(&app.dir.path().join("pictures")).len();
    eventually("the unused pictures are deleted", async || files() == 8).await;
    let status = async |picture: &str| app.anyone.get(&format!("/v1/images/{picture}")).await.status;
    for picture in [first, second, cover, gallery] {
        assert_eq!(status(picture).await, 200);
    }
    assert_eq!(status(unused).await, 404);
    let shown = app.anyone.read(&deal_path).await;
    assert_eq!(shown["image_ids"], json!([second, first]));
    assert_eq!(each(shown["images"].as_array().unwrap(), "id"), json!([second, first]));
    assert_eq!(fields(&shown["images"][0], "url width height"), json!([format!("/v1/images/{second}"), 16, 32]));
    let shown = app.anyone.read(&place_path).await;
    assert_eq!(
        json!([shown["description"], shown["cover"]["id"], each(shown["images"].as_array().unwrap(), "id")]),
        json!(["Since 1921", cover, [gallery]])
    );

    colleague.patch(&deal_path, json!({"image_ids": [first]})).await.expect(200);
    let unknown = app.admin.patch(&place_path, json!({"cover_id": uuid::Uuid::now_v7()})).await.expect(422);
    assert!(unknown["detail"].as_str().unwrap().starts_with("cover_id"), "{unknown}");
    app.admin.patch(&place_path, json!({"cover_id": null})).await.expect(200);
    eventually("the removed pictures are deleted", async || files() == 4).await;
    assert_eq!([status(second).await, status(cover).await, status(first).await], [404, 404, 200]);
    assert_eq!(app.anyone.read(&place_path).await["cover"], Value::Null);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn deals_are_found_by_category_distance_and_price_and_follow_an_edit_of_their_place() {
    let app = TestApp::start().await;
    let mut places = Vec::new();
    // A thousandth of a degree of latitude is 111 m.
    for (title, category, lat, price) in [
        ("Near", "Café", json!(51.501), 900),
        ("Far", "cafe", json!(51.53), 300),
        ("Gym", "sport", json!(51.51), 300),
        ("Online", "cafe", Value::Null, 100),
    ] {
        let lon = lat.as_f64().map(|_| -0.1);
        let place = json!({"name": title, "category": category, "lat": lat, "lon": lon});
        let place = app.admin.post("/v1/places", place).await.id();
        app.voucher(json!({"place_id": place, "title": title, "price": price})).await;
        let later = json!({"place_id": place, "title": title, "price": price, "starts_at": app.in_secs(9000 - price)});
        app.voucher(later).await;
        places.push(place);
    }
    let found = async |query: &str| each(&app.anyone.list(&format!("/v1/vouchers?{query}"), 1).await, "title");

    for (query, expected) in [
        ("sort=new", json!(["Online", "Gym", "Far", "Near"])),
        ("category=CAFE", json!(["Online", "Far", "Near"])),
        ("category=cafe&sort=price", json!(["Online", "Far", "Near"])),
        ("min_price=300&max_price=300", json!(["Gym", "Far"])),
        ("lat=51.5&lon=-0.1&radius=5000", json!(["Near", "Gym", "Far"])),
        ("lat=51.5&lon=-0.1&radius=2000&sort=price", json!(["Gym", "Near"])),
        ("lat=51.5&lon=-0.1&radius=5000&category=cafe&max_price=899", json!(["Far"])),
        ("status=upcoming&category=cafe&min_price=101", json!(["Near", "Far"])),
        ("category=nothing", json!([])),
    ] {
        assert_eq!(found(query).await, expected, "{query}");
    }
    let by_price = app.anyone.list("/v1/vouchers?sort=price", 1).await;
    assert_eq!(each(&by_price, "price"), json!([100, 300, 300, 900]));
    let nearest = app.anyone.read("/v1/vouchers?lat=51.5&lon=-0.1&limit=1").await["items"][0].take();
    assert_eq!(nearest["distance"].as_f64().unwrap().round(), 111.0);
    for wrong in ["sort=distance", "sort=best", "lat=51.5", "min_price=cheap", "sort=price&cursor=x"] {
        assert_eq!(app.anyone.get(&format!("/v1/vouchers?{wrong}")).await.outcome(), "422 invalid", "{wrong}");
    }

    let moved = json!({"category": "sport", "lat": 51.5, "lon": -0.1});
    app.admin.patch(&format!("/v1/places/{}", places[1]), moved).await.expect(200);
    assert_eq!(found("lat=51.5&lon=-0.1&radius=5000&category=sport").await, json!(["Far", "Gym"]));

    // Directions give each map the coordinates that it expects, which differ only in mainland China.
    let directions = async |point: Value| {
        let place = app.admin.post("/v1/places", with(json!({"name": "A & B", "category": "cafe"}), point)).await.id();
        app.anyone.get(&format!("/v1/places/{place}/directions")).await
    };
    let in_china = directions(json!({"lat": 33.0133556, "lon": 114.0164322})).await.expect(200);
    let abroad = directions(json!({"lat": 51.5012, "lon": -0.1234})).await.expect(200);
    for (map, lat, lon) in [
        ("amap", "33.0115", "114.0223"),
        ("apple", "33.0115", "114.0223"),
        ("google", "33.0115", "114.0223"),
        ("baidu", "33.0176", "114.0287"),
    ] {
        let url = in_china[map].as_str().unwrap();
        assert!(url.starts_with("https://") && url.contains(lat) && url.contains(lon), "{url}");
        assert_eq!(url.find(lon) < url.find(lat), map == "amap", "only Amap takes the longitude first: {url}");
        let url = abroad[map].as_str().unwrap();
        assert!(url.contains("51.5012") && url.contains("-0.1234") && !url.contains(" & "), "{url}");
    }
    assert_eq!(directions(json!({})).await.outcome(), "404 not_found");
}
