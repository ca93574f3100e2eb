//! The commands `events export` and `events import`.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{FileKind, Output, Steps, write_whole};
use crate::Application;
#[cfg(feature = "kurrentdb")]
use crate::transfer::kurrentdb;
use crate::transfer::{Imported, json_lines};

#[cfg(not(feature = "kurrentdb"))]
const NO_KURRENTDB: &str = "this program was built without KurrentDB; build it with `--features kurrentdb`";

/// The arguments of `events export`.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Export {
    /// The file to write [default: standard output]
    file: Option<PathBuf>,

    /// A KurrentDB to write to instead. It goes on from where the last export ended
    #[arg(long, conflicts_with = "file", value_name = "URL")]
    kurrentdb: Option<String>,
}

impl Export {
    /// Writes the whole log.
    pub async fn run(self, app: &Application, output: Output) -> Result<()> {
        let log = app.log();
        let steps = Steps::new();
        let progress = |step: &str, done, total| steps.report(step, done, total);
        let exported = match (self.kurrentdb, self.file.filter(|path| path.as_os_str() != "-")) {
            #[cfg(feature = "kurrentdb")]
            (Some(url), _) => kurrentdb::export(log, &url, &progress).await.context("cannot export to KurrentDB")?,
            #[cfg(not(feature = "kurrentdb"))]
            (Some(_), _) => anyhow::bail!(NO_KURRENTDB),
            (None, Some(path)) => {
                write_whole(&path, FileKind::Text, async |file| json_lines::export(log, file, &progress).await)
                    .await
                    .with_context(|| format!("cannot export to {}", path.display()))?
            }
            (None, None) => return json_lines::export(log, std::io::stdout(), &progress).await.map(drop),
        };
        drop(steps);
        output.print(&json!({ "exported": exported }), format_args!("Exported {exported} events."))
    }
}

/// The arguments of `events import`.
#[derive(Args)]
#[command(about = None, long_about = None)]
#[group(required = true, multiple = false)]
pub struct Import {
    /// The file to read, or - for standard input
    file: Option<PathBuf>,

    /// A KurrentDB to read from instead
    #[arg(long, value_name = "URL")]
    kurrentdb: Option<String>,
}

/// What an import reads, once it is known to exist.
pub enum ImportSource {
    /// A file of JSON Lines, and its path.
    File(File, PathBuf),
    /// JSON Lines on standard input.
    StandardInput,
    /// The URL of a KurrentDB.
    KurrentDb(String),
}

impl Import {
    /// Opens the source. This needs no database, so a wrong path is noticed before anything is made.
    pub fn open(self) -> Result<ImportSource> {
        match (self.kurrentdb, self.file.filter(|path| path.as_os_str() != "-")) {
            (Some(url), _) => Ok(ImportSource::KurrentDb(url)),
            (None, Some(path)) => {
                let file = File::open(&path).with_context(|| nothing_changed(path.display()))?;
                Ok(ImportSource::File(file, path))
            }
            (None, None) => Ok(ImportSource::StandardInput),
        }
    }
}

impl ImportSource {
    /// Appends the source's events to the log.
    pub async fn import(self, app: &Application) -> Result<Imported> {
        let steps = Steps::new();
        let progress = |step: &str, done, total| steps.report(step, done, total);
        match self {
            #[cfg(feature = "kurrentdb")]
            Self::KurrentDb(url) => {
                kurrentdb::import(app, &url, &progress).await.context("cannot import from KurrentDB")
            }
            #[cfg(not(feature = "kurrentdb"))]
            Self::KurrentDb(_) => anyhow::bail!(NO_KURRENTDB),
            Self::File(file, path) => {
                let imported = json_lines::import(app, &file, file.metadata()?.len() as i64, &progress).await;
                imported.with_context(|| nothing_changed(path.display()))
            }
            Self::StandardInput => {
                json_lines::import(app, std::io::stdin(), 0, &progress).await.with_context(|| nothing_changed("-"))
            }
        }
    }
}

fn nothing_changed(source: impl std::fmt::Display) -> String {
    format!("cannot import {source}, so nothing was changed")
}

/// Prints the result of an import.
pub fn print_imported(app: &Application, counts: Imported, output: Output) -> Result<()> {
    let Imported { imported, unchanged, dead_letters } = counts;
    let mut text = format!("Imported {imported} events; the log had {unchanged} already.");
    if dead_letters > 0 {
        let program = app.namespace().application();
        text += &format!("\nWhat {dead_letters} events called for was unfinished; see `{program} dead-letters list`.");
    }
    output.print(&counts, text)
}
