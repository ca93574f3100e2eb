//! Finds passages by their words and by their meaning.
//!
//! A node builds an index in memory when it first searches that index, and updates the index before each search. The
//! results are then read from Postgres, so a search never shows something that was deleted in the meantime.

mod background;
mod fusion;
mod index;
mod terms;
mod vectors;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::OptionFuture;
use plaza_domain::category::Category;
use plaza_domain::{Language, NAMESPACE, UserId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Error, Result, retry};
use plaza_projections::Seen;
use plaza_projections::passages::{Cursor, Entry, Item, Kind, Passages};
use plaza_search::Vocabulary;
use tokio::sync::{Mutex, RwLock, Semaphore};
use tokio::task::spawn_blocking;
use uuid::Uuid;

pub use index::Filter;
pub(crate) use terms::{overlap_with, topic};

use self::fusion::{best, fuse};
use self::index::KeywordIndex;
use self::vectors::{Stored, Vectors};
use crate::embedding::{Embedder, Vector};

const TIDY_EVERY: Duration = Duration::from_secs(2);
const SEARCHES_AT_ONCE: usize = 2;

/// Whether a search uses keywords, vectors or both. Using only one method lets each method be measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ways {
    #[default]
    Both,
    Keywords,
    Vectors,
}

/// A question, made ready for one index.
#[derive(Clone)]
pub struct Query {
    kind: Kind,
    text: String,
    /// Other words for what the question mentions. They count as keywords, and are not embedded.
    synonyms: String,
    vector: Option<Vector>,
    /// A cosine up to this value means that the question is not similar to a passage.
    floor: f32,
    ways: Ways,
}

impl Query {
    /// Adds other words for the kinds of place and the synonyms that the question mentions. A profile has its category's
    /// name in both languages, so a kind needs only those two.
    pub fn with_synonyms(self, vocabulary: &Vocabulary) -> Self {
        let words = vocabulary.mentioned_in(&self.text).into_iter().flat_map(|words| match Category::find(&words[0]) {
            Some(kind) => Vec::from([Language::English, Language::Chinese].map(|it| kind.name(it).to_owned())),
            None => words,
        });
        Self { synonyms: Vec::from_iter(words).join("\n"), ..self }
    }
}

pub struct Found {
    pub id: Uuid,
    pub item: Arc<Item>,
    passage: usize,
}

impl Found {
    pub fn whole((id, item): (Uuid, Item)) -> Self {
        Self { id, item: item.into(), passage: 0 }
    }

    pub fn text(&self) -> &str {
        self.item.passages.get(self.passage).map_or("", |passage| &passage.text)
    }
}

pub struct Retrieval {
    passages: Passages,
    embedder: Embedder,
    vectors: Vectors,
    floor: f32,
    indexes: [Index; 3],
    room: Arc<Semaphore>,
}

#[derive(Default)]
struct Index {
    keywords: Arc<RwLock<KeywordIndex>>,
    read: Mutex<Read>,
    is_used: AtomicBool,
}

/// How far a reader has read the changes of an index.
#[derive(Default)]
struct Read {
    generation: Option<i64>,
    cursor: Cursor,
    vector: i64,
}

impl Retrieval {
    /// A cosine up to `floor` counts as no similarity.
    pub fn new(passages: Passages, pool: Pool, embedder: Embedder, floor: f32) -> Self {
        let vectors = Vectors { pool, model: embedder.model, has_pgvector: Arc::default() };
        Self {
            passages,
            embedder,
            vectors,
            floor,
            indexes: Default::default(),
            room: Semaphore::new(SEARCHES_AT_ONCE).into(),
        }
    }

    /// Prepares a question for one index.
    ///
    /// A place's texts have only a few words each, and any two short texts are somewhat similar. So they are compared
    /// with only the question's topic, and need a higher similarity. A preference is worth recalling at a lower
    /// similarity.
    pub async fn query(&self, kind: Kind, text: &str, ways: Ways) -> Query {
        let topic = terms::topic(text).filter(|_| ways != Ways::Keywords);
        let (embedded, floor) = match kind {
            Kind::Place => (topic, self.floor + (1.0 - self.floor) / 4.0),
            Kind::Preference => (topic.and(Some(text)), self.floor / 2.0),
            Kind::Knowledge | Kind::Review => (topic.and(Some(text)), self.floor),
        };
        let vector = OptionFuture::from(embedded.map(|text| self.embedder.query(text))).await.flatten();
        Query { kind, text: text.to_owned(), synonyms: String::new(), vector, floor, ways }
    }

    /// Returns the relevant passages, best first. A query without words returns the nearest or the best-rated items.
    pub async fn search(&self, seen: Seen, query: &Query, filter: Filter, limit: usize) -> Result<Vec<Found>> {
        let kind = query.kind;
        let index =
            self.indexes.get(kind as usize).ok_or_else(|| Error::Unusable("preferences are recalled".into()))?;
        index.is_used.store(true, Ordering::Relaxed);
        self.passages.reach(seen, kind).await?;
        self.catch_up(kind, index).await?;
        let nearest = match &query.vector {
            Some(vector) if self.vectors.has_pgvector().await? => {
                Some(self.vectors.nearest(kind, vector, filter.subject).await?)
            }
            _ => None,
        };
        // The blocking job holds this permit, because the job keeps running if its caller gives up.
        let room = self.room.clone().acquire_owned().await;
        let keywords = index.keywords.clone().read_owned().await;
        let query = query.clone();
        let hits = spawn_blocking(move || {
            let _room = room;
            rank(&keywords, &query, &filter, nearest, limit)
        })
        .await
        .map_err(panicked)?;
        let items = self.passages.get(seen, kind, &Vec::from_iter(hits.iter().map(|(id, _)| *id))).await?;
        let items = Vec::from_iter(items.into_iter().map(Found::whole));
        let found = hits.into_iter().filter_map(|(id, passage)| {
            Some(Found { id, item: items.iter().find(|found| found.id == id)?.item.clone(), passage: passage as usize })
        });
        Ok(found.collect())
    }

    /// Chooses up to `limit` of a user's preferences. Preferences that are relevant to the text are chosen first, and
    /// the others fill the remaining room. The result keeps the order of `stated`.
    pub async fn recall<'a>(
        &self,
        user: UserId,
        stated: &[(Uuid, &'a str)],
        text: &str,
        limit: usize,
    ) -> Result<Vec<&'a str>> {
        let mut chosen = Vec::new();
        if stated.len() > limit {
            let mut keywords = KeywordIndex::default();
            let query = self.query(Kind::Preference, text, Ways::Both).await;
            for (id, item) in
                self.passages.get(None, Kind::Preference, &Vec::from_iter(stated.iter().map(|it| it.0))).await?
            {
                keywords.put(&Entry { id, changed: 0, item: Some(item) });
            }
            put_vectors(&mut keywords, self.vectors.of_subject(Kind::Preference, user.0).await?);
            chosen.extend(rank(&keywords, &query, &Filter::default(), None, limit).into_iter().map(|(id, _)| id));
        }
        let room = limit - chosen.len();
        chosen.extend(Vec::from_iter(stated.iter().map(|it| it.0).filter(|id| !chosen.contains(id)).take(room)));
        Ok(stated.iter().filter(|(id, _)| chosen.contains(id)).map(|(_, text)| *text).collect())
    }

    /// Keeps the indexes that are in use up to date, so that no search has to catch up on a long backlog, and so that
    /// erased data leaves memory too. With `is_eager`, all indexes are built at once, without waiting for a search.
    pub async fn keep(&self, is_eager: bool) {
        let is_used = |index: &Index| is_eager || index.is_used.load(Ordering::Relaxed);
        let load = retry::forever(&NAMESPACE, "loading the embedding model", || async {
            tokio::time::sleep(TIDY_EVERY / 4).await;
            if self.indexes.iter().any(is_used) { self.embedder.is_ready().await.map(drop) } else { Ok(()) }
        });
        let tidy = retry::forever(&NAMESPACE, "retrieval", || async {
            tokio::time::sleep(TIDY_EVERY).await;
            for kind in Kind::ALL {
                if let Some(index) = self.indexes.get(kind as usize).filter(|index| is_used(index)) {
                    self.catch_up(kind, index).await?;
                }
            }
            Ok(())
        });
        tokio::join!(load, tidy);
    }

    /// Brings an index up to date. The future is safe to drop at any point, and the next call continues from there.
    async fn catch_up(&self, kind: Kind, index: &Index) -> Result<()> {
        let mut read = index.read.lock().await;
        // The last vector's number is read before the items, so that every vector up to that number has its item in the
        // index.
        let (generation, last) = tokio::try_join!(self.passages.generation(kind), self.vectors.last_number(kind))?;
        if generation != read.generation {
            *index.keywords.write().await = KeywordIndex::default();
            *read = Read { generation, ..Read::default() };
        }
        loop {
            let entries = self.passages.changes(kind, read.cursor).await?;
            let Some(cursor) = entries.last().map(|last| (last.changed, last.id)) else { break };
            let mut keywords = index.keywords.clone().write_owned().await;
            spawn_blocking(move || entries.iter().for_each(|entry| keywords.put(entry))).await.map_err(panicked)?;
            read.cursor = cursor;
        }
        while read.vector < last && !self.vectors.has_pgvector().await? {
            let stored = self.vectors.between(kind, read.vector, last).await?;
            let reached = stored.last().map_or(last, |stored| stored.number);
            put_vectors(&mut *index.keywords.write().await, stored);
            read.vector = reached;
        }
        Ok(())
    }
}

fn put_vectors(keywords: &mut KeywordIndex, stored: Vec<Stored>) {
    stored.into_iter().for_each(|it| keywords.put_vector(it.id, it.part, it.passage as u32, it.vector));
}

/// Ranks the passages of an index. `nearest` holds the results of pgvector, if pgvector was used.
fn rank(
    keywords: &KeywordIndex,
    query: &Query,
    filter: &Filter,
    nearest: Option<fusion::Scores>,
    limit: usize,
) -> Vec<fusion::Hit> {
    if query.text.trim().is_empty() {
        return best(keywords.without_words(filter), limit).into_iter().map(|(hit, _)| hit).collect();
    }
    let asked = if query.ways == Ways::Vectors {
        Vec::new()
    } else {
        terms::of_question(&format!("{}\n{}", query.text, query.synonyms))
    };
    let cosines = match (nearest, &query.vector) {
        (Some(nearest), _) => nearest.into_iter().filter(|((id, _), _)| keywords.admits(*id, filter)).collect(),
        (None, Some(vector)) => keywords.by_vector(vector, filter),
        (None, None) => Vec::new(),
    };
    fuse(keywords.by_keywords(&asked, filter), cosines, query.floor, limit)
}

fn panicked(error: tokio::task::JoinError) -> Error {
    Error::Unusable(error.to_string())
}
