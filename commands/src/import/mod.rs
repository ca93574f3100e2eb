//! Importing places from a file.

mod feature;
mod geojson;
mod tags;

use std::collections::HashSet;
use std::path::PathBuf;

use encoding_rs::Encoding;
use futures_util::{StreamExt, stream};
use plaza_domain::Actor;
use plaza_domain::place::PlaceDetails;
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::places::{Imported, Places};
use crate::{CommandError, Context};

const ROWS_IN_FLIGHT: usize = 1024;
const MAX_ROWS: u64 = 20_000_000;

/// A file of places, and how to read it.
#[derive(Clone, Debug)]
pub struct PlacesFile {
    pub path: PathBuf,
    /// `None` reads UTF-8, and UTF-16.
    pub encoding: Option<&'static Encoding>,
    /// Put before each row's id, to keep it apart from the same id in another source.
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ImportCounts {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub skipped: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// The file is read to its end before anything is written, so nothing was.
    #[error("{0}")]
    Unreadable(String),
    #[error("the import stopped at feature {number}, and can be run again to finish it: {error}")]
    Interrupted { number: u64, error: CommandError },
}

/// Told of each row as it is done, with the reason if it was skipped.
pub trait ImportProgress {
    fn started(&mut self, rows: u64);
    fn row_done(&mut self, number: u64, skipped: Option<&str>);
}

#[derive(Debug, PartialEq)]
struct Row {
    source_id: String,
    details: PlaceDetails,
}

/// Creates or updates a place for each row. Gives the counts, and the position that includes them all.
pub async fn import_places(
    places: &Places,
    file: PlacesFile,
    progress: &mut impl ImportProgress,
) -> Result<(ImportCounts, i64), ImportError> {
    let checked = file.clone();
    let rows = finished(spawn_blocking(move || geojson::read(&checked, &mut |_| true))).await?;
    if rows > MAX_ROWS {
        return Err(ImportError::Unreadable(format!(
            "it has {rows} features; split it into files of at most {MAX_ROWS}"
        )));
    }
    progress.started(rows);

    let (sender, mut receiver) = mpsc::channel(ROWS_IN_FLIGHT);
    let reader = spawn_blocking(move || {
        let mut seen = HashSet::new();
        geojson::read(&file, &mut |feature| {
            let row = feature::row(&feature, file.source.as_deref()).and_then(|row| first_with_its_id(row, &mut seen));
            sender.blocking_send(row).is_ok()
        })
    });

    let context = Context::of(Actor::Operator);
    let import = |row: Result<Row, String>| async move {
        let row = row?;
        Ok(places.import(context, row.source_id, row.details).await)
    };
    let mut results = stream::poll_fn(|waker| receiver.poll_recv(waker)).map(import).buffered(ROWS_IN_FLIGHT);
    let (mut counts, mut position, mut number) = (ImportCounts::default(), 0, 0);
    while let Some(result) = results.next().await {
        number += 1;
        let skipped: Option<String> = match result {
            Ok(Ok(done)) => {
                position = position.max(done.position);
                match done.value.1 {
                    Imported::Created => counts.created += 1,
                    Imported::Updated => counts.updated += 1,
                    Imported::Unchanged => counts.unchanged += 1,
                }
                None
            }
            Ok(Err(error @ (CommandError::Refused { .. } | CommandError::Unstorable(_)))) => Some(error.to_string()),
            Ok(Err(error)) => return Err(ImportError::Interrupted { number, error }),
            Err(reason) => Some(reason),
        };
        counts.skipped += u64::from(skipped.is_some());
        progress.row_done(number, skipped.as_deref());
    }
    finished(reader).await?;
    Ok((counts, position))
}

/// Two rows with one id would overwrite each other on every import.
fn first_with_its_id(row: Row, seen: &mut HashSet<[u8; 16]>) -> Result<Row, String> {
    let mut digest = [0; 16];
    blake3::Hasher::new().update(row.source_id.as_bytes()).finalize_xof().fill(&mut digest);
    if seen.insert(digest) { Ok(row) } else { Err(format!("an earlier feature has the same id, {}", row.source_id)) }
}

async fn finished(reading: tokio::task::JoinHandle<Result<u64, String>>) -> Result<u64, ImportError> {
    reading.await.unwrap_or_else(|error| Err(error.to_string())).map_err(ImportError::Unreadable)
}
