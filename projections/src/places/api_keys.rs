//! A place's API keys, for listing. Authentication does not use this table: it reads a key's state from the log.

use plaza_domain::PlaceId;
use plaza_domain::api_key::{ApiKey, ApiKeyEvent};
use plaza_domain::time::Time;
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Places;
use crate::{Page, PageRequest, Seen, column};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct ApiKeyView {
    pub id: Uuid,
    position: i64,
    pub created_at: Time,
    pub name: String,
    pub scopes: Vec<String>,
    pub created_by: Option<Uuid>,
}

impl Places {
    /// Lists a place's keys that are not revoked, oldest first.
    pub async fn api_keys(&self, seen: Seen, place: PlaceId, page: PageRequest) -> Result<Page<ApiKeyView>> {
        let select = "SELECT * FROM api_keys WHERE place_id = $1 AND position > $2 ORDER BY position LIMIT $3";
        let query = || sqlx::query_as(select).bind(place.0).bind(page.after.unwrap_or(0)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &ApiKeyView| row.position))
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    for recorded in events {
        let Some((id, event)) = recorded.event.of::<ApiKey>() else { continue };
        let write = match event {
            ApiKeyEvent::ApiKeyCreated(grant) => {
                let insert = sqlx::query("INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, $6, $7)")
                    .bind(id.0)
                    .bind(grant.place_id.0);
                insert
                    .bind(recorded.position)
                    .bind(recorded.recorded_at)
                    .bind(&grant.name)
                    .bind(column(&grant.scopes, <&str>::from))
                    .bind(recorded.metadata.actor.strip_prefix("user:").and_then(|id| id.parse::<Uuid>().ok()))
            }
            ApiKeyEvent::ApiKeyRevoked { .. } => sqlx::query("DELETE FROM api_keys WHERE id = $1").bind(id.0),
        };
        write.execute(&mut *connection).await?;
    }
    Ok(())
}
