//! What search finds. With `PLAZA_TEST_SEARCH_URL`, these run against that server instead of the embedded index.

mod districts;
mod residents;
mod upkeep;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{TestApp, each};

pub fn server_url() -> Option<String> {
    std::env::var("PLAZA_TEST_SEARCH_URL").ok()
}

fn path(route: &str, text: &str, more: &str) -> String {
    format!("/v1/{route}?q={}{more}", url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>())
}

async fn hits(app: &TestApp, text: &str, more: &str) -> Vec<Value> {
    app.anyone.list(&path("search", text, more), 100).await
}

/// Returns the names of the hits that have all of the text's words.
async fn names(app: &TestApp, text: &str) -> Value {
    each(&hits(app, text, "&all_words").await, "name")
}

async fn city(names: &[&str]) -> TestApp {
    let app = TestApp::start().await;
    app.places(names.iter().zip(1..).map(|(name, id)| json!({"id": id, "name": name, "category": "x"}))).await;
    app
}

#[tokio::test]
async fn any_run_of_a_chinese_names_characters_finds_it() {
    let all = ["朝阳体育馆篮球中心", "外婆家(北京apm店)", "柳沟24号院"];
    let app = city(&all).await;

    for name in all {
        let chars: Vec<char> = name.chars().collect();
        let runs = (1..=chars.len()).flat_map(|length| chars.windows(length)).map(String::from_iter);
        for run in runs.filter(|run| run.contains(char::is_alphanumeric)) {
            assert!(names(&app, &run).await.as_array().unwrap().contains(&json!(name)), "{run}");
        }
    }
    assert_eq!([names(&app, "朝阳篮球").await, names(&app, "篮球 朝阳").await], [json!([all[0]]), json!([all[0]])]);
    assert_eq!([names(&app, "球篮").await, names(&app, "朝阳足球").await], [json!([]), json!([])]);
}

#[tokio::test]
async fn script_width_case_and_accents_do_not_matter_either_way() {
    let app = city(&[
        "朝阳篮球馆",
        "臺灣牛肉麵",
        "Café Müller",
        "ＫＦＣ １２３",
        "Grosse Strasse",
        "Sainsbury's Local",
        "Marks & Spencer",
        "M&S",
    ])
    .await;

    for (typed, name) in [
        ("籃球館", "朝阳篮球馆"),
        ("台湾牛肉面", "臺灣牛肉麵"),
        ("CAFE MULLER", "Café Müller"),
        ("ｃａｆｅ\u{301}", "Café Müller"),
        ("kfc 123", "ＫＦＣ １２３"),
        ("größe straße", "Grosse Strasse"),
        ("marks and spencer", "Marks & Spencer"),
        ("m&s", "M&S"),
        ("sainsburys", "Sainsbury's Local"),
        ("Sainsbury’s", "Sainsbury's Local"),
    ] {
        assert_eq!(names(&app, typed).await, json!([name]), "{typed}");
    }
}

#[tokio::test]
async fn pinyin_finds_characters_and_characters_never_find_their_sound() {
    let app =
        city(&["朝阳体育馆篮球中心", "蓝球烧烤", "重庆银行", "绿茶餐厅", "Lanqiu Club", "海底捞火锅", "中国西安面馆"])
            .await;

    for (typed, name) in [
        ("chaoyang lanqiu", "朝阳体育馆篮球中心"),
        ("tiyuguanlanq", "朝阳体育馆篮球中心"),
        ("Chóng Qìng yinhang", "重庆银行"),
        ("lvcha", "绿茶餐厅"),
        ("lücha", "绿茶餐厅"),
        ("hdl", "海底捞火锅"),
        ("haidilaohuog", "海底捞火锅"),
        ("qingyin", "重庆银行"),
        ("chongqingyinh", "重庆银行"),
        ("lvchac", "绿茶餐厅"),
        ("zhongguoxian", "中国西安面馆"),
        ("海底lao", "海底捞火锅"),
        ("篮球", "朝阳体育馆篮球中心"),
        ("蓝球", "蓝球烧烤"),
    ] {
        assert_eq!(names(&app, typed).await, json!([name]), "{typed}");
    }
    assert_eq!(names(&app, "lanqiu").await, json!(["Lanqiu Club", "蓝球烧烤", "朝阳体育馆篮球中心"]));
    assert_eq!([names(&app, "兰秋").await, names(&app, "海地老").await], [json!([]), json!([])]);
}

#[tokio::test]
async fn english_matches_by_prefix_and_despite_typos() {
    let app = city(&["Edinburgh Bicycle Co-operative", "Tesco Express", "Pizza Hut", "FamilyMart", "Unit 12345"]).await;

    for (typed, name) in [
        ("edin bi", 0),
        ("bicylce", 0),
        ("bycicle edinburgh", 9),
        ("edinbrugh", 0),
        ("edimborgh", 0),
        ("cooperative", 0),
        ("tesko", 1),
        ("tsco", 1),
        ("wxpress", 1),
        ("t", 1),
        ("pizzahut", 2),
        ("family mart", 3),
        ("123", 4),
        ("12346", 9),
    ] {
        let all = ["Edinburgh Bicycle Co-operative", "Tesco Express", "Pizza Hut", "FamilyMart", "Unit 12345"];
        assert_eq!(names(&app, typed).await, json!(Vec::from_iter(all.get(name))), "{typed}");
    }
}

#[tokio::test]
async fn an_exact_name_ranks_first_and_a_typo_last() {
    let app = TestApp::start().await;
    let ranked = [
        json!({"name": "Green"}),
        json!({"name": "绿", "name:en": "Green", "rating": 5}),
        json!({"name": "Green Door", "rating": 4.9}),
        json!({"name": "The Green Room", "rating": 5}),
        json!({"name": "Greenhouse", "rating": 4}),
        json!({"name": "Greenfields", "rating": 3}),
        json!({"name": "Evergreen", "rating": 5}),
        json!({"name": "Pool", "address": "1 Green Lane", "rating": 5}),
        json!({"name": "Greek", "rating": 5}),
    ];
    app.places(ranked.iter().rev().cloned()).await;

    assert_eq!(names(&app, "green").await, each(&ranked, "name"));
    let by_rating = async |text| hits(&app, text, "&sort=rating").await.len();
    assert_eq!([by_rating("green").await, by_rating("greak").await], [ranked.len() - 2, 1]);
}

#[tokio::test]
async fn query_syntax_is_text_and_highlights_are_escaped() {
    let app = city(&["<b>Tom & Jerry's</b>", "Salt AND Pepper", "Salt", "+++", "name:tea"]).await;

    for typed in ["*", "\"", "(", "\\", "salt OR nothing", "/s.*t/ zz", "{\"match_all\":{}}", "\0", "[a TO z]"] {
        assert_eq!(names(&app, typed).await, json!([]), "{typed}");
    }
    for (typed, name) in
        [("salt AND", "Salt AND Pepper"), ("salt -pepper", "Salt AND Pepper"), ("+++", "+++"), ("name:tea", "name:tea")]
    {
        assert_eq!(names(&app, typed).await, json!([name]), "{typed}");
    }
    assert_eq!(
        hits(&app, "jerry", "").await[0]["highlights"],
        json!({"name": "&lt;b&gt;Tom &amp; <mark>Jerry&#39;s</mark>&lt;/b&gt;"})
    );
    assert_eq!(names(&app, &"xian an ".repeat(120)).await, json!([]));
}

#[tokio::test]
async fn highlights_show_what_matched_as_it_was_written() {
    let app = TestApp::start().await;
    app.places([
        json!({"name": "朝陽籃球館", "name:en": "Sunrise Court", "dishes": ["豆汁", "北京烤鸭"], "district": "东城区"}),
    ])
    .await;

    for (typed, highlights) in [
        ("篮球", json!({"name": "朝陽<mark>籃球</mark>館"})),
        ("lanqiug", json!({"name": "朝陽<mark>籃球館</mark>"})),
        ("sunrize", json!({"other_names": "<mark>Sunrise</mark> Court"})),
        ("东城烤鸭", json!({"district": "<mark>东城</mark>区", "dishes": "北京<mark>烤鸭</mark>"})),
        ("", json!({})),
    ] {
        assert_eq!(hits(&app, typed, "").await[0]["highlights"], highlights, "{typed}");
    }
}

#[tokio::test]
async fn filters_facets_sorts_and_pages_agree_with_a_plain_scan() {
    let app = TestApp::start().await;
    let mut random = StdRng::seed_from_u64(2027);
    let mut pick = |values: &[Value]| values[random.random_range(0..values.len())].clone();
    let places = (0..300).map(|id| {
        let lat = pick(&[json!(31.2), json!(31.201), json!(31.21), json!(32), Value::Null]);
        json!({
            "id": id, "name": pick(&[json!("Tea"), json!("Tea House"), json!("Gym")]), "lat": lat, "lon": lat.as_f64().map(|_| 121.5),
            "category": pick(&[json!("Cafe"), json!("café"), json!("sport")]), "district": pick(&[json!("静安区"), json!("徐汇区"), Value::Null]),
            "rating": pick(&[json!(4.29), json!(4.3), json!(5), Value::Null]),
        })
    });
    app.places(places.collect::<Vec<_>>()).await;
    let all = app.anyone.list("/v1/places", 100).await;
    type Scan = fn(&Value) -> bool;
    let scans: [(&str, Scan); 7] = [
        ("", |_| true),
        ("q=tea&type=place&status=open", |it| it["name"] != "Gym"),
        ("q=tea&category=CAFE&district=靜安區", |it| {
            it["name"] != "Gym" && it["category"] != "sport" && it["district"] == "静安区"
        }),
        ("min_rating=4.3&sort=rating", |it| it["rating"].as_f64() >= Some(4.3)),
        ("q=tea&lat=31.2&lon=121.5", |it| it["name"] != "Gym"),
        ("q=tea&lat=31.2&lon=121.5&radius=500&sort=relevance", |it| {
            it["name"] != "Gym" && it["lat"].as_f64().is_some_and(|lat| lat < 31.205)
        }),
        ("type=post", |_| false),
    ];

    for (query, is_wanted) in scans {
        let path = format!("/v1/search?{query}");
        let expected = Vec::from_iter(all.iter().filter(|it| is_wanted(it)));
        let first = app.anyone.read(&path).await;
        let listed = app.anyone.list(&path, 7).await;
        let [mut ids, mut expected_ids] = [listed.iter().collect(), expected.clone()]
            .map(|all: Vec<&Value>| all.iter().map(|it| it["id"].to_string()).collect::<Vec<_>>());
        [&mut ids, &mut expected_ids].into_iter().for_each(|ids| ids.sort());
        assert!(ids == expected_ids && first["total"] == ids.len(), "{query}");
        let count = |field: &str, values: &[&str]| {
            expected.iter().filter(|it| values.iter().any(|value| it[field] == *value)).count()
        };
        for (field, values) in
            [("category", &["Cafe", "café"][..]), ("category", &["sport"]), ("district", &["徐汇区"])]
        {
            let facet = first["facets"][field].as_array().unwrap().iter().find(|it| it["value"] == values[0]);
            assert_eq!(facet.map_or(json!(0), |it| it["count"].clone()), count(field, values), "{query}: {values:?}");
        }
        let distance = |it: &Value| it["distance"].as_f64().unwrap_or(f64::MAX);
        assert!(match query {
            _ if query.contains("sort=rating") => listed.iter().rev().map(|it| it["rating"].as_f64()).is_sorted(),
            _ if query.contains("sort=relevance") =>
                listed.iter().map(|it| (it["name"] != "Tea", distance(it))).is_sorted(),
            _ => listed.iter().map(distance).is_sorted(),
        });
    }
}

#[tokio::test]
async fn suggestions_give_each_name_once_from_the_first_letter_on() {
    let app = TestApp::start().await;
    let chain = (0..30).map(|id| json!({"id": id, "name": "Lawson", "lat": 31.0 + f64::from(id) / 100.0, "lon": 121}));
    let others =
        [json!({"name": "Law Books"}), json!({"name": "篮球馆"}), json!({"name": "Pool", "address": "Lawn Road"})];
    app.places(chain.chain(others)).await;
    let suggested = async |text, more| {
        app.anyone.read(&path("search/suggestions", text, more)).await["items"].as_array().unwrap().clone()
    };

    assert_eq!(each(&suggested("l", "").await, "name"), json!(["Lawson", "Law Books", "篮球馆"]));
    assert_eq!(each(&suggested("law", "").await, "name"), json!(["Law Books", "Lawson"]));
    assert_eq!(each(&suggested("篮", "").await, "name"), json!(["篮球馆"]));
    assert_eq!(each(&suggested("laws", "&lat=31.1&lon=121").await, "lat"), json!([31.1]));
}
