//! Reads a query as a resident means it. In 附近好吃的火锅店, only 火锅 says what to look for, and 附近 asks for the nearest.

use std::ops::Range;
use std::sync::Arc;

use super::piece::{self, Piece};
use super::text::{Token, tokens};
use super::vocabulary::{Meaning, Role, Vocabulary};

/// Any part of a query beyond these limits is ignored, which can only add hits.
const MAX_TOKENS: usize = 32;
const MAX_WORDS: usize = 10;
/// Any further phrase of a query is looked for only as it was typed.
const MAX_EXPANDED: usize = 4;
const MAX_PHRASE_TOKENS: usize = 12;

/// Characters that are idle, as in 打羽毛球的地方, unless leaving them out would leave a single character, as in 可的.
const IDLE_CHARACTERS: &str = "的打踢吃喝买找去玩学练看做有在能卖到想要吗呢啊个";
/// Endings that add nothing to any name.
const SHOP_ENDINGS: [&str; 7] = ["店", "馆", "屋", "铺", "坊", "shop", "store"];

/// Something that a hit must have.
#[derive(Clone)]
pub(super) struct Part {
    /// The indexes of its tokens in the query, with any ending.
    pub tokens: Range<usize>,
    /// Its words, without an ending.
    pub pieces: Vec<Piece>,
    pub meaning: Option<Arc<Meaning>>,
    /// The keys of other names that the chain of this name goes by.
    pub aliases: Vec<String>,
}

pub(super) struct Reading {
    text: String,
    pub tokens: Vec<Token>,
    pub parts: Vec<Part>,
    pub wants_nearby: bool,
    pub wants_open: bool,
}

/// Some tokens of the query, and their meaning if they are a known phrase.
#[derive(Clone)]
struct Segment {
    tokens: Range<usize>,
    /// The meaning, and the index of the token at which the phrase ends and its ending begins.
    known: Option<(Arc<Meaning>, usize)>,
}

impl Part {
    pub fn role(&self) -> Option<Role> {
        self.meaning.as_ref().map(|meaning| meaning.role)
    }

    pub fn is_kind(&self) -> bool {
        matches!(self.role(), Some(Role::Kind | Role::Food | Role::Hours))
    }

    pub fn key(&self) -> String {
        self.pieces.iter().map(Piece::key).collect()
    }

    pub fn is_substantial(&self) -> bool {
        self.is_kind() || self.pieces.len() > 1 || self.pieces.iter().any(Piece::is_substantial)
    }
}

/// Removes an ending such as 店 from the last piece, if at least two characters remain.
pub(super) fn remove_ending(pieces: &mut [Piece]) {
    if let Some(Piece::Run(run)) = pieces.last_mut()
        && run.len() > 2
    {
        run.pop_if(|last| SHOP_ENDINGS.contains(&last.as_str()));
    }
}

fn is_idle(token: &Token) -> bool {
    !token.is_word && IDLE_CHARACTERS.contains(&*token.text)
}

impl Reading {
    /// Takes every word as it stands.
    pub fn literal(text: &str) -> Self {
        let mut words = 0;
        let counted = tokens(text).into_iter().take(MAX_TOKENS).take_while(|token| {
            words += usize::from(token.is_word);
            words <= MAX_WORDS
        });
        let tokens = counted.collect();
        let mut reading =
            Self { text: text.to_owned(), tokens, parts: Vec::new(), wants_nearby: false, wants_open: false };
        reading.parts = reading.plain_parts(0..reading.tokens.len());
        reading
    }

    pub fn new(text: &str, vocabulary: &Vocabulary) -> Self {
        let literal = Self::literal(text);
        let mut parts = Vec::new();
        let mut roles = Vec::new();
        for Segment { tokens, known } in literal.segments(vocabulary) {
            let Some((meaning, end)) = known else {
                parts.extend(literal.unknown_parts(tokens));
                continue;
            };
            roles.push(meaning.role);
            if !meaning.phrases.is_empty() {
                let is_expanded = parts.iter().filter(|part| part.meaning.is_some()).count() < MAX_EXPANDED;
                let pieces = literal.pieces(tokens.start..end);
                parts.push(Part {
                    tokens,
                    pieces,
                    meaning: Some(meaning).filter(|_| is_expanded),
                    aliases: Vec::new(),
                });
            }
        }
        if let Some(restaurant) =
            vocabulary.meaning("restaurant").filter(|_| parts.is_empty() && roles.contains(&Role::Hungry))
        {
            let pieces = vec![Piece::Word("restaurant".to_owned())];
            parts.push(Part { tokens: 0..0, pieces, meaning: Some(restaurant.clone()), aliases: Vec::new() });
        }
        let wants_nearby = roles.contains(&Role::Nearby);
        let wants_open = roles.contains(&Role::OpenNow);
        // What is left of `A&E` or of `the` says too little to search for.
        let says_enough = parts.iter().any(Part::is_substantial) || wants_nearby || wants_open;
        if says_enough { Self { parts, wants_nearby, wants_open, ..literal } } else { literal }
    }

    /// Returns the text that was typed for some tokens.
    pub fn typed(&self, tokens: Range<usize>) -> &str {
        let tokens = &self.tokens[tokens];
        tokens.first().zip(tokens.last()).map_or("", |(first, last)| &self.text[first.range.start..last.range.end])
    }

    pub fn pieces(&self, tokens: Range<usize>) -> Vec<Piece> {
        piece::split(&self.text, &self.tokens[tokens]).into_iter().map(|(_, piece)| piece).collect()
    }

    /// Returns a part for each word and each run among some tokens.
    pub fn plain_parts(&self, tokens: Range<usize>) -> Vec<Part> {
        let part = |(own, piece): (Range<usize>, Piece)| Part {
            tokens: tokens.start + own.start..tokens.start + own.end,
            pieces: vec![piece],
            meaning: None,
            aliases: Vec::new(),
        };
        piece::split(&self.text, &self.tokens[tokens.clone()]).into_iter().map(part).collect()
    }

    /// Returns the parts of tokens that the vocabulary does not know.
    fn unknown_parts(&self, tokens: Range<usize>) -> Vec<Part> {
        let mut parts =
            if self.tokens[tokens.clone()].iter().all(is_idle) { Vec::new() } else { self.plain_parts(tokens) };
        parts.last_mut().into_iter().for_each(|last| remove_ending(&mut last.pieces));
        parts
    }

    fn key(&self, tokens: Range<usize>) -> String {
        self.tokens[tokens].iter().map(|token| &*token.text).collect()
    }

    /// Returns every known phrase that starts at a token, each also with an ending if one follows.
    fn phrases_at(&self, start: usize, vocabulary: &Vocabulary) -> Vec<Segment> {
        // A phrase does not go on past a space between two Chinese characters.
        let is_joined = |at: &usize| {
            let [before, after] = [&self.tokens[at - 1], &self.tokens[*at]];
            before.is_word || after.is_word || before.range.end >= after.range.start
        };
        let last = (start + 1..self.tokens.len()).take(MAX_PHRASE_TOKENS).take_while(is_joined).last().unwrap_or(start);
        let mut found = Vec::new();
        let mut key = String::new();
        for end in start + 1..=last + 1 {
            key += &self.tokens[end - 1].text;
            let Some(meaning) = vocabulary.meaning(&key) else { continue };
            let endings = (end + 1..=(last + 1).min(end + 3)).filter(|later| {
                matches!(meaning.role, Role::Kind | Role::Food) && vocabulary.is_ending(&self.key(end..*later))
            });
            let known = Some((meaning.clone(), end));
            found.extend(
                [end].into_iter().chain(endings).map(|end| Segment { tokens: start..end, known: known.clone() }),
            );
        }
        // After a name, `shop` is an ending, and not the category of that name.
        if start > 0 && self.tokens[start].is_word && SHOP_ENDINGS.contains(&&*self.tokens[start].text) {
            let idle = Arc::new(Meaning { role: Role::Idle, phrases: Vec::new() });
            found.insert(0, Segment { tokens: start..start + 1, known: Some((idle, start + 1)) });
        }
        found
    }

    /// Splits the query so that as much as possible is known, in as few phrases as possible. A single unknown
    /// character suggests a cut through a word, so it costs more than two.
    fn segments(&self, vocabulary: &Vocabulary) -> Vec<Segment> {
        let cost = |segment: &Segment| match (&segment.known, &self.tokens[segment.tokens.clone()]) {
            (Some((_, end)), _) => 2 + usize::from(*end < segment.tokens.end),
            (None, tokens) if tokens.iter().all(is_idle) => 1,
            (None, [only]) if !only.is_word => 35,
            (None, tokens) => 1 + 10 * tokens.len(),
        };
        // For each token, the cheapest way to split the query from there on: its cost, and its first segment.
        let count = self.tokens.len();
        let mut best: Vec<(usize, Option<Segment>)> = vec![(0, None); count + 1];
        for start in (0..count).rev() {
            let unknown = (start + 1..=count).map(|end| Segment { tokens: start..end, known: None });
            let ways = self.phrases_at(start, vocabulary).into_iter().chain(unknown);
            let costed = ways.map(|segment| (cost(&segment) + best[segment.tokens.end].0, Some(segment)));
            best[start] = costed.min_by_key(|(cost, _)| *cost).unwrap_or_default();
        }
        std::iter::successors(best[0].1.clone(), |segment| best[segment.tokens.end].1.clone()).collect()
    }
}

/// A query that names nothing but kinds of place.
pub struct KindsQuery {
    /// The first word of each kind.
    pub kinds: Vec<String>,
    pub never_closes: bool,
    pub is_open: bool,
}

impl Vocabulary {
    /// Reads a text such as 附近的24小时便利店. Returns `None` if the text asks for anything else too, or for no kind.
    pub fn kinds_asked_for(&self, text: &str) -> Option<KindsQuery> {
        let Reading { parts, wants_open, .. } = Reading::new(text, self);
        let (hours, others): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.role() == Some(Role::Hours));
        let kinds = others.iter().map(|part| {
            let meaning = part.meaning.as_ref().filter(|meaning| meaning.role == Role::Kind)?;
            Some(meaning.phrases.first()?.written.clone())
        });
        let kinds = kinds.collect::<Option<Vec<_>>>().filter(|kinds| !kinds.is_empty())?;
        Some(KindsQuery { kinds, never_closes: !hours.is_empty(), is_open: wants_open })
    }

    /// Returns the kinds and synonyms that a text mentions, each as the list of all its words.
    pub fn mentioned_in(&self, text: &str) -> Vec<Vec<String>> {
        let meanings = Reading::new(text, self).parts.into_iter().filter_map(|part| part.meaning);
        meanings.map(|meaning| meaning.phrases.iter().map(|phrase| phrase.written.clone()).collect()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_counts_up_to_ten_words_and_32_tokens() {
        let counted = |text: String| Reading::literal(&text).tokens.len();

        assert_eq!(counted("tea ".repeat(11)), 10);
        assert_eq!(counted("tea ".repeat(3) + &"茶".repeat(30)), 32);
    }

    fn read(text: &str) -> Vec<String> {
        let kinds =
            ["火锅", "便利店|corner shop", "羽毛球", "球场", "海鲜", "鲜花", "bakery", "restaurant", "茶", "shop"];
        let vocabulary = Vocabulary::new(
            kinds.iter().map(|words| crate::Kind { words: words.split('|').collect(), is_food: false }).collect(),
            Vec::new(),
        );
        let parts = Reading::new(text, &vocabulary).parts;
        parts.iter().map(|part| if part.is_kind() { format!("<{}>", part.key()) } else { part.key() }).collect()
    }

    #[test]
    fn only_the_telling_words_remain() {
        for (text, parts) in [
            ("附近好吃的火锅店", "<火锅>"),
            ("徐汇打羽毛球的地方", "徐汇 <羽毛球>"),
            ("哪里有羽毛球场", "<羽毛球>"),
            ("上海鲜花店", "上海 <鲜花>"),
            ("可的便利店", "可的 <便利店>"),
            ("人民广场的烤串店", "人民广场 烤串"),
            ("老地方", "老地方"),
            ("绿茶", "绿茶"),
            ("附近有什么好吃的", "<restaurant>"),
            ("best bakeries near me", "<bakeries>"),
            ("Leith corner shop", "leith <cornershop>"),
            ("kilt shop", "kilt"),
            ("A&E", "ae"),
            ("the", "the"),
        ] {
            assert_eq!(read(text).join(" "), parts, "{text}");
        }
    }

    #[test]
    fn four_phrases_of_a_query_stand_for_their_synonyms() {
        assert_eq!(read("火锅 海鲜 鲜花 茶 球场"), ["<火锅>", "<海鲜>", "<鲜花>", "<茶>", "球场"]);
    }
}
