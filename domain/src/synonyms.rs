//! The operator's groups of words that mean the same in a search. The site has one such list.

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::text::optional_line;
use crate::{Invalid, Refusal, SynonymsId};

const MAX_GROUPS: usize = 2000;
const MAX_WORDS: usize = 20;
const MAX_WORD_CHARS: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Synonyms {
    groups: OrdMap<SynonymsId, Vec<String>>,
}

#[derive(Clone, Debug)]
pub enum SynonymsCommand {
    Add { id: SynonymsId, words: Vec<String> },
    Remove { id: SynonymsId },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum SynonymsEvent {
    /// An admin declared that some words or phrases mean the same.
    SynonymsAdded { id: SynonymsId, words: Vec<String> },
    /// That group was removed.
    SynonymsRemoved { id: SynonymsId },
}

domain_event!(SynonymsEvent);

impl Synonyms {
    pub const ID: Uuid = Uuid::max();

    /// Tidies a group as it was typed.
    pub fn words(typed: &[String]) -> Result<Vec<String>, Invalid> {
        if typed.len() > MAX_WORDS {
            return Err(Invalid::new("words", format!("must have at most {MAX_WORDS} entries")));
        }
        let mut words = Vec::<String>::new();
        for word in typed {
            let Some(word) = optional_line("words", Some(word), MAX_WORD_CHARS)? else { continue };
            if !word.contains(char::is_alphanumeric) {
                return Err(Invalid::new("words", "must each have a letter or a digit"));
            }
            words.extend(
                Some(word).filter(|word| words.iter().all(|other| other.to_lowercase() != word.to_lowercase())),
            );
        }
        Some(words)
            .filter(|words| words.len() >= 2)
            .ok_or_else(|| Invalid::new("words", "must have at least 2 different entries"))
    }

    /// Returns the group that has exactly these words, in any order.
    pub fn group_of(&self, words: &[String]) -> Option<SynonymsId> {
        let is_same = |group: &[String]| group.len() == words.len() && words.iter().all(|word| group.contains(word));
        self.groups.iter().find(|(_, group)| is_same(group)).map(|(id, _)| *id)
    }
}

impl Decide for Synonyms {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: SynonymsCommand) -> Result<Vec<SynonymsEvent>, Refusal> {
        Ok(Vec::from_iter(match command {
            SynonymsCommand::Add { words, .. } if self.group_of(&words).is_some() => None,
            SynonymsCommand::Add { .. } if self.groups.len() >= MAX_GROUPS => {
                let detail = format!("the site has {MAX_GROUPS} groups of synonyms already");
                return Err(Refusal::Rule { code: "too_many_synonyms", detail });
            }
            SynonymsCommand::Add { id, words } => Some(SynonymsEvent::SynonymsAdded { id, words }),
            SynonymsCommand::Remove { id } => self.groups.get(&id).map(|_| SynonymsEvent::SynonymsRemoved { id }),
        }))
    }
}

impl Aggregate for Synonyms {
    const TYPE: &'static str = "synonyms";
    type Command = SynonymsCommand;
    type Event = SynonymsEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: SynonymsEvent) {
        match event {
            SynonymsEvent::SynonymsAdded { id, words } => self.groups.insert(id, words),
            SynonymsEvent::SynonymsRemoved { id } => self.groups.remove(&id),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::execute;

    #[test]
    fn a_site_has_2000_groups_of_20_words_of_50_characters() {
        let words =
            |count: usize, chars: usize| Synonyms::words(&Vec::from_iter((0..count).map(|it| format!("{it:0chars$}"))));
        let id = |number| SynonymsId(Uuid::from_u128(number));
        let mut synonyms = Synonyms { groups: (1..2000).map(|number| (id(number), Vec::<String>::new())).collect() };
        let mut add = |number, count| {
            execute(&mut synonyms, SynonymsCommand::Add { id: id(number), words: words(count, 1).unwrap() })
        };

        assert_eq!(
            [words(20, 50), words(21, 1), words(2, 51), words(1, 1)].map(|it| it.is_ok()),
            [true, false, false, false]
        );
        add(2000, 2).unwrap();
        assert!(matches!(add(2001, 3), Err(Refusal::Rule { code: "too_many_synonyms", .. })));
    }
}
