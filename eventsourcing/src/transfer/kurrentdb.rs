//! The log in KurrentDB: a stream `<type>-<id>` for each aggregate, written in the log's order.
//!
//! An event's metadata holds the columns that KurrentDB has no place for. The last such event in `$all` is therefore
//! an export's checkpoint, and nothing else has to be remembered.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{DateTime, Utc};
use kurrentdb::{AppendToStreamOptions, Client, EventData, ReadAllOptions, ReadStream, StreamPosition, StreamState};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::types::Json;
use uuid::Uuid;

use super::importer::{self, Imported, Importer};
use super::step;
use crate::log::audit::Entry;
use crate::log::{Checkpoint, Log, MAX_COMMIT_EVENTS};
use crate::{Application, Progress};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// This is half of the server's usual limit on one append.
const APPEND_BYTES: usize = 512 << 10;
const METADATA_BYTES: usize = 1024;

#[derive(Serialize, Deserialize)]
struct Metadata {
    plaza: Columns,
}

#[derive(Serialize, Deserialize)]
struct Columns {
    position: i64,
    commit_id: Uuid,
    commit_continues: bool,
    recorded_at: DateTime<Utc>,
    event_version: String,
    metadata: Box<RawValue>,
}

/// Writes the log to KurrentDB, continuing where the last export ended. It returns how many events it wrote.
pub async fn export(log: &Log, url: &str, progress: Progress<'_>) -> Result<i64> {
    let client = connect(url)?;
    let head = log.head().await?.position;
    let start = last(&client).await?;
    ensure!(log.contains([start; 2]).await?, "it holds another history, up to position {}", start.position);
    let mut written = start.position;
    while written < head {
        for run in step(log, written, head).await?.chunk_by(|left, right| stream_name(left) == stream_name(right)) {
            let largest = run.iter().map(|entry| entry.payload.get().len()).max().unwrap_or(0);
            for entries in run.chunks((APPEND_BYTES / (largest + METADATA_BYTES)).max(1)) {
                append(&client, entries).await?;
                written += entries.len() as i64;
                progress("events", written, head);
            }
        }
    }
    Ok(written - start.position)
}

/// Imports an export from KurrentDB, in several transactions. It skips events that this library did not export, and a
/// last commit that is incomplete.
pub async fn import(app: &Application, url: &str, progress: Progress<'_>) -> Result<Imported> {
    let client = connect(url)?;
    let total = last(&client).await?.position;
    let mut all = call(client.read_all(&ReadAllOptions::default().position(StreamPosition::Start))).await?;
    let mut importer = Importer::new(app);
    let mut commit = Vec::new();
    while let Some(entry) = next(&mut all).await? {
        let Entry { position, commit_continues, .. } = entry;
        commit.push(entry);
        if commit_continues && commit.len() <= MAX_COMMIT_EVENTS {
            continue;
        }
        // The batch is written before more is added, so that some events are always left for the last transaction.
        if importer.is_full() {
            let mut transaction = importer::begin(app.pool()).await?;
            importer.write(transaction.connection()).await?;
            transaction.commit().await?;
            progress("events", position, total);
        }
        for entry in commit.drain(..) {
            let position = entry.position;
            importer.add(entry).with_context(|| format!("at position {position}"))?;
        }
    }
    importer.finish(importer::begin(app.pool()).await?).await
}

fn connect(url: &str) -> Result<Client> {
    // The parser's own message could repeat a password.
    let settings =
        url.trim().parse().map_err(|_| anyhow!("the URL must be like kurrentdb://user:password@host:2113"))?;
    Client::new(settings).map_err(|error| anyhow!("{error}"))
}

async fn call<T>(call: impl Future<Output = kurrentdb::Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(CALL_TIMEOUT, call).await.context("KurrentDB did not answer in time")?;
    answer.map_err(|error| anyhow!("KurrentDB: {error}"))
}

fn stream_name(entry: &Entry) -> String {
    format!("{}-{}", entry.aggregate_type, entry.aggregate_id)
}

/// The event's id is the same on every try, so that the server recognizes a repeat.
fn event(entry: &Entry) -> Result<EventData> {
    let Entry { position, commit_id, commit_continues, recorded_at, .. } = *entry;
    let event_version = entry.event_version.clone();
    let metadata = entry.metadata.0.clone();
    let plaza = Columns { position, commit_id, commit_continues, recorded_at, event_version, metadata };
    let id = Uuid::from_u128(commit_id.as_u128() ^ position as u128);
    Ok(EventData::json(&entry.event_type, &entry.payload.0)?.id(id).metadata_as_json(&Metadata { plaza })?)
}

async fn append(client: &Client, entries: &[Entry]) -> Result<()> {
    let first = &entries[0];
    let events = entries.iter().map(event).collect::<Result<Vec<_>>>()?;
    // Revisions count from 0, and sequences from 1.
    let expected = u64::try_from(first.sequence - 2).map_or(StreamState::NoStream, StreamState::StreamRevision);
    let options = AppendToStreamOptions::default().stream_state(expected);
    let appended = call(client.append_to_stream(stream_name(first), &options, events)).await;
    appended.map(drop).with_context(|| format!("at position {}, in {}", first.position, stream_name(first)))
}

async fn last(client: &Client) -> Result<Checkpoint> {
    let mut all = call(client.read_all(&ReadAllOptions::default().position(StreamPosition::End))).await?;
    let last = next(&mut all).await?.map(|entry| Checkpoint { position: entry.position, commit_id: entry.commit_id });
    Ok(last.unwrap_or_default())
}

/// Returns a stream's aggregate type and id. The type may contain hyphens, and the id, a UUID, always has four.
fn split_stream_name(name: &str) -> Option<(&str, &str)> {
    let (hyphen, _) = name.rmatch_indices('-').nth(4)?;
    Some((&name[..hyphen], &name[hyphen + 1..]))
}

/// Returns the next event that this library exported.
async fn next(all: &mut ReadStream) -> Result<Option<Entry>> {
    while let Some(found) = call(all.next()).await? {
        let stored = found.get_original_event();
        // A link, which the server's own projections make, may carry its target's metadata.
        let ours = serde_json::from_slice(&stored.custom_metadata).ok().filter(|_| !stored.event_type.starts_with('$'));
        let Some(Metadata { plaza }) = ours else { continue };
        let (aggregate_type, aggregate_id) = split_stream_name(stored.stream_id()).unwrap_or_default();
        let payload = serde_json::from_slice(&stored.data);
        let entry = Entry {
            position: plaza.position,
            commit_id: plaza.commit_id,
            recorded_at: plaza.recorded_at,
            aggregate_type: aggregate_type.to_owned(),
            aggregate_id: aggregate_id.to_owned(),
            sequence: stored.revision as i64 + 1,
            event_type: stored.event_type.clone(),
            event_version: plaza.event_version,
            payload: Json(payload.with_context(|| format!("at position {}: the data is not JSON", plaza.position))?),
            metadata: Json(plaza.metadata),
            commit_continues: plaza.commit_continues,
        };
        return Ok(Some(entry));
    }
    Ok(None)
}
