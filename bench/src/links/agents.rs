//! How well people are told from bots, and their devices and browsers named, on the test data of woothee and uap-core.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use plaza_visitors::Agent;

/// uap-core's families, by Plaza's name for them. All of these are people's browsers.
const FAMILIES: [(&str, &str); 13] = [
    ("Chrome", "Chrome|Chrome Mobile|Chrome Mobile iOS|Chrome Mobile WebView|Chromium"),
    ("Safari", "Safari|Mobile Safari|Mobile Safari UI/WKWebView"),
    ("Firefox", "Firefox|Firefox Mobile|Firefox iOS"),
    ("Edge", "Edge|Edge Mobile"),
    ("Opera", "Opera|Opera Mini|Opera Mobile|Opera Touch"),
    ("Internet Explorer", "IE|IE Mobile"),
    ("Android Browser", "Android"),
    ("Samsung Internet", "Samsung Internet"),
    ("UC Browser", "UC Browser"),
    ("QQ", "QQ Browser|QQ Browser Mobile|QQ Browser Mini"),
    ("WeChat", "WeChat Browser"),
    ("Yandex", "Yandex Browser"),
    ("Vivaldi", "Vivaldi"),
];

/// Each value of the first key, with that of the second after it.
fn pairs(file: &Path, keys: [&str; 2]) -> Result<Vec<(String, String)>> {
    let text = std::fs::read_to_string(file).with_context(|| file.display().to_string())?;
    let mut pairs = Vec::new();
    let mut first = None;
    for (key, value) in text.lines().filter_map(|line| line.trim_start_matches([' ', '-']).split_once(':')) {
        let value = value.trim().trim_matches(['\'', '"']).to_owned();
        if key == keys[0] {
            first = Some(value);
        } else if key == keys[1] {
            pairs.extend(first.take().map(|first| (first, value)));
        }
    }
    Ok(pairs)
}

pub fn run(folder: &Path) -> Result<()> {
    let mut rows = BTreeMap::<&str, [u32; 2]>::new();
    let mut check = |row, header: &str, is_right: bool| {
        let [right, all] = rows.entry(row).or_default();
        *right += u32::from(is_right);
        *all += 1;
        if !is_right {
            eprintln!("  {row}: {header}");
        }
    };
    for file in folder.join("woothee").read_dir()? {
        for (header, category) in pairs(&file?.path(), ["target", "category"])? {
            let device = Agent::of(header.as_bytes()).map(|agent| agent.device);
            match category.as_str() {
                "crawler" => check("woothee: crawlers that are bots", &header, device.is_none()),
                category => {
                    check("woothee: browsers that are people", &header, device.is_some());
                    let expected: &[&str] = if category == "pc" { &["desktop"] } else { &["mobile", "tablet"] };
                    check(
                        "woothee: browsers with the right device",
                        &header,
                        device.is_some_and(|it| expected.contains(&it)),
                    );
                }
            }
        }
    }
    for (header, family) in pairs(&folder.join("uap-test_ua.yaml"), ["user_agent_string", "family"])? {
        let browser = Agent::of(header.as_bytes()).map(|agent| agent.browser);
        if let Some((name, _)) = FAMILIES.iter().find(|(_, families)| families.split('|').any(|it| it == family)) {
            check("uap-core: common browsers that are people", &header, browser.is_some());
            check("uap-core: common browsers with the right name", &header, browser == Some(name));
        } else if ["bot", "crawl", "spider"].iter().any(|word| family.to_lowercase().contains(word)) {
            check("uap-core: robots by name that are bots", &header, browser.is_none());
        }
    }
    println!("\n| User agents | Right | Of |\n|---|--:|--:|");
    rows.iter().for_each(|(row, [right, all])| println!("| {row} | {right} | {all} |"));
    Ok(())
}
