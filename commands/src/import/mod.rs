//! Importing places from a file, and in `links`, short links.
//!
//! `formats` turns any file into records, `columns` says which of their values is which field, and `row` makes a place
//! of each. A file is read to its end before anything is written, and then again to write.

mod columns;
mod formats;
#[doc(hidden)]
pub mod fuzzing;
mod geometry;
mod link_rows;
mod links;
mod numbers;
mod row;
mod rows;

use std::fmt;
use std::fs::File;

use encoding_rs::Encoding;
use futures_util::{StreamExt, stream};
use plaza_domain::{Crs, Currency, Invalid, Refusal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

pub use columns::Mapping;

use self::row::Row;
use self::rows::Rows;
use crate::places::{Imported, Places};
use crate::{CommandError, CommandResult, Committed, Context, UseCases};

const ROWS_IN_FLIGHT: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    pub dry_run: bool,
    /// `None` finds it out.
    pub encoding: Option<&'static Encoding>,
    /// `None` is WGS-84, unless a column's name says otherwise.
    pub crs: Option<Crs>,
    /// Of prices that do not name theirs.
    pub currency: Option<Currency>,
    /// Taken, with a note, if nothing else gives one.
    pub local_currency: Option<Currency>,
    /// Of rows that have none.
    pub category: Option<String>,
    /// Whether a name in some language will do for a row that has no plain name.
    pub any_name: bool,
    pub mapping: Mapping,
    /// `None` reads every sheet that has places.
    pub sheet: Option<String>,
    /// Put before each row's id, to keep it apart from the same id in another source.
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
}

/// Where in its file a row starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub line: u64,
    pub sheet: Option<String>,
    /// Its number in a JSON list, which may be all on one line.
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
    /// Nothing was written.
    #[error("{0}")]
    Unreadable(String),
    /// Before it began.
    #[error(transparent)]
    Refused(CommandError),
    #[error("the import stopped at {at}, and can be run again to finish it: {error}")]
    Interrupted { at: Location, error: CommandError },
}

pub trait ImportProgress: Send {
    /// With what was found out or assumed about the file.
    fn started(&mut self, rows: u64, notes: Vec<String>);
    fn row_done(&mut self) {}
    fn skipped(&mut self, at: Location, cause: String);
    /// The row was imported without one of its values.
    fn warned(&mut self, at: Location, warning: String);
}

impl Places {
    /// Creates or updates a place for each row. The position includes them all.
    pub async fn import_file(
        &self,
        context: Context,
        file: File,
        options: ImportOptions,
        progress: &mut impl ImportProgress,
    ) -> Result<Committed<ImportCounts>, ImportError> {
        let (dry_run, context) = (options.dry_run, Context::from(context.cause));
        let mut rows = finished(spawn_blocking(move || Rows::survey(file, options))).await?;
        progress.started(rows.count, std::mem::take(&mut rows.notes));

        let (sender, mut receiver) = mpsc::channel(ROWS_IN_FLIGHT);
        let reader = spawn_blocking(move || rows.each(|at, row| sender.blocking_send((at, row)).is_ok()));
        let import = |(at, row): (Location, Result<Row, String>)| async move {
            match row {
                Ok(row) => (at, Ok((self.import(context, row.source_id, row.details, dry_run).await, row.warning))),
                Err(cause) => (at, Err(cause)),
            }
        };
        let mut results = stream::poll_fn(|waker| receiver.poll_recv(waker)).map(import).buffered(ROWS_IN_FLIGHT);
        let (mut counts, mut position) = (ImportCounts::default(), 0);
        while let Some((at, result)) = results.next().await {
            progress.row_done();
            let cause = match result {
                Ok((Ok(done), warning)) => {
                    position = position.max(done.position);
                    match done.value.1 {
                        Imported::Created => counts.created += 1,
                        Imported::Updated => counts.updated += 1,
                        Imported::Unchanged => counts.unchanged += 1,
                    }
                    if let Some(warning) = warning {
                        progress.warned(at, warning);
                    }
                    continue;
                }
                Ok((Err(error @ (CommandError::Refused { .. } | CommandError::Unstorable(_))), _)) => error.to_string(),
                Ok((Err(error), _)) => return Err(ImportError::Interrupted { at, error }),
                Err(cause) => cause,
            };
            counts.skipped += 1;
            progress.skipped(at, cause);
        }
        finished(reader).await?;
        Ok(Committed { value: counts, position })
    }
}

impl UseCases {
    /// The answer that an import with this context's idempotency key has already given.
    pub async fn earlier_import<T>(&self, context: Context) -> Result<Option<Committed<T>>, CommandError>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
    {
        match self.places.engine.run(context, |_| Err(Refusal::NotFound("import").into())).await {
            Err(CommandError::Refused { .. }) => Ok(None),
            earlier => earlier.map(Some),
        }
    }

    /// Stores the answer under the context's idempotency key, if it has one.
    pub async fn finish_import<T>(&self, context: Context, answer: T) -> CommandResult<T>
    where
        T: Clone + Serialize + DeserializeOwned + Send + 'static,
    {
        self.places.engine.run(context, move |_| Ok(answer.clone())).await
    }
}

async fn finished<T>(reading: JoinHandle<Result<T, String>>) -> Result<T, ImportError> {
    reading.await.unwrap_or_else(|_| Err("it is damaged".to_owned())).map_err(ImportError::Unreadable)
}
