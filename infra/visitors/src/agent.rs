//! What a `User-Agent` says: whether a person's browser sent it, and which.
//!
//! One pass finds every word of the tables below. In each table, the first row with a word that was found decides.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

type Table = &'static [(&'static str, &'static str)];

const LOOKED_AT_BYTES: usize = 512;
const OTHER: &str = "other";
const PERSON: &str = "person";

/// A name, and its words with `|` between them. What has none of these is a program, such as curl.
const SENDERS: Table = &[
    // Phones whose names end like a robot's.
    (PERSON, "cubot|abbot"),
    ("bot", "bot|crawl|spider|slurp|scrap|fetch|preview|archiv|index|scan|monitor|check|validat|feed|rss|proxy"),
    ("bot", "http:|https:|www.|@|.com|headless|phantomjs|lighthouse|pingdom|ptst/|uptime|python|java/|powershell"),
    ("bot", "externalhit|facebookcatalog|embedly|vkshare|google-|-google|googleother|google favicon|chatgpt|-user"),
    (PERSON, "mozilla/|opera|ucweb|browser|midp|blackberry|lynx/|links (|w3m/|netfront|docomo/|kddi-|softbank/"),
];
/// Apps and makers come first, as they also name the browser that they are built on.
const BROWSERS: Table = &[
    ("WeChat", "micromessenger"),
    ("Alipay", "alipayclient"),
    ("Weibo", "weibo"),
    ("Douyin", "aweme"),
    ("TikTok", "musical_ly|bytedancewebview"),
    ("DingTalk", "dingtalk"),
    ("Instagram", "instagram"),
    ("Facebook", "fban/|fbav/|fb_iab"),
    ("LINE", " line/"),
    ("QQ", "qqbrowser| qq/"),
    ("Quark", "quark"),
    ("UC Browser", "ucbrowser|ucweb|uc browser"),
    ("Baidu", "baiduboxapp|baidubrowser|bidubrowser"),
    ("Huawei Browser", "huaweibrowser"),
    ("Xiaomi Browser", "miuibrowser"),
    ("vivo Browser", "vivobrowser"),
    ("OPPO Browser", "heytapbrowser|oppobrowser"),
    ("Samsung Internet", "samsungbrowser"),
    ("Yandex", "yabrowser"),
    ("Vivaldi", "vivaldi"),
    ("DuckDuckGo", "duckduckgo|ddg/"),
    ("Brave", "brave"),
    ("Edge", "edge/|edg/|edga/|edgios/"),
    ("Opera", "opera|opr/|opios/|opt/|opx/"),
    ("Internet Explorer", "msie |trident/"),
    ("Firefox", "firefox/|fxios/"),
    ("Chrome", "chrome/|crios/|crmo/|chromium/"),
    ("Android Browser", "android"),
    ("Safari", "safari|iphone|ipad|ipod"),
];
const SYSTEMS: Table = &[
    ("HarmonyOS", "harmony"),
    ("Windows", "windows"),
    ("Android", "android"),
    ("iOS", "iphone|ipad|ipod"),
    ("macOS", "macintosh|mac os x"),
    ("ChromeOS", "cros "),
    ("Linux", "linux|x11"),
];
const DEVICES: Table = &[
    (OTHER, "smart-tv|smarttv|hbbtv|playstation|xbox|nintendo|crkey"),
    ("tablet", "ipad|tablet;|kindle|silk/|playbook"),
    ("mobile", "mobi|phone|ipod|midp|opera mini|blackberry"),
    ("tablet", "android"),
    ("desktop", "windows|macintosh|x11|cros |linux|(pc;"),
];
const TABLES: [Table; 4] = [SENDERS, BROWSERS, SYSTEMS, DEVICES];

/// With each word's table and row.
type Words = (AhoCorasick, Vec<(usize, usize)>);

static WORDS: LazyLock<Option<Words>> = LazyLock::new(|| {
    let rows = (0..TABLES.len()).flat_map(|table| (0..TABLES[table].len()).map(move |row| (table, row)));
    let (words, places): (Vec<_>, _) =
        rows.flat_map(|(table, row)| TABLES[table][row].1.split('|').map(move |word| (word, (table, row)))).unzip();
    let finder = AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(words);
    Some((finder.ok()?, places))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Agent {
    pub browser: &'static str,
    pub system: &'static str,
    /// `desktop`, `mobile`, `tablet` or `other`.
    pub device: &'static str,
}

impl Agent {
    /// `None` for a crawler, a link preview or any other program.
    pub fn of(header: &[u8]) -> Option<Self> {
        let (finder, places) = WORDS.as_ref()?;
        let mut first = [usize::MAX; 4];
        for found in finder.find_overlapping_iter(&header[..header.len().min(LOOKED_AT_BYTES)]) {
            let (table, row) = places[found.pattern().as_usize()];
            first[table] = first[table].min(row);
        }
        let [sender, browser, system, device] =
            std::array::from_fn(|table| TABLES[table].get(first[table]).map_or(OTHER, |row| row.0));
        (sender == PERSON).then_some(Self { browser, system, device })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn people_are_told_from_programs_and_apps_from_their_engines() {
        let webkit = |platform, rest| format!("Mozilla/5.0 ({platform}) AppleWebKit/537.36 (KHTML, like Gecko) {rest}");
        for (header, expected) in [
            (webkit("Windows NT 10.0", "Chrome/140.0 Safari/537.36 Edg/140.0"), "Edge Windows desktop"),
            (
                webkit("iPhone; CPU iPhone OS 18_0 like Mac OS X", "Mobile/15E148 MicroMessenger/8.0"),
                "WeChat iOS mobile",
            ),
            (webkit("iPad; CPU OS 17_0 like Mac OS X", "Version/17.0 Mobile/15E148 Safari/604.1"), "Safari iOS tablet"),
            (webkit("Linux; Android 14; CUBOT X70", "Chrome/140.0 Mobile Safari/537.36"), "Chrome Android mobile"),
            (webkit("Linux; Android 14; K", "Chrome/140.0 Safari/537.36"), "Chrome Android tablet"),
            (webkit("X11; Linux", "HeadlessChrome/140.0 Safari/537.36"), ""),
            (webkit("Linux; Android 6", "Chrome/140.0 Mobile Safari/537.36 (compatible; Googlebot/2.1)"), ""),
        ] {
            let agent = Agent::of(header.as_bytes()).map(|it| [it.browser, it.system, it.device].join(" "));
            assert_eq!(agent.unwrap_or_default(), expected, "{header}");
        }
        for header in ["", "curl/8.5.0", "WhatsApp/2.23", "facebookexternalhit/1.1", "Slackbot-LinkExpanding 1.0"] {
            assert_eq!(Agent::of(header.as_bytes()), None, "{header}");
        }
    }
}
