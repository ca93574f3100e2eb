//! Compares what the stream has kept with the log.

use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::jetstream::consumer::pull::OrderedConfig;
use futures_util::TryStreamExt;
use serde_json::Value;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::rig::jetstream;

pub async fn first_difference(nats: &str, database: &mut PgConnection) -> Result<Option<i64>> {
    let stream = jetstream(nats).await?.get_stream("PLAZA_EVENTS").await?;
    let mut messages = stream.create_consumer(OrderedConfig::default()).await?.messages().await?;
    let kept = sqlx::query_as("SELECT position, commit_id, payload FROM events WHERE position >= $1 ORDER BY position");
    let mut kept = kept.bind(stream.cached_info().state.first_sequence as i64).fetch(database);
    while let Some::<(i64, Uuid, Value)>((position, commit_id, payload)) = kept.try_next().await? {
        let message = tokio::time::timeout(Duration::from_secs(30), messages.try_next()).await??.context("it ends")?;
        let event: Value = serde_json::from_slice(&message.payload)?;
        if [&event["id"], &event["commitid"], &event["data"]]
            != [&position.to_string().into(), &commit_id.to_string().into(), &payload]
        {
            return Ok(Some(position));
        }
    }
    Ok(None)
}
