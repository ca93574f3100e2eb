//! The log as it is stored, for people: nothing is decoded or upcast.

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
    pub position: i64,
    pub commit_id: Uuid,
    pub recorded_at: DateTime<Utc>,
    pub aggregate_type: String,
    pub aggregate_id: String,
    pub sequence: i64,
    pub event_type: String,
    pub event_version: String,
    pub payload: Json<Box<RawValue>>,
    pub metadata: Json<Box<RawValue>>,
    /// No column. An export sets it on all but a commit's last event, so that an import knows a file that is cut short.
    #[sqlx(skip)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub commit_continues: bool,
}

/// An event must meet every condition that is given. Letter case does not matter.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub aggregate_type: Option<&'static str>,
    pub aggregate_id: Option<Uuid>,
    pub event_type: Option<String>,
    /// A whole actor, or its part before or after the colon.
    pub actor: Option<String>,
    pub correlation_id: Option<Uuid>,
}

impl Log {
    /// How many positions one call to [`Self::matching`] should cover, so that none takes long.
    pub const AUDIT_STEP: i64 = 2000;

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

    /// One aggregate's events after a sequence, up to and including a position.
    pub async fn of_stream(&self, stream: StreamId, after: i64, through: i64, limit: i64) -> Result<Vec<Entry>> {
        let select = "SELECT * FROM (
                          SELECT * FROM events WHERE aggregate_type = $1 AND aggregate_id = $2::text AND sequence > $3
                          ORDER BY sequence LIMIT $5
                      ) next WHERE position <= $4 ORDER BY sequence";
        let query = sqlx::query_as(select).bind(stream.aggregate_type).bind(stream.id).bind(after).bind(through);
        query.bind(limit).fetch_all(&self.pool).timed().await
    }

    /// The last position that was recorded at or before a time. Times never decrease along the log, so a binary
    /// search finds it without an index on them.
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
