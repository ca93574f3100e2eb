//! Full-text search over any kind of document.
//!
//! All language processing happens here: `terms` turns a document into plain terms, `reading` finds the telling words of
//! what a user typed, and `plan` turns those into clauses on terms, with fixed scores. An index only stores and matches
//! terms. So the embedded index and OpenSearch find the same documents in the same order.

mod chains;
mod check;
mod document;
mod embedded;
#[doc(hidden)]
pub mod fuzzing;
mod highlight;
mod piece;
mod plan;
mod reading;
mod relax;
mod remote;
mod sound;
mod terms;
mod text;
mod vocabulary;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use foldhash::HashMapExt;
use plaza_clock::SiteTime;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::projection::{Projection, ReadModel};
use plaza_eventsourcing::{Error, Result};
use plaza_geo::LatLon;
use plaza_scheduling::background;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

pub use document::{Changes, Document, Documents};
pub use embedded::Embedded;
pub use reading::KindsQuery;
pub use remote::Remote;
pub use text::{Token, fold, tokens};
pub use vocabulary::{Kind, Vocabulary};

use self::plan::{Clause, Plan};
use self::reading::Reading;

pub const FACETS: [&str; 3] = ["type", "category", "district"];
const FACET_VALUES: usize = 100;
const WAITING_SEARCHES: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sort {
    /// By relevance, and then by distance if the request has a point.
    #[default]
    Relevance,
    /// By distance, and then by relevance.
    Distance,
    Rating,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub text: String,
    /// The values that each of [`FACETS`] must have.
    pub facets: [Option<String>; 3],
    pub status: Option<String>,
    pub min_rating: Option<f64>,
    pub near: Option<LatLon>,
    pub radius_m: Option<f64>,
    pub now: SiteTime,
    /// Only documents whose opening hours include `now` are found.
    pub is_open: bool,
    /// No word is dropped, even if nothing is found otherwise.
    pub needs_all_words: bool,
    pub sort: Sort,
    pub limit: usize,
    pub after: Option<Rank>,
    /// A suggestion searches only names, returns each name once, and counts no facets.
    pub is_suggestion: bool,
}

/// A hit's position in the results, which serves as the cursor for the next page.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    score: u16,
    distance_m: Option<f64>,
    order: i64,
}

#[derive(Debug)]
pub struct Hit {
    pub document: Document,
    /// By field: its text as HTML, with `<mark>` around what matched.
    pub highlights: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Results {
    pub hits: Vec<Hit>,
    pub next: Option<Rank>,
    pub total: u64,
    /// For each of [`FACETS`], the commonest values first.
    pub facets: [Vec<(String, u64)>; 3],
    /// The words that were dropped, because nothing was found with them.
    pub ignored: Vec<String>,
    /// Whether the text asks for what is nearby.
    pub wants_nearby: bool,
}

/// What an index is asked: the request, with its text and filters as clauses.
pub struct Query {
    request: Request,
    must: Clause,
    /// A hit's score is the sum of the scores of the clauses that it matches.
    scores: Vec<(u16, Clause)>,
}

#[derive(Default)]
pub struct Found {
    /// The hits. There is one more than the limit if another page follows.
    hits: Vec<(Rank, Document)>,
    total: u64,
    /// The counts are in any order, and a value may occur several times.
    facets: [Vec<(Arc<Spelling>, u64)>; 3],
}

/// Several small questions to an index, about the documents that pass the request's filters.
pub struct Probe {
    request: Request,
    clauses: Vec<Clause>,
    /// How many of each clause's documents to return. They are the first in [`Document::order`].
    examples: usize,
}

/// The answer for one clause of a [`Probe`].
#[derive(Clone, Default)]
pub struct Probed {
    count: u64,
    examples: Vec<Document>,
}

/// A facet's value.
struct Spelling {
    text: Box<str>,
    /// A hash that is the same for all spellings that the same filter matches.
    key: i64,
}

impl Spelling {
    fn new(text: &str) -> Arc<Self> {
        Arc::new(Self { text: text.into(), key: document::digest(fold(text).as_bytes()) })
    }
}

#[async_trait]
pub trait Index: Projection {
    /// Whether each node has its own copy of the index.
    fn is_on_nodes(&self) -> bool;

    async fn find(&self, query: Query) -> Result<Found>;

    async fn probe(&self, probe: Probe) -> Result<Vec<Probed>>;
}

pub struct Search {
    pub index: Arc<dyn Index>,
    pub model: Arc<ReadModel>,
    room: Semaphore,
}

impl Search {
    pub fn new(index: Arc<dyn Index>, log: Log) -> Self {
        Self { model: Arc::new(ReadModel::new(index.clone(), log)), index, room: Semaphore::new(WAITING_SEARCHES) }
    }

    pub async fn find(&self, seen: Option<i64>, request: Request, vocabulary: &Vocabulary) -> Result<Results> {
        let _room = self.room.try_acquire().map_err(|_| Error::Busy)?;
        let (plan, mut found, ignored) = self.model.read(seen, || self.attempt(request.clone(), vocabulary)).await?;
        let more = found.hits.len() > request.limit;
        found.hits.truncate(request.limit);
        let next = found.hits.last().filter(|_| more).map(|(rank, _)| *rank);
        let wants_nearby = plan.reading.wants_nearby;
        let highlight = async move { highlight::all(&plan, found.hits.into_iter().map(|(_, document)| document)) };
        Ok(Results {
            hits: background::run(highlight).await.map_err(|error| Error::Unusable(error.to_string()))?,
            next,
            total: found.total,
            facets: found.facets.map(merged),
            ignored,
            wants_nearby,
        })
    }

    /// Searches as strictly as still finds something. Returns the plan that did, its hits, and the dropped words.
    async fn attempt(&self, mut request: Request, vocabulary: &Vocabulary) -> Result<(Plan, Found, Vec<String>)> {
        let index = &*self.index;
        let text = &request.text;
        let reading = if request.is_suggestion { Reading::literal(text) } else { Reading::new(text, vocabulary) };
        request.is_open |= reading.wants_open;
        let mut plan = Plan::new(&request, reading);
        if !request.is_suggestion {
            chains::add_aliases(index, &mut plan, &request, vocabulary).await?;
        }
        let mut found = index.find(plan.query(&request)).await?;
        if found.total == 0 && plan.loosen() {
            found = index.find(plan.query(&request)).await?;
        }
        let mut ignored = Vec::new();
        if found.total == 0 && !request.is_suggestion && !request.needs_all_words {
            plan.is_loose = false;
            let before = plan.reading.parts.len();
            ignored = relax::drop_words(index, &mut plan, &request).await?;
            if !ignored.is_empty() || plan.reading.parts.len() != before {
                found = index.find(plan.query(&request)).await?;
            }
        }
        Ok((plan, found, ignored))
    }
}

/// Adds up the counts of values that the same filter matches, under the spelling that sorts first.
fn merged(counts: Vec<(Arc<Spelling>, u64)>) -> Vec<(String, u64)> {
    let mut merged = foldhash::HashMap::<i64, (&str, u64)>::with_capacity(counts.len());
    for (value, count) in &counts {
        let (first, sum) = merged.entry(value.key).or_insert((&value.text, 0));
        *first = (*first).min(&value.text);
        *sum += count;
    }
    let mut merged: Vec<_> = merged.into_values().collect();
    merged.sort_unstable_by_key(|(value, count)| (Reverse(*count), *value));
    merged.into_iter().take(FACET_VALUES).map(|(value, count)| (value.to_owned(), count)).collect()
}
