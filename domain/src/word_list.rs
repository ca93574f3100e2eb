//! The words that the site refuses, or holds for a moderator. The site has one such list.

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::text::optional_line;
use crate::{Invalid, Refusal, version};

const MAX_WORDS: usize = 100_000;
const MAX_WORDS_AT_ONCE: usize = 10_000;
const MAX_WORD_CHARS: usize = 100;

/// What happens to a text that has a listed word.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Action {
    Hold,
    Refuse,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WordList {
    words: OrdMap<String, Action>,
    /// The same number for the same words and actions, in whichever order they were listed.
    fingerprint: i64,
}

#[derive(Clone, Debug)]
pub struct SetWords {
    pub words: Vec<String>,
    /// `None` takes the words off the list.
    pub action: Option<Action>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum WordListEvent {
    /// A moderator listed these words, or gave them another action.
    WordsListed { words: Vec<String>, action: Action },
    /// The words were taken off the list.
    WordsUnlisted { words: Vec<String> },
}

domain_event!(WordListEvent);

impl WordList {
    pub const ID: Uuid = Uuid::max();

    /// Tidies words as they were typed, and drops empty and repeated ones.
    pub fn tidied(typed: &[String]) -> Result<Vec<String>, Invalid> {
        if typed.len() > MAX_WORDS_AT_ONCE {
            return Err(Invalid::new("words", format!("must have at most {MAX_WORDS_AT_ONCE} entries")));
        }
        let mut words = std::collections::BTreeSet::new();
        for (index, word) in typed.iter().enumerate() {
            let field = format!("words[{index}]");
            let Some(word) = optional_line(&field, Some(word), MAX_WORD_CHARS)? else { continue };
            if !word.contains(char::is_alphanumeric) {
                return Err(Invalid::new(field, "must have a letter or a digit"));
            }
            words.insert(word.to_lowercase());
        }
        if words.is_empty() { Err(Invalid::new("words", "must not be empty")) } else { Ok(Vec::from_iter(words)) }
    }

    pub fn words(&self) -> impl Iterator<Item = (&String, &Action)> {
        self.words.iter()
    }

    pub fn fingerprint(&self) -> i64 {
        self.fingerprint
    }

    fn set(&mut self, word: String, action: Option<Action>) {
        for toggled in self.words.remove(&word).into_iter().chain(action) {
            self.fingerprint ^= version::of(&(&word, toggled));
        }
        self.words.extend(action.map(|action| (word, action)));
    }
}

impl Decide for WordList {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, SetWords { mut words, action }: SetWords) -> Result<Vec<WordListEvent>, Refusal> {
        words.retain(|word| self.words.get(word) != action.as_ref());
        let new = words.iter().filter(|word| !self.words.contains_key(*word)).count();
        Ok(match action {
            _ if words.is_empty() => Vec::new(),
            Some(_) if self.words.len() + new > MAX_WORDS => {
                let detail = format!("a site may list {MAX_WORDS} words");
                return Err(Refusal::Rule { code: "too_many_words", detail });
            }
            Some(action) => vec![WordListEvent::WordsListed { words, action }],
            None => vec![WordListEvent::WordsUnlisted { words }],
        })
    }
}

impl Aggregate for WordList {
    const TYPE: &'static str = "word_list";
    type Command = SetWords;
    type Event = WordListEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: WordListEvent) {
        match event {
            WordListEvent::WordsListed { words, action } => words.into_iter().for_each(|it| self.set(it, Some(action))),
            WordListEvent::WordsUnlisted { words } => words.into_iter().for_each(|it| self.set(it, None)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::execute;

    #[test]
    fn a_site_lists_100_000_words_of_100_characters_10_000_at_a_time() {
        let words = |count: usize, chars: usize| {
            WordList::tidied(&Vec::from_iter((0..count).map(|it| format!("{it:0chars$}"))))
        };
        let mut list =
            WordList { words: (1..100_000).map(|it| (format!("w{it}"), Action::Hold)).collect(), fingerprint: 0 };
        let mut add =
            |word: &str| execute(&mut list, SetWords { words: vec![word.into()], action: Some(Action::Refuse) });

        assert_eq!(
            [words(10_000, 1), words(10_001, 1), words(1, 100), words(1, 101)].map(|it| it.is_ok()),
            [true, false, true, false]
        );
        assert_eq!(["last", "w1", "one more"].map(|word| add(word).is_ok()), [true, true, false]);
    }
}
