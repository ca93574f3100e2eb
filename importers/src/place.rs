//! Importing one place: creating it, or merging its row into it.

use cqrs_es::Aggregate;
use plaza_commands::districts::located;
use plaza_commands::{Abort, CommandError, CommandResult, Committed, Context, Engine, UnitOfWork};
use plaza_domain::place::{FieldChange, HandEdits, Merged, Place, PlaceCommand, PlaceDetails, PlaceEvent};
use plaza_domain::{Actor, PlaceId, Refusal};
use plaza_eventsourcing::decode;
use plaza_eventsourcing::log::audit::Entry;
use plaza_eventsourcing::log::streams::StreamId;
use plaza_eventsourcing::log::{Log, StoredMetadata};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::same_place::{self, Verdict};

/// The refusal codes for a row that describes another place than the stored one, and for a row that may do so.
pub(super) const OTHER_PLACE: &str = "other_place";
pub(super) const DOUBTFUL_PLACE: &str = "doubtful_place";
const HISTORY_PAGE: i64 = 200;
/// The most attempts to import one row. An attempt is repeated if the place is edited after its history was read.
const MAX_ROUNDS: usize = 5;

/// A place as a file gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct SourcePlace {
    pub source_id: String,
    pub details: PlaceDetails,
    /// If this is false, the category in `details` is a default, which is used only for a new place.
    pub has_category: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    /// Report what would be done, and write nothing.
    pub dry_run: bool,
    /// Use the file's value where both the file and a person have changed a field.
    pub overwrite_conflicts: bool,
    /// Whether the file's other rows have shown that its ids refer to the stored places.
    pub trusts_ids: bool,
}

/// What importing one row did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImportedPlace {
    pub id: PlaceId,
    /// The place's name before the import, or the imported name if the place is new.
    pub name: String,
    pub is_new: bool,
    pub changes: Vec<FieldChange>,
    pub conflicts: Vec<FieldChange>,
}

#[derive(Serialize, Deserialize)]
enum Attempt {
    Done(ImportedPlace),
    NeedsHistory(PlaceId),
}

/// A place's hand edits, as of one of its versions.
#[derive(Clone, Default)]
struct History {
    edits: HandEdits,
    version: i64,
}

/// Imports files of places.
pub struct PlaceImporter {
    pub engine: Engine,
    pub log: Log,
}

impl PlaceImporter {
    /// Creates the place that has this row's source id, or updates the place if it exists.
    pub async fn import(
        &self,
        context: Context,
        row: SourcePlace,
        options: WriteOptions,
    ) -> CommandResult<ImportedPlace> {
        let new_id = PlaceId(Uuid::now_v7());
        let row = SourcePlace { details: row.details.cleaned().map_err(Refusal::from)?, ..row };
        let mut history = History::default();
        for _ in 0..MAX_ROUNDS {
            let row = row.clone();
            let unit = move |work: &mut UnitOfWork<'_>| attempt(work, &row, new_id, &history, options);
            let Committed { value, position } = self.engine.run(context.metadata.into(), unit).await?;
            match value {
                Attempt::Done(value) => return Ok(Committed { value, position }),
                Attempt::NeedsHistory(id) => history = self.history(id).await?,
            }
        }
        Err(CommandError::Busy)
    }

    async fn history(&self, id: PlaceId) -> Result<History, CommandError> {
        let stream = StreamId { aggregate_type: Place::TYPE, id: id.0 };
        let mut history = History::default();
        let mut details = PlaceDetails::default();
        loop {
            let page = self.log.of_stream(stream, history.version, i64::MAX, HISTORY_PAGE).await?;
            for entry in &page {
                let event = decode::<Place>(&entry.event_type, &entry.event_version, entry.payload.get());
                let event = event.map_err(|error| CommandError::Fault(error.to_string()))?;
                if let PlaceEvent::PlaceUpdated { details: new, imported, .. } = &event {
                    history.edits.note(&details, new, *imported || self.was_part_of_import(entry).await?);
                }
                details = event.after().cloned().unwrap_or(details);
                history.version = entry.sequence;
            }
            if (page.len() as i64) < HISTORY_PAGE {
                return Ok(history);
            }
        }
    }

    /// Guesses whether an update without the `imported` flag came from an import, as older events do not have the flag.
    ///
    /// The command line changes places only by importing, and an upload writes several places in one request. Any other
    /// update counts as a hand edit. That is the safe guess, because a hand edit is kept.
    async fn was_part_of_import(&self, update: &Entry) -> Result<bool, CommandError> {
        let metadata: StoredMetadata = serde_json::from_str(update.metadata.get()).unwrap_or_default();
        if metadata.actor == Actor::Operator.to_string() {
            return Ok(true);
        }
        let neighbours = self.log.events_at(&[update.position - 1, update.position + 1]).await?;
        Ok(neighbours.iter().any(|other| {
            other.aggregate_type == Place::TYPE
                && other.aggregate_id.to_string() != update.aggregate_id
                && other.metadata.correlation_id == metadata.correlation_id
                && (other.commit_id == update.commit_id || other.payload.contains(r#""source_id":"#))
        }))
    }
}

/// Returns the place that a row's id refers to: the one that was imported under it, or else the one whose own id it is,
/// as in a file that this site has exported.
fn place_of(work: &mut UnitOfWork<'_>, source_id: &str) -> Result<Option<PlaceId>, Abort> {
    match (work.holder(Place::source_claim(source_id))?, source_id.parse().map(PlaceId)) {
        (None, Ok(own)) => Ok(work.read::<Place>(own)?.existing().ok().map(|_| own)),
        (holder, _) => Ok(holder.map(PlaceId)),
    }
}

/// An export has the rating and the district that a place shows. They must not become its own by being imported again.
fn leave_out_derived(present: &PlaceDetails, in_file: &mut PlaceDetails) {
    in_file.rating = present.rating;
    if in_file.district.as_deref() == present.known_district() {
        in_file.district = present.district.clone();
    }
}

fn attempt(
    work: &mut UnitOfWork<'_>,
    row: &SourcePlace,
    new_id: PlaceId,
    history: &History,
    options: WriteOptions,
) -> Result<Attempt, Abort> {
    let done = |id, name: &str, is_new, changes, conflicts| {
        Ok(Attempt::Done(ImportedPlace { id, name: name.to_owned(), is_new, changes, conflicts }))
    };
    let Some(id) = place_of(work, &row.source_id)? else {
        if !options.dry_run {
            let details = located(work, row.details.clone())?;
            work.create::<Place>(new_id, PlaceCommand::Create { details, source_id: Some(row.source_id.clone()) })?;
        }
        return done(new_id, &row.details.name, true, Vec::new(), Vec::new());
    };
    let place = work.read::<Place>(id)?;
    let present = PlaceDetails { located_in: None, ..place.existing()?.clone() };
    let is_closed = place.is_closed();
    if present == row.details && !is_closed {
        return done(id, &present.name, false, Vec::new(), Vec::new());
    }
    if place.may_be_edited() && place.version() != history.version {
        return Ok(Attempt::NeedsHistory(id));
    }
    let category = if row.has_category { row.details.category.clone() } else { String::new() };
    let mut in_file = PlaceDetails { category, ..row.details.clone() };
    if row.source_id.parse() == Ok(id.0) {
        leave_out_derived(work.read::<Place>(id)?.existing()?, &mut in_file);
    }
    let as_imported = history.edits.undone(&present)?;
    let refuse =
        |code| Err(Refusal::Rule { code, detail: same_place::refusal(&row.source_id, &present, &in_file) }.into());
    match same_place::compare(&present, &in_file).min(same_place::compare(&as_imported, &in_file)) {
        Verdict::Other => return refuse(OTHER_PLACE),
        Verdict::Doubtful if !options.trusts_ids => return refuse(DOUBTFUL_PLACE),
        _ => {}
    }
    if let Some(into) = work.read::<Place>(id)?.merged_into() {
        return Err(
            Refusal::Rule { code: "closed", detail: format!("its place was merged into another: {into}") }.into()
        );
    }
    if is_closed {
        return Err(Refusal::Rule { code: "closed", detail: format!("its place was closed: {id}") }.into());
    }
    let Merged { details, changes, conflicts } =
        history.edits.merge(&present, &in_file, options.overwrite_conflicts)?;
    if !changes.is_empty() && !options.dry_run {
        let details = located(work, details)?;
        work.execute::<Place>(id, PlaceCommand::Import(details))?;
    }
    done(id, &present.name, false, changes, conflicts)
}
