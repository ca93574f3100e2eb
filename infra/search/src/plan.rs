//! What a user typed, as clauses on terms. It is only ever text: no character in it has a meaning of its own.

use super::terms::{self, term};
use super::text::{fold, tokens};
use super::{Query, Request, Sort, sound};

/// What comes after these is left out, which only finds more.
const MAX_TOKENS: usize = 32;
const MAX_WORDS: usize = 10;
const MAX_SYLLABLES: usize = 6;
/// The lengths from which a word may have one typo, and two; and one, if nothing is found without.
const ONE_TYPO: usize = 5;
const TWO_TYPOS: usize = 9;
const LOOSE_TYPO: usize = 4;
const MAX_TYPO_CHARS: usize = 30;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Clause {
    Term(String),
    Prefix(String),
    /// A term of this kind whose text is within so many edits of the word. Swapping two neighbours is one.
    Similar(char, String, u8),
    /// With none, everything.
    All(Vec<Clause>),
    /// With none, nothing.
    Any(Vec<Clause>),
}

use Clause::{All, Any, Term};

pub(super) enum Piece {
    Word(String),
    /// Of characters that are written without spaces.
    Run(Vec<String>),
}

pub(super) struct Typed {
    pub pieces: Vec<Piece>,
    whole: String,
    /// `None` allows no typo, and no match inside a word.
    one_typo: Option<usize>,
}

/// How freely a piece may match. Each takes in those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Freedom {
    Whole,
    Prefix,
    /// Inside a word, by its sound, or in parts.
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
        // Where hits are not in order of relevance, a doubtful one would stand among the sure ones.
        let is_ranked = request.sort == Sort::Relevance && !request.is_suggestion;
        Self { pieces, whole, one_typo: is_ranked.then_some(ONE_TYPO) }
    }

    /// For when nothing was found. It tells whether that is worth another try.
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

    /// A number is another number, not a typo.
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
            // Words that the name, or its pinyin, has as one.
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

/// Every two neighbours must be neighbours in the text. With more freedom, the run may fall into parts of two or more.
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

/// Only a word in Latin letters gets here, so Chinese characters never match by their sound.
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
