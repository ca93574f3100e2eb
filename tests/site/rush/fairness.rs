//! One client's requests do not keep others waiting.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use image::ImageFormat;
use plaza::settings::Role;
use serde_json::json;

use crate::support::{Client, TestApp, eventually, photo, tally};

#[tokio::test]
async fn while_purchases_fill_their_queue_every_other_command_still_gets_in() {
    let app = TestApp::with(&Role::ALL, &["--engine-queue=4"]).await;
    let voucher = app.voucher(json!({})).await;
    let buyer = app.user().await;
    let (_, code) = buyer.buy_and_pay(&voucher).await;
    let payment = buyer.start_payment(&buyer.buy(&voucher).await).await;
    let login = json!({"username": "owner", "password": "the right one"});
    app.anyone.post("/v1/users", login.clone()).await.expect(201);
    let sold_out = app.flash_sale(0).await;
    let crowd = app.users(6).await;
    let mut holder = app.database.begin().await.unwrap();
    sqlx::query("LOCK receipts").execute(&mut *holder).await.unwrap();
    let mut purchases = FuturesUnordered::from_iter(crowd.iter().map(|buyer| buyer.try_buy(&sold_out)));
    assert_eq!(tally(&purchases.by_ref().take(2).collect::<Vec<_>>().await), "503 busy: 2");

    let [callback, edit] = [format!("/v1/payments/sandbox/{payment}/confirm"), format!("/v1/vouchers/{voucher}")];
    let others = async {
        tokio::join!(
            app.anyone.post(&callback, json!({})),
            app.admin.redeem(&code),
            app.admin.patch(&edit, json!({"title": "Three teas"})),
        )
    };
    let sign_in_and_release = async {
        app.anyone.post("/v1/auth/sessions", login).await.expect(201);
        eventually("all wait", async || app.metric("plaza_engine_queue_depth") >= 7.0).await;
        holder.commit().await.unwrap();
    };
    let ((callback, redemption, edit), ()) = tokio::join!(others, sign_in_and_release);

    assert_eq!([callback.status, redemption.status, edit.status], [200, 201, 200]);
    assert_eq!(tally(&purchases.collect::<Vec<_>>().await), "409 sold_out: 4");
}

#[tokio::test]
async fn one_client_has_256_costly_queries_at_once_and_they_hold_up_no_other_client() {
    let app = TestApp::with(
        &Role::ALL,
        &["--trusted-proxies=127.0.0.1", "--query-timeout-ms=60000", "--query-connections=60"],
    )
    .await;
    let place = app.place().await;
    let [greedy, other] = ["192.0.2.1", "192.0.2.2"].map(|address| app.anyone.with("x-forwarded-for", address));
    app.node.caught_up().await.unwrap();
    let mut holder = app.database.begin().await.unwrap();
    sqlx::query("LOCK challenges").execute(&mut *holder).await.unwrap();

    let mut stuck = FuturesUnordered::from_iter((0..257).map(|_| greedy.get("/v1/challenges")));

    assert_eq!(stuck.next().await.unwrap().outcome(), "503 busy");
    assert_eq!(other.read("/v1/search?q=面馆").await["total"], 1);
    assert_eq!(greedy.get(&format!("/v1/places/{place}")).await.status, 200);
    holder.commit().await.unwrap();
    assert_eq!(stuck.next().await.unwrap().status, 200);
}

#[tokio::test]
async fn searches_and_lists_have_a_rate_limit_for_each_user_or_address_also_as_pages() {
    let app = TestApp::with(&Role::ALL, &["--trusted-proxies=127.0.0.1", "--rate-limits=search=2/1h,list=2/1h"]).await;
    let sale = app.flash_sale(1).await;
    let [one, another] = ["192.0.2.1", "192.0.2.2"].map(|address| app.anyone.with("x-forwarded-for", address));
    let signed_in = app.user().await.with("x-forwarded-for", "192.0.2.1");
    let status =
        async |client: &Client, path: &str| client.request("GET", path, Vec::new()).await.unwrap().status().as_u16();

    for [route, page] in [["/v1/search?q=tea", "/search?q=tea"], ["/v1/places?lat=31&lon=121", "/vouchers"]] {
        for (path, expected) in [(route, 200), (page, 200), (route, 429), (page, 429)] {
            assert_eq!(status(&one, path).await, expected, "{path}");
        }
        assert_eq!([status(&another, route).await, status(&signed_in, route).await], [200; 2]);
    }
    for path in [format!("/v1/vouchers/{sale}"), format!("/vouchers/{sale}")] {
        assert_eq!(status(&one, &path).await, 200, "{path}");
    }
}

#[tokio::test]
async fn an_upload_waits_for_only_a_few_of_another_users_pictures() {
    let app = TestApp::start().await;
    let [greedy, other] = app.people(["Greedy", "Other"]).await;
    let large = photo(ImageFormat::Jpeg, 400, 400);
    let mut uploads = FuturesUnordered::from_iter((0..21).map(|_| greedy.send("POST", "/v1/images", large.clone())));
    uploads.next().await.unwrap().expect(201);

    other.upload().await;

    assert!(app.count("ImageUploaded").await <= 8);
    assert_eq!(tally(&uploads.collect::<Vec<_>>().await), "201: 20");
}

#[tokio::test]
async fn a_match_is_marked_wherever_it_is_in_a_long_text() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let filler = |characters: usize| "一碗汤 start. ".repeat(characters / 11);
    let bodies = [
        format!("{}Joe’s ARTisan 牛肉麵 {}", filler(9000), filler(900)),
        format!("{}marmalade {}", filler(2000), filler(5000)),
    ];
    join_all(bodies.iter().map(|body| user.post("/v1/posts", json!({"title": "Long", "body": body})))).await;

    for (typed, mark) in [("joes", "Joe’s"), ("art", "ARTisan"), ("牛肉面", "牛肉麵"), ("marmalade", "marmalade")]
    {
        let found = user.read(&format!("/v1/search?q={typed}")).await;
        let shown = found["items"][0]["highlights"]["body"].as_str().unwrap_or_default();
        assert!(shown.contains(&format!("<mark>{mark}</mark>")) && shown.len() < 1000, "{typed}: {shown}");
    }
}
