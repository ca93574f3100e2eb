//! Compares each snapshot with a fold of its events.

use serde_json::Value;
use uuid::Uuid;

use crate::log::Log;
use crate::log::streams::StreamId;
use crate::postgres::Pool;
use crate::{AggregateKind, AnyState, Application, Differences, Error, Progress, Result, Timed};

const FOLD_STEP: i64 = 8192;

#[derive(sqlx::FromRow)]
struct Saved {
    aggregate_id: Uuid,
    sequence: i64,
    state: Vec<u8>,
    is_in_log: bool,
}

/// With `delete`, it also deletes each snapshot that differs.
pub(super) async fn differences(app: &Application, delete: bool, progress: Progress<'_>) -> Result<Differences> {
    let pool = app.pool();
    let total = sqlx::query_scalar("SELECT count(*) FROM aggregate_snapshots").fetch_one(pool).patiently().await?;
    let mut found = Differences::default();
    let mut done = 0;
    for kind in app.aggregates().all() {
        let mut after = None;
        while let Some(saved) = next(pool, kind, after).await? {
            let Saved { aggregate_id: id, sequence, .. } = saved;
            if let Some(difference) = compare(app.log(), kind, &saved).await? {
                found.push(format!("the snapshot of {} {id} at sequence {sequence} {difference}", kind.name()));
                if delete {
                    let delete = "DELETE FROM aggregate_snapshots WHERE aggregate_type = $1 AND aggregate_id = $2";
                    sqlx::query(delete).bind(kind.name()).bind(id).execute(pool).timed().await?;
                }
            }
            after = Some(id);
            done += 1;
            progress("snapshots", done, total);
        }
    }
    Ok(found)
}

/// Snapshots of another format are skipped, as the engine ignores them too.
async fn next(pool: &Pool, kind: AggregateKind, after: Option<Uuid>) -> Result<Option<Saved>> {
    let next = sqlx::query_as(
        "SELECT *, EXISTS (SELECT FROM events WHERE (aggregate_type, aggregate_id, sequence, commit_id) =
                           (saved.aggregate_type, saved.aggregate_id::text, saved.sequence, saved.commit_id)) AS is_in_log
         FROM aggregate_snapshots saved
         WHERE aggregate_type = $1 AND format = $2 AND aggregate_id >= $3 AND aggregate_id IS DISTINCT FROM $4
         ORDER BY aggregate_id LIMIT 1",
    );
    let next = next.bind(kind.name()).bind(kind.empty().0.snapshot_format());
    next.bind(after.unwrap_or_default()).bind(after).fetch_optional(pool).patiently().await
}

async fn compare(log: &Log, kind: AggregateKind, saved: &Saved) -> Result<Option<String>> {
    if !saved.is_in_log {
        return Ok(Some("is of an event that the log does not have".into()));
    }
    let mut folded = kind.empty();
    let stored = match folded.0.read_bytes(&saved.state) {
        Ok(stored) => AnyState(stored),
        Err(error) => return Ok(Some(format!("cannot be read: {error}"))),
    };
    let stream = StreamId { aggregate_type: kind.name(), id: saved.aggregate_id };
    let mut sequence = 0;
    while sequence < saved.sequence {
        let page = log.of_stream(stream, sequence, i64::MAX, FOLD_STEP.min(saved.sequence - sequence)).await?;
        if page.is_empty() {
            return Err(Error::Interrupted("the log was replaced while it was being read".into()));
        }
        for entry in page {
            sequence += 1;
            if entry.sequence != sequence {
                return Ok(Some(format!("follows a gap at sequence {sequence}")));
            }
            if let Err(error) = folded.apply(&entry.event_type, &entry.event_version, entry.payload.get()) {
                return Ok(Some(format!("follows sequence {sequence}, which cannot be read: {error}")));
            }
        }
    }
    let json = |state: &AnyState| state.to_json().map_err(|error| Error::Unusable(error.to_string()));
    Ok(first_difference(String::new(), &json(&stored)?, &json(&folded)?))
}

fn first_difference(path: String, stored: &Value, folded: &Value) -> Option<String> {
    match (stored, folded) {
        _ if stored == folded => None,
        (Value::Object(left), Value::Object(right)) => (left.keys().chain(right.keys()))
            .find(|key| stored[key] != folded[key])
            .and_then(|key| first_difference(format!("{path}/{key}"), &stored[key], &folded[key])),
        _ => Some(format!("has {:.200} instead of {:.200} at {path}", stored.to_string(), folded.to_string())),
    }
}
