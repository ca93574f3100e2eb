//! Tables of pairs, such as who follows whom. Each pair has the position of the event that created it.

use std::collections::BTreeMap;

use plaza_eventsourcing::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::column;

/// Changes to a table of pairs. A pair without a position is removed.
pub(crate) type Pairs = BTreeMap<(Uuid, Uuid), Option<i64>>;

/// Applies the changes. The table's columns must be `user_id`, the column that `other` names, and `position`.
pub(crate) async fn write(connection: &mut PgConnection, table: &str, other: &str, pairs: &Pairs) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let write = format!(
        "WITH change (user_id, other_id, position) AS (SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::bigint[])),
         removed AS (
             DELETE FROM {table} WHERE (user_id, {other}) IN (SELECT user_id, other_id FROM change WHERE position IS NULL)
         )
         INSERT INTO {table} SELECT * FROM change WHERE position IS NOT NULL
         ON CONFLICT (user_id, {other}) DO UPDATE SET position = excluded.position"
    );
    let write = sqlx::query(&write).bind(column(pairs.keys(), |pair| pair.0)).bind(column(pairs.keys(), |pair| pair.1));
    write.bind(Vec::from_iter(pairs.values())).execute(connection).await?;
    Ok(())
}
