//! Finds listed words in a text, however their case, width, accents and Chinese characters are written.

use aho_corasick::AhoCorasick;
use plaza_domain::word_list::{Action, WordList};
use plaza_eventsourcing::{Error, Result};
use plaza_search::tokens;

/// Stands on both sides of each word of a script that has spaces, so that only a whole word matches.
const WORD_EDGE: char = '\u{1}';
/// Nothing matches across these. Other signs and spaces between Chinese characters are ignored, since they are the usual
/// way around a list.
const ENDS_A_CLAUSE: [char; 5] = ['。', '，', '！', '？', '；'];

pub struct Matcher {
    finder: AhoCorasick,
    actions: Vec<Action>,
    pub(super) fingerprint: i64,
}

pub(super) fn visible(text: &str) -> String {
    text.replace(
        |c| matches!(c, '\u{ad}' | '\u{34f}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}'),
        "",
    )
}

fn comparable(text: &str) -> String {
    let mut comparable = String::new();
    for clause in visible(text).split_inclusive(ENDS_A_CLAUSE) {
        comparable.extend((!comparable.is_empty()).then_some('\n'));
        for token in tokens(clause) {
            let edge = token.is_word.then_some(WORD_EDGE);
            comparable.extend(edge.into_iter().chain(token.text.chars()).chain(edge));
        }
    }
    comparable
}

impl Matcher {
    pub(super) fn new(list: &WordList) -> Result<Self> {
        let words = list.words().map(|(word, action)| (comparable(word), *action));
        let (patterns, actions): (Vec<_>, Vec<_>) = words.filter(|(pattern, _)| !pattern.trim().is_empty()).unzip();
        let finder = AhoCorasick::new(patterns).map_err(|error| Error::Unusable(error.to_string()))?;
        Ok(Self { finder, actions, fingerprint: list.fingerprint() })
    }

    /// Returns the strictest action among the listed words that a text has.
    pub fn action_for(&self, text: &str) -> Option<Action> {
        if self.actions.is_empty() {
            return None;
        }
        let comparable = comparable(text);
        let found = self.finder.find_overlapping_iter(&comparable).map(|found| self.actions[found.pattern()]);
        found.max_by_key(|action| *action == Action::Refuse)
    }
}

#[cfg(test)]
mod tests {
    use cqrs_es::Aggregate;
    use plaza_domain::word_list::WordListEvent;

    use super::*;

    #[test]
    fn a_word_is_found_in_any_disguise_and_not_inside_another() {
        let mut list = WordList::default();
        list.apply(WordListEvent::WordsListed {
            words: vec!["赌博".into(), "casino".into()], action: Action::Refuse
        });
        list.apply(WordListEvent::WordsListed {
            words: vec!["free money".into(), "加v".into()], action: Action::Hold
        });
        let matcher = Matcher::new(&list).unwrap();

        for text in ["网上賭博", "赌 * 博", "ＣＡＳＩＮＯ!", "去Casíno玩", "ca\u{200b}sino", "free money at the casino"]
        {
            assert_eq!(matcher.action_for(text), Some(Action::Refuse), "{text}");
        }
        for text in ["FREE   money", "请加V：123"] {
            assert_eq!(matcher.action_for(text), Some(Action::Hold), "{text}");
        }
        for text in ["casinos", "打个赌，博物馆见", "加vip", ""] {
            assert_eq!(matcher.action_for(text), None, "{text}");
        }
    }
}
