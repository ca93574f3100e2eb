//! Fair sales: draws, waiting lists, and who may take part.

mod draws;
mod waiting_lists;

use serde_json::{Value, json};

use crate::roles::put;
use crate::support::{Client, TestApp};

/// Returns the status of each user's entry, or `null` for a user who has no entry.
async fn statuses<'a>(users: impl IntoIterator<Item = &'a Client>, sale: &str) -> Value {
    let mut statuses = Vec::new();
    for user in users {
        let answer = user.get_entry(sale).await;
        statuses.push(if answer.status == 404 { Value::Null } else { answer.expect(200)["status"].take() });
    }
    statuses.into()
}

#[tokio::test]
async fn a_sale_that_needs_a_phone_or_an_older_account_refuses_purchases_and_entries_alike() {
    let app = TestApp::start().await;
    let user = app.user().await;
    let draw = json!({"closes_at": app.in_secs(10 * 86_400)});
    let with_phone = app.voucher(json!({"phone_required": true})).await;
    let draw_with_phone = app.voucher(json!({"phone_required": true, "stock": 1, "draw": draw})).await;
    let with_age = app.voucher(json!({"min_account_age_days": 2})).await;
    let draw_with_age = app.voucher(json!({"min_account_age_days": 2, "stock": 1, "draw": draw})).await;
    let outcomes = async |user: &Client| {
        let answers = [
            user.try_buy(&with_phone).await,
            user.enter(&draw_with_phone).await,
            user.try_buy(&with_age).await,
            user.enter(&draw_with_age).await,
        ];
        answers.map(|answer| answer.outcome())
    };
    let no_phone = "403 phone_required";
    let too_new = "409 account_too_new";

    assert_eq!(outcomes(&user).await, [no_phone, no_phone, too_new, too_new]);
    let eligible_at = user.try_buy(&with_age).await.body["eligible_at"].take();
    let wait = eligible_at.as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap() - app.clock.now();
    assert_eq!(wait.num_hours(), 47);

    let phone = json!({"phone": "13900139000", "code": app.code_for("13900139000").await});
    put(&user, "/v1/me/phone", phone).await.expect(200);
    app.advance_clock_and_settle(wait.num_seconds() - 600).await;
    assert_eq!(outcomes(&user).await, ["201", "200", too_new, too_new]);
    app.advance_clock_and_settle(601).await;
    assert_eq!(outcomes(&user).await, ["201", "200", "201", "200"]);

    // An account's id has the real time, so the newcomer is already two days old by the site's clock.
    let newcomer = app.user().await;
    for sale in [&with_age, &draw_with_age] {
        app.admin.patch(&format!("/v1/vouchers/{sale}"), json!({"min_account_age_days": 3})).await.expect(200);
    }
    assert_eq!(outcomes(&newcomer).await, [no_phone, no_phone, too_new, too_new]);
    let path = format!("/v1/vouchers/{with_age}");
    assert_eq!(app.admin.patch(&path, json!({"min_account_age_days": 3651})).await.outcome(), "422 invalid");
    app.admin.patch(&path, json!({"min_account_age_days": 0})).await.expect(200);
    app.admin.patch(&format!("/v1/vouchers/{with_phone}"), json!({"phone_required": false})).await.expect(200);
    assert_eq!(outcomes(&newcomer).await, ["201", no_phone, "201", too_new]);
    assert_eq!(app.anyone.read(&path).await["min_account_age_days"], Value::Null);
}
