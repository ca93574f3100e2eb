//! What has happened to one person's account and orders, for the support desk. It names each event, without its data.

use plaza_domain::UserId;
use plaza_domain::time::Time;
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use crate::{Page, PageRequest, ReadModels, Seen};

#[derive(sqlx::FromRow)]
pub struct TimelineEntry {
    pub position: i64,
    pub recorded_at: Time,
    pub event_type: String,
    pub order_id: Option<Uuid>,
    pub actor: String,
}

impl ReadModels {
    /// Lists the events of an account and of its latest 1,000 orders, newest first.
    pub async fn timeline(&self, seen: Seen, user: UserId, page: PageRequest) -> Result<Page<TimelineEntry>> {
        let select = "SELECT position, recorded_at, event_type, order_id, coalesce(metadata->>'actor', '') AS actor FROM (
                          SELECT *, NULL::uuid AS order_id FROM events_of_aggregate('account', $1)
                          UNION ALL
                          SELECT event.*, own.id
                          FROM (SELECT id FROM orders WHERE user_id = $1 AND position < $2 ORDER BY position DESC LIMIT 1000) own,
                               events_of_aggregate('order', own.id) event
                      ) event WHERE position < $2 ORDER BY position DESC LIMIT $3";
        let query = || sqlx::query_as(select).bind(user.0).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.orders().model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |row: &TimelineEntry| row.position))
    }
}
