//! Questions about the whole log, for a backup. They run on the caller's connection, and work on every released schema.

use sqlx::PgConnection;

use crate::{AggregateType, Result, Timed};

/// How far the log reaches, and how many events it has. The two differ only if it is damaged.
#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct Extent {
    /// The position of the last event.
    pub head: i64,
    /// The number of events.
    pub events: i64,
}

/// Counts the log's events, which reads all of its index.
pub async fn extent(connection: &mut PgConnection) -> Result<Extent> {
    let select = sqlx::query_as("SELECT coalesce(max(position), 0) AS head, count(*) AS events FROM events");
    select.fetch_one(connection).patiently().await
}

/// Tells whether any aggregate of a type has never had an event of the given type.
pub async fn has_aggregate_without(
    connection: &mut PgConnection,
    aggregate_type: AggregateType,
    event_type: &str,
) -> Result<bool> {
    let select = sqlx::query_scalar(
        "SELECT EXISTS (
             SELECT FROM events WHERE aggregate_type = $1 GROUP BY aggregate_id HAVING NOT bool_or(event_type = $2)
         )",
    );
    select.bind(aggregate_type.name()).bind(event_type).fetch_one(connection).patiently().await
}
