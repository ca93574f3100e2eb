//! Turns what a user typed into clauses on terms. The input is plain text: there are no operators or special
//! characters.

use super::terms::{self, term};
use super::text::{fold, tokens};
use super::{Query, Request, Sort, sound};

/// Any part of a query beyond these limits is ignored, which can only add hits.
const MAX_TOKENS: usize = 32;
const MAX_WORDS: usize = 10;
const MAX_SYLLABLES: usize = 6;
/// The word lengths from which one typo and two typos are allowed. `LOOSE_TYPO` replaces `ONE_TYPO` when a search has
/// found nothing.
const ONE_TYPO: usize = 5;
const TWO_TYPOS: usize = 9;
const LOOSE_TYPO: usize = 4;
const MAX_TYPO_CHARS: usize = 30;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Clause {
    Term(String),
    Prefix(String),
    /// Matches a term of this kind that is within so many edits of the word. Swapping two adjacent letters is one edit.
    Similar(char, String, u8),
    /// An empty list matches everything.
    All(Vec<Clause>),
    /// An empty list matches nothing.
    Any(Vec<Clause>),
}

use Clause::{All, Any, Term};

pub(super) enum Piece {
    Word(String),
    /// A run of characters of a script that is written without spaces.
    Run(Vec<String>),
}

pub(super) struct Typed {
    pub pieces: Vec<Piece>,
    whole: String,
    /// The word length from which one typo is allowed. `None` allows no typo, and no match inside a word.
    one_typo: Option<usize>,
}

/// How freely a piece of the query may match. Each level includes the levels before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Freedom {
    Whole,
    Prefix,
    /// A match inside a word, by pinyin, or in separate parts.
    Inner,
    Typo,
}

fn prefix(kind: char, word: &str) -> Clause {
    match word.chars().count() <= terms::SHORT_CHARS {
        true => Term(term(kind.to_ascii_uppercase(), word)),
        false => Clause::Prefix(term(kind, word)),
    }
}

impl Typed {
    pub fn new(request: &Request) -> Self {
        let text = &request.text;
        let mut pieces = Vec::new();
        let mut words = 0;
        let mut end = 0;
        let tokens = tokens(text);
        let whole = terms::whole(text, &tokens);
        for token in tokens.into_iter().take(MAX_TOKENS) {
            words += usize::from(token.is_word);
            let is_letter_after_and = token.text.len() == 1 && text.get(end..token.range.start) == Some("&");
            match pieces.last_mut() {
                _ if words > MAX_WORDS => break,
                Some(Piece::Word(letter)) if letter.len() == 1 && is_letter_after_and => *letter += &token.text,
                _ if token.is_word => pieces.push(Piece::Word(token.text.into())),
                Some(Piece::Run(run)) if token.range.start <= end => run.push(token.text.into()),
                _ => pieces.push(Piece::Run(vec![token.text.into()])),
            }
            end = token.range.end;
        }
        // Typos are allowed only when hits are sorted by relevance. Otherwise doubtful hits would be mixed with certain
        // ones.
        let is_ranked = request.sort == Sort::Relevance && !request.is_suggestion;
        Self { pieces, whole, one_typo: is_ranked.then_some(ONE_TYPO) }
    }

    /// Makes the matching more tolerant, for a search that found nothing. Returns whether that changes the query, so
    /// that another try is worthwhile.
    pub fn loosen(&mut self) -> bool {
        let leeway =
            |typed: &Self| typed.words().map(|word| (typed.typos(word), typed.looks_inside(word))).collect::<Vec<_>>();
        let before = leeway(self);
        self.one_typo = Some(LOOSE_TYPO);
        leeway(self) != before
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| if let Piece::Word(word) = piece { Some(&**word) } else { None })
    }

    /// Returns how many typos a word may have. A word with digits may have none, because a different number is not a
    /// typo.
    pub fn typos(&self, word: &str) -> u8 {
        match word.chars().count() {
            length if length > MAX_TYPO_CHARS || word.contains(char::is_numeric) => 0,
            length => self.one_typo.map_or(0, |one_typo| u8::from(length >= one_typo) + u8::from(length >= TWO_TYPOS)),
        }
    }

    /// Whether a word is looked for inside others.
    pub fn looks_inside(&self, word: &str) -> bool {
        self.one_typo.is_some() && word.chars().count() >= terms::INNER_CHARS
    }

    pub fn query(&self, request: &Request) -> Query {
        use terms::{NAME, TEXT};
        let fields: &[char] = if request.is_suggestion { &[NAME] } else { &[NAME, TEXT] };
        let [exact, other] = [terms::EXACT, terms::EXACT_OTHER].map(|kind| Term(term(kind, &self.whole)));
        let start = Term(term(terms::START, &self.whole.chars().take(terms::START_CHARS).collect::<String>()));
        let mut found = vec![exact.clone(), other.clone()];
        let mut scores = vec![(128, exact), (64, other)];
        if !self.pieces.is_empty() {
            found.push(self.all(fields, Freedom::Typo));
            // The query's separate words may be written as one word in the name, or in the name's pinyin.
            if self.pieces.len() > 1 && self.words().count() == self.pieces.len() {
                found.push(prefix(NAME, &self.whole));
                scores.push((1, sounds(&self.whole)));
            }
            scores.extend([
                (16, self.all(&[NAME], Freedom::Whole)),
                (16, self.all(&[NAME], Freedom::Prefix)),
                (8, self.all(fields, Freedom::Inner)),
                (4, self.all(&[NAME], Freedom::Typo)),
                (3, self.all(&[terms::SHOWN], Freedom::Prefix)),
                (2, start),
            ]);
        }
        let values = request.facets.iter().chain([&request.status]);
        let filters = terms::FILTERS
            .into_iter()
            .zip(values)
            .filter_map(|(kind, value)| Some(Term(term(kind, &fold(value.as_ref()?)))));
        let must = All(filters.chain((!self.whole.is_empty()).then_some(Any(found))).collect());
        scores.retain(|_| !self.whole.is_empty() && request.sort != Sort::Rating);
        Query { request: request.clone(), must, scores }
    }

    fn all(&self, fields: &[char], freedom: Freedom) -> Clause {
        let each = self.pieces.iter().map(|piece| match piece {
            Piece::Word(word) => Any(fields.iter().flat_map(|field| self.word(*field, word, freedom)).collect()),
            Piece::Run(run) => characters(fields, run, freedom),
        });
        All(each.collect())
    }

    fn word(&self, field: char, word: &str, freedom: Freedom) -> Vec<Clause> {
        let mut ways = vec![if freedom == Freedom::Whole { Term(term(field, word)) } else { prefix(field, word) }];
        if freedom >= Freedom::Inner && field == terms::NAME {
            ways.extend([Term(term(terms::JOINED, word)), prefix(terms::INNER_CHINESE, word)]);
            ways.extend(self.looks_inside(word).then(|| prefix(terms::INNER, word)));
            ways.push(sounds(word));
        }
        let typos = if freedom == Freedom::Typo { self.typos(word) } else { 0 };
        ways.extend((typos > 0).then(|| Clause::Similar(field, word.to_owned(), typos)));
        ways
    }
}

/// Returns the clause for a run of characters. Each adjacent pair in the run must also be adjacent in the text. With
/// more freedom, the run may match in separate parts of two or more characters.
fn characters(fields: &[char], run: &[String], freedom: Freedom) -> Clause {
    let anywhere = |text: &[String]| Any(fields.iter().map(|field| Term(term(*field, &text.concat()))).collect());
    match run.len() {
        1 => anywhere(run),
        length if length < 4 || freedom < Freedom::Inner => All(run.windows(2).map(anywhere).collect()),
        length => {
            let ends = [anywhere(&run[..2]), anywhere(&run[length - 2..])];
            let between = run[1..length - 1].windows(3).map(|three| Any(three.windows(2).map(anywhere).collect()));
            All(ends.into_iter().chain(between).collect())
        }
    }
}

/// Returns the clause that matches a word as pinyin. Only a word in Latin letters can match this way, so Chinese
/// characters in a query never match by their sound.
fn sounds(word: &str) -> Clause {
    let spelt = sound::spellings(word).into_iter().map(|syllables| {
        let pair = |(index, pair): (usize, &[&str])| match index + 2 == syllables.len() {
            true => Clause::Prefix(term(terms::SOUND, &pair.concat())),
            false => Term(term(terms::SOUND, &pair.concat())),
        };
        match syllables[..] {
            [only] => prefix(terms::SOUND, only),
            _ => All(syllables.windows(2).enumerate().take(MAX_SYLLABLES - 1).map(pair).collect()),
        }
    });
    Any(spelt.chain((word.len() > 1 && word.is_ascii()).then(|| prefix(terms::INITIALS, word))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_counts_up_to_ten_words_and_32_tokens() {
        let counted = |text: String| {
            let typed = Typed::new(&Request { text, ..Request::default() });
            let tokens = typed.pieces.iter().map(|piece| match piece {
                Piece::Word(_) => 1,
                Piece::Run(run) => run.len(),
            });
            tokens.sum::<usize>()
        };

        assert_eq!(counted("tea ".repeat(11)), 10);
        assert_eq!(counted("tea ".repeat(3) + &"茶".repeat(30)), 32);
    }
}
