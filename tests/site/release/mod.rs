//! What was released keeps working: its databases, its backups and its API.
//!
//! Each folder here is named after a released commit, and holds a made-up site that the binary of that commit wrote.
//! `scripts/release-fixture.py` makes such a folder. Its files are never rewritten to make a test pass.

mod answers;
mod api;
mod listing;
mod stored;

use serde_json::{Value, json};

use self::stored::Release;
use crate::support::{Client, Servers, TestApp, eventually};

const FIRST_RELEASE: &str = "215ca9a";

#[tokio::test]
async fn a_released_database_is_upgraded_in_place_and_keeps_its_site() {
    let release = Release::open(FIRST_RELEASE);
    let servers = Servers::start().await;
    release.load_database(&servers).await;
    release.copy_pictures(&servers);

    servers.cli_json(&["migrate"]).await;

    assert_site_is_kept(&TestApp::on(servers).await, &release).await;
}

#[tokio::test]
async fn a_released_backup_is_restored_and_keeps_its_site() {
    let release = Release::open(FIRST_RELEASE);
    let servers = Servers::start().await;

    servers.cli_json(&["restore", &release.path("site.backup")]).await;
    servers.cli_json(&["effects", "resume"]).await;

    assert_site_is_kept(&TestApp::on(servers).await, &release).await;
}

/// The checks that only read come first, because the later ones change what the stored queries answer.
async fn assert_site_is_kept(app: &TestApp, release: &Release) {
    app.settle().await;
    assert_staff_review_stops_counting(app, release).await;
    app.settle().await;
    let callers = release.sign_in(app).await;
    answers::assert_all_kept(app, release, &callers).await;
    assert_orders_have_the_title_as_bought(&callers["buyer"], &callers["friend"], release).await;
    assert_books_have_earnings(&callers["owner"], release).await;

    assert_picture_and_link_work(app, release).await;
    assert_unused_code_is_redeemed_once(&callers["key"], release).await;
    assert_imports_keep_hand_edits(app, release).await;

    app.settle().await;
    app.cli_json(&["verify"]).await;
}

/// The release counted this review, which is the place's only one.
async fn assert_staff_review_stops_counting(app: &TestApp, release: &Release) {
    let place = release.id("noodle_bar");
    eventually("the review by staff does not count", async || app.rating(place).await == json!([null, 0])).await;
}

/// The voucher was renamed to "Spring cake" between the two purchases.
async fn assert_orders_have_the_title_as_bought(buyer: &Client, later_buyer: &Client, release: &Release) {
    let order = release.id("order_before_renaming");
    assert_eq!(buyer.order(order).await["title"], "Winter cake");
    assert_eq!(later_buyer.order(release.id("order_after_renaming")).await["title"], "Spring cake");

    let notifications = buyer.list("/v1/me/notifications", 100).await;
    let notification = notifications.iter().find(|notification| notification["order_id"] == order).unwrap();
    assert_eq!(notification["title"], "Winter cake");
    assert!(notification["text"].as_str().unwrap().contains("Winter cake"), "{notification}");
}

/// Five vouchers of 1,000 were redeemed. Of three of them, 200, 300 and 1,000 were refunded.
async fn assert_books_have_earnings(owner: &Client, release: &Release) {
    let path = format!("/v1/places/{}/books?{}", release.id("tea_house"), release.site.books_days);
    let lines = owner.list(&path, 100).await;
    let earned: i64 = lines.iter().map(|line| line["earned_amount"].as_i64().unwrap()).sum();
    assert_eq!(earned, 3500, "{lines:?}");
}

async fn assert_picture_and_link_work(app: &TestApp, release: &Release) {
    let picture = release.id("picture");
    let file = release.path(&format!("pictures/{}/{picture}", release.id("buyer")));
    assert_eq!(app.anyone.download(&format!("/v1/images/{picture}")).await, std::fs::read(&file).unwrap());
    let thumbnail = app.anyone.download(&format!("/v1/images/{picture}?thumbnail")).await;
    assert_eq!(thumbnail, std::fs::read(format!("{file}-thumbnail")).unwrap());

    let redirect = app.anyone.get(&format!("/s/{}", release.site.link_code)).await;
    assert_eq!((redirect.status, redirect.header("location")), (302, "https://example.org/menu"));
}

async fn assert_unused_code_is_redeemed_once(till: &Client, release: &Release) {
    till.redeem(&release.site.unused_code).await.expect(201);

    assert_eq!(till.order(release.id("order_paid")).await["status"], "redeemed");
    assert_eq!(till.redeem(&release.site.unused_code).await.outcome(), "409 already_redeemed");
}

/// The gym's owner changed its phone and opening hours by hand. Only imports have changed the bakery.
async fn assert_imports_keep_hand_edits(app: &TestApp, release: &Release) {
    let last_file = release.text("places.csv");
    let edited_by_owner = json!(["202-555-0132", "05:00-23:00"]);

    let report = import(app, &last_file).await;
    assert_eq!(json!([report["created"], report["updated"]]), json!([0, 0]), "{report}");
    assert_eq!(phone_and_hours(app, release.id("gym")).await, edited_by_owner);

    let report = import(app, &last_file.replace("202-555-0121", "202-555-0141")).await;
    assert_eq!(json!([report["created"], report["updated"], report["conflicts"]]), json!([0, 1, 0]), "{report}");
    assert_eq!(phone_and_hours(app, release.id("bakery")).await, json!(["202-555-0141", "07:00-15:00"]));
    assert_eq!(phone_and_hours(app, release.id("gym")).await, edited_by_owner);
}

async fn import(app: &TestApp, file: &str) -> Value {
    std::fs::write(app.path("places.csv"), file).unwrap();
    app.cli_json(&["import", "places", "places.csv"]).await
}

async fn phone_and_hours(app: &TestApp, place: &str) -> Value {
    let reader = app.anyone.with("plaza-position", app.head().await);
    let place = reader.read(&format!("/v1/places/{place}")).await;
    json!([place["phone"], place["opening_hours"]])
}
