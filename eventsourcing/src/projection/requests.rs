//! Rebuilds that any node requests and a worker carries out. If that worker dies, the next worker continues the
//! rebuild.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::{ReadModel, on_nodes, rebuild};
use crate::log::Log;
use crate::log::idempotency::{self, Idempotency, Settled};
use crate::postgres::{Pool, Transaction};
use crate::subscription::Reader;
use crate::{Result, Timed};

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// The latest request to rebuild one read model.
#[derive(Debug, sqlx::FromRow)]
pub struct Request {
    /// The name of the read model.
    pub name: String,
    /// When the rebuild was requested.
    pub asked_at: DateTime<Utc>,
    /// When the rebuild ended, or `None` if it is waiting or running.
    pub ended_at: Option<DateTime<Utc>>,
    /// Why the rebuild failed, if it did.
    pub error: Option<String>,
}

/// Returns the latest request for each read model that has had one.
pub async fn all(pool: &Pool) -> Result<Vec<Request>> {
    sqlx::query_as("SELECT * FROM rebuild_requests").fetch_all(pool).timed().await
}

/// Requests a rebuild of a read model. While an earlier request for it has not ended, this changes nothing.
pub async fn ask(log: &Log, name: &str, idempotency: Option<Idempotency>) -> Result<Settled> {
    let mut transaction = Transaction::begin(&log.pool).await?;
    sqlx::query("DELETE FROM rebuild_requests WHERE name = $1 AND ended_at IS NOT NULL")
        .bind(name)
        .execute(transaction.connection())
        .timed()
        .await?;
    let insert =
        "INSERT INTO rebuild_requests VALUES ($1, $2, now()) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING id";
    let id =
        sqlx::query_scalar(insert).bind(name).bind(Uuid::now_v7()).fetch_one(transaction.connection()).timed().await?;
    idempotency::settle(transaction, idempotency, Some(id)).await
}

/// Carries out the oldest open request, or waits a moment if there is none. A name that is not among `models` is taken
/// to be a read model of which each node has its own copy.
pub async fn serve_next(models: &[Arc<ReadModel>], reader: &Reader) -> Result<()> {
    let pool = &reader.log.pool;
    let oldest = "SELECT name, id FROM rebuild_requests WHERE ended_at IS NULL ORDER BY id LIMIT 1";
    let Some((name, id)) = sqlx::query_as::<_, (String, Uuid)>(oldest).fetch_optional(pool).timed().await? else {
        tokio::time::sleep(LOOK_EVERY).await;
        return Ok(());
    };
    let error = match models.iter().find(|model| model.projection().spec().name == name) {
        Some(model) => rebuild(model.projection(), reader, &|_, _| ()).await.err().map(|error| error.to_string()),
        None => match on_nodes::replay(pool, &name, &|_, _| ()).await? {
            answers if answers.is_empty() => Some("no node that has it is running".to_owned()),
            answers => answers.into_iter().find_map(|(node, answer)| Some(format!("on {node}: {}", answer.err()?))),
        },
    };
    let end = sqlx::query("UPDATE rebuild_requests SET ended_at = now(), error = $2 WHERE id = $1");
    end.bind(id).bind(error).execute(pool).timed().await.map(drop)
}
