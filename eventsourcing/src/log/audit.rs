//! The log as it is stored, for people to inspect. Nothing is decoded or upcast.

use std::ops::RangeInclusive;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::types::Json;
use uuid::Uuid;

use super::Log;
use super::streams::StreamId;
use crate::{Result, Timed};

/// Every column of one event.
#[derive(Debug, Serialize, Deserialize, sqlx::FromRow)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// The event's position in the log, from 1.
    pub position: i64,
    /// The id that all events of one commit share.
    pub commit_id: Uuid,
    /// When the event was committed.
    pub recorded_at: DateTime<Utc>,
    /// The type of the event's aggregate.
    pub aggregate_type: String,
    /// The id of the event's aggregate.
    pub aggregate_id: String,
    /// The event's number within its aggregate, from 1.
    pub sequence: i64,
    /// The name of the event's type.
    pub event_type: String,
    /// The version at which the event was written.
    pub event_version: String,
    /// The event's data.
    pub payload: Json<Box<RawValue>>,
    /// The metadata of the command that caused the event.
    pub metadata: Json<Box<RawValue>>,
    /// Whether more events of the same commit follow. This is not a column. An export sets it, so that an import can
    /// recognize a file that was cut short.
    #[sqlx(skip)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub commit_continues: bool,
}

/// Conditions on events. An event must meet every condition that is given.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The type of the aggregate, exactly as it is stored.
    pub aggregate_type: Option<&'static str>,
    /// The id of the aggregate.
    pub aggregate_id: Option<Uuid>,
    /// The type of the event, in any letter case.
    pub event_type: Option<String>,
    /// A whole actor, or its part before or after the colon. It is turned into lower case before it is compared.
    pub actor: Option<String>,
    /// The correlation id in the event's metadata.
    pub correlation_id: Option<Uuid>,
}

impl Log {
    /// How many positions one call to [`Self::matching`] should cover, so that none takes long.
    pub const AUDIT_STEP: i64 = 2000;

    /// Returns the events in a range of positions that match the filter, oldest first.
    pub async fn matching(&self, filter: &Filter, positions: RangeInclusive<i64>) -> Result<Vec<Entry>> {
        sqlx::query_as(include_str!("audit.sql"))
            .bind(positions.start())
            .bind(positions.end())
            .bind(filter.aggregate_type)
            .bind(filter.aggregate_id)
            .bind(&filter.event_type)
            .bind(&filter.actor)
            .bind(filter.correlation_id)
            .fetch_all(&self.pool)
            .timed()
            .await
    }

    /// Returns up to `limit` events of one aggregate, after the sequence number `after` and up to the position
    /// `through`.
    pub async fn of_stream(&self, stream: StreamId, after: i64, through: i64, limit: i64) -> Result<Vec<Entry>> {
        let select = "SELECT * FROM (
                          SELECT * FROM events WHERE aggregate_type = $1 AND aggregate_id = $2::text AND sequence > $3
                          ORDER BY sequence LIMIT $5
                      ) next WHERE position <= $4 ORDER BY sequence";
        let query = sqlx::query_as(select).bind(stream.aggregate_type).bind(stream.id).bind(after).bind(through);
        query.bind(limit).fetch_all(&self.pool).timed().await
    }

    /// Returns the last position that was recorded at or before a time.
    ///
    /// Times never decrease along the log, so a binary search finds the position without an index on the times.
    pub async fn position_at(&self, time: DateTime<Utc>) -> Result<i64> {
        let mut low = 0;
        let mut high = self.head().await?.position;
        while low < high {
            let middle = low + (high - low + 1) / 2;
            let is_by_then = sqlx::query_scalar("SELECT recorded_at <= $2 FROM events WHERE position = $1");
            match is_by_then.bind(middle).bind(time).fetch_one(&self.pool).timed().await? {
                true => low = middle,
                false => high = middle - 1,
            }
        }
        Ok(low)
    }
}
