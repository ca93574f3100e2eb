//! What a chat's events hold sealed, as JSON.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::text::{optional_line, optional_prose};
use crate::{Invalid, Language, Point};

const MAX_QUESTION_CHARS: usize = 8000;
const MAX_TITLE_CHARS: usize = 255;

pub fn title(typed: Option<&str>) -> Result<Option<String>, Invalid> {
    optional_line("title", typed, MAX_TITLE_CHARS)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// Where the asker is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
}

impl Question {
    pub fn new(typed: &str, point: Option<Point>) -> Result<Self, Invalid> {
        let text = optional_prose("text", Some(typed), MAX_QUESTION_CHARS)?;
        Ok(Self { text: text.ok_or_else(|| Invalid::new("text", "must not be empty"))?, point })
    }

    /// An English question may well name a Chinese place.
    pub fn language(&self) -> Language {
        let characters = self.text.chars().filter(|c| ('\u{3400}'..='\u{9fff}').contains(c)).count();
        let words = self.text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).count();
        if characters > 0 && (words < 3 || characters > 3 * words) { Language::Chinese } else { Language::English }
    }
}

/// Something that a tool found, under the number by which an answer cites it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub number: u32,
    pub kind: String,
    pub id: Option<Uuid>,
    pub title: String,
}

/// One use of a tool, with all that is needed to go on from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The model's name for it.
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
    pub result: String,
    pub sources: Vec<Source>,
    /// What the model said, and what it thought, before the first call of a step.
    pub said: String,
    pub reasoning: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub sources: Vec<Source>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_in_the_language_of_its_sentence_and_not_of_its_names() {
        let language = |text| Question::new(text, None).unwrap().language();

        assert_eq!(["KFC几点关门", "面"].map(language), [Language::Chinese; 2]);
        assert_eq!(["When does 护国寺小吃店 open?", "tea", "42"].map(language), [Language::English; 3]);
    }
}
