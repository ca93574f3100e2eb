//! Searching reviews. The results do not name the reviews' authors.

use plaza_projections::passages::{Kind, PASSAGE_BYTES, chunks};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Asker, Failure, Outcome, Row, Tool, Tools, given, limit, words};
use crate::retrieval::{Filter, Found, Ways, overlap_with};

/// How many chunks of a long review are shown. The chunks that share the most terms with the question are chosen.
const CHUNKS_SHOWN: usize = 3;

/// Finds what reviewers wrote, of one place or of any. Without a query, it gives a place's latest reviews.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchReviews {
    /// What they should mention.
    query: Option<String>,
    /// A place's id or name.
    place: Option<String>,
    limit: Option<u32>,
}

impl Tool for SearchReviews {
    const NAME: &str = "search_reviews";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        let passages = &tools.read_models.passages();
        let limit = limit(self.limit)?;
        let text = given(&self.query);
        let subject = tools.place_id(asker, &self.place).await?;
        // More reviews are fetched than are needed, because some of their authors may be hidden.
        let sought = 2 * limit + 10;
        let found = match (text, subject) {
            (Some(text), _) => {
                let query = tools.retrieval.query(Kind::Review, words("query", text)?, Ways::Both).await;
                tools.retrieval.search(asker.seen, &query, Filter { subject, ..Filter::default() }, sought).await?
            }
            (None, Some(place)) => {
                let latest = passages.reviews_of(asker.seen, place, sought as i64).await?;
                passages.get(asker.seen, Kind::Review, &latest).await?.into_iter().map(Found::whole).collect()
            }
            (None, None) => return Err(Failure::Refused("give a query, a place, or both".into())),
        };
        let author = |review: &Found| review.item.owner.as_ref().map(|key| key.id.0).unwrap_or_default();
        let hidden = passages.hidden_authors(asker.seen, asker.user, &Vec::from_iter(found.iter().map(author))).await?;
        let overlap = overlap_with(text.unwrap_or_default());
        let rows = found.iter().filter(|review| !hidden.contains(&author(review))).take(limit).map(|review| {
            let mut parts = Vec::from_iter(chunks(review.text(), PASSAGE_BYTES).into_iter().enumerate());
            parts.sort_by_cached_key(|(_, part)| std::cmp::Reverse(overlap(part)));
            parts.truncate(CHUNKS_SHOWN);
            parts.sort_unstable();
            let item = &review.item;
            let text = Vec::from_iter(parts.into_iter().map(|(_, part)| part)).join(" … ");
            let facts = json!({"place_id": item.subject, "rating": item.rating, "written": item.created_at.map(|at| tools.local(at)), "text": text});
            Row { kind: "review", id: Some(review.id), title: item.title.clone(), facts }
        });
        Ok(rows.collect())
    }
}
