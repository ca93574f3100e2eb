//! The documents that are searched.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use plaza_eventsourcing::projection::Spec;
use plaza_eventsourcing::{AnyEvent, Recorded, Result};
use plaza_geo::LatLon;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{fold, terms};

/// The best rating, in hundredths of a star.
const BEST_RATING: i64 = 500;
const RATING_SHIFT: u32 = 54;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub kind: String,
    pub id: Uuid,
    pub name: String,
    pub other_names: Vec<String>,
    pub category: Option<String>,
    pub district: Option<String>,
    pub status: Option<String>,
    pub rating: Option<f64>,
    pub point: Option<LatLon>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opening_hours: Option<String>,
    /// From this time on, in milliseconds since 1970, the document is no longer found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until_ms: Option<i64>,
    /// More text to find the document by, each with the name of its field. A list has one entry on each line. The
    /// field `keywords` says what kind of thing the document is, and the field `address` says where it is.
    pub texts: Vec<(String, String)>,
    /// For a text such as a post, its position in the log. The name of such a document counts as ordinary text, and
    /// newer documents come first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<i64>,
}

/// For each id, the document as it is now, and the position of the last event that it includes. `None` removes the
/// document.
pub type Changes = BTreeMap<Uuid, (i64, Option<Document>)>;

/// Everything that is searched, as a function of the log.
#[async_trait]
pub trait Documents: Send + Sync {
    fn spec(&self) -> Spec;

    /// Returns the whole of each document that these events change. A document may include later events too.
    async fn changes(&self, events: &[&Recorded]) -> Result<Changes>;

    /// Whether this event requires removed documents to be purged from the index's files as well.
    fn erases(&self, event: &AnyEvent) -> bool;
}

pub(super) fn digest(bytes: &[u8]) -> i64 {
    let mut first = [0; 8];
    blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut first);
    i64::from_le_bytes(first) & i64::MAX
}

/// The highest [`Document::order`] that has this rating or a better one.
pub(super) fn last_order(rating: f64) -> i64 {
    ((BEST_RATING + 1 - (rating * 100.0 - 1e-6).ceil() as i64) << RATING_SHIFT) - 1
}

impl Document {
    /// Returns the sort key among hits with equal scores: the best rated first, then the shortest name. A hash of the
    /// id breaks any remaining tie.
    pub(super) fn order(&self) -> i64 {
        let worse = self.rating.map_or(BEST_RATING + 1, |rating| BEST_RATING - (rating * 100.0).round() as i64);
        let by_name = || (self.name.chars().count().min(62) as i64) << 48 | digest(self.id.as_bytes()) >> 15;
        worse << RATING_SHIFT | self.written.map_or_else(by_name, |position| (1 << RATING_SHIFT) - 1 - position)
    }

    /// Returns a key that is the same for all documents with the same name.
    pub(super) fn name_key(&self) -> i64 {
        digest(fold(&self.name).as_bytes())
    }

    /// Returns each name without the branch, as one folded word. `KFC (Airport)` gives `kfc`.
    pub(super) fn chain_keys(&self) -> BTreeSet<String> {
        let names = [&self.name].into_iter().chain(&self.other_names).filter(|_| self.written.is_none());
        let chains = names.filter_map(|name| name.split(['(', '（', '[', '【']).next());
        chains.map(terms::key).filter(|key| !key.is_empty()).collect()
    }

    pub(super) fn facets(&self) -> [Option<&str>; 3] {
        [Some(&self.kind), self.category.as_deref(), self.district.as_deref()]
    }

    /// Every text but the names, with its field.
    pub(super) fn other_texts(&self) -> impl Iterator<Item = (&str, &str)> {
        let facets =
            super::FACETS.into_iter().zip(self.facets()).skip(1).filter_map(|(field, text)| Some((field, text?)));
        facets.chain(self.texts.iter().flat_map(|(field, texts)| texts.lines().map(move |text| (&**field, text))))
    }

    pub(super) fn stored(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}
