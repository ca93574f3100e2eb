//! Two people who edit the same thing.

use futures_util::future::join_all;
use plaza::settings::Role;
use serde_json::json;

use crate::support::{Endpoint, TestApp};

#[tokio::test]
async fn of_two_edits_of_one_version_the_second_is_refused_and_the_first_can_be_repeated() {
    let app = TestApp::with(&Role::ALL, &["--rate-limit-scale=1000", "--webhook-networks=127.0.0.1"]).await;
    let admin = &app.admin;
    let link = admin.post("/v1/links", json!({"url": "https://example.com"})).await.id();
    let chat = admin.post("/v1/chats", json!({})).await.id();
    let webhook = json!({"url": Endpoint::start().await.url, "event_types": ["ApiKeyRevoked"]});
    let webhook = admin.post("/v1/admin/webhooks", webhook).await.id();
    let sale = format!("/v1/vouchers/{}", app.flash_sale(5).await);
    let challenge = format!("/v1/challenges/{}", app.challenge(json!({})).await);
    let edits = [
        (sale.clone(), "stock", json!([15, 10])),
        (sale, "ends_at", json!(["2127-01-01T00:00:00.123Z", null])),
        (challenge.clone(), "slots", json!([15, 10])),
        (challenge, "title", json!(["One", "Two"])),
        (format!("/v1/links/{link}"), "max_clicks", json!([15, 10])),
        (format!("/v1/chats/{chat}"), "title", json!(["One", "Two"])),
        (format!("/v1/admin/webhooks/{webhook}"), "enabled", json!([false, true])),
        ("/v1/me".into(), "name", json!(["One", "Two"])),
    ];

    for (path, field, values) in edits {
        let version = admin.read(&path).await["version"].clone();
        let stale = admin.with("if-match", format!("\"{version}\""));
        let first = stale.with("idempotency-key", format!("{path} {field}"));

        first.patch(&path, json!({ field: values[0] })).await.expect(200);

        let second = stale.patch(&path, json!({ field: values[1] })).await;
        assert_eq!(second.outcome(), "412 precondition_failed", "{path}");
        assert_eq!(first.patch(&path, json!({ field: values[0] })).await.outcome(), "200", "{path}");
        let present = admin.read(&path).await;
        assert_eq!(present[field], values[0], "{path}");
        admin.with("if-match", &present["version"]).patch(&path, json!({ field: values[1] })).await.expect(200);
    }
}

#[tokio::test]
async fn additions_to_a_stock_all_count_and_a_purchase_is_no_edit() {
    let app = TestApp::start().await;
    let sale = app.flash_sale(5).await;
    let path = format!("/v1/vouchers/{sale}");
    let add = async |voucher: &str, quantity: u32| {
        app.admin.post(&format!("/v1/vouchers/{voucher}/stock"), json!({ "quantity": quantity })).await.outcome()
    };
    let version = app.admin.read(&path).await["version"].clone();
    app.user().await.buy(&sale).await;
    assert_eq!(app.admin.read(&path).await["version"], version);

    assert_eq!(join_all([add(&sale, 10), add(&sale, 3)]).await, ["200", "200"]);

    assert_eq!(app.admin.remaining(&sale).await, 17);
    assert_eq!([add(&sale, 0).await, add(&sale, u32::MAX).await], ["422 invalid", "422 invalid"]);
    assert_eq!(add(&app.voucher(json!({"per_user_limit": 2})).await, 1).await, "409 no_stock");
}
