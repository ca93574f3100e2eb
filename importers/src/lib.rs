//! Importing places, districts and short links from files.
//!
//! `formats` turns any file into records, `columns` decides which of their values is which field, and `row` turns each
//! record into a place. `places` runs these steps for a whole file, and `place` stores one row. `links` imports short
//! links, and `districts` reads boundaries.

mod changes;
mod columns;
mod dates;
mod districts;
mod formats;
#[doc(hidden)]
pub mod fuzzing;
mod geometry;
mod json_values;
mod link_rows;
mod links;
mod numbers;
mod place;
mod places;
mod row;
mod rows;
mod same_place;
mod warnings;

use std::fmt;

use encoding_rs::Encoding;
use plaza_commands::{CommandError, CommandResult, Context, Engine};
use plaza_domain::{Crs, Currency, Invalid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

pub use changes::{ListedField, ListedPlace, PlaceChanges};
pub use columns::Mapping;
pub use districts::{DistrictFile, DistrictOptions};
pub use formats::Decoding;
pub use links::{LinkImporter, LinkOptions};
pub use place::{ImportedPlace, PlaceImporter, SourcePlace, WriteOptions};

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    pub dry_run: bool,
    /// Use the file's value where both the file and a person have changed a field.
    pub overwrite_conflicts: bool,
    pub decoding: Decoding,
    /// `None` means WGS-84, unless a column's name says otherwise.
    pub crs: Option<Crs>,
    /// The currency of prices that do not name one.
    pub currency: Option<Currency>,
    /// The currency that is assumed if nothing else gives one. The import then adds a note.
    pub local_currency: Option<Currency>,
    /// The category of rows that have none.
    pub category: Option<String>,
    /// Whether a row that has no plain name may use a name in some language, such as `name:en`.
    pub any_name: bool,
    pub mapping: Mapping,
    /// `None` reads every sheet that has places.
    pub sheet: Option<String>,
    /// A prefix for each row's id, which keeps it apart from the same id in another source.
    pub source: Option<String>,
}

pub fn encoding(typed: &str) -> Result<&'static Encoding, Invalid> {
    Encoding::for_label_no_replacement(typed.as_bytes())
        .ok_or_else(|| Invalid::new("encoding", "must be an encoding such as gb18030 or windows-1252"))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImportCounts {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub skipped: u64,
    /// How many of the updated and unchanged places keep a hand edit that differs from a new value in the file.
    pub conflicts: u64,
}

/// Where in its file a row starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub line: u64,
    pub sheet: Option<String>,
    /// The row's number in a JSON list. The line alone is not enough, as the whole list may be on one line.
    pub item: Option<u64>,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}", self.line)?;
        self.sheet.iter().try_for_each(|sheet| write!(formatter, " of the sheet {sheet}"))?;
        self.item.iter().try_for_each(|item| write!(formatter, " (item {item})"))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// The file cannot be read. Nothing was written.
    #[error("{0}")]
    Unreadable(String),
    /// The import was refused before it began.
    #[error(transparent)]
    Refused(CommandError),
    #[error("the import stopped at {at}, and can be run again to finish it: {error}")]
    Interrupted { at: Box<Location>, error: CommandError },
}

pub trait ImportProgress: Send {
    /// Called once the file has been read. `notes` say what was detected or assumed about the file.
    fn started(&mut self, rows: u64, notes: Vec<String>);
    fn row_done(&mut self) {}

    fn imported(&mut self, at: &Location, place: &ImportedPlace, dry_run: bool);
    fn skipped(&mut self, at: Location, cause: String);
    /// The row was imported without one of its values.
    fn warned(&mut self, at: Location, warning: String);
    /// Called after the last row, with something more to say about the whole file.
    fn noted(&mut self, note: String);
}

/// Stores the import's result under the context's idempotency key, if there is a key.
pub async fn finish_import<T>(engine: &Engine, context: Context, answer: T) -> CommandResult<T>
where
    T: Clone + Serialize + DeserializeOwned + Send + 'static,
{
    engine.run(context, move |_| Ok(answer.clone())).await
}

async fn finished<T>(reading: JoinHandle<Result<T, String>>) -> Result<T, ImportError> {
    reading.await.unwrap_or_else(|_| Err("it is damaged".to_owned())).map_err(ImportError::Unreadable)
}
