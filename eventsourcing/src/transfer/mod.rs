//! Moves the log out of a site and into another, with every column as it is.

mod adopt;
mod importer;
pub mod json_lines;
#[cfg(feature = "kurrentdb")]
pub mod kurrentdb;

use std::collections::BTreeMap;

use sqlx::PgConnection;
use uuid::Uuid;

use crate::log::audit::{Entry, Filter};
use crate::log::{Log, Unstorable, claims};
use crate::{Aggregates, AnyEvent, Claim, Timed};

pub use adopt::{Adopted, ORIGINAL_TABLE, adopt};
pub use importer::Imported;

/// Returns the next events of an export that ends at `head`. There is always at least one.
async fn step(log: &Log, after: i64, head: i64) -> anyhow::Result<Vec<Entry>> {
    // One extra event is read, to see whether the last returned event ends its commit.
    let through = head.min(after + Log::AUDIT_STEP + 1);
    let mut entries = log.matching(&Filter::default(), after + 1..=through).await?;
    for (index, position) in (after + 1..=through).enumerate() {
        let is_there = entries.get(index).is_some_and(|entry| entry.position == position);
        anyhow::ensure!(is_there, "the log has no event at position {position}");
        entries[index].commit_continues =
            entries.get(index + 1).is_some_and(|next| next.commit_id == entries[index].commit_id);
    }
    entries.truncate(Log::AUDIT_STEP as usize);
    Ok(entries)
}

/// Reads an event as the engine would have written it, or says what is wrong with it.
pub(crate) fn well_formed(aggregates: &Aggregates, entry: &Entry) -> Result<(Uuid, AnyEvent), String> {
    let Entry { aggregate_type, aggregate_id, event_type, event_version, payload, metadata, .. } = entry;
    if entry.position < 1 || entry.sequence < 1 {
        return Err("position and sequence must be 1 or more".into());
    }
    let id = Uuid::try_parse(aggregate_id).ok().filter(|id| id.to_string() == *aggregate_id);
    let id = id.ok_or("aggregate_id must be a UUID in lower case, with hyphens")?;
    for (field, json) in [("payload", payload), ("metadata", metadata)] {
        Unstorable::check(json.get()).map_err(|error| format!("{field}: {error}"))?;
    }
    serde_json::from_str::<BTreeMap<String, String>>(metadata.get())
        .map_err(|_| "metadata must be an object of strings")?;
    let event = aggregates.decode(aggregate_type, id, event_type, event_version, payload.get());
    match event.map_err(|error| error.to_string())? {
        event if event.event_type() == *event_type => Ok((id, event)),
        event => Err(format!("event_type is {event_type}, but the payload is of {}", event.event_type())),
    }
}

/// Adds claims to the table `claims`, and gives back those that another aggregate holds.
pub(crate) async fn insert_claims(
    connection: &mut PgConnection,
    taken: Vec<(Claim, Uuid)>,
) -> crate::Result<Vec<(Claim, Uuid)>> {
    if taken.is_empty() {
        return Ok(taken);
    }
    let names: Vec<(&str, &str)> = taken.iter().map(|(claim, _)| (claim.namespace, claim.key.as_str())).collect();
    let (namespaces, keys): (Vec<&str>, Vec<&str>) = names.iter().copied().unzip();
    let insert = "INSERT INTO claims SELECT * FROM unnest($1::text[], $2::text[], $3::uuid[]) ON CONFLICT DO NOTHING";
    let insert = sqlx::query(insert).bind(namespaces).bind(keys).bind(Vec::from_iter(taken.iter().map(|(_, id)| id)));
    if insert.execute(&mut *connection).timed().await?.rows_affected() == taken.len() as u64 {
        return Ok(Vec::new());
    }
    let holders = claims::holders(connection, names).await?;
    Ok(taken.into_iter().zip(holders).filter(|((_, id), holder)| *holder != Some(*id)).map(|(lost, _)| lost).collect())
}
