//! Searching the knowledge base.

use plaza_projections::passages::Kind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Asker, Failure, Outcome, Row, Tool, Tools, limit, words};
use crate::retrieval::{Filter, Ways};

/// Searches the platform's own documents: its rules, refunds, memberships, help and city guides.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchKnowledge {
    query: String,
    limit: Option<u32>,
}

impl Tool for SearchKnowledge {
    const NAME: &str = "search_knowledge";

    async fn run(self, tools: &Tools, asker: Asker) -> Outcome {
        if self.query.trim().is_empty() {
            return Err(Failure::Refused("query: must not be empty".into()));
        }
        let query = tools.retrieval.query(Kind::Knowledge, words("query", &self.query)?, Ways::Both).await;
        let found = tools.retrieval.search(asker.seen, &query, Filter::default(), limit(self.limit)?).await?;
        let rows = found.iter().map(|found| Row {
            kind: "knowledge",
            id: Some(found.id),
            title: found.item.title.clone(),
            facts: json!({"text": found.text()}),
        });
        Ok(rows.collect())
    }
}
