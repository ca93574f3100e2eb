//! Using a voucher.

use futures_util::future::{join, join_all};
use plaza::settings::Role;
use serde_json::json;

use crate::support::{TestApp, state, tally};

#[tokio::test]
async fn of_two_scanners_or_a_scanner_and_a_refund_exactly_one_wins() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({})).await;
    let other = app.another_node(&[Role::Commands]).await;
    let here = &app.admin;
    let there = app.admin.via(&other.public_url);
    let buyer = app.user().await;

    for round in 0..12 {
        let (_, code) = buyer.buy_and_pay(&sale).await;
        let scans = join_all([here, &there, here, &there].map(|scanner| scanner.redeem(&code))).await;
        assert_eq!(tally(&scans), "201: 1, 409 already_redeemed: 3");
        assert!(scans.iter().all(
            |scan| scan.body["redeemed_at"].is_string() && scan.body["redeemed_at"] == scans[0].body["redeemed_at"]
        ));

        let (order, code) = buyer.buy_and_pay(&sale).await;
        let scan = async {
            // Head starts of different lengths let each side win some.
            tokio::time::sleep(std::time::Duration::from_millis(round)).await;
            there.redeem(&code).await
        };
        let refund = async {
            tokio::time::sleep(std::time::Duration::from_millis(11 - round)).await;
            here.refund(&order, json!({})).await
        };
        let (scan, refund) = join(scan, refund).await;
        let expected = if scan.status == 201 {
            ("201", "409 already_redeemed", ("redeemed", 0))
        } else {
            ("409 refunded", "201", ("refunded", 500))
        };
        assert_eq!((&*scan.outcome(), &*refund.outcome(), state(&app.settled_order(&order).await)), expected);
    }
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_refusal_says_why_and_a_mistake_is_undone_with_a_trace() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let elsewhere = app.place().await;
    let buyer = app.user().await;
    let staff = app.staff_of(&place, "staff").await;
    let stranger = app.staff_of(&elsewhere, "owner").await;
    let sale =
        app.voucher(json!({"place_id": place, "valid_from": app.in_secs(600), "valid_until": app.in_secs(1200)})).await;
    let path = format!("/v1/vouchers/{sale}");
    let (order, code) = buyer.buy_and_pay(&sale).await;
    let terms = app.anyone.read(&path).await;
    let refusal = async |field: &str| {
        let answer = staff.redeem(&code).await;
        (answer.outcome(), answer.body[field].clone())
    };

    assert_eq!(refusal("valid_from").await, ("409 not_yet_valid".into(), terms["valid_from"].clone()));
    app.advance_clock_and_settle(1200).await;
    assert_eq!(refusal("valid_until").await, ("409 out_of_date".into(), terms["valid_until"].clone()));
    assert_eq!(buyer.try_buy(&sale).await.outcome(), "409 ended");
    app.admin.patch(&path, json!({"valid_until": null, "paused": true})).await.expect(200);
    assert_eq!(buyer.try_buy(&sale).await.outcome(), "409 paused");
    let shown = app.settled_order(&order).await;
    assert_eq!([&shown["valid_from"], &shown["valid_until"]], [&terms["valid_from"], &json!(null)]);

    let at_another_counter = app.admin.post("/v1/redemptions", json!({"code": code, "place_id": elsewhere})).await;
    assert_eq!(
        tally(&[stranger.redeem(&code).await, buyer.redeem(&code).await, at_another_counter]),
        "403 wrong_place: 3"
    );
    assert_eq!([staff.redeem("0000-0000-0000").await.status, staff.redeem(&code[1..]).await.status], [404, 422]);
    staff.refund(&order, json!({"amount": 120})).await.expect(201);
    app.settle().await;
    let redeemed = staff.redeem(&code.to_lowercase().replace('-', " ").replace('0', "o")).await.expect(201);
    assert_eq!(json!([redeemed["order_id"], redeemed["title"], redeemed["amount"]]), json!([order, "Two teas", 380]));

    for _ in 0..2 {
        app.admin.delete(&format!("/v1/redemptions/{order}")).await.expect(204);
    }
    assert_eq!(state(&buyer.order(&order).await), ("paid", 120));
    let again = staff.redeem(&code).await.expect(201);
    let shown = staff.order(&order).await;
    let trace = shown["redemptions"].as_array().unwrap().iter().map(|it| json!([it["redeemed_by"], it["undone_by"]]));
    assert_eq!(Vec::from_iter(trace), [json!([staff.id, app.admin.id]), json!([staff.id, null])]);
    assert_eq!((state(&shown), &shown["redeemed_at"]), (("redeemed", 120), &again["redeemed_at"]));
}

#[tokio::test]
async fn the_qr_image_reads_as_the_code_and_is_only_for_the_buyer() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let buyer = app.user().await;
    let sale = app.voucher(json!({"place_id": place})).await;
    let (order, code) = buyer.buy_and_pay(&sale).await;
    let path = format!("/v1/orders/{order}/qr");

    assert_eq!(buyer.scan(&path).await, code);
    assert!(buyer.read(&format!("{path}?format=svg")).await.as_str().unwrap().contains("<svg"));
    assert_eq!(app.staff_of(&place, "owner").await.get(&path).await.status, 404);
    assert_eq!(buyer.get(&format!("/v1/orders/{}/qr", buyer.buy(&sale).await)).await.status, 404);
}

#[tokio::test]
async fn a_picture_of_a_code_is_read_and_redeems_nothing() {
    let app = TestApp::start().await;
    let mut too_wide = std::io::Cursor::new(Vec::new());
    let (order, code) = app.admin.buy_and_pay(&app.flash_sale(1).await).await;
    let link = app.admin.post("/v1/links", json!({"url": "https://example.com"})).await.id();
    let picture =
        async |path: String| app.admin.request("GET", &path, Vec::new()).await.unwrap().bytes().await.unwrap().to_vec();
    let path = format!("/v1/places/{}/scans", app.place().await);
    let scan = async |picture: Vec<u8>| app.admin.send("POST", &path, picture).await;
    image::GrayImage::new(1281, 1).write_to(&mut too_wide, image::ImageFormat::Png).unwrap();

    assert_eq!(scan(picture(format!("/v1/orders/{order}/qr")).await).await.expect(200), json!({ "code": code }));
    assert_eq!(scan(picture(format!("/v1/links/{link}/qr")).await).await.expect(200), json!({"code": null}));
    for wrong in [too_wide.into_inner(), b"text".to_vec(), Vec::new()] {
        assert_eq!(scan(wrong).await.outcome(), "422 invalid");
    }
    assert_eq!(app.admin.order(&order).await["status"], "paid");
}

#[tokio::test]
async fn repeating_an_undo_never_undoes_a_later_use() {
    let app = TestApp::start().await;
    let (order, code) = app.user().await.buy_and_pay(&app.voucher(json!({})).await).await;
    let undo = async |id: &str| app.admin.delete(&format!("/v1/redemptions/{id}")).await.outcome();
    let mut undone = Vec::<String>::new();

    for _ in 0..3 {
        let id = app.admin.redeem(&code).await.id();
        for earlier in &undone {
            assert_eq!(undo(earlier).await, "409 redeemed_again");
        }
        assert_eq!(app.admin.order(&order).await["status"], "redeemed");
        assert_eq!([undo(&id).await, undo(&id).await], ["204", "204"]);
        undone.push(id);
    }

    let listed = app.admin.order(&order).await["redemptions"].take();
    assert_eq!((&undone[0], crate::support::each(listed.as_array().unwrap(), "id")), (&order, json!(undone)));
    app.cli_json(&["verify"]).await;
}
