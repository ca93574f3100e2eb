//! Queries as residents type them.

use serde_json::{Value, json};

use super::{hits, names, path};
use crate::support::{TestApp, each};

async fn town() -> TestApp {
    let app = TestApp::start().await;
    let places = [
        json!({"name": "邻家", "brand:en": "NextDoor", "category": "convenience", "opening_hours": "24/7"}),
        json!({"name": "邻家(河东店)", "category": "supermarket", "address": "溪北区河东路1号"}),
        json!({"name": "阿芳", "category": "convenience", "opening_hours": "周一至周日 全天"}),
        json!({"name": "铁馆", "category": "fitness_centre", "address": "便利店楼上"}),
        json!({"name": "飞羽", "category": "pitch", "sport": "badminton", "district": "溪南区"}),
        json!({"name": "红炉", "category": "餐馆", "dishes": ["麻辣火锅", "烤脑花", "鲜花饼"]}),
        json!({"name": "巴蜀人家", "category": "餐馆"}),
        json!({"name": "肯德基(桥头店)", "category": "餐馆"}),
        json!({"name": "Bluebird", "category": "books", "address": "12 Wexford St"}),
        json!({"name": "5-Ten", "category": "gift", "address": "3 Mill Road"}),
        json!({"name": "قَهْوَة النور", "category": "cafe"}),
    ];
    app.places(places).await;
    app
}

#[tokio::test]
async fn a_query_finds_what_a_resident_means() {
    let app = town().await;

    for (typed, expected) in [
        ("便利店", "邻家 阿芳"),
        ("corner shops", "邻家 阿芳"),
        ("哪里有健身房", "铁馆"),
        ("邻家便利店", "邻家 邻家(河东店)"),
        ("火锅店", "红炉"),
        ("florist", ""),
        ("hotpot", "红炉"),
        ("烤脑花店", "红炉"),
        ("好吃的川菜", "巴蜀人家"),
        ("溪南 羽毛球", "飞羽"),
        ("溪南区打羽毛球的地方", "飞羽"),
        ("badminton court", "飞羽"),
        ("kfc", "肯德基(桥头店)"),
        ("nextdoor", "邻家 邻家(河东店)"),
        ("溪北 nextdoor", "邻家(河东店)"),
        ("24小时", "邻家 阿芳"),
        ("邻家 24小时营业", "邻家"),
        ("wexford street", "Bluebird"),
        ("mill rd", "5-Ten"),
        ("510", "5-Ten"),
        ("five 10", "5-Ten"),
        ("قهوة", "النور قَهْوَة"),
        ("cafe pool gym hotel bakery florist museum park bank school", ""),
    ] {
        let found = names(&app, typed).await;
        let mut found = Vec::from_iter(found.as_array().unwrap().iter().flat_map(|it| it.as_str().unwrap().split(' ')));
        found.sort_unstable();
        assert_eq!(found.join(" "), expected, "{typed}");
    }
    let categories = app.anyone.list("/v1/categories", 100).await;
    assert_eq!([&categories[0]["english"], &categories[1]["chinese"]], ["Restaurant", "便利店"]);
}

#[tokio::test]
async fn the_least_telling_words_are_dropped_only_if_nothing_is_found_and_the_answer_names_them() {
    let app = town().await;

    for (typed, found, ignored) in [
        ("红炉 火锅", json!(["红炉"]), json!([])),
        ("红炉 Xyzzy", json!(["红炉"]), json!(["Xyzzy"])),
        ("巴蜀人家能带狗", json!(["巴蜀人家"]), json!(["带狗"])),
        ("溪北 羽毛球", json!(["飞羽"]), json!(["溪北"])),
        ("xyzzy street", json!([]), json!([])),
        ("xyzzy plugh", json!([]), json!([])),
    ] {
        let answer = app.anyone.read(&path("search", typed, "")).await;
        assert_eq!(
            [&each(answer["items"].as_array().unwrap(), "name"), &answer["ignored_words"]],
            [&found, &ignored],
            "{typed}"
        );
    }
    assert_eq!(app.anyone.list(&path("search", "便利店 xyzzy", ""), 1).await.len(), 2);
    assert_eq!(names(&app, "红炉 xyzzy").await, json!([]));
}

#[tokio::test]
async fn what_is_nearby_comes_nearest_first_and_without_a_point_the_answer_asks_for_one() {
    let app = TestApp::start().await;
    let shop =
        |name: &str, category: &str, lat: f64| json!({"name": name, "category": category, "lat": lat, "lon": 120});
    app.places([
        shop("远方超市", "supermarket", 30.2),
        shop("Barber", "hairdresser", 30.0),
        shop("街口", "supermarket", 30.1),
    ])
    .await;

    assert_eq!(each(&hits(&app, "附近的超市", "&lat=30&lon=120").await, "name"), json!(["街口", "远方超市"]));
    let answer = app.anyone.read(&path("search", "supermarkets near me", "")).await;
    assert_eq!([&answer["total"], &answer["needs_location"]], [&json!(2), &json!(true)]);
}

#[tokio::test]
async fn open_now_follows_the_sites_clock_and_an_edit() {
    let app = TestApp::start().await;
    let hour = |ahead: i64| (app.clock.now() + chrono::TimeDelta::hours(8 + ahead)).format("%H:00").to_string();
    let open = |name: &str, from: i64| json!({"name": name, "opening_hours": format!("每天 {}至{}", hour(from), hour(from + 3))});
    app.places([open("Now", -1), open("Later", 3), json!({"name": "Vague", "opening_hours": "看心情"})]).await;
    let open_now = async |query: &str| each(&app.anyone.list(&format!("/v1/search?{query}"), 9).await, "name");

    let mut places = app.anyone.list("/v1/places", 9).await;
    places.sort_by_key(|place| place["name"].to_string());
    assert_eq!(each(&places, "open_now"), json!([false, true, null]));
    assert_eq!([open_now("open_now=true").await, open_now("q=营业中").await], [json!(["Now"]), json!(["Now"])]);
    app.advance_clock_and_settle(4 * 3600).await;
    assert_eq!(open_now("open_now=true").await, json!(["Later"]));
    app.admin
        .patch(&format!("/v1/places/{}", places[2]["id"].as_str().unwrap()), json!({"opening_hours": "24/7"}))
        .await
        .expect(200);
    assert_eq!(open_now("open_now=true&q=vague").await, json!(["Vague"]));
}

#[tokio::test]
async fn a_voucher_is_found_while_it_is_offered_and_follows_its_place() {
    let app = TestApp::start().await;
    let place = app.place().await;
    let ends_at = app.clock.now() + chrono::TimeDelta::hours(1);
    let voucher = app.voucher(json!({"place_id": place, "title": "双人下午茶", "ends_at": ends_at})).await;
    let found = async |typed: &str| each(&hits(&app, typed, "&type=voucher&all_words").await, "place_name");
    let (place, voucher) = (format!("/v1/places/{place}"), format!("/v1/vouchers/{voucher}"));

    assert_eq!(each(&hits(&app, "下午茶", "").await, "type"), json!(["voucher"]));
    app.admin.patch(&place, json!({"name": "新街茶室"})).await.expect(200);
    assert_eq!([found("新街").await, found("老街").await], [json!(["新街茶室"]), json!([])]);
    for (paused, expected) in [(true, json!([])), (false, json!(["新街茶室"]))] {
        app.admin.patch(&voucher, json!({ "paused": paused })).await.expect(200);
        assert_eq!(found("双人").await, expected);
    }
    app.admin.delete(&place).await;
    assert_eq!(found("双人").await, json!([]));
    app.admin.post(&format!("{place}/reopen"), json!({})).await.expect(200);
    assert_eq!(found("双人").await, json!(["新街茶室"]));
    app.advance_clock_and_settle(3600).await;
    assert_eq!(found("双人").await, json!([]));
    app.cli_json(&["verify"]).await;
}

#[tokio::test]
async fn an_operators_synonyms_work_at_once_and_can_be_removed() {
    let app = town().await;
    let add = async |words: Value| app.admin.post("/v1/admin/synonyms", json!({ "words": words })).await;

    let group = add(json!(["士多", "Corner Shop"])).await.id();
    add(json!(["青鸟", "bluebird"])).await.id();

    assert_eq!(add(json!(["Corner Shop", " 士多 "])).await.id(), group);
    assert_eq!(add(json!(["士多", "士多"])).await.outcome(), "422 invalid");
    assert_eq!(hits(&app, "附近的士多", "").await.len(), 2);
    assert_eq!(names(&app, "青鸟").await, json!(["Bluebird"]));
    app.admin.delete(&format!("/v1/admin/synonyms/{group}")).await.expect(204);
    assert_eq!(names(&app, "士多").await, json!([]));
    assert_eq!(each(&app.admin.list("/v1/admin/synonyms", 1).await, "words"), json!([["青鸟", "bluebird"]]));
}
