//! The terms of a document. Each starts with a character that says what kind it is.

use plaza_clock::hours::OpeningHours;

use super::text::{Token, fold, tokens};
use super::{Document, sound};

/// `NAME` is a word, a character or a pair of characters of a name. `AREA` is the same for the district and the
/// address, and `TEXT` for any other text.
pub(super) const NAME: char = 'n';
pub(super) const AREA: char = 'a';
pub(super) const TEXT: char = 't';
/// Like `NAME`, but only for the name that is shown.
pub(super) const SHOWN: char = 'm';
/// One or two syllables of a name.
pub(super) const SOUND: char = 'p';
/// The first letters of the syllables of a name, or of a part that follows a bracket or a space.
pub(super) const INITIALS: char = 'i';
/// `INNER` is a suffix of a word of a name, and `INNER_CHINESE` is the same in a Chinese name. `JOINED` is a word and
/// the start of the next word, written as one.
pub(super) const INNER: char = 'j';
pub(super) const INNER_CHINESE: char = 'h';
pub(super) const JOINED: char = 'k';
/// `EXACT` is the whole name. `EXACT_OTHER` is the whole of another name, or of a name's pinyin. `START` is the first
/// characters of any of these.
pub(super) const EXACT: char = '=';
pub(super) const EXACT_OTHER: char = '~';
pub(super) const START: char = '>';
/// The whole of the category or of a keyword, or [`ALWAYS_OPEN`].
pub(super) const LABEL: char = 'l';
pub(super) const ALWAYS_OPEN: &str = "247";
/// `CHAIN` is a name without its branch. `ALIAS` is the same, in a document that has several such names.
pub(super) const CHAIN: char = 'c';
pub(super) const ALIAS: char = '@';
/// The value of each facet, and the status.
pub(super) const FILTERS: [char; 4] = ['0', '1', '2', '3'];

/// A prefix up to this length would match too many terms. So such prefixes are indexed as terms of their own, with the
/// kind's letter in upper case.
pub(super) const SHORT_CHARS: usize = 2;
pub(super) const START_CHARS: usize = 4;
/// A shorter word is not looked for inside others.
pub(super) const INNER_CHARS: usize = 4;
const MAX_JOINED_CHARS: usize = 16;
const MAX_INITIALS: usize = 12;
/// The numbers from zero, as they are written in names.
pub(super) const NUMBER_WORDS: [&str; 13] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const NUMBER_CHARACTERS: [&str; 10] = ["零", "一", "二", "三", "四", "五", "六", "七", "八", "九"];

pub(super) fn term(kind: char, text: &str) -> String {
    let mut term = String::with_capacity(text.len() + 1);
    term.push(kind);
    term + text
}

/// Joins a text's tokens into one word. A text that has only symbols, and so no tokens, is just folded.
pub(super) fn whole(text: &str, tokens: &[Token]) -> String {
    if tokens.is_empty() { fold(text.trim()) } else { tokens.iter().map(|token| &*token.text).collect() }
}

/// Returns a text as one folded word, in which spaces and punctuation do not matter.
pub(super) fn key(text: &str) -> String {
    whole(text, &tokens(text))
}

/// Returns the prefixes of a text that have 1 to `chars` characters.
fn prefixes(text: &str, chars: usize) -> impl Iterator<Item = &str> {
    text.char_indices().take(chars).map(|(at, c)| &text[..at + c.len_utf8()])
}

#[derive(Default)]
struct Terms(Vec<String>);

pub(super) fn of(document: &Document) -> Vec<String> {
    let mut terms = Terms::default();
    if document.written.is_some() {
        terms.words(TEXT, &tokens(&document.name));
    } else {
        terms.name(&document.name, EXACT);
        terms.words(SHOWN, &tokens(&document.name));
    }
    document.other_names.iter().for_each(|name| terms.name(name, EXACT_OTHER));
    for (field, text) in document.other_texts() {
        let tokens = tokens(text);
        terms.words(if matches!(field, "district" | "address") { AREA } else { TEXT }, &tokens);
        if matches!(field, "category" | "keywords") {
            terms.add(LABEL, &whole(text, &tokens));
        }
    }
    if document.opening_hours.as_deref().and_then(OpeningHours::parse).is_some_and(|hours| hours.never_closes()) {
        terms.add(LABEL, ALWAYS_OPEN);
    }
    let chains = document.chain_keys();
    let kinds: &[char] = if chains.len() > 1 { &[CHAIN, ALIAS] } else { &[CHAIN] };
    chains.iter().for_each(|chain| kinds.iter().for_each(|kind| terms.add(*kind, chain)));
    let values = document.facets().into_iter().chain([document.status.as_deref()]);
    terms.0.extend(FILTERS.into_iter().zip(values).filter_map(|(kind, value)| Some(term(kind, &fold(value?)))));
    terms.0.sort_unstable();
    terms.0.dedup();
    terms.0
}

impl Terms {
    fn add(&mut self, kind: char, text: &str) {
        self.0.push(term(kind, text));
    }

    fn with_prefixes(&mut self, kind: char, text: &str) {
        self.add(kind, text);
        prefixes(text, SHORT_CHARS).for_each(|prefix| self.add(kind.to_ascii_uppercase(), prefix));
    }

    fn words(&mut self, kind: char, tokens: &[Token]) {
        for token in tokens {
            if token.is_word { self.with_prefixes(kind, &token.text) } else { self.add(kind, &token.text) }
        }
        // Pairs are also formed across a bracket or a space, which people leave out when they type.
        let pairs = tokens.windows(2).filter(|pair| !pair[0].is_word && !pair[1].is_word);
        pairs.for_each(|pair| self.add(kind, &[&*pair[0].text, &pair[1].text].concat()));
    }

    fn whole(&mut self, kind: char, whole: &str) {
        self.add(kind, whole);
        prefixes(whole, START_CHARS).for_each(|prefix| self.add(START, prefix));
    }

    fn name(&mut self, name: &str, exact: char) {
        let tokens = tokens(name);
        self.whole(exact, &whole(name, &tokens));
        self.words(NAME, &tokens);
        if name.contains('&') {
            self.add(NAME, "and");
        }
        self.in_digits(&tokens);

        // A Chinese name is found by any run of its characters, even a run that starts inside a Latin word or a number.
        let is_chinese = tokens.iter().any(|token| !token.is_word);
        for (index, word) in tokens.iter().enumerate().filter(|(_, token)| token.is_word) {
            for end in word.text.char_indices().skip(1).map(|(at, _)| &word.text[at..]) {
                match is_chinese {
                    true => self.with_prefixes(INNER_CHINESE, end),
                    false if end.chars().count() >= INNER_CHARS => self.add(INNER, end),
                    false => {}
                }
            }
            if let Some(next) = tokens.get(index + 1).filter(|next| next.is_word) {
                prefixes(&next.text, MAX_JOINED_CHARS)
                    .for_each(|start| self.add(JOINED, &[&*word.text, start].concat()));
            }
        }
        if is_chinese {
            self.sounds(&tokens);
        }
    }

    /// Adds a name with its numbers in digits, so that `711` finds `7-Eleven`, and `1点点` finds 一点点.
    fn in_digits(&mut self, tokens: &[Token]) {
        let number = |token: &Token| {
            let known: &[&str] = if token.is_word { &NUMBER_WORDS } else { &NUMBER_CHARACTERS };
            known.iter().position(|known| *known == token.text)
        };
        if !tokens.iter().any(|token| number(token).is_some()) {
            return;
        }
        let texts = Vec::from_iter(tokens.iter().map(|it| number(it).map_or(it.text.to_string(), |it| it.to_string())));
        self.add(CHAIN, &texts.concat());
        let numbers =
            texts.chunk_by(|left, right| [left, right].iter().all(|it| it.bytes().all(|it| it.is_ascii_digit())));
        numbers.filter(|numbers| numbers.len() > 1).for_each(|numbers| self.add(JOINED, &numbers.concat()));
    }

    fn sounds(&mut self, tokens: &[Token]) {
        let readings: Vec<_> = tokens.iter().map(sound::readings).collect();
        let usual =
            tokens.iter().zip(&readings).map(|(token, readings)| readings.first().copied().unwrap_or(&token.text));
        self.whole(EXACT_OTHER, &usual.collect::<String>());
        for (index, own) in readings.iter().enumerate() {
            for reading in own {
                self.with_prefixes(SOUND, reading);
                readings
                    .get(index + 1)
                    .into_iter()
                    .flatten()
                    .for_each(|next| self.add(SOUND, &[*reading, next].concat()));
            }
            let is_first = index == 0
                || tokens[index - 1].range.end != tokens[index].range.start
                || readings[index - 1].is_empty();
            let initials = readings[index..].iter().map_while(|readings| readings.first()?.get(..1)).take(MAX_INITIALS);
            if is_first && !own.is_empty() {
                self.with_prefixes(INITIALS, &initials.collect::<String>());
            }
        }
    }
}
