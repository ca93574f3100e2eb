//! The pieces of a query: words, and runs of characters.

use std::ops::Range;

use super::text::Token;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Word(String),
    /// A run of characters of a script that is written without spaces.
    Run(Vec<String>),
}

impl Piece {
    pub fn key(&self) -> String {
        match self {
            Self::Word(word) => word.clone(),
            Self::Run(run) => run.concat(),
        }
    }

    /// Whether the piece is more than one letter or character.
    pub fn is_substantial(&self) -> bool {
        self.key().chars().nth(1).is_some()
    }
}

/// Groups a text's tokens into pieces, each with the indexes of its tokens. `M&S` is one word.
pub(super) fn split(text: &str, tokens: &[Token]) -> Vec<(Range<usize>, Piece)> {
    let mut pieces = Vec::<(Range<usize>, Piece)>::new();
    let mut end = 0;
    for (index, token) in tokens.iter().enumerate() {
        let is_letter_after_and = token.text.len() == 1 && text.get(end..token.range.start) == Some("&");
        match pieces.last_mut() {
            Some((_, Piece::Word(letter))) if letter.len() == 1 && is_letter_after_and => *letter += &token.text,
            _ if token.is_word => pieces.push((index..index, Piece::Word(token.text.to_string()))),
            Some((_, Piece::Run(run))) if token.range.start <= end => run.push(token.text.to_string()),
            _ => pieces.push((index..index, Piece::Run(vec![token.text.to_string()]))),
        }
        pieces.last_mut().into_iter().for_each(|(range, _)| range.end = index + 1);
        end = token.range.end;
    }
    pieces
}
