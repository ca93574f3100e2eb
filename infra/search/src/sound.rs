//! Pinyin without tones.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use pinyin::{ToPinyin, ToPinyinMulti};

use super::text::Token;

/// Characters with several readings whose other readings are common in names. For all other characters only the usual
/// reading is used, because more would give too many hits.
const POLYPHONES: &str = "行长重乐厦都藏朝会地调传曾单仇解区朴查便薄参差车称弹翟度番佛给还和合降校角觉卡壳茄了露落率绿模曲厂什省盛石识属宿提系纤血吓着扎爪粘蚌堡泊柏伯卜大伽圈秘莞尉浒六色似汤蕃乾幺";
const MAX_READINGS: usize = 3;
const MAX_SPELLINGS: usize = 3;

static SYLLABLES: LazyLock<BTreeSet<&'static str>> = LazyLock::new(|| {
    let usual = ('\u{4e00}'..='\u{9fa5}').filter_map(|c| Some(c.to_pinyin()?.plain()));
    let others = POLYPHONES.chars().filter_map(|c| c.to_pinyin_multi()).flatten().map(|reading| reading.plain());
    usual.chain(others).flat_map(typed).filter(|syllable| syllable.contains(['a', 'e', 'i', 'o', 'u', 'v'])).collect()
});

/// Returns the ways in which a syllable is typed. A keyboard has no ü, so people type v or u.
fn typed(syllable: &'static str) -> Vec<&'static str> {
    match syllable {
        "lü" => vec!["lv", "lu"],
        "nü" => vec!["nv", "nu"],
        "lüe" => vec!["lve", "lue"],
        "nüe" => vec!["nve", "nue"],
        plain => Vec::from_iter(plain.is_ascii().then_some(plain)),
    }
}

/// Returns a token's readings, the usual one first. The list is empty if the token is not a Chinese character.
pub(super) fn readings(token: &Token) -> Vec<&'static str> {
    let folded = token.text.chars().next().filter(|_| !token.is_word).into_iter();
    let others = folded.clone().filter(|c| POLYPHONES.contains(*c)).filter_map(|c| c.to_pinyin_multi()).flatten();
    let usual = [token.written].into_iter().filter(|_| !token.is_word).chain(folded).filter_map(|c| c.to_pinyin());
    let mut readings = Vec::new();
    for reading in usual.chain(others).flat_map(|reading| typed(reading.plain())) {
        readings.extend((readings.len() < MAX_READINGS && !readings.contains(&reading)).then_some(reading));
    }
    readings
}

/// Returns a few ways to split a word into syllables, those with the fewest syllables first. The last syllable may be
/// incomplete.
pub(super) fn spellings(word: &str) -> Vec<Vec<&str>> {
    // The splits of each suffix of the word, computed from the shortest suffix to the longest.
    let mut of_ending: Vec<Vec<Vec<&str>>> = vec![Vec::new(); word.len() + 1];
    for at in (0..word.len()).rev().filter(|_| word.is_ascii()) {
        let rest = &word[at..];
        let is_last = SYLLABLES.range(rest..).next().is_some_and(|syllable| syllable.starts_with(rest));
        let firsts = (1..rest.len().min(7)).rev().filter(|length| SYLLABLES.contains(&rest[..*length]));
        let longer = firsts
            .flat_map(|length| of_ending[at + length].iter().map(move |more| [&[&rest[..length]], &more[..]].concat()));
        let mut found: Vec<Vec<&str>> = is_last.then(|| vec![rest]).into_iter().chain(longer).collect();
        found.sort_by_key(Vec::len);
        found.truncate(MAX_SPELLINGS);
        of_ending[at] = found;
    }
    of_ending.swap_remove(0)
}

/// Returns how many of these characters the word spells, in full pinyin or by their initials.
pub(super) fn spelt(readings: &[Vec<&str>], word: &str) -> Option<usize> {
    let initials = readings.iter().map_while(|readings| readings.first()?.chars().next());
    in_full(readings, word).or((word.len() > 1 && initials.take(word.len()).eq(word.chars())).then_some(word.len()))
}

fn in_full(readings: &[Vec<&str>], word: &str) -> Option<usize> {
    readings.first()?.iter().find_map(|reading| match word.strip_prefix(reading) {
        _ if reading.starts_with(word) => Some(1),
        rest => Some(1 + in_full(&readings[1..], rest?)?),
    })
}
