//! Places, and importing them.

use serde_json::{Value, json};

use crate::support::TestApp;

fn city() -> Value {
    let point = json!({"type": "Point", "coordinates": [-3.2029994, 55.9377371]});
    json!({"type": "FeatureCollection", "features": [
        {"type": "Feature", "id": "node/1", "geometry": point, "properties": {"tags": {
            "name": "Café Müller", "shop": "bakery", "addr:housenumber": "8", "addr:street": "Mill Lane"}}},
        {"type": "Feature", "id": "node/2", "geometry": point, "properties": {"tags": {"shop": "vacant"}}},
        {"type": "Feature", "geometry": null, "properties": {"name": "老街面馆", "category": "面馆"}},
        {"type": "Feature", "id": "node/1", "geometry": point, "properties": {"name": "The same id again"}},
        {"type": "Feature", "id": 5, "geometry": point, "properties": {"name": "Café Müller", "amenity": "cafe"}},
    ]})
}

fn counts(created: u32, updated: u32, unchanged: u32) -> Value {
    json!({"created": created, "updated": updated, "unchanged": unchanged, "skipped": 2})
}

async fn import(app: &TestApp, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Result<Value, String> {
    let path = app.dir.path().join("city.geojson");
    std::fs::write(&path, bytes).unwrap();
    let output = app.cli(&[&["import", "places", path.to_str().unwrap(), "--json"], flags].concat()).await;
    match output.status.success() {
        true => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

#[tokio::test]
async fn places_are_made_read_and_listed_by_category() {
    let app = TestApp::start().await;
    let mut ids = Vec::new();
    for (name, category) in [("<b>Pool</b>", "Sport"), ("Bakery", "food"), ("Gym", "sport"), ("Court", "sport")] {
        ids.push(
            app.admin
                .post("/v1/places", json!({"name": name, "category": category, "lat": 31.2, "lon": 121.5}))
                .await
                .id(),
        );
    }

    let place = app.anyone.read(&format!("/v1/places/{}", ids[0])).await;
    let sport = app.anyone.list("/v1/places?category=SPORT", 2).await;

    assert_eq!(
        json!([place["name"], place["category"], place["lat"], place["lon"]]),
        json!(["<b>Pool</b>", "Sport", 31.2, 121.5])
    );
    assert_eq!(
        sport.iter().map(|place| place["id"].as_str().unwrap()).collect::<Vec<_>>(),
        [&ids[0], &ids[2], &ids[3]]
    );
    assert_eq!(app.anyone.read("/v1/places?limit=4").await["next"], Value::Null);
}

#[tokio::test]
async fn a_second_import_changes_nothing_and_a_changed_row_updates_its_place() {
    let app = TestApp::start().await;
    assert_eq!(import(&app, city().to_string(), &[]).await, Ok(counts(3, 0, 0)));
    app.settle().await;
    let (head, before) = (app.head().await, app.anyone.list("/v1/places?category=bakery", 20).await);
    assert_eq!(json!([before[0]["address"], before[0]["lat"]]), json!(["8 Mill Lane", 55.9377371]));

    assert_eq!(import(&app, city().to_string(), &[]).await, Ok(counts(0, 0, 3)));
    assert_eq!(app.head().await, head);

    assert_eq!(import(&app, city().to_string().replace("Mill Lane", "Mill Road"), &[]).await, Ok(counts(0, 1, 2)));
    app.settle().await;
    let after = app.anyone.list("/v1/places?category=bakery", 20).await;
    assert_eq!(json!([after[0]["id"], after[0]["address"]]), json!([before[0]["id"], "8 Mill Road"]));
    assert_eq!(import(&app, city().to_string(), &["--source", "another"]).await, Ok(counts(3, 0, 0)));
}

#[tokio::test]
async fn every_usual_way_of_saving_a_file_gives_the_same_places() {
    let app = TestApp::start().await;
    let text = serde_json::to_string_pretty(&city()).unwrap().replace('\n', "\r\n");
    let with_mark = format!("\u{feff}{text}");
    import(&app, &text, &[]).await.unwrap();

    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
    for (bytes, flags) in [
        (with_mark.clone().into_bytes(), &[][..]),
        (utf16(&with_mark, u16::to_le_bytes), &[]),
        (utf16(&with_mark, u16::to_be_bytes), &[]),
        (utf16(&text, u16::to_le_bytes), &[]),
        (encoding_rs::GB18030.encode(&text).0.into_owned(), &["--encoding", "GB18030"]),
        (city()["features"].to_string().into_bytes(), &[]),
    ] {
        assert_eq!(import(&app, bytes, flags).await, Ok(counts(0, 0, 3)));
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_read_to_its_end_is_explained_and_writes_nothing() {
    let app = TestApp::start().await;
    let text = city().to_string();

    for (bytes, cause) in [
        (&text.as_bytes()[..text.len() - 40], "cut short"),
        (&encoding_rs::GB18030.encode(&text).0, "--encoding"),
        (b"", "it is empty"),
        (b"name,lat,lon\nPool,1,2\n", "it is not GeoJSON"),
        (br#"{"elements": []}"#, "no \"features\""),
    ] {
        let error = import(&app, bytes, &[]).await.unwrap_err();
        assert!(error.contains("city.geojson") && error.contains(cause), "{error}");
    }

    assert_eq!(app.count("PlaceCreated").await, 0);
}
