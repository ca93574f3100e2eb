//! A file that meets places which exist already.

use serde_json::{Value, json};

use super::{counts, import, upload};
use crate::support::{TestApp, each};

const NOODLES: &str =
    "id,name,category,lat,lon,phone,opening_hours\n1,老街面馆,restaurant,31.19,121.44,021 5555 0001,9:00-21:00\n";

async fn only_place(app: &TestApp) -> Value {
    app.anyone.with("plaza-position", app.head().await).list("/v1/places", 20).await.remove(0)
}

#[tokio::test]
async fn a_row_that_is_another_place_is_not_written_and_both_are_named() {
    let app = TestApp::start().await;
    upload(&app, "", "编号,店名,纬度,经度\n1,老王川菜馆,31.19,121.44\n").await.expect(200);
    let salon = "编号,店名,纬度,经度\n1,美美美甲,31.228,121.52\n";

    for file in [salon, "编号,店名\n1,美美美甲\n"] {
        let report = upload(&app, "", file).await.expect(200);

        let cause = report["skipped_rows"][0]["cause"].as_str().unwrap();
        assert_eq!(counts(&report), [0, 0, 0, 1]);
        assert!(["老王川菜馆", "美美美甲", "--source"].iter().all(|part| cause.contains(part)), "{cause}");
    }
    assert_eq!(import(&app, salon, &["--source=salons"]).await, [1, 0, 0, 0]);
    assert_eq!(app.count("PlaceUpdated").await, 0);
}

#[tokio::test]
async fn hand_edits_and_fields_that_the_file_lacks_survive_and_a_change_on_both_sides_is_a_conflict() {
    let app = TestApp::start().await;
    upload(&app, "", NOODLES).await.expect(200);
    let id = only_place(&app).await["id"].as_str().unwrap().to_owned();
    let edit = json!({"name": "Corner Kitchen", "phone": "021 5555 0002", "opening_hours": null, "dishes": ["牛肉面"]});
    app.staff_of(&id, "owner").await.patch(&format!("/v1/places/{id}"), edit).await.expect(200);
    let edited = only_place(&app).await;

    for file in [NOODLES, "id,name,phone\n1,老街面馆,\n"] {
        let report = upload(&app, "category=shop", file).await.expect(200);
        assert_eq!((counts(&report), &report["conflicts"]), ([0, 0, 1, 0], &json!(0)));
    }
    assert_eq!(only_place(&app).await, edited);

    let changed = NOODLES.replace("0001", "0003").replace("restaurant", "noodles");
    for query in ["dry_run=true", ""] {
        let report = upload(&app, query, changed.as_str()).await.expect(200);
        assert_eq!(
            json!([report["updated_places"][0]["fields"], report["conflicting_places"][0]["fields"]]),
            json!([
                [{"field": "category", "from": "restaurant", "to": "noodles"}],
                [{"field": "phone", "from": "021 5555 0002", "to": "021 5555 0003"}],
            ])
        );
        assert_eq!(each(report["updated_places"].as_array().unwrap(), "place_id"), json!([id]));
    }
    assert_eq!(only_place(&app).await["phone"], "021 5555 0002");

    std::fs::write(app.path("city"), &changed).unwrap();
    let said = String::from_utf8(app.cli(&["import", "places", "city", "--overwrite-conflicts"]).await.stdout).unwrap();
    assert!(said.contains(r#"Corner Kitchen: phone from "021 5555 0002" to "021 5555 0003""#), "{said}");
    let report = upload(&app, "", changed.replace("0003", "0004")).await.expect(200);
    assert_eq!((counts(&report), &report["conflicts"]), ([0, 1, 0, 0], &json!(0)), "the field follows the file again");
    assert_eq!(only_place(&app).await["name"], "Corner Kitchen");
}
