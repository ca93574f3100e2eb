//! What search engines read: `robots.txt`, the sitemap, and the JSON-LD in pages.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{TestApp, fields};

async fn text(app: &TestApp, path: &str) -> String {
    app.anyone.read(path).await.as_str().unwrap().to_owned()
}

/// Returns the paths that a sitemap lists.
async fn listed(app: &TestApp, path: &str) -> Vec<String> {
    let start = format!("<loc>{}", app.node.public_url);
    text(app, path).await.split(&start).skip(1).map(|rest| rest.split_once("</loc>").unwrap().0.to_owned()).collect()
}

async fn structured_data(app: &TestApp, path: &str) -> Value {
    let page = text(app, path).await;
    let found = page.split_once(r#"<script type="application/ld+json">"#);
    found.map_or(Value::Null, |(_, rest)| serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap())
}

#[tokio::test]
async fn the_sitemap_lists_every_public_page_that_robots_may_read_and_is_split_when_it_grows() {
    let app = TestApp::start().await;
    let [place, closed] = [app.place().await, app.place().await];
    let deal_at = |place| json!({"place_id": place, "title": "Tea", "price": 500, "currency": "GBP"});
    let voucher = app.admin.post("/v1/vouchers", deal_at(&place)).await.id();
    app.admin.post("/v1/vouchers", deal_at(&closed)).await.expect(201);
    app.admin.delete(&format!("/v1/places/{closed}")).await.expect(204);
    app.catch_up().await;

    let paths = listed(&app, "/sitemap.xml").await;

    assert_eq!(paths[4..], [format!("/vouchers/{voucher}"), format!("/places/{place}")]);
    let robots = text(&app, "/robots.txt").await;
    assert!(
        robots.ends_with(&format!("Sitemap: {}/sitemap.xml\n", app.node.public_url)) && robots.contains("/admin\n")
    );
    for path in &paths {
        text(&app, path).await;
        assert!(
            !robots.lines().filter_map(|line| line.strip_prefix("Disallow: ")).any(|start| path.starts_with(start))
        );
    }
    assert_eq!(app.anyone.get("/sitemap.xml?after=x").await.outcome(), "422 invalid");

    app.sql(
        "INSERT INTO places (id, position, created_at, changed, updated_at, version, details)
         SELECT gen_random_uuid(), 100 + number, now(), 0, now(), 1, '{}' FROM generate_series(1, 10000) number",
    )
    .await;
    let parts = listed(&app, "/sitemap.xml").await;
    assert_eq!(parts.len(), 2);
    let all = [listed(&app, &parts[0]).await, listed(&app, &parts[1]).await].concat();
    assert_eq!([all.len(), BTreeSet::from_iter(&all).len()], [paths.len() + 10_000; 2]);
}

#[tokio::test]
async fn places_deals_and_reviews_describe_themselves_and_their_text_stays_text() {
    let app = TestApp::start().await;
    let name = "Tea </script><b>house";
    let place =
        app.admin.post("/v1/places", json!({"name": name, "category": "cafe", "lat": 31.2, "lon": 121.4})).await.id();
    let voucher = app.voucher(json!({"place_id": place, "price": 1850, "currency": "CNY", "stock": 1})).await;
    let [place_page, voucher_page] = [format!("/places/{place}"), format!("/vouchers/{voucher}")];
    let offer =
        async || fields(&structured_data(&app, &voucher_page).await["offers"], "price priceCurrency availability");
    assert_eq!(offer().await, json!(["18.50", "CNY", "https://schema.org/InStock"]));
    assert_eq!(structured_data(&app, &place_page).await.get("aggregateRating"), None);

    let [buyer] = app.people(["Li"]).await;
    buyer.buy(&voucher).await;
    let review = buyer.post("/v1/posts", json!({"body": "Good <!-- tea", "place_id": place, "rating": 4})).await.id();
    let remark = buyer.post("/v1/posts", json!({"body": "Hello"})).await.id();
    let cashier = app.staff_of(&place, "cashier").await;
    let own_review = cashier.post("/v1/posts", json!({"body": "Ours", "place_id": place, "rating": 5})).await.id();
    app.catch_up().await;

    assert_eq!(offer().await[2], "https://schema.org/SoldOut");
    let business = structured_data(&app, &place_page).await;
    assert_eq!(fields(&business, "@type name"), json!(["LocalBusiness", name]));
    assert_eq!(fields(&business["aggregateRating"], "ratingValue reviewCount"), json!([4.0, 1]));
    assert_eq!(business["geo"]["latitude"], 31.2);
    let review = structured_data(&app, &format!("/posts/{review}")).await;
    assert_eq!(fields(&review, "@type reviewBody"), json!(["Review", "Good <!-- tea"]));
    assert_eq!([&review["author"]["name"], &review["itemReviewed"]["name"]], ["Li", name]);
    for post in [remark, own_review] {
        assert_eq!(structured_data(&app, &format!("/posts/{post}")).await, Value::Null);
    }
}
