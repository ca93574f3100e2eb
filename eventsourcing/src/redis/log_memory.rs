//! Redis as a memory of how far the log has reached.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use redis::AsyncCommands;
use uuid::Uuid;

use super::Redis;
use crate::effects::{LogMemory, pause_for_loss};
use crate::log::{Checkpoint, Log};
use crate::{Result, Timed};

/// Redis stores where the log's head was at the last comparison.
#[async_trait]
impl LogMemory for Redis {
    async fn compare_with(&self, log: &Log) -> Result<()> {
        let key = self.key("effects");
        let mut redis = self.connection();
        let last: Option<String> = redis.get(&key).await?;
        let last = last.and_then(|last| serde_json::from_str::<(i64, Uuid, DateTime<Utc>)>(&last).ok());
        if let Some((position, commit_id, time)) = last
            && !log.contains([Checkpoint { position, commit_id }; 2]).await?
        {
            pause_for_loss(log.pool(), time).await?;
        }
        let head = log.head().await?;
        let now: DateTime<Utc> = sqlx::query_scalar("SELECT now()").fetch_one(log.pool()).timed().await?;
        Ok(redis.set(key, serde_json::json!([head.position, head.commit_id, now]).to_string()).await?)
    }
}
