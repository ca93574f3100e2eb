//! A place's district comes from imported boundaries, or from its address.

use serde_json::{Value, json};

use super::names;
use crate::support::{TestApp, each};

const IMPORT: &str = "/v1/admin/imports/districts";

fn square(name: &str, west: f64, side: f64) -> Value {
    let ring = [[west, 30.0], [west + side, 30.0], [west + side, 30.0 + side], [west, 30.0 + side], [west, 30.0]];
    json!({"type": "Feature", "properties": {"NAME": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}})
}

fn file(features: impl IntoIterator<Item = Value>) -> String {
    json!({"type": "FeatureCollection", "features": Value::from_iter(features)}).to_string()
}

async fn districts(app: &TestApp) -> Value {
    let mut places = app.anyone.list("/v1/places", 100).await;
    places.sort_by_key(|place| {
        ["飞羽", "Given", "Addressed", "Outside", "New"].iter().position(|name| place["name"] == *name)
    });
    each(&places, "district")
}

#[tokio::test]
async fn places_follow_the_boundaries_and_a_given_district_stays() {
    let app = TestApp::start().await;
    let rows = [
        json!({"id": 1, "name": "飞羽", "sport": "badminton", "lat": 30.5, "lon": 120.5}),
        json!({"id": 2, "name": "Given", "lat": 30.5, "lon": 120.5, "district": "老城"}),
        json!({"id": 3, "name": "Addressed", "address": "青溪市溪西区河东路1号"}),
        json!({"id": 4, "name": "Outside", "lat": 10, "lon": 10}),
    ];
    app.places(rows.clone()).await;
    let boundaries = file([square("青溪市", 120.0, 2.0), square("溪北区", 120.0, 1.0), square("溪南区", 121.0, 1.0)]);
    let import = async |query: &str, file: &str| {
        app.admin.send("POST", &format!("{IMPORT}{query}"), file.to_owned()).await.expect(200)
    };

    assert_eq!(import("?dry_run", &boundaries).await["created"], 3);
    assert_eq!(districts(&app).await, json!([null, "老城", "溪西区", null]));
    assert_eq!(import("", &boundaries).await["moved_places"], 1);
    assert_eq!(districts(&app).await, json!(["溪北区", "老城", "溪西区", null]));
    assert_eq!(names(&app, "溪北 羽毛球").await, json!(["飞羽"]));

    // Neither file changes anything the second time.
    let head = app.number("SELECT log_head()").await;
    assert_eq!(import("", &boundaries).await["unchanged"], 3);
    app.places(rows).await;
    assert_eq!(app.number("SELECT log_head()").await, head);

    let new =
        app.admin.post("/v1/places", json!({"name": "New", "category": "x", "lat": 30.5, "lon": 120.5})).await.id();
    let new = format!("/v1/places/{new}");
    app.admin.patch(&new, json!({"lat": 30.5, "lon": 121.5})).await.expect(200);
    assert_eq!(app.anyone.read(&new).await["district"], "溪南区");
    app.admin.delete(&new).await;
    for name in ["溪南区", "溪北区"] {
        app.admin.delete(&format!("/v1/admin/districts/{name}")).await.expect(204);
    }
    app.admin.post(&format!("{new}/reopen"), json!({})).await.expect(200);
    assert_eq!(districts(&app).await, json!(["青溪市", "老城", "溪西区", null, "青溪市"]));
    assert_eq!(each(&app.admin.list("/v1/admin/districts", 1).await, "name"), json!(["青溪市"]));

    std::fs::write(app.path("districts.geojson"), square("溪北区", 120.0, 1.0).to_string()).unwrap();
    assert_eq!(app.cli_json(&["import", "districts", "districts.geojson"]).await["moved_places"], 1);
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn a_bad_file_of_districts_names_its_fault_and_writes_nothing() {
    let app = TestApp::start().await;
    let good = square("溪北区", 120.0, 1.0);
    let nameless = json!({"properties": {"code": 7}, "geometry": good["geometry"]});

    for (file, cause) in [
        (
            file([good.clone(), nameless]),
            "feature 2: it has no name; the option name chooses among its properties: code",
        ),
        (file([good, square("Metres", 500_000.0, 1.0)]), "feature 2: its coordinates are not degrees"),
        (file([json!({"geometry": {"type": "Point", "coordinates": [1, 2]}})]), "it has no Polygon"),
        (file((0..501).map(|number| square(&number.to_string(), 1.0, 1.0))), "it has over 500 districts"),
        ("name,lat".to_owned(), "it is not GeoJSON"),
        (" ".repeat((64 << 20) + 1), "it is over 64 MiB"),
    ] {
        let answer = app.admin.send("POST", IMPORT, file).await.expect(400);
        assert!(answer["detail"].as_str().unwrap().contains(cause), "{answer}");
    }
    assert_eq!(app.admin.list("/v1/admin/districts", 9).await.len(), 0);
}
