//! Full-text search over any kind of document.
//!
//! All that concerns language happens here: `terms` turns a document into plain terms, and `plan` turns what a user
//! typed into clauses on them, with fixed scores. An index only stores and matches terms, so that the embedded one and
//! OpenSearch find the same things in the same order.

mod check;
mod document;
mod embedded;
#[doc(hidden)]
pub mod fuzzing;
mod highlight;
mod plan;
mod remote;
mod sound;
mod terms;
mod text;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use foldhash::HashMapExt;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::projection::{Projection, ReadModel};
use plaza_eventsourcing::{Error, Result};
use plaza_geo::LatLon;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

pub use document::{Changes, Document, Documents};
pub use embedded::Embedded;
pub use remote::Remote;
pub use text::{Token, fold, tokens};

use self::plan::{Clause, Typed};

pub const FACETS: [&str; 3] = ["type", "category", "district"];
const FACET_VALUES: usize = 100;
const WAITING_SEARCHES: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sort {
    /// Then by distance, if there is a point.
    #[default]
    Relevance,
    /// Then by relevance.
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
    pub sort: Sort,
    pub limit: usize,
    pub after: Option<Rank>,
    /// Looks only at names, gives each name once, and counts nothing.
    pub is_suggestion: bool,
}

/// A hit's place in its list.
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
}

/// What an index is asked: the request, with its text and filters as clauses.
pub struct Query {
    request: Request,
    must: Clause,
    /// A hit's score is the sum of those that it meets.
    scores: Vec<(u16, Clause)>,
}

#[derive(Default)]
pub struct Found {
    /// One more than the limit, if there are more.
    hits: Vec<(Rank, Document)>,
    total: u64,
    /// In any order, and perhaps with a value several times.
    facets: [Vec<(Arc<Spelling>, u64)>; 3],
}

/// A facet's value.
struct Spelling {
    text: Box<str>,
    /// The same for all that one filter would find.
    key: i64,
}

impl Spelling {
    fn new(text: &str) -> Arc<Self> {
        Arc::new(Self { text: text.into(), key: document::digest(fold(text).as_bytes()) })
    }
}

#[async_trait]
pub trait Index: Projection {
    /// Whether each node has its own.
    fn is_on_nodes(&self) -> bool;

    async fn find(&self, query: Query) -> Result<Found>;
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

    pub async fn find(&self, seen: Option<i64>, request: Request) -> Result<Results> {
        let _room = self.room.try_acquire().map_err(|_| Error::Busy)?;
        let mut typed = Typed::new(&request);
        let mut found = self.model.read(seen, || self.index.find(typed.query(&request))).await?;
        if found.total == 0 && typed.loosen() {
            found = self.index.find(typed.query(&request)).await?;
        }
        let more = found.hits.len() > request.limit;
        found.hits.truncate(request.limit);
        let next = found.hits.last().filter(|_| more).map(|(rank, _)| *rank);
        let hit = |(_, document): (_, Document)| Hit { highlights: highlight::all(&typed, &document), document };
        Ok(Results {
            hits: found.hits.into_iter().map(hit).collect(),
            next,
            total: found.total,
            facets: found.facets.map(merged),
        })
    }
}

/// Values that one filter would find count as one, under the spelling that sorts first.
fn merged(counts: Vec<(Arc<Spelling>, u64)>) -> Vec<(String, u64)> {
    let mut merged = foldhash::HashMap::<i64, (&str, u64)>::with_capacity(counts.len());
    for (value, count) in &counts {
        let (first, sum) = merged.entry(value.key).or_insert((&value.text, 0));
        *first = (*first).min(&value.text);
        *sum = *sum + count;
    }
    let mut merged: Vec<_> = merged.into_values().collect();
    merged.sort_unstable_by_key(|(value, count)| (Reverse(*count), *value));
    merged.into_iter().take(FACET_VALUES).map(|(value, count)| (value.to_owned(), count)).collect()
}
