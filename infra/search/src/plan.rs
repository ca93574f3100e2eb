//! Turns what a user typed into clauses on terms. The input is plain text: there are no operators or special
//! characters.

use super::piece::Piece;
use super::reading::{Part, Reading, remove_ending};
use super::terms::{self, AREA, NAME, TEXT, term};
use super::text::{fold, tokens};
use super::vocabulary::{Phrase, Role};
use super::{Query, Request, Sort, sound};

const MAX_SYLLABLES: usize = 6;
/// The word lengths from which one typo and two typos are allowed. `LOOSE_TYPO` replaces `ONE_TYPO` when a search has
/// found nothing.
const ONE_TYPO: usize = 5;
const TWO_TYPOS: usize = 9;
const LOOSE_TYPO: usize = 4;
const MAX_TYPO_CHARS: usize = 30;
pub(super) const EVERYWHERE: &[char] = &[NAME, TEXT, AREA];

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

pub(super) struct Plan {
    pub reading: Reading,
    /// The query as one folded word.
    pub whole: String,
    /// The keys of other names of the chain that the whole query names.
    pub aliases: Vec<String>,
    /// The same for the query without its kinds of place.
    pub aliases_of_name: Vec<String>,
    /// The query's pieces as they were typed.
    literal: Vec<Piece>,
    /// Typos and matches inside words are allowed only when hits are sorted by relevance. Otherwise doubtful hits would
    /// be mixed with certain ones.
    is_ranked: bool,
    /// Whether the matching is more tolerant, because nothing was found.
    pub is_loose: bool,
}

/// How freely a piece of the query may match. Each level includes the levels before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Freedom {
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

fn terms_of<'a>(kind: char, keys: impl IntoIterator<Item = &'a String>) -> Clause {
    Any(keys.into_iter().map(|key| Term(term(kind, key))).collect())
}

fn phrases(part: &Part) -> impl Iterator<Item = &Phrase> {
    part.meaning.iter().flat_map(|meaning| &meaning.phrases)
}

/// Returns the clause for documents that pass a request's filters on facets and on the status.
pub(super) fn filters(request: &Request) -> Clause {
    let values = terms::FILTERS.into_iter().zip(request.facets.iter().chain([&request.status]));
    All(values.filter_map(|(kind, value)| Some(Term(term(kind, &fold(value.as_ref()?))))).collect())
}

/// Returns the clause for documents whose category or keyword is a part, or one of its synonyms.
pub(super) fn labelled(part: &Part) -> Clause {
    terms_of(terms::LABEL, phrases(part).map(|phrase| &phrase.key))
}

impl Plan {
    pub fn new(request: &Request, reading: Reading) -> Self {
        Self {
            whole: terms::whole(&request.text, &tokens(&request.text)),
            aliases: Vec::new(),
            aliases_of_name: Vec::new(),
            literal: reading.pieces(0..reading.tokens.len()),
            is_ranked: request.sort == Sort::Relevance && !request.is_suggestion,
            is_loose: false,
            reading,
        }
    }

    /// Makes the matching more tolerant, for a search that found nothing. Returns whether that changes the query, so
    /// that another try is worthwhile.
    pub fn loosen(&mut self) -> bool {
        let leeway = |plan: &Self| Vec::from_iter(plan.words().map(|word| (plan.typos(word), plan.looks_inside(word))));
        let before = leeway(self);
        self.is_loose = true;
        leeway(self) != before || self.reading.parts.iter().any(Part::is_kind)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.literal.iter().filter_map(|piece| if let Piece::Word(word) = piece { Some(&**word) } else { None })
    }

    /// Whether the reading differs from the query's words as they stand.
    pub fn is_interpreted(&self) -> bool {
        let parts = &self.reading.parts;
        parts.iter().any(|part| part.meaning.is_some() || !part.aliases.is_empty())
            || !parts.iter().flat_map(|part| &part.pieces).eq(&self.literal)
    }

    /// Returns the parts that may name a place or a chain, which are those that name no kind of place.
    pub fn naming_parts(&self) -> impl Iterator<Item = &Part> {
        self.reading.parts.iter().filter(|part| !part.is_kind())
    }

    /// Returns how many typos a word may have. A word with digits may have none, because a different number is not a
    /// typo.
    pub fn typos(&self, word: &str) -> u8 {
        match word.chars().count() {
            length if length > MAX_TYPO_CHARS || word.contains(char::is_numeric) => 0,
            length if self.is_loose => u8::from(length >= LOOSE_TYPO) + u8::from(length >= TWO_TYPOS),
            length if self.is_ranked => u8::from(length >= ONE_TYPO) + u8::from(length >= TWO_TYPOS),
            _ => 0,
        }
    }

    /// Whether a word is looked for inside others.
    pub fn looks_inside(&self, word: &str) -> bool {
        (self.is_ranked || self.is_loose) && word.chars().count() >= terms::INNER_CHARS
    }

    pub fn query(&self, request: &Request) -> Query {
        let fields: &[char] = if request.is_suggestion { &[NAME] } else { EVERYWHERE };
        let parts = &self.reading.parts;
        let each = |fields, freedom| All(parts.iter().map(|part| self.written(part, fields, freedom)).collect());
        let [exact, other] = [terms::EXACT, terms::EXACT_OTHER].map(|kind| Term(term(kind, &self.whole)));
        let chain = terms_of(terms::CHAIN, self.aliases.iter().chain([&self.whole]));
        let start = Term(term(terms::START, &self.whole.chars().take(terms::START_CHARS).collect::<String>()));
        let mut found = vec![exact.clone(), other.clone(), chain.clone()];
        let mut scores = vec![(1024, exact), (512, other), (256, chain)];
        if !self.literal.is_empty() {
            // The query's separate words may be written as one word in the name, or in the name's pinyin.
            if self.literal.len() > 1 && self.words().count() == self.literal.len() {
                found.push(prefix(NAME, &self.whole));
                scores.push((1, sounds(&self.whole)));
            }
            scores.extend([
                (16, each(&[NAME], Freedom::Whole)),
                (16, each(&[NAME], Freedom::Prefix)),
                (8, each(fields, Freedom::Inner)),
                (4, each(&[NAME], Freedom::Typo)),
                (3, each(&[terms::SHOWN], Freedom::Prefix)),
                (2, start),
            ]);
            // A query for only a kind of place does not want everything in Park Road, unless there is nothing else.
            if parts.is_empty() || self.naming_parts().next().is_some() || self.is_loose {
                found.push(self.all(&self.literal, fields, Freedom::Typo));
                // The reading may have cut a word in two, as it finds 花店 in 烤脑花店.
                let mut stem = self.literal.clone();
                remove_ending(&mut stem);
                found.extend(
                    (stem != self.literal && self.is_interpreted()).then(|| self.all(&stem, fields, Freedom::Typo)),
                );
            }
            if self.is_interpreted() {
                found.push(All(parts.iter().map(|part| self.meant(part)).collect()));
                found.extend(self.chain_alone());
                scores.extend(self.scores_of_meanings());
            }
        }
        let must = All([filters(request)].into_iter().chain((!self.whole.is_empty()).then_some(Any(found))).collect());
        scores.retain(|_| !self.whole.is_empty() && request.sort != Sort::Rating);
        Query { request: request.clone(), must, scores }
    }

    /// Returns the clause for all branches of the chain that the query names. In 全家便利店, the kind only describes
    /// the chain, so a branch of another category is a hit too.
    fn chain_alone(&self) -> Option<Clause> {
        let mut kinds = self.reading.parts.iter().skip_while(|part| !part.is_kind());
        let naming = Vec::from_iter(self.naming_parts());
        let name = String::from_iter(naming.iter().map(|part| part.key()));
        let spellings = naming.iter().filter(|_| naming.len() == 1).flat_map(|part| phrases(part)).map(|it| &it.key);
        (!name.is_empty() && kinds.all(|part| matches!(part.role(), Some(Role::Kind | Role::Food))))
            .then(|| terms_of(terms::CHAIN, spellings.chain(&self.aliases_of_name).chain([&name])))
    }

    fn scores_of_meanings(&self) -> Vec<(u16, Clause)> {
        let mut scores = vec![
            (10, self.all(&self.literal, &[NAME], Freedom::Prefix)),
            (3, self.all(&self.literal, EVERYWHERE, Freedom::Whole)),
        ];
        let kinds = Vec::from_iter(self.reading.parts.iter().filter(|part| part.is_kind()));
        if !kinds.is_empty() {
            let in_name = |part: &&Part| self.synonyms(part, &[NAME]);
            scores.push((128, All(kinds.iter().map(|part| labelled(part)).collect())));
            scores.push((12, All(kinds.iter().map(in_name).collect())));
            let naming =
                |fields, freedom| All(self.naming_parts().map(|part| self.written(part, fields, freedom)).collect());
            if self.naming_parts().next().is_some() {
                scores.extend([(64, naming(EVERYWHERE, Freedom::Whole)), (6, naming(&[NAME], Freedom::Inner))]);
            }
        }
        scores
    }

    /// Returns the clause for everything that a part stands for.
    pub fn meant(&self, part: &Part) -> Clause {
        if !part.is_kind() {
            return self.written(part, EVERYWHERE, Freedom::Typo);
        }
        let freedom = if self.is_ranked { Freedom::Inner } else { Freedom::Whole };
        // A restaurant that serves 面包 is no 面包店, but one that serves 火锅 is a 火锅店.
        let fields: &[char] = if part.role() == Some(Role::Food) { &[NAME, TEXT] } else { &[NAME] };
        // Of two kinds, one may belong to an address, as in `Market Street cafe`.
        let is_alone = self.reading.parts.iter().filter(|part| part.is_kind()).count() == 1;
        let typed = Some(self.reading.pieces(part.tokens.clone())).filter(|typed| !typed.is_empty());
        let as_typed = typed.map(|typed| self.all(&typed, if is_alone { &[NAME, TEXT] } else { EVERYWHERE }, freedom));
        let ways = [labelled(part), self.all(&part.pieces, fields, freedom), self.synonyms(part, fields)];
        Any(ways.into_iter().chain(as_typed).collect())
    }

    /// Returns the clause for a part's own words. Unless it is a kind, its other spellings and names count as its own.
    pub fn written(&self, part: &Part, fields: &[char], freedom: Freedom) -> Clause {
        let mut ways = vec![self.all(&part.pieces, fields, freedom)];
        if !part.is_kind() {
            ways.extend(part.meaning.is_some().then(|| self.synonyms(part, fields)));
            ways.extend(
                (fields.contains(&NAME) && !part.aliases.is_empty()).then(|| terms_of(terms::CHAIN, &part.aliases)),
            );
        }
        Any(ways)
    }

    /// Returns the clause for any of a part's synonyms, in whole words. A single character would match too much outside
    /// a name.
    fn synonyms(&self, part: &Part, fields: &[char]) -> Clause {
        let ways = phrases(part).flat_map(|phrase| {
            let is_character = matches!(&phrase.pieces[..], [Piece::Run(run)] if run.len() == 1);
            let fields =
                fields.iter().filter(move |field| !phrase.pieces.is_empty() && (**field == NAME || !is_character));
            fields.map(|field| self.all(&phrase.pieces, &[*field], Freedom::Whole))
        });
        Any(ways.collect())
    }

    fn all(&self, pieces: &[Piece], fields: &[char], freedom: Freedom) -> Clause {
        let each = pieces.iter().map(|piece| match piece {
            Piece::Word(word) => Any(fields.iter().flat_map(|field| self.word(*field, word, freedom)).collect()),
            Piece::Run(run) => characters(fields, run, freedom),
        });
        All(each.collect())
    }

    fn word(&self, field: char, word: &str, freedom: Freedom) -> Vec<Clause> {
        let mut ways = vec![if freedom == Freedom::Whole { Term(term(field, word)) } else { prefix(field, word) }];
        if freedom >= Freedom::Inner && field == NAME {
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
