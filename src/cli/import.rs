//! `plaza import`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use plaza_commands::started_by;
use plaza_domain::{Actor, Crs, Currency};
use plaza_eventsourcing::cli::{Output, progress_bar};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::status::Status;
use plaza_importers::{
    Decoding, ImportCounts, ImportOptions, ImportProgress, ImportedPlace, ListedField, Location, Mapping, PlaceChanges,
    PlaceImporter,
};
use serde::Serialize;

use super::import_districts::DistrictsFile;
use super::writer::Writer;
use crate::node::open_application;
use crate::settings::Settings;

const SUMMED_CAUSES: usize = 20;
/// How many new places are named in the text. The JSON result has more.
const NAMED_NEW_PLACES: usize = 20;
/// The command stops waiting for the read models if they make no progress for this long.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Subcommand)]
pub(super) enum Import {
    /// Create or update places from CSV, TSV, a spreadsheet, GeoJSON, JSON, JSON Lines or an answer of Overpass.
    /// Running it again changes nothing
    Places(PlacesFile),
    /// Set the boundaries of districts from GeoJSON, and give each place the district that it lies in
    Districts(DistrictsFile),
}

#[derive(Args)]
pub(super) struct PlacesFile {
    /// - reads standard input
    file: PathBuf,

    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Take the file's value where both it and a person have changed a field
    #[arg(long)]
    overwrite_conflicts: bool,
    /// The system of the file's points: wgs84, gcj02 or bd09 [default: wgs84]
    #[arg(long, value_parser = Crs::parse)]
    crs: Option<Crs>,

    /// Which column is which field, as in name=Shop,lat=North. FIELD= leaves a field out
    #[arg(long, value_name = "FIELD=COLUMN")]
    map: Vec<String>,

    /// The category of rows that have none [default: other]
    #[arg(long)]
    category: Option<String>,

    /// The currency of prices that do not name theirs [default: that of --phone-region]
    #[arg(long, value_parser = |typed: &str| Currency::parse("currency", typed), value_name = "CODE")]
    currency: Option<Currency>,

    /// Take name:en or the like for a row that has no plain name
    #[arg(long)]
    any_name: bool,

    /// The file's encoding, if it is not found out rightly
    #[arg(long, value_parser = plaza_importers::encoding)]
    encoding: Option<&'static Encoding>,

    /// The only sheet of a workbook to read
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,

    /// A name for where the file comes from, if its ids mean other places in another file
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

impl Import {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        match self {
            Self::Places(file) => file.import(settings, output).await,
            Self::Districts(file) => file.import(settings, output).await,
        }
    }
}

impl PlacesFile {
    async fn import(self, settings: &Settings, output: Output) -> Result<()> {
        let Self {
            file: path,
            dry_run,
            overwrite_conflicts,
            crs,
            map,
            category,
            currency,
            any_name,
            encoding,
            sheet,
            source,
        } = self;
        let mapping = Mapping::parse(&map)?;
        let local_currency = settings.phone_region.currency();
        let options = ImportOptions {
            dry_run,
            overwrite_conflicts,
            decoding: Decoding::new(encoding, settings.phone_region.code()),
            crs,
            currency,
            local_currency,
            category,
            any_name,
            mapping,
            sheet,
            source,
        };
        let cannot = || format!("cannot import {}", path.display());
        let file = open(&path).with_context(cannot)?;
        let Writer { engine, accounts } = Writer::open(settings).await?;

        let mut report = Report {
            bar: progress_bar("Places", 0),
            causes: BTreeMap::new(),
            notes: Vec::new(),
            places: PlaceChanges::default(),
        };
        let imported = PlaceImporter { engine, log: Log::new(accounts.pool.clone()) }
            .import_file(started_by(Actor::Operator), file, options, &mut report)
            .await;
        let places = report.finish();
        let done = imported.with_context(cannot)?;
        let ImportCounts { created, updated, unchanged, skipped, conflicts } = done.value;
        if !dry_run && let Err(error) = wait_until_readable(settings, done.position).await {
            tracing::debug!(%error, "the places are not readable yet");
        }
        let remark = if dry_run { ". This was a dry run: nothing was written" } else { "" };
        let mut lines = if output.json { Vec::new() } else { listed(&places, done.value) };
        lines.extend((conflicts > 0).then(|| {
            format!("Places that keep a hand edit which conflicts with the file: {conflicts}; --overwrite-conflicts takes the file's values")
        }));
        lines.push(format!("{created} created, {updated} updated, {unchanged} unchanged, {skipped} skipped{remark}"));
        output.print(&Outcome { counts: done.value, places }, lines.join("\n"))
    }
}

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    counts: ImportCounts,
    #[serde(flatten)]
    places: PlaceChanges,
}

/// Returns a line for each new place, and for each field that changes or has a conflict.
fn listed(places: &PlaceChanges, counts: ImportCounts) -> Vec<String> {
    let mut lines = Vec::new();
    let new = &places.created_places[..places.created_places.len().min(NAMED_NEW_PLACES)];
    for (label, list, count) in [
        ("New", new, counts.created),
        ("Change", &places.updated_places, counts.updated),
        ("Conflict", &places.conflicting_places, counts.conflicts),
    ] {
        for place in list {
            let start = format!("{label} at {}: {}", place.at, place.name);
            lines.extend(place.fields.is_empty().then(|| start.clone()));
            lines.extend(place.fields.iter().map(|ListedField { field, from, to }| {
                let from = from.as_ref().map_or("nothing".to_owned(), |from| format!("\"{from}\""));
                match label {
                    "Conflict" => format!("{start}: {field} was edited to {from}, which stays; the file has \"{to}\""),
                    _ => format!("{start}: {field} from {from} to \"{to}\""),
                }
            }));
        }
        lines
            .extend((count > list.len() as u64).then(|| format!("{label}: {} more places", count - list.len() as u64)));
    }
    lines.iter().map(|line| printable(line)).collect()
}

/// Replaces control characters, so that text from a file cannot send commands to the terminal.
pub(super) fn printable(line: &str) -> String {
    line.chars().map(|c| if c.is_control() { ' ' } else { c }).take(1000).collect()
}

/// Opens the file to import. The import reads the file several times, so a pipe is first copied to a temporary file.
pub(super) fn open(path: &Path) -> std::io::Result<File> {
    let mut file = File::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    std::io::copy(&mut file, &mut copy).map(|_| copy)
}

/// Waits for the read models, so that the next request finds the imported places. This is only a convenience: the
/// places are stored either way.
pub(super) async fn wait_until_readable(settings: &Settings, position: i64) -> Result<()> {
    let application = open_application(settings, 1).await?;
    let bar = progress_bar("Indexing", position as u64);
    let mut moved = (Vec::new(), Instant::now());
    while moved.1.elapsed() < PATIENCE {
        let status = Status::read(&application).await?;
        let working =
            status.projections.iter().filter(|it| it.error.is_none() && (status.has_worker || it.node.is_some()));
        let behind = working.filter(|it| it.position < Some(position));
        let reached: Vec<i64> = behind.map(|it| it.position.or(it.rebuilt_to).unwrap_or(0)).collect();
        let Some(slowest) = reached.iter().min() else { break };
        bar.set_position(*slowest as u64);
        moved = if reached == moved.0 { moved } else { (reached, Instant::now()) };
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    bar.finish_and_clear();
    Ok(())
}

struct Report {
    bar: ProgressBar,
    /// How many rows were skipped for each cause. The details of a single row are removed from the cause.
    causes: BTreeMap<String, u64>,
    notes: Vec<String>,
    places: PlaceChanges,
}

impl Report {
    fn say(&self, line: &str) {
        let line = printable(line) + "\n";
        let _ = self.bar.suspend(|| std::io::stderr().write_all(line.as_bytes()));
    }

    fn finish(self) -> PlaceChanges {
        self.bar.finish_and_clear();
        if self.causes.values().sum::<u64>() > 20 {
            self.causes.iter().for_each(|(cause, count)| self.say(&format!("In all, {count} skipped: {cause}")));
            // The skipped rows have pushed the notes off the screen.
            self.notes.iter().for_each(|note| self.say(note));
        }
        self.places
    }
}

impl ImportProgress for Report {
    fn started(&mut self, rows: u64, notes: Vec<String>) {
        self.bar.set_length(rows);
        notes.iter().for_each(|note| self.say(note));
        self.notes = notes;
    }

    fn row_done(&mut self) {
        self.bar.inc(1);
    }

    fn imported(&mut self, at: &Location, place: &ImportedPlace, dry_run: bool) {
        self.places.add(at, place, dry_run);
    }

    fn skipped(&mut self, at: Location, cause: String) {
        self.say(&format!("Skipped {at}: {cause}"));
        let kind = cause
            .split(": ")
            .next()
            .filter(|kind| self.causes.len() < SUMMED_CAUSES || self.causes.contains_key(*kind));
        *self.causes.entry(kind.unwrap_or("other causes").to_owned()).or_default() += 1;
    }

    fn warned(&mut self, at: Location, warning: String) {
        self.say(&format!("Imported {at} without its {warning}"));
    }

    fn noted(&mut self, note: String) {
        self.say(&note);
    }
}
