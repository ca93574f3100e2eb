//! Reading the events of particular aggregates, many in one query.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::{Decide, Result, Timed};

/// How many rows one query returns. They are divided among the streams that are asked for.
const PAGE_ROWS: usize = 16_384;
const MIN_ROWS_PER_STREAM: usize = 16;

/// Identifies a stream, which is the sequence of one aggregate's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId {
    /// The name under which the aggregate's events are stored.
    pub aggregate_type: &'static str,
    /// The id of the aggregate.
    pub id: Uuid,
}

impl StreamId {
    /// Returns the stream of one aggregate.
    pub fn of<A: Decide>(id: A::Id) -> Self {
        Self { aggregate_type: A::TYPE, id: id.into() }
    }
}

/// Identifies a stream's last event. The default value stands for an empty stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub(crate) struct StreamEnd {
    pub sequence: i64,
    pub commit_id: Uuid,
}

#[derive(Debug, sqlx::FromRow)]
pub(crate) struct StreamEvent {
    ordinal: i64,
    #[sqlx(flatten)]
    pub end: StreamEnd,
    pub event_type: String,
    pub event_version: String,
    pub payload: String,
}

/// What a stream holds beyond a known end.
#[derive(Debug)]
pub(crate) enum Tail {
    Events {
        events: Vec<StreamEvent>,
        more: bool,
    },
    /// The log does not have the event that was known, as after a restore.
    Diverged,
}

/// Returns the next events of each stream, in the order asked.
pub(crate) async fn tails(connection: &mut PgConnection, known: &[(StreamId, StreamEnd)]) -> Result<Vec<Tail>> {
    let limit = (PAGE_ROWS / known.len().max(1)).max(MIN_ROWS_PER_STREAM);
    let rows: Vec<StreamEvent> = sqlx::query_as(include_str!("tails.sql"))
        .bind(known.iter().map(|(stream, _)| stream.aggregate_type).collect::<Vec<_>>())
        .bind(known.iter().map(|(stream, _)| stream.id).collect::<Vec<_>>())
        .bind(known.iter().map(|(_, end)| end.sequence).collect::<Vec<_>>())
        .bind(limit as i64)
        .fetch_all(connection)
        .timed()
        .await?;

    let mut streams: Vec<Vec<StreamEvent>> = known.iter().map(|_| Vec::new()).collect();
    for row in rows {
        streams[row.ordinal as usize - 1].push(row);
    }
    let tails = streams.into_iter().zip(known).map(|(mut events, (_, end))| {
        events.sort_by_key(|event| event.end.sequence);
        let more = events.len() == limit;
        if end.sequence > 0 && (events.is_empty() || events.remove(0).end != *end) {
            return Tail::Diverged;
        }
        Tail::Events { events, more }
    });
    Ok(tails.collect())
}
