//! The words and phrases that search knows the meaning of.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::piece::{self, Piece};
use super::terms::{ALWAYS_OPEN, NUMBER_WORDS, key, whole};
use super::text::tokens;

/// The most phrases that one phrase of a query stands for. This bounds the size of the query that an index gets.
const MAX_PHRASES: usize = 40;

/// Words that ask for something, but do not say what.
const IDLE: &str = "a|an|the|some|any|best|good|nice|great|top|cheap|recommend|recommended|find|where|wheres|is|are|can|i|to|\
    for|in|at|on|near|around|buy|get|play|go|need|want|looking for|show me|please|place|places|somewhere|open|\
    最好|好玩|不错|好一点|便宜|实惠|正宗|地道|推荐|求推荐|请问|请|哪里|哪儿|哪家|哪有|哪些|在哪|什么|有没有|可以|一家|一个|一下|我想|我要|想要|想吃|\
    想喝|想去|想买|帮我|地方|去处|营业|这边|这里";
/// Idle words that, by themselves, ask for somewhere to eat.
const HUNGRY: &str = "好吃|最好吃|吃的|吃什么|吃点|eat|food|tasty|delicious";
const NEARBY: &str =
    "附近|周边|周围|就近|最近|离我近|离我最近|nearby|near me|near here|around me|around here|close by|nearest|closest";
const OPEN_NOW: &str =
    "营业中|正在营业|现在营业|还在营业|还营业|现在开门|还开着|open now|still open|now open|open right now";
const NEVER_CLOSING: &str =
    "24/7|24小时|二十四小时|全天|通宵|24h|24hr|24hrs|24 hour|24 hours|always open|all night|round the clock";
const ABBREVIATIONS: &str = "street st|saint st|road rd|avenue ave av|drive dr|lane ln|boulevard blvd|square sq|crescent cres|\
    terrace ter terr|highway hwy|parkway pkwy|mount mt|building bldg|centre center ctr|gardens gdns|north nth|south sth";

/// Endings that add nothing to a kind of place, as in 火锅店 and `tennis court`.
const ENDINGS: &str = "店|馆|城|屋|铺|坊|房|厅|场|菜|菜馆|场地|场馆|球场|中心|俱乐部|商店|专卖店|餐厅|餐馆|饭店|饭馆|料理|shop|store|restaurant|food|\
    cuisine|place|house|salon|studio|parlour|court|field|pitch|course|hall|centre|center|club|venue";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// A kind of place. It is looked for in categories, keywords and names, but not in addresses.
    Kind,
    /// A cuisine or a dish. It is looked for like a kind, and on menus too.
    Food,
    /// Like a kind, for places that never close.
    Hours,
    /// Other ways to write the same, wherever it stands.
    Spelling,
    /// Like a spelling, for a word such as `street` or `seven`, which tells nothing by itself.
    Abbreviation,
    Idle,
    Hungry,
    Nearby,
    OpenNow,
}

/// A kind of place, with all its names.
pub struct Kind<'a> {
    pub words: Vec<&'a str>,
    pub is_food: bool,
}

#[derive(Clone)]
pub(super) struct Phrase {
    pub written: String,
    pub key: String,
    pub pieces: Vec<Piece>,
}

#[derive(Clone)]
pub(super) struct Meaning {
    pub role: Role,
    pub phrases: Vec<Phrase>,
}

pub struct Vocabulary {
    /// By the key of each phrase, and of its plural.
    meanings: HashMap<String, Arc<Meaning>>,
    endings: HashSet<String>,
}

impl Phrase {
    fn new(written: &str) -> Self {
        let tokens = tokens(written);
        let pieces = piece::split(written, &tokens).into_iter().map(|(_, piece)| piece).collect();
        Self { written: written.to_owned(), key: whole(written, &tokens), pieces }
    }
}

/// Returns the English plurals that a word may have.
fn plurals(word: &str) -> Vec<String> {
    match word.strip_suffix('y') {
        _ if word.len() < 3 || !word.ends_with(|c: char| c.is_ascii_lowercase()) => Vec::new(),
        Some(stem) => vec![format!("{stem}ies"), format!("{word}s")],
        None if word.ends_with(['s', 'h', 'x']) => vec![format!("{word}es")],
        None => vec![format!("{word}s")],
    }
}

impl Vocabulary {
    /// Each entry of `synonyms` lists words that mean the same. If one of those words names a kind, they all become names
    /// of that kind.
    pub fn new<'a>(mut kinds: Vec<Kind<'a>>, synonyms: Vec<Vec<&'a str>>) -> Self {
        let keys = Vec::from_iter(kinds.iter().map(|kind| HashSet::from_iter(kind.words.iter().map(|word| key(word)))));
        let mut spellings = Vec::new();
        for words in synonyms {
            let own = Vec::from_iter(words.iter().map(|word| key(word)));
            let mut named =
                kinds.iter_mut().zip(&keys).filter(|(_, keys)| own.iter().any(|it| keys.contains(it))).peekable();
            match named.peek() {
                Some(_) => named.for_each(|(kind, _)| kind.words.extend(&words)),
                None => spellings.push(words),
            }
        }

        let endings = ENDINGS.split('|').map(key).flat_map(|ending| plurals(&ending).into_iter().chain([ending]));
        let mut vocabulary = Self { meanings: HashMap::default(), endings: endings.collect() };
        vocabulary.add(Role::Hours, &Vec::from_iter(NEVER_CLOSING.split('|')));
        kinds.iter().for_each(|kind| vocabulary.add(if kind.is_food { Role::Food } else { Role::Kind }, &kind.words));
        spellings.iter().for_each(|words| vocabulary.add(Role::Spelling, words));
        ABBREVIATIONS
            .split('|')
            .for_each(|words| vocabulary.add(Role::Abbreviation, &Vec::from_iter(words.split(' '))));
        for (number, word) in NUMBER_WORDS.iter().enumerate() {
            vocabulary.add(Role::Abbreviation, &[word, &number.to_string()]);
        }
        for (role, words) in
            [(Role::OpenNow, OPEN_NOW), (Role::Nearby, NEARBY), (Role::Hungry, HUNGRY), (Role::Idle, IDLE)]
        {
            let meaning = Arc::new(Meaning { role, phrases: Vec::new() });
            words.split('|').for_each(|word| _ = vocabulary.meanings.entry(key(word)).or_insert(meaning.clone()));
        }
        for Kind { words, .. } in &kinds {
            for singular in words.iter().map(|word| key(word)) {
                let meaning = vocabulary.meanings[&singular].clone();
                plurals(&singular)
                    .into_iter()
                    .for_each(|plural| _ = vocabulary.meanings.entry(plural).or_insert(meaning.clone()));
            }
        }
        debug_assert!(vocabulary.meanings.contains_key(ALWAYS_OPEN));
        vocabulary
    }

    /// Adds a group. A word that is in several groups stands for the words of them all.
    fn add(&mut self, role: Role, words: &[&str]) {
        let mut phrases = Vec::<Phrase>::new();
        for phrase in words.iter().map(|word| Phrase::new(word)) {
            phrases.extend(Some(phrase).filter(|new| phrases.iter().all(|old| old.pieces != new.pieces)));
        }
        let group = Arc::new(Meaning { role, phrases: phrases.iter().take(MAX_PHRASES).cloned().collect() });
        for phrase in phrases {
            let meaning = self.meanings.entry(phrase.key).or_insert(group.clone());
            let more = group.phrases.iter().filter(|new| meaning.phrases.iter().all(|old| old.pieces != new.pieces));
            let more = Vec::from_iter(more.take(MAX_PHRASES - meaning.phrases.len()).cloned());
            if !more.is_empty() {
                Arc::make_mut(meaning).phrases.extend(more);
            }
        }
    }

    pub(super) fn meaning(&self, key: &str) -> Option<&Arc<Meaning>> {
        self.meanings.get(key)
    }

    pub(super) fn is_ending(&self, key: &str) -> bool {
        self.endings.contains(key)
    }
}
