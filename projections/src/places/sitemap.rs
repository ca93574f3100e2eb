//! The open places, in parts that each fit into one sitemap.

use plaza_domain::time::Time;
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::Places;

impl Places {
    /// Returns the position after which each part but the first begins.
    pub async fn part_starts(&self, part_size: i64) -> Result<Vec<i64>> {
        let select = "SELECT position - 1 FROM (
                          SELECT position, row_number() OVER (ORDER BY position) - 1 AS earlier FROM places WHERE details IS NOT NULL
                      ) numbered WHERE earlier > 0 AND earlier % $1 = 0";
        self.model.select(None, |pool| sqlx::query_scalar(select).bind(part_size).fetch_all(pool).timed()).await
    }

    /// Returns the ids of one part's places, each with the time of its last change.
    pub async fn part(&self, after: i64, part_size: i64) -> Result<Vec<(Uuid, Time)>> {
        let select =
            "SELECT id, updated_at FROM places WHERE details IS NOT NULL AND position > $1 ORDER BY position LIMIT $2";
        self.model.select(None, |pool| sqlx::query_as(select).bind(after).bind(part_size).fetch_all(pool).timed()).await
    }
}
