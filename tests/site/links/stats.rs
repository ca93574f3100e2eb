//! What the statistics say.

use plaza::settings::Role;
use serde_json::{Value, json};

use super::BROWSER;
use crate::support::{TestApp, each, eventually};

const WECHAT: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148 MicroMessenger/8.0";

/// A database in MaxMind's format, which has every IPv4 address from 128.0.0.0 on in one city.
fn geoip() -> Vec<u8> {
    let text = |text: &str| [&[0x40 + text.len() as u8], text.as_bytes()].concat();
    let map = |pairs: &[(&str, Vec<u8>)]| -> Vec<u8> {
        [0xe0 + pairs.len() as u8]
            .into_iter()
            .chain(pairs.iter().flat_map(|(key, value)| [text(key), value.clone()].concat()))
            .collect()
    };
    let named = |name| map(&[("names", map(&[("en", text(name))]))]);
    let short = |number: u8| vec![0xa1, number];
    let record = map(&[
        ("city", named("Changchun")),
        ("country", map(&[("iso_code", text("CN"))])),
        ("subdivisions", [vec![1, 4], named("Jilin")].concat()),
    ]);
    let metadata = map(&[
        ("binary_format_major_version", short(2)),
        ("binary_format_minor_version", short(0)),
        ("build_epoch", vec![1, 2, 1]),
        ("database_type", text("City")),
        ("description", map(&[])),
        ("ip_version", short(4)),
        ("languages", vec![0, 4]),
        ("node_count", vec![0xc1, 1]),
        ("record_size", short(24)),
    ]);
    [&[0, 0, 1, 0, 0, 17][..], &[0; 16], &record, b"\xab\xcd\xefMaxMind.com", &metadata].concat()
}

fn pairs(shares: &Value) -> String {
    Vec::from_iter(
        shares.as_array().unwrap().iter().map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["clicks"])),
    )
    .join("; ")
}

#[tokio::test]
async fn people_are_counted_apart_from_bots_by_where_they_came_from_and_no_address_is_stored() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, geoip()).unwrap();
    let app =
        TestApp::with(&Role::ALL, &["--trusted-proxies=127.0.0.1", "--geoip-file", file.path().to_str().unwrap()])
            .await;
    let link = app.admin.shorten("a", json!({})).await;
    let from = |address, agent| app.anyone.with("x-forwarded-for", address).with("user-agent", agent);
    let ann = from("203.0.113.7", WECHAT);
    let bob = from("10.9.8.7", BROWSER);
    for (visitor, method) in [
        (ann.with("referer", "https://WWW.news.example:8443/private?q=secret"), "GET"),
        (ann.with("referer", "https://news.example/"), "GET"),
        (ann.with("referer", "https://-1.example/"), "GET"),
        (bob.clone(), "GET"),
        (bob.clone(), "HEAD"),
        (bob.with("sec-purpose", "prefetch"), "GET"),
        (from("203.0.113.8", "Twitterbot/1.0"), "GET"),
    ] {
        assert_eq!(visitor.send(method, "/s/a", "").await.status, 302);
    }

    let stats = app.admin.stats_of(&link, 7).await;

    assert_eq!(json!([stats["clicks"], stats["bots"], stats["unique_visitors"]]), json!([4, 3, 2]));
    assert_eq!(
        ["referrers", "devices", "browsers", "systems", "countries", "regions"].map(|list| pairs(&stats[list])),
        [
            "news.example 2; -1.example 1; direct 1",
            "mobile 3; desktop 1",
            "WeChat 3; Firefox 1",
            "iOS 3; Linux 1",
            "CN 3",
            "Changchun, Jilin, CN 3"
        ]
    );
    assert_eq!(app.admin.read(&format!("{link}/stats/export?format=json")).await, stats);
    let csv = app.admin.read(&format!("{link}/stats/export?format=CSV")).await;
    for line in ["total,all,4,3", "referrer,'-1.example,1,", "region,\"Changchun, Jilin, CN\",3,"] {
        assert!(csv.as_str().unwrap().lines().any(|found| found == line), "{csv}");
    }
    let stored = app.rows("TABLE events").await + &app.rows("TABLE click_quarters").await;
    assert!(
        stored.contains("news.example") && ["203.0.113", "secret", "Mozilla"].iter().all(|it| !stored.contains(it))
    );
    app.cli_json(&["replay", "--all"]).await;
    assert_eq!(app.admin.stats_of(&link, 7).await, stats);
    app.admin.delete(&link).await.expect(204);
    eventually("they go with their link", async || app.number("SELECT count(*) FROM click_quarters").await == 0).await;
    assert_eq!(app.cli_json(&["verify"]).await["ok"], true);
}

#[tokio::test]
async fn the_trend_follows_the_days_and_hours_of_the_chosen_zone() {
    let app = TestApp::start().await;
    let link = app.admin.shorten("a", json!({})).await;
    // London has the hour from 01:00 twice on the 26th, and Kathmandu's day starts at 18:15 UTC.
    for (count, at) in
        (1..).zip(["2025-10-25T18:14:00Z", "2025-10-25T18:16:00Z", "2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"])
    {
        app.clock.advance(at.parse::<plaza_domain::time::Time>().unwrap() - app.clock.now());
        app.anyone.click("a").await;
        app.admin.stats_of(&link, count).await;
    }
    let read = async |query: &str| app.admin.read(&format!("{link}/stats?{query}")).await;
    let days = async |zone| {
        each(read(&format!("from=2025-10-24&timezone={zone}")).await["trend"].as_array().unwrap(), "clicks")
    };

    assert_eq!(
        [days("utc").await, days("Asia/Kathmandu").await, days("").await],
        [json!([0, 2, 2]), json!([0, 1, 3]), json!([0, 0, 4])]
    );
    let hours = read("from=2025-10-26&to=2025-10-26&by=hour&timezone=Europe/London").await;
    assert_eq!(
        json!([hours["clicks"], hours["trend"].as_array().unwrap().len(), pairs(&hours["devices"])]),
        json!([2, 25, "desktop 2"])
    );
    for (index, start) in [(1, "2025-10-26T00:00:00Z"), (2, "2025-10-26T01:00:00Z")] {
        assert_eq!(hours["trend"][index], json!({"start": start, "local": "2025-10-26 01:00", "clicks": 1, "bots": 0}));
    }
    for (field, value) in
        [("timezone", "Mars"), ("by", "week"), ("from", "2024-01-01"), ("from", "2030-01-01"), ("to", "1/2/2025")]
    {
        assert_eq!(
            app.admin.get(&format!("{link}/stats?{field}={value}")).await.expect(422)["errors"][0]["field"],
            field
        );
    }
}
