//! Who manages which place.

use std::collections::BTreeMap;

use plaza_domain::staff::{Staff, StaffEvent, StaffRole};
use plaza_domain::{Caller, PlaceId, UserId};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Places;
use crate::{Page, PageRequest, Seen, column};

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct StaffView {
    pub user_id: Uuid,
    pub place_id: Uuid,
    pub role: String,
    position: i64,
}

impl Places {
    /// Returns the caller's current role at a place. The position that the caller has seen is ignored, because someone
    /// who lost their role would not send the position of that change.
    pub async fn role_of(&self, caller: Caller, place: PlaceId) -> Result<Option<StaffRole>> {
        if let Some(role) = StaffRole::evident(caller, place) {
            return Ok(role);
        }
        let select = || sqlx::query_scalar("SELECT role FROM staff WHERE user_id = $1 AND place_id = $2");
        let role: Option<String> =
            self.model.latest(|pool| select().bind(caller.id.0).bind(place.0).fetch_optional(pool).timed()).await?;
        Ok(role.and_then(|role| role.parse().ok()))
    }

    /// Lists a place's staff in the order in which they got their roles.
    pub async fn staff(&self, seen: Seen, place: PlaceId, page: PageRequest) -> Result<Page<StaffView>> {
        self.roles(seen, "place_id", place.0, page).await
    }

    pub async fn owners(&self, seen: Seen, place: PlaceId, limit: i64) -> Result<Vec<UserId>> {
        let select = "SELECT user_id FROM staff WHERE place_id = $1 AND role = 'owner' ORDER BY position LIMIT $2";
        let query = |pool| sqlx::query_scalar(select).bind(place.0).bind(limit).fetch_all(pool).timed();
        Ok(self.model.select(seen, query).await?.into_iter().map(UserId).collect())
    }

    /// Lists the caller's roles. A suspended caller has none.
    pub async fn managed_by(&self, seen: Seen, caller: Caller, page: PageRequest) -> Result<Page<StaffView>> {
        if caller.is_suspended {
            return Ok(Page { items: Vec::new(), next: None });
        }
        self.roles(seen, "user_id", caller.id.0, page).await
    }

    async fn roles(&self, seen: Seen, column: &str, id: Uuid, page: PageRequest) -> Result<Page<StaffView>> {
        let select = format!("SELECT * FROM staff WHERE {column} = $1 AND position > $2 ORDER BY position LIMIT $3");
        let query = || sqlx::query_as(&select).bind(id).bind(page.after.unwrap_or(0)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &StaffView| row.position))
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    let changes = events.iter().filter_map(|recorded| match recorded.event.of::<Staff>() {
        Some((_, StaffEvent::StaffAppointed { place_id, user_id, role })) => {
            Some(((user_id.0, place_id.0), (recorded.position, Some(<&str>::from(role)))))
        }
        Some((_, StaffEvent::StaffRemoved { place_id, user_id })) => {
            Some(((user_id.0, place_id.0), (recorded.position, None)))
        }
        _ => None,
    });
    let changes: BTreeMap<_, _> = changes.collect();
    if changes.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "WITH change (user_id, place_id, position, role) AS (
             SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::text[])
         ), removed AS (
             DELETE FROM staff WHERE (user_id, place_id) IN (SELECT user_id, place_id FROM change WHERE role IS NULL)
         )
         INSERT INTO staff SELECT * FROM change WHERE role IS NOT NULL
         ON CONFLICT (user_id, place_id) DO UPDATE SET position = excluded.position, role = excluded.role",
    )
    .bind(column(changes.keys(), |(user, _)| user))
    .bind(column(changes.keys(), |(_, place)| place))
    .bind(column(changes.values(), |(position, _)| position))
    .bind(column(changes.values(), |(_, role)| *role))
    .execute(connection)
    .await?;
    Ok(())
}
