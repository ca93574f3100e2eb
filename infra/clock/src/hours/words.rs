//! Opening hours in a reader's language. Only codes and days are translated, and any other text stays as it is.

use super::everyday::{self, DAYS, MONTHS};

/// In the order of [`DAYS`].
const ENGLISH_DAYS: [&str; 8] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "holidays"];
const CHINESE_DAYS: [&str; 8] = ["周一", "周二", "周三", "周四", "周五", "周六", "周日", "节假日"];
const CHINESE_WORDS: [(&str, &str); 8] = [
    ("off", "休息"),
    ("closed", "休息"),
    ("open", "营业"),
    ("SH", "学校假期"),
    ("sunrise", "日出"),
    ("sunset", "日落"),
    ("dawn", "黎明"),
    ("dusk", "黄昏"),
];

fn has_chinese(text: &str) -> bool {
    text.contains(|c| ('\u{4e00}'..='\u{9fff}').contains(&c))
}

/// Replaces each word that `translate` knows. A hyphen after such a word becomes `dash`.
fn replaced(text: &str, dash: &str, translate: impl Fn(&str) -> Option<String>) -> String {
    let is_other = |c: char| !c.is_ascii_alphabetic();
    let pieces = text.split_inclusive(is_other).map(|piece| {
        let (word, rest) = piece.split_at(piece.find(is_other).unwrap_or(piece.len()));
        translate(word).map_or_else(|| piece.to_owned(), |word| word + if rest == "-" { dash } else { rest })
    });
    pieces.collect()
}

fn day(word: &str, names: [&str; 8]) -> Option<String> {
    Some(names[DAYS.iter().position(|day| *day == word)?].to_owned())
}

pub fn in_english(written: &str) -> String {
    let text = Some(written).filter(|text| has_chinese(text)).and_then(everyday::to_osm);
    let text = text.as_deref().unwrap_or(written).replace("24/7", "Always open").replace("Mo-Su", "Daily");
    replaced(&text, "–", |word| day(word, ENGLISH_DAYS).or_else(|| (word == "off").then(|| "closed".to_owned())))
}

pub fn in_chinese(written: &str) -> String {
    let is_own = |text: &&str| has_chinese(text) || text.parse::<opening_hours::OpeningHours>().is_ok();
    let text =
        Some(written).filter(|text| super::guarded(|| Some(!is_own(text))) == Some(true)).and_then(everyday::to_osm);
    let text = text.as_deref().unwrap_or(written).replace("24/7", "24小时营业").replace("Mo-Su", "每天");
    replaced(&text, "至", |word| {
        let month = || Some(format!("{}月", MONTHS.iter().position(|month| *month == word)? + 1));
        let other = || Some(CHINESE_WORDS.iter().find(|(code, _)| *code == word)?.1.to_owned());
        day(word, CHINESE_DAYS).or_else(month).or_else(other)
    })
}
