//! A segment's words, for finding the words that are one or two typos away from a given word.
//!
//! One edit changes a word's length by at most one, and changes its set of letters by at most one added and one removed
//! letter. Few words pass both tests, so this is far faster than walking the dictionary with an automaton.

use tantivy::Result;
use tantivy::postings::TermInfo;
use tantivy::termdict::TermDictionary;

use crate::terms::{AREA, NAME, TEXT, term};
use crate::text::is_unspaced;

/// The words, indexed by their length.
#[derive(Default)]
pub(super) struct Words(Vec<OfLength>);

#[derive(Default)]
struct OfLength {
    letters: Vec<u32>,
    terms: Vec<(Box<str>, TermInfo)>,
}

fn letters(word: &str) -> u32 {
    word.chars().fold(0, |letters, c| letters | 1 << (c as u32 % 32))
}

impl Words {
    pub fn of(dictionary: &TermDictionary) -> Result<Self> {
        let mut words = Self::default();
        for kind in [NAME, TEXT, AREA] {
            // The range ends where Chinese characters start, since they make up most of the dictionary.
            let mut terms = dictionary.range().ge(term(kind, "")).lt(term(kind, "\u{3005}")).into_stream()?;
            while terms.advance() {
                let term = String::from_utf8_lossy(terms.key());
                let word = &term[1..];
                let length = term.chars().count() - 1;
                if !word.contains(is_unspaced) {
                    words.0.resize_with(words.0.len().max(length + 1), OfLength::default);
                    words.0[length].letters.push(letters(word));
                    words.0[length].terms.push((term.into(), terms.value().clone()));
                }
            }
        }
        Ok(words)
    }

    pub fn similar(&self, kind: char, word: &str, edits: usize) -> impl Iterator<Item = TermInfo> {
        let length = word.chars().count();
        let own = letters(word);
        let lengths = self.0.iter().take(length + edits + 1).skip(length.saturating_sub(edits));
        let near = lengths.flat_map(|it| it.letters.iter().zip(&it.terms)).filter(move |(letters, _)| {
            (*letters & !own).count_ones().max((own & !*letters).count_ones()) as usize <= edits
        });
        let is_similar =
            move |term: &str| term.strip_prefix(kind).is_some_and(|other| strsim::osa_distance(word, other) <= edits);
        near.filter(move |(_, (term, _))| is_similar(term)).map(|(_, (_, info))| info.clone())
    }
}
