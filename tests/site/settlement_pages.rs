//! The pages of statements and bills.

use serde_json::json;

use crate::access::site_staff;
use crate::pages::{page, settled_page};
use crate::roles::put;
use crate::support::TestApp;

const MONTH_SECS: i64 = 31 * 24 * 3600;

/// Returns the amount that follows a label among a statement's totals.
fn figure<'a>(html: &'a str, label: &str) -> &'a str {
    let (_, rest) = html.split_once(&format!("<dt>{label}</dt>")).unwrap_or_else(|| panic!("no {label} in {html}"));
    rest.split(['>', '<']).nth(2).unwrap()
}

#[tokio::test]
async fn an_owner_reads_a_statement_and_only_finance_and_admins_can_change_its_terms() {
    let app = TestApp::start().await;
    let [finance, support, moderator] = site_staff(&app, ["finance", "support", "moderator"]).await;
    let place = app.place().await;
    let owner = app.staff_of(&place, "owner").await;
    put(&finance, "/v1/admin/commission", json!({"bps": 250})).await.expect(200);
    let sale = app.voucher(json!({"place_id": place, "title": "Tea <xss>", "price": 10_000, "currency": "CNY"})).await;
    let (order, code) = app.user().await.buy_and_pay(&sale).await;
    app.user().await.buy_and_pay(&sale).await;
    owner.redeem(&code).await.id();
    let transfer = json!({"amount": 5000, "currency": "CNY", "reference": "<xss>17"});
    finance.post(&format!("/v1/admin/places/{place}/transfers"), transfer).await.expect(201);
    let for_finance = format!("/admin/statements/{place}");

    let own = settled_page(&app, &owner, &format!("/manage/places/{place}/statement")).await;

    let labels = ["Earned", "Commission", "Payable", "Settled", "Paid but not yet used", "Outstanding today"];
    assert_eq!(labels.map(|label| figure(&own, label)), ["¥100", "¥2.5", "¥97.5", "¥50", "¥100", "¥47.5"]);
    assert!(own.contains(&format!(r#"href="/orders/{order}""#)) && !own.contains("<xss"), "{own}");
    let forms = ["/transfers\"", "DELETE /v1/admin/transfers/", "/commission\"", "/accounts/wechat\""];
    let offered = |html: String| forms.map(|form| html.contains(form));
    assert_eq!(offered(own), [false; 4]);
    assert_eq!(offered(settled_page(&app, &finance, &for_finance).await), [true, true, true, false]);
    assert_eq!(offered(settled_page(&app, &app.admin, &for_finance).await), [true; 4]);

    for path in ["/admin/statements", for_finance.as_str(), "/admin/bills"] {
        settled_page(&app, &finance, path).await;
        assert_eq!([page(&support, path).await.0, page(&moderator, path).await.0], [403; 2], "{path}");
    }
    for (client, path) in [(&support, "/admin/people"), (&moderator, "/admin/reports")] {
        let html = settled_page(&app, client, path).await;
        assert!(!html.contains("/admin/statements") && !html.contains("/admin/bills"), "{html}");
    }
}

#[tokio::test]
async fn a_closed_place_keeps_its_statements_and_a_corrected_transfer_cannot_be_withdrawn_from_its_old_month() {
    let app = TestApp::start().await;
    let place = app.admin.post("/v1/places", json!({"name": "Old Teahouse", "category": "cafe"})).await.id();
    let record = async |client: &crate::support::Client, amount: i64| {
        let transfer = json!({"amount": amount, "currency": "CNY", "reference": "17"});
        client.post(&format!("/v1/admin/places/{place}/transfers"), transfer).await.id()
    };
    let transfer = record(&app.admin, 5000).await;
    let path = format!("/admin/statements/{place}");
    let first = settled_page(&app, &app.admin, &path).await;
    let month = first.split_once("?month=").unwrap().1[..7].to_owned();
    let old_month = format!("{path}?month={month}");
    app.admin.delete(&format!("/v1/places/{place}")).await.expect(204);
    app.advance_clock_and_settle(MONTH_SECS).await;
    let [finance] = site_staff(&app, ["finance"]).await;
    let withdraw = format!("DELETE /v1/admin/transfers/{transfer}");
    assert!(settled_page(&app, &finance, &old_month).await.contains(&withdraw));

    finance.delete(&format!("/v1/admin/transfers/{transfer}")).await.expect(204);
    let corrected = record(&finance, 500).await;

    let old = settled_page(&app, &finance, &old_month).await;
    assert!(old.contains("Old Teahouse") && !old.contains("DELETE /v1/admin/transfers/"), "{old}");
    assert_eq!(figure(&old, "Outstanding at the end of the month"), "-¥50");
    assert!(old.contains("Outstanding today: <b>-¥5</b>"), "{old}");
    let present = settled_page(&app, &finance, &path).await;
    assert!(!present.contains(&withdraw), "{present}");
    assert_eq!(present.matches(&format!("DELETE /v1/admin/transfers/{corrected}")).count(), 1);
}
