//! What each tool finds, and for whom.

use axum::Json;
use plaza::settings::Role;
use serde_json::json;

use crate::support::guide::{calls, says};
use crate::support::{Endpoint, TestApp, with};

async fn city(app: &TestApp) {
    let places = [
        json!({"name": "Duck House", "district": "Xihu", "dishes": ["果木烤鸭"], "rating": 4.8, "average_price": 20_000, "currency": "CNY", "lat": 30.0, "lon": 120.0}),
        json!({"name": "Duck House Express", "district": "Binjiang", "dishes": ["烤鸭卷"], "rating": 3.9, "average_price": 3000, "currency": "CNY", "lat": 30.01, "lon": 120.0}),
        json!({"name": "Far Tea", "opening_hours": "9-17", "rating": 4.0, "lat": 31.0, "lon": 120.0}),
    ];
    for place in places {
        app.admin.post("/v1/places", with(place, json!({"category": "shop"}))).await.id();
    }
}

#[tokio::test]
async fn places_are_found_by_words_filters_and_distance() {
    let app = TestApp::start().await;
    city(&app).await;
    let house = "Duck House";
    let express = "Duck House Express";

    for (tool, arguments, expected) in [
        ("search_places", json!({"query": "哪里有果木烤鸭"}), json!([house, express])),
        ("search_places", json!({"query": "烤鴨", "max_price": 50}), json!([express])),
        ("search_places", json!({"query": "ducks", "area": "XIHU"}), json!([house])),
        ("search_places", json!({"query": "", "min_rating": 4}), json!([house, "Far Tea"])),
        ("search_places", json!({"query": "duck", "near": "30.011, 120", "radius": 500}), json!([express])),
        ("search_places", json!({"query": "sushi"}), json!([])),
        ("nearby_places", json!({"near": "far tea", "limit": 2}), json!(["Far Tea", express])),
        ("place_details", json!({"place": "duck house"}), json!([house])),
    ] {
        assert_eq!(app.anyone.finds(tool, arguments.clone(), "title").await, expected, "{arguments}");
    }
    assert!(app.anyone.tool("place_details", json!({"place": "Green Tea Garden"})).await["error"].is_string());
    let route = &app.anyone.tool("route", json!({"from": house, "to": express})).await["results"][0];
    assert_eq!(
        json!([route["is_estimate"], route["straight_line_m"], route["minutes"]["walking"]]),
        json!([true, 1112, 19])
    );
    let tea = app.anyone.tool("place_details", json!({"place": "Far Tea"})).await["results"][0].clone();
    assert_eq!(tea["hours"], "9-17");
    app.admin.delete(&format!("/v1/places/{}", tea["id"].as_str().unwrap())).await.expect(204);
    assert_eq!(app.anyone.finds("search_places", json!({"query": "tea"}), "title").await, json!([]));
    assert!(app.admin.tool("weather", json!({})).await["error"].as_str().unwrap().contains("not known"));
}

#[tokio::test]
async fn a_review_is_found_by_its_title_and_place_unless_it_is_hidden_from_the_reader() {
    let app = TestApp::start().await;
    let [author, reader] = app.people(["Author", "Reader"]).await;
    let place = app.place().await;
    let review = json!({"title": "Broth", "body": "Worth the queue", "place_id": place, "rating": 5});
    let id = author.post("/v1/posts", review).await.id();
    author.say("Broth, in a post of no place").await;
    let found =
        async |query: &str| reader.finds("search_reviews", json!({ "query": query }), "id").await == json!([id]);

    assert_eq!([found("broth").await, found("老街").await, found("新街").await], [true, true, false]);
    assert_eq!(reader.finds("search_places", json!({}), "rating").await, json!([5.0]));
    app.admin.patch(&format!("/v1/places/{place}"), json!({"name": "新街"})).await.expect(200);
    assert_eq!([found("老街").await, found("新街").await], [false, true]);
    assert_eq!(
        reader.finds("search_reviews", json!({"place": "新街"}), "text").await,
        json!(["Broth\nWorth the queue"])
    );
    author.block(&reader).await.expect(200);
    assert!(!found("broth").await);
    assert_eq!(app.anyone.finds("search_reviews", json!({ "place": place }), "id").await, json!([id]));
    author.delete_post(&id).await.expect(204);
    assert_eq!(app.anyone.finds("search_reviews", json!({"query": "broth"}), "id").await, json!([]));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn only_open_offers_are_listed_and_only_my_orders_without_their_codes() {
    let app = TestApp::start().await;
    let buyer = app.user().await;
    let sold_out = app.flash_sale(1).await;
    let open = app.voucher(json!({})).await;
    let paused = app.voucher(json!({})).await;
    app.admin.patch(&format!("/v1/vouchers/{paused}"), json!({"paused": true})).await.expect(200);
    let (order, code) = buyer.buy_and_pay(&sold_out).await;
    let challenge = app.challenge(json!({})).await;

    assert_eq!(app.anyone.finds("open_vouchers", json!({}), "id").await, json!([open]));
    assert_eq!(app.anyone.finds("open_challenges", json!({}), "id").await, json!([challenge]));
    let mine = buyer.tool("my_orders", json!({})).await;
    assert_eq!(
        json!(["id", "title", "status", "amount"].map(|field| &mine["results"][0][field])),
        json!([order, "Two teas", "paid", "5.00 GBP"])
    );
    assert!(!mine.to_string().contains(&code));
    assert_eq!(app.admin.finds("my_orders", json!({}), "id").await, json!([]));
    assert!(app.anyone.tool("my_orders", json!({})).await["error"].as_str().unwrap().contains("signed-in"));
}

#[tokio::test]
async fn the_weather_is_asked_for_roughly_where_the_user_is_or_else_for_the_city() {
    let meteo = Endpoint::start().await;
    let daily = json!({"time": ["2027-03-01"], "weather_code": [63], "temperature_2m_min": [4.5], "temperature_2m_max": [9.0],
                       "precipitation_probability_max": [80], "wind_speed_10m_max": [null]});
    meteo.answer(move |_| Some(Json(json!({ "daily": daily }))));
    let (app, model) =
        TestApp::with_model(&["--open-meteo", &format!("--open-meteo-url={}/v1/forecast", meteo.url)]).await;
    city(&app).await;
    model.script(|_, results| match results {
        [] => calls(&[("weather", "{}")]),
        _ => says(
            &["sky", "rain_chance_percent"]
                .map(|field| results[0]["results"][0]["days"][0][field].to_string())
                .join(" "),
        ),
    });
    let user = app.user().await;
    let chat = user.chat().await;

    user.post(&format!("{chat}/messages"), json!({"text": "Rain?", "lat": 55.95321, "lon": -3.18832}))
        .await
        .expect(202);

    let answer = user.hear(&chat).await;
    assert_eq!(json!([answer["text"], answer["sources"][0]["title"]]), json!(["\"rain\" 80.0", "Open-Meteo.com"]));
    user.ask("Rain?").await;
    assert!(meteo.call(1).await.uri.query().unwrap().starts_with("latitude=55.95&longitude=-3.19&daily=weather_code"));
    assert!(meteo.call(2).await.uri.query().unwrap().starts_with("latitude=30.00&longitude=120.00&"));
    let queries = app.another_node(&[Role::Queries]).await;
    assert!(
        app.anyone.via(&queries.public_url).tool("weather", json!({})).await["error"].is_string()
            && meteo.calls().len() == 2
    );
}
