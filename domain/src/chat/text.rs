//! The contents of a chat's events, which are stored as encrypted JSON.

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
    /// The location of the user who asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
}

impl Question {
    pub fn new(typed: &str, point: Option<Point>) -> Result<Self, Invalid> {
        let text = optional_prose("text", Some(typed), MAX_QUESTION_CHARS)?;
        Ok(Self { text: text.ok_or_else(|| Invalid::new("text", "must not be empty"))?, point })
    }

    pub fn language(&self) -> Language {
        Language::of(&self.text)
    }
}

/// Splits an answer after each citation, such as `[1]`, `[1, 2]` or `【1】`. Each piece is some text, and the numbers
/// that are cited at its end.
pub fn citations(answer: &str) -> impl Iterator<Item = (&str, Vec<u32>)> {
    answer.split_inclusive([']', '】']).map(|piece| {
        let cited = piece.strip_suffix([']', '】']).and_then(|piece| {
            let (text, numbers) = piece.rsplit_once(['[', '【'])?;
            Some((text, numbers.split([',', '，', '、']).map(|it| it.trim().parse().ok()).collect::<Option<_>>()?))
        });
        cited.unwrap_or((piece, Vec::new()))
    })
}

/// Something that a tool found, with the number by which an answer cites it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub number: u32,
    pub kind: String,
    pub id: Option<Uuid>,
    pub title: String,
}

/// One call of a tool, with everything that is needed to continue the turn after it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The id that the model gave this call.
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them. They may not be valid JSON.
    pub arguments: String,
    pub result: String,
    pub sources: Vec<Source>,
    /// The text that the model wrote before the first call of a step. `reasoning` is its reasoning at that point.
    pub said: String,
    pub reasoning: Option<String>,
    /// What the endpoint attached to the call and wants back with it, such as Gemini's signature of its thoughts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// Whether the text ends before the model had finished it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_off: bool,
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
