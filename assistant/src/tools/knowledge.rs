//! Searching the knowledge base.

use plaza_domain::Language;
use plaza_domain::knowledge::HelpPage;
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
        let limit = limit(self.limit)?;
        let mut found = tools.retrieval.search(asker.seen, &query, Filter::default(), 2 * limit).await?;
        // Each help page exists in both languages.
        found.retain(|found| HelpPage::get(found.id).is_none_or(|page| page.language == Language::of(&self.query)));
        // The site's own documents come first, and a help page is added only if it fits better than they all do.
        let better = found.iter().take_while(|found| HelpPage::get(found.id).is_some());
        let own = found.iter().filter(|found| HelpPage::get(found.id).is_none());
        let rows = own.take(limit.saturating_sub(better.clone().count().min(1)).max(1)).chain(better).take(limit).map(
            |found| Row {
                kind: "knowledge",
                id: Some(found.id),
                title: found.item.title.clone(),
                facts: json!({"text": found.text()}),
            },
        );
        Ok(rows.collect())
    }
}
