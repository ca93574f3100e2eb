//! Plaza's own parsers, as targets for `scripts/fuzz`. Each takes any bytes, and panics only at a fault.

use std::fs::File;
use std::io::Write;

use plaza_domain::link::{Code, Target};
use plaza_domain::order::RedemptionCode;
use plaza_domain::{CodeId, Crs, Currency, preferences, text, time};
use plaza_eventsourcing::trace;
use plaza_identity::{Phone, Username};
use plaza_projections::passages::chunks;

pub type Fuzzed = fn(&[u8]);

/// By the name of each one's folder in `seeds/`.
pub const TARGETS: [(&str, Fuzzed); 7] = [
    ("places", |data| plaza_importers::fuzzing::places(file(data))),
    ("links", |data| plaza_importers::fuzzing::links(file(data))),
    ("districts", |data| plaza_importers::fuzzing::districts(file(data))),
    ("bills", bill),
    ("typed", typed),
    ("search", search),
    ("model", plaza_assistant::fuzzing::answer),
];

fn file(data: &[u8]) -> File {
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(data).expect("room for it");
    file
}

/// A line's kind gives its direction, so its amount is never negative. Its number must fit into the log.
fn bill(data: &[u8]) {
    for line in plaza_payments::fuzzing::bill(data) {
        assert!(line.money.amount >= 0, "{line:?}");
        assert!(line.transaction.chars().count() <= 64 && !line.transaction.contains('\0'), "{line:?}");
    }
}

/// What is accepted must also be accepted as it was stored, and stay the same.
fn typed(data: &[u8]) {
    plaza_visitors::Agent::of(data);
    let Ok(typed) = str::from_utf8(data) else { return };
    if let Ok(line) = text::line("field", typed, 255) {
        assert_eq!(text::line("field", &line, 255), Ok(line));
    }
    if let Ok(Some(lines)) = text::optional_lines("field", Some(typed), 255) {
        assert_eq!(text::optional_lines("field", Some(&lines), 255), Ok(Some(lines)));
    }
    if let Ok(target) = Target::parse(typed) {
        assert!(target.as_str().bytes().all(|byte| byte.is_ascii_graphic()), "{target:?} is no valid Location");
    }
    if let Ok(alias) = Code::alias(typed) {
        assert_eq!(CodeId::of(typed.trim()), alias.id(), "{typed:?} does not find its own link");
    }
    if let Ok(name) = Username::choose(typed) {
        assert_eq!(Username::parse(name.as_str()), Ok(name));
    }
    if let Ok(code) = RedemptionCode::parse(typed) {
        assert_eq!(RedemptionCode::parse(&code.to_string()), Ok(code));
    }
    if let Ok(at) = time::parse("field", typed) {
        assert_eq!(time::parse("field", &at.to_rfc3339()), Ok(at));
    }
    let region = "CN".parse().expect("a region");
    if let Some(phone) = Phone::read(typed, region) {
        assert_eq!(Phone::read(phone.as_str(), region), Some(phone));
    }
    let _ = (time::parse_day("field", typed), Currency::parse("field", typed), Crs::parse(typed));
    let _ = (Code::of_url(typed), Target::readable(typed), trace::parse(typed), preferences::stated_in(typed));
    let _ = typed.parse::<plaza_assistant::live::Place>();
}

/// The first line is a query, and the rest what it is held against.
fn search(data: &[u8]) {
    let Some((query, text)) = str::from_utf8(data).ok().and_then(|both| both.split_once('\n')) else { return };
    for html in plaza_search::fuzzing::highlights(query, text) {
        assert!(!html.replace("<mark>", "").replace("</mark>", "").contains(['<', '>', '"']), "{html}");
        assert_eq!(html.matches("<mark>").count(), html.matches("</mark>").count(), "{html}");
    }
    let pieces = chunks(text, 40);
    let visible = |text: &str| text.replace(char::is_whitespace, "");
    assert!(pieces.iter().all(|piece| (1..=40).contains(&piece.len())));
    assert_eq!(visible(&pieces.concat()), visible(text));
    plaza_assistant::fuzzing::question(query, text);
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn no_seed_and_no_input_that_once_did_makes_a_parser_panic() {
        for (name, target) in super::TARGETS {
            let seeds = fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            assert!(seeds.map(|seed| target(&fs::read(seed.unwrap().path()).unwrap())).count() > 0, "{name}");
        }
    }
}
