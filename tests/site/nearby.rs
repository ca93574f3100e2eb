//! Places by distance.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{TestApp, each};

/// Both poles, the edge of Redis's map, the date line, and a crowded city.
const CENTRES: [(f64, f64); 5] = [(89.99, 0.0), (-90.0, 0.0), (85.05, 20.0), (-16.8, 180.0), (31.2, 121.5)];

/// By the chord, which is not how Plaza works it out.
fn metres(from: (f64, f64), place: &Value) -> f64 {
    let vector = |(lat, lon): (f64, f64)| {
        let (north, out) = lat.to_radians().sin_cos();
        let (east, along) = lon.to_radians().sin_cos();
        [out * along, out * east, north]
    };
    let to = vector((place["lat"].as_f64().unwrap(), place["lon"].as_f64().unwrap()));
    let chord = vector(from).iter().zip(to).map(|(from, to)| (from - to).powi(2)).sum::<f64>().sqrt();
    2.0 * 6_371_008.8 * (chord / 2.0).asin()
}

#[tokio::test]
async fn pages_are_nearest_first_without_repeats_or_holes_everywhere_and_also_without_redis() {
    let app = TestApp::start().await;
    let mut random = StdRng::seed_from_u64(2027);
    let places = (0..1500).map(|id| {
        let (lat, lon) = CENTRES[id % 5];
        let spread = [0.0, 0.001, 0.2][id % 3];
        let [lat, lon] = [(lat, spread), (lon, if lat.abs() > 89.0 { 180.0 } else { spread })].map(|(at, spread)| at + spread * random.random_range(-1.0..1.0));
        let lon = if lon > 180.0 { lon - 360.0 } else { lon };
        json!({"id": id, "name": "Same name", "category": (["Gym", "pool"][id % 2]), "lat": f64::clamp(lat, -90.0, 90.0), "lon": lon})
    });
    app.places(places.chain([json!({"name": "Nowhere", "category": "gym"})])).await;
    let all = app.anyone.list("/v1/places", 100).await;
    app.cli_json(&["verify"]).await;

    for has_redis in [true, false] {
        app.stack.redis.set_running(has_redis);
        for (from, (radius, category)) in
            CENTRES.into_iter().zip([(15e3, ""), (9e3, "gym"), (3e7, "pool"), (12e3, ""), (90.0, "")])
        {
            let listed = app
                .anyone
                .list(&format!("/v1/places?lat={}&lon={}&radius={radius}&category={category}", from.0, from.1), 37)
                .await;

            let is_wanted = |place: &&Value| place["category"].as_str().unwrap().to_lowercase().contains(category);
            let near =
                all.iter().filter(is_wanted).filter(|place| place["lat"].is_number() && metres(from, place) <= radius);
            let mut ids = listed.iter().map(|place| place["id"].as_str()).collect::<Vec<_>>();
            let mut expected = near.map(|place| place["id"].as_str()).collect::<Vec<_>>();
            [&mut ids, &mut expected].into_iter().for_each(|ids| ids.sort());
            assert!(ids == expected && ids.len() > 100, "from {from:?}: {} of {}", ids.len(), expected.len());
            assert!(listed.iter().map(|place| place["distance"].as_f64().unwrap()).is_sorted());
            assert!(listed.iter().all(|place| (place["distance"].as_f64().unwrap() - metres(from, place)).abs() < 0.5));
        }
        let from_postgres = app.metric(r#"plaza_cache_reads_total{cache="nearby",layer="redis",result="miss"}"#);
        assert_eq!(from_postgres > 5.0, !has_redis);
    }
}

#[tokio::test]
async fn a_place_that_moves_or_changes_its_category_is_found_only_where_it_is_now() {
    let app = TestApp::start().await;
    let id = app.admin.post("/v1/places", json!({"name": "Van", "category": "food", "lat": 10, "lon": 10})).await.id();
    let near = async |query: &str| each(&app.anyone.list(&format!("/v1/places?radius=1000&{query}"), 20).await, "id");

    app.admin.patch(&format!("/v1/places/{id}"), json!({"lat": 20, "lon": 20, "category": "drink"})).await.expect(200);

    assert_eq!([near("lat=10&lon=10").await, near("lat=20&lon=20&category=food").await], [json!([]), json!([])]);
    assert_eq!([near("lat=20&lon=20").await, near("lat=20&lon=20&category=drink").await], [json!([id]), json!([id])]);
    app.redis::<()>(&["FLUSHALL"]).await;
    assert_eq!(near("lat=20&lon=20").await, json!([id]));
}

#[tokio::test]
async fn a_point_is_taken_and_given_in_any_system_and_stored_in_wgs84() {
    let app = TestApp::start().await;
    let systems = [
        ("wgs84", (33.0133556, 114.0164322)),
        ("GCJ-02", (33.0115324, 114.022306)),
        ("bd09", (33.0176697, 114.0287781)),
    ];
    for (crs, (lat, lon)) in systems {
        app.admin
            .post("/v1/places", json!({"name": "Square", "category": "park", "lat": lat, "lon": lon, "crs": crs}))
            .await
            .id();
    }

    for (crs, at @ (lat, lon)) in systems {
        let around = format!("lat={lat}&lon={lon}&radius=1&crs={crs}");
        let mut found = [
            app.anyone.list(&format!("/v1/places?{around}"), 20).await,
            app.anyone.list(&format!("/v1/search?{around}"), 20).await,
        ]
        .concat();
        found.push(app.anyone.read(&format!("/v1/places/{}?crs={crs}", found[0]["id"].as_str().unwrap())).await);
        assert!(found.len() == 7 && found.iter().all(|place| metres(at, place) < 1.0), "{crs}: {found:?}");
    }
}

#[tokio::test]
async fn verify_finds_one_wrong_member_of_a_large_set() {
    let app = TestApp::start().await;
    app.places((0..2500).map(|id| json!({"id": id, "name": "Stall", "lat": f64::from(id) / 1e3, "lon": 1}))).await;
    app.settle().await;
    let [all, shops] =
        ["*:all", "*:category:shop"].map(async |pattern| app.redis::<Vec<String>>(&["KEYS", pattern]).await.remove(0));
    app.redis::<()>(&["ZREMRANGEBYRANK", &all.await, "2000", "2000"]).await;
    app.redis::<()>(&["GEOADD", &shops.await, "1", "1", "stray"]).await;

    let said = String::from_utf8(app.cli(&["verify"]).await.stdout).unwrap();

    assert!(
        said.contains("the key all has nothing instead of") && said.contains("instead of nothing at stray"),
        "{said}"
    );
    app.cli_json(&["verify", "--repair"]).await;
}
