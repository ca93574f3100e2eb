//! The index of knowledge documents, and the built-in help pages.

use async_trait::async_trait;
use plaza_domain::knowledge::{HelpPage, Knowledge, KnowledgeEvent};
use plaza_domain::time::Time;
use plaza_eventsourcing::projection::{PostgresModel, Spec};
use plaza_eventsourcing::{Recorded, Result, Timed, aggregates};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Passages;
use crate::{Page, PageRequest, Seen};

#[derive(sqlx::FromRow)]
pub struct DocumentView {
    pub id: Uuid,
    changed: i64,
    pub created_at: Time,
    pub title: String,
    pub body: String,
}

pub(super) struct Documents;

#[async_trait]
impl PostgresModel for Documents {
    const SPEC: Spec = Spec { name: "knowledge", version: 1, aggregates: aggregates![Knowledge] };
    const TABLES: &'static [&'static str] = &["knowledge"];
    const SCHEMA: &'static str = "CREATE TABLE knowledge (
        id uuid PRIMARY KEY, changed bigint NOT NULL, created_at timestamptz NOT NULL, title text, body text)";
    const INDEXES: &'static str = "CREATE INDEX IF NOT EXISTS knowledge_in_order ON knowledge (changed, id)";

    async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
        for recorded in events {
            let Some((id, event)) = recorded.event.of::<Knowledge>() else { continue };
            let document = if let KnowledgeEvent::KnowledgeAdded(document) = event { Some(document) } else { None };
            let write = sqlx::query(
                "INSERT INTO knowledge VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (id) DO UPDATE SET changed = $2, title = $4, body = $5",
            );
            let write = write.bind(id.0).bind(recorded.position).bind(recorded.recorded_at);
            write
                .bind(document.map(|it| &it.title))
                .bind(document.map(|it| &it.body))
                .execute(&mut *connection)
                .await?;
        }
        Ok(())
    }
}

impl Passages {
    /// Returns the built-in help pages that the site has not hidden. A page has a row only once it is hidden.
    pub async fn help_pages(&self, seen: Seen) -> Result<Vec<&'static HelpPage>> {
        let ids = crate::column(HelpPage::all(), |page| page.id.0);
        let query = |pool| {
            sqlx::query_scalar("SELECT id FROM knowledge WHERE id = ANY ($1)").bind(&ids).fetch_all(pool).timed()
        };
        let hidden: Vec<Uuid> = self.knowledge.select(seen, query).await?;
        Ok(HelpPage::all().iter().filter(|page| !hidden.contains(&page.id.0)).collect())
    }

    pub async fn document(&self, seen: Seen, id: Uuid) -> Result<Option<DocumentView>> {
        if let Some(HelpPage { title, body, .. }) = HelpPage::get(id) {
            let is_shown = self.help_pages(seen).await?.iter().any(|page| page.id.0 == id);
            let [title, body] = [title, body].map(|text| (*text).to_owned());
            return Ok(is_shown.then_some(DocumentView { id, changed: 0, created_at: Time::UNIX_EPOCH, title, body }));
        }
        let select = "SELECT * FROM knowledge WHERE id = $1 AND body IS NOT NULL";
        self.knowledge.find(seen, |pool| sqlx::query_as(select).bind(id).fetch_optional(pool).timed()).await
    }

    /// Lists the knowledge documents, newest first.
    pub async fn documents(&self, seen: Seen, page: PageRequest) -> Result<Page<DocumentView>> {
        let select = "SELECT * FROM knowledge WHERE body IS NOT NULL AND changed < $1 ORDER BY changed DESC LIMIT $2";
        let query = || sqlx::query_as(select).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.knowledge.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |document: &DocumentView| document.changed))
    }
}
