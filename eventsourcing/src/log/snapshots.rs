//! Saved states of long streams. They can be deleted at any time.

use sqlx::PgConnection;

use super::streams::{StreamEnd, StreamId};
use crate::postgres::Pool;
use crate::{Result, Timed};

#[derive(Debug, sqlx::FromRow)]
pub struct Snapshot {
    #[sqlx(flatten)]
    pub end: StreamEnd,
    pub format: i32,
    pub state: Vec<u8>,
}

#[derive(sqlx::FromRow)]
struct Found {
    ordinal: i64,
    #[sqlx(flatten)]
    snapshot: Snapshot,
}

/// Returns the snapshots that exist, each with the index of its stream in `streams`.
pub async fn find(connection: &mut PgConnection, streams: &[StreamId]) -> Result<Vec<(usize, Snapshot)>> {
    let found: Vec<Found> = sqlx::query_as(
        "SELECT ordinal, sequence, commit_id, format, state
         FROM unnest($1::text[], $2::uuid[]) WITH ORDINALITY AS asked (aggregate_type, aggregate_id, ordinal)
         JOIN aggregate_snapshots USING (aggregate_type, aggregate_id)",
    )
    .bind(streams.iter().map(|stream| stream.aggregate_type).collect::<Vec<_>>())
    .bind(streams.iter().map(|stream| stream.id).collect::<Vec<_>>())
    .fetch_all(connection)
    .timed()
    .await?;
    Ok(found.into_iter().map(|found| (found.ordinal as usize - 1, found.snapshot)).collect())
}

pub async fn save(pool: &Pool, stream: StreamId, snapshot: Snapshot) -> Result<()> {
    sqlx::query(
        "INSERT INTO aggregate_snapshots VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (aggregate_type, aggregate_id) DO UPDATE
         SET sequence = $3, commit_id = $4, format = $5, state = excluded.state",
    )
    .bind(stream.aggregate_type)
    .bind(stream.id)
    .bind(snapshot.end.sequence)
    .bind(snapshot.end.commit_id)
    .bind(snapshot.format)
    .bind(snapshot.state)
    .execute(pool)
    .within(std::time::Duration::from_secs(60))
    .await?;
    Ok(())
}
