//! Places that have closed, with the details that they last had.

use plaza_domain::PlaceId;
use plaza_eventsourcing::{Result, Timed};

use super::{PlaceView, Places};
use crate::{Page, PageRequest, Seen};

const SELECT: &str =
    "SELECT id, changed AS position, created_at, updated_at, version, last_details AS details, reviewers, stars, rating_counts,
            chain_id, merged_into
     FROM places WHERE details IS NULL";

impl Places {
    /// Tells whether a place that is known to exist has closed. If that cannot be read now, it counts as open.
    pub async fn has_closed(&self, seen: Seen, id: PlaceId) -> bool {
        matches!(self.get(seen, id).await, Ok(None))
    }

    pub async fn get_closed(&self, seen: Seen, id: PlaceId) -> Result<Option<PlaceView>> {
        let select = format!("{SELECT} AND id = $1");
        self.model.select(seen, |pool| sqlx::query_as(&select).bind(id.0).fetch_optional(pool).timed()).await
    }

    /// Lists the closed places, without those that were merged. The one that changed last comes first.
    pub async fn list_closed(&self, seen: Seen, page: PageRequest) -> Result<Page<PlaceView>> {
        let select = format!("{SELECT} AND merged_into IS NULL AND changed < $1 ORDER BY changed DESC LIMIT $2");
        let query = || sqlx::query_as(&select).bind(page.after.unwrap_or(i64::MAX)).bind(page.rows());
        let rows = self.model.select(seen, |pool| query().fetch_all(pool).timed()).await?;
        Ok(page.page(rows, |place: &PlaceView| place.position))
    }
}
