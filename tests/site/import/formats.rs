//! However a file is saved, it gives the same places, or a message that says why not.

use std::io::Write;

use serde_json::{Value, json};

use super::{counts, upload};
use crate::support::TestApp;

const HEADER: [&str; 9] = ["id", "name", "category", "lat", "lon", "phone", "price", "rating", "dishes"];
const CHINESE: [&str; 9] = ["编号", "店名", "分类", "纬度", "经度", "电话", "人均（元）", "评分", "推荐菜"];
const ROWS: [[&str; 9]; 2] = [
    ["1", "老街面馆", "面馆", "31.2301", "121.4737", "02112345678", "23.5", "4.5", "牛肉面、小笼包"],
    ["2", "Café \"Müller\", Sons", "bakery", "31.24", "121.48", "", "", "", ""],
];

fn table(header: [&str; 9], separator: &str, cell: fn(&str) -> String) -> String {
    let quoted = |text: String| {
        if text.contains('"') || text.contains(separator.trim_matches(' ')) {
            format!("\"{}\"", text.replace('"', "\"\""))
        } else {
            text
        }
    };
    [header].iter().chain(&ROWS).map(|row| row.map(|text| quoted(cell(text))).join(separator) + "\n").collect()
}

fn objects() -> Vec<Value> {
    let value = |field: &str, text: &str| match text.parse::<f64>() {
        Ok(number) if field != "phone" => json!(number),
        _ if field == "dishes" => json!(text.split('、').collect::<Vec<_>>()),
        _ => json!(Some(text).filter(|text| !text.is_empty())),
    };
    ROWS.iter().map(|row| HEADER.iter().zip(row).map(|(field, text)| (*field, value(field, text))).collect()).collect()
}

fn xlsx(sheets: &[(&str, Vec<Vec<&str>>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let mut add = |name: &str, text: String| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    };
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut listed = String::new();
    let mut related = String::new();
    for (number, (name, rows)) in sheets.iter().enumerate() {
        let cell = |text: &&str| match text.parse::<f64>() {
            Ok(_) if !text.starts_with('0') => format!("<c><v>{text}</v></c>"),
            _ => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
        };
        let rows: String =
            rows.iter().map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>())).collect();
        add(
            &format!("xl/worksheets/sheet{number}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
        listed += &format!(r#"<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>"#);
        related +=
            &format!(r#"<Relationship Id="r{number}" Type="{kind}/worksheet" Target="worksheets/sheet{number}.xml"/>"#);
    }
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{related}</Relationships>"));
    add(
        "_rels/.rels",
        format!(
            r#"<Relationships><Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
        ),
    );
    zip.finish().unwrap().into_inner()
}

#[tokio::test]
async fn every_usual_way_of_saving_a_file_gives_the_same_places() {
    let app = TestApp::start().await;
    let plain = table(HEADER, ",", str::to_owned);
    let chinese = table(CHINESE, "\t", str::to_owned);
    assert_eq!(counts(&upload(&app, "", plain.clone()).await.expect(200)), [2, 0, 0, 0]);
    let first = app.anyone.list("/v1/places?category=面馆", 20).await.remove(0);
    let fields = ["lat", "phone", "average_price", "currency", "rating", "dishes"].map(|field| &first[field]);
    assert_eq!(json!(fields), json!([31.2301, "02112345678", 2350, "CNY", 4.5, ["牛肉面", "小笼包"]]));

    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
    let features = objects().into_iter().map(|mut properties| {
        let [id, lon, lat] = ["id", "lon", "lat"].map(|field| properties.as_object_mut().unwrap().remove(field));
        json!({"type": "Feature", "id": id, "properties": properties, "geometry": {"type": "Point", "coordinates": [lon, lat]}})
    });
    let features = json!({"type": "FeatureCollection", "features": features.collect::<Vec<_>>()});
    let lines: String = objects().iter().map(|object| format!("{object}\r\n\r\n")).collect();
    let texts = [
        table(HEADER, ";", |cell| cell.replace('.', ",")),
        table(HEADER, ",", |cell| cell.replace('.', ",")),
        table(CHINESE, "，", str::to_owned),
        table(HEADER, "|", |cell| if cell.is_empty() { "N/A".into() } else { format!(" {cell} ") }),
        table(
            [" ID", "Shop Name", "TYPE", "Latitude (°)", "lng", "Tel.", "Avg_Price", "Stars", "Dishes"],
            ", ",
            str::to_owned,
        ),
        format!("\u{feff}sep=,\r\nName\r\nShops, as of May,,\r\n,,,\r\n{}\r\n,,\r\n", plain.replace('\n', ",,\r\n")),
        plain.replace('\n', "\r").replace("02112345678", "=\"02112345678\""),
        plain.replace("\"\"", "\\\"").trim_end().to_owned(),
        plain
            .replace("lat,lon", "location")
            .replace("31.2301,121.4737", "\"121.4737,31.2301\"")
            .replace("31.24,121.48", "31.24 121.48"),
        features.to_string(),
        format!("\u{feff}{features:#}"),
        features["features"].as_array().unwrap().iter().map(|feature| format!("\u{1e}{feature}\n")).collect(),
        lines.replace("null", "NaN"),
        json!(objects()).to_string(),
        json!({"records": 2, "items": null, "data": {"pois": objects()}}).to_string(),
        objects().iter().map(|object| format!("{}\n", json!({ "pois": [object] }))).collect(),
    ];
    let rows = |header: [&'static str; 9], rows: &[[&'static str; 9]]| {
        [header].iter().chain(rows).map(|row| row.to_vec()).collect::<Vec<_>>()
    };
    let others = [
        utf16(&format!("\u{feff}{chinese}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{lines}"), u16::to_be_bytes),
        encoding_rs::GB18030.encode(&chinese).0.into_owned(),
        encoding_rs::GB18030.encode(&features.to_string()).0.into_owned(),
        xlsx(&[("Sheet1", [vec![vec!["上海店铺"], vec![]], rows(CHINESE, &ROWS)].concat())]),
        xlsx(&[
            ("About", vec![vec!["Made in May"], vec!["By hand"]]),
            ("East", rows(HEADER, &ROWS[..1])),
            ("West", rows(HEADER, &ROWS[1..])),
        ]),
    ];

    for file in texts.map(String::into_bytes).into_iter().chain(others) {
        let answer = upload(&app, "dry_run", file.clone()).await;
        assert!(
            answer.status == 200 && counts(&answer.body) == [0, 0, 2, 0],
            "{}\n{}",
            String::from_utf8_lossy(&file),
            answer.body
        );
    }
}

#[tokio::test]
async fn a_guessed_encoding_is_named_together_with_a_name_as_it_was_read() {
    let app = TestApp::start().await;
    use encoding_rs::{GBK, WINDOWS_1252};
    for (name, encoding) in [
        ("面馆", GBK),
        ("臺灣牛肉麵", GBK),
        ("全家", GBK),
        ("Café Müller", WINDOWS_1252),
        ("Café £5 Joe’s", WINDOWS_1252),
    ] {
        let file = format!("id,name\n1,Plain\n2,{name}\n");
        let preview = upload(&app, "dry_run=true", encoding.encode(&file).0).await.expect(200);
        assert_eq!(preview["created_places"][1]["name"], name);
        let note = format!("It is read as {}, which gives text such as \"{name}\"; ", encoding.name());
        assert!(preview["notes"][0].as_str().unwrap().starts_with(&note), "{preview}");
    }
    // A few accents that all stand before letters are valid GBK too, so the note must show what was made of them.
    let preview = upload(&app, "dry_run", WINDOWS_1252.encode("name,address\nBar,Königstraße 2\n").0).await.expect(200);
    assert!(preview["notes"][0].as_str().unwrap().contains("igstra"), "{preview}");
}

#[tokio::test]
async fn an_encoding_that_cannot_be_guessed_is_read_when_it_is_named() {
    let app = TestApp::start().await;
    let file = "id,name\n1,Café Zoë\n";
    let unmarked = Vec::from_iter(file.encode_utf16().flat_map(u16::to_le_bytes));

    for (encoding, bytes) in [("macintosh", &*encoding_rs::MACINTOSH.encode(file).0), ("utf-16le", &unmarked)] {
        let preview = upload(&app, &format!("dry_run&encoding={encoding}"), bytes.to_vec()).await.expect(200);
        assert_eq!(preview["created_places"][0]["name"], "Café Zoë");
    }
    let refusal = upload(&app, "dry_run", unmarked).await.expect(400);
    assert!(refusal["detail"].as_str().unwrap().contains("give the option encoding"), "{refusal}");
}

#[tokio::test]
async fn overpass_outlines_get_their_centre_and_tags_give_the_category() {
    let app = TestApp::start().await;
    let node = |id, lat, lon| json!({"type": "node", "id": id, "lat": lat, "lon": lon});
    let answer = json!({"version": 0.6, "elements": [
        {"type": "relation", "id": 1, "members": [{"type": "way", "ref": 2}], "tags": {"name": "A", "leisure": "park", "type": "multipolygon"}},
        {"type": "way", "id": 1, "nodes": [1, 2], "tags": {"name": "B", "leisure": "pitch", "sport": "tennis"}},
        {"type": "way", "id": 3, "center": {"lat": 5, "lon": 6}, "tags": {"name": "C", "shop": "yes"}},
        {"type": "way", "id": 4, "geometry": [{"lat": 1, "lon": 1}, null, {"lat": 2, "lon": 4}], "tags": {"name": "D", "amenity": "cafe;bar"}},
        {"type": "node", "id": 4, "lat": 7, "lon": 8, "tags": {"name": "E", "addr:street": "Mill Lane", "addr:housenumber": "8"}},
        {"type": "node", "id": 5, "lat": 7, "lon": 8, "tags": {"shop": "vacant"}},
        node(1, 10, 20), node(2, 12, 22), node(3, 16, 30), {"type": "way", "id": 2, "nodes": [2, 3]},
    ]});

    let report = upload(&app, "", answer.to_string()).await.expect(200);

    assert_eq!((counts(&report), &report["skipped_rows"][0]["item"]), ([5, 0, 0, 1], &json!(6)));
    let mut places = app.anyone.list("/v1/places", 20).await;
    places.sort_by_key(|place| place["name"].to_string());
    let found = Value::from_iter(places.iter().map(|it| json!([it["category"], it["lat"], it["lon"]])));
    assert_eq!(
        found,
        json!([
            ["park", 14.0, 26.0],
            ["pitch", 11.0, 21.0],
            ["shop", 5.0, 6.0],
            ["cafe", 1.5, 2.5],
            ["other", 7.0, 8.0]
        ])
    );
    assert_eq!(places[4]["address"], "8 Mill Lane");
    assert_eq!(app.anyone.read("/v1/search?q=tennis").await["items"][0]["name"], "B");
}

#[tokio::test]
async fn a_file_that_cannot_be_read_to_its_end_is_explained_and_writes_nothing() {
    let app = TestApp::start().await;
    let list = json!(objects()).to_string();
    let csv = table(CHINESE, ",", str::to_owned);
    let book = xlsx(&[("Sheet1", vec![HEADER.to_vec(), ROWS[0].to_vec()])]);

    for (file, cause) in [
        (&list.as_bytes()[..list.len() - 20], "cut short"),
        (&book[..book.len() / 2], "cut short"),
        (&[csv.as_bytes(), b"3,\xFF\n"].concat(), "line 4 is not valid UTF-8"),
        (b"name,lat,lon\nA,1,2\n\"B,1,2\nC,1,2\n", "quote on line 3"),
        (b"name,lat,lon,x1\nA,1,2,\nB,1,\"2,\nC,1,2,\nD,1,2,\nE,1,2,\"\n", "quote on line 3"),
        (br#"{"elements": [], "remark": "runtime error: timed out"}"#, "not whole"),
        (b" \n", "it is empty"),
        (b"<?xml?><osm/>", "XML"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\0\x08\x06", "neither text"),
        (format!("[{}", "[".repeat(5000)).as_bytes(), "recursion"),
    ] {
        let answer = upload(&app, "", file).await;
        assert!(
            answer.status == 400 && answer.body["detail"].as_str().unwrap().contains(cause),
            "{cause}: {}",
            answer.body
        );
    }

    assert_eq!(app.count("PlaceCreated").await, 0);
    let report = upload(&app, "", "{\"name\": \"A\"}\n{\"name\": \n{\"name\": \"B\"}\n").await.expect(200);
    assert_eq!((counts(&report), &report["skipped_rows"][0]["line"]), ([2, 0, 0, 1], &json!(2)));
}

#[tokio::test]
async fn what_looks_like_something_else_is_read_as_what_it_is() {
    let app = TestApp::start().await;
    let cases = [
        ("", "名称,纬度,经度,a,b,c,d\nA,30.25,120.15,Y,Y,restaurant,shop\n", json!({"name": "A", "lat": 30.25})),
        ("", "name,lng,lat,wgs84_lon,wgs84_lat\nB,120.16,30.24,120.15,30.25\n", json!({"lat": 30.25, "lon": 120.15})),
        (
            "",
            "名称,坐标,,地址\n,经度,纬度,\nK,120.15,30.25,老街\n",
            json!({"name": "K", "lat": 30.25, "address": "老街"}),
        ),
        ("", "name,price,rating\nL,$$,8.7\n", json!({"name": "L", "average_price": null, "rating": null})),
        ("", "name,amenity,lat,lon\nTotal,fuel,48.85,2.35\n", json!({"name": "Total"})),
        ("", "name,address,phone\nC,\"Flat 2\n8 Mill Lane, Leith, City\nEH6\",1\n", json!({"phone": "1"})),
        ("", r#"[{"name": "D", "location": "87.61,43.82"}]"#, json!({"lat": 43.82})),
        ("", r#"[{"name": "E", "coordinates": [-3.19, 55.95]}]"#, json!({"lat": 55.95})),
        ("", "name,人均(港元)\nF,120\n", json!({"currency": "HKD"})),
        ("currency=TWD", "name,price\nG,120元\n", json!({"currency": "TWD"})),
        (
            "",
            r#"{"type": "node", "id": 1, "tags": {"name": "H", "stars": "7", "location": "roof"}}"#,
            json!({"rating": null, "address": null}),
        ),
    ];
    for (query, file, fields) in cases {
        assert_eq!(counts(&upload(&app, query, file).await.expect(200)), [1, 0, 0, 0], "{file}");
        let place = app.anyone.list("/v1/places", 20).await.pop().unwrap();
        assert!(fields.as_object().unwrap().iter().all(|(field, value)| place[field] == *value), "{file}: {place}");
    }

    let in_gcj02 = "name,gcj02_lat,gcj02_lng\nI,33.0115324,114.022306\n";
    let exported = |number: u32| {
        format!(r#"{{"type": "Feature", "id": "{number}", "properties": {{"source_id": "A7", "name": "J"}}}}"#)
    };
    for (first, query, again) in [(in_gcj02, "map=lat=gcj02_lat", in_gcj02), (&exported(0), "", &exported(1))] {
        upload(&app, "", first).await.expect(200);
        assert_eq!(counts(&upload(&app, query, again).await.expect(200)), [0, 0, 1, 0], "{again}");
    }
}
