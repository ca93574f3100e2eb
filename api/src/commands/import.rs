//! Importing places and short links from an uploaded file.

use axum::extract::State;
use plaza_commands::{Committed, Context, earlier_answer};
use plaza_domain::{Crs, Currency, Invalid};
use plaza_identity::Region;
use plaza_importers::{
    Decoding, ImportCounts, ImportError, ImportOptions, ImportProgress, ImportedPlace, LinkImporter, LinkOptions,
    Location, Mapping, PlaceChanges, PlaceImporter, finish_import,
};
use plaza_limiter::Limit;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::answer::Answer;
use super::upload::{Upload, Uploaded, UploadedLinks};
use super::{CommandRoutes, CommandState, Commands};
use crate::access::Admin;
use crate::limits::MANAGE;
use crate::parameters::{Parameters, flag, given, text};
use crate::problem::ApiResult;

const LINK_IMPORT: Limit = Limit::new("link_import", 60, 3600);
const LINK_IMPORT_MIB: Limit = Limit::new("link_import_mib", 300, 86_400);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(import_places))
        .limit(MANAGE)
        .route(routes!(import_links))
        .limit(LINK_IMPORT)
        .applies([LINK_IMPORT_MIB])
}

const LISTED_ROWS: usize = 10_000;
const CAUSE_CHARS: usize = 400;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ImportQuery {
    /// Say what would be done, and write nothing.
    #[param(value_type = Option<bool>)]
    dry_run: Option<String>,
    /// Take the file's value where both it and a person have changed a field.
    #[param(value_type = Option<bool>)]
    overwrite_conflicts: Option<String>,
    /// The system of the file's points: `wgs84` (the default), `gcj02` or `bd09`.
    crs: Option<String>,
    /// Which column is which field, as in `name=Shop,lat=North`.
    map: Option<String>,
    /// Of rows that have none.
    category: Option<String>,
    /// Of prices that do not name theirs.
    currency: Option<String>,
    /// Take `name:en` or the like for a row that has no plain name.
    #[param(value_type = Option<bool>)]
    any_name: Option<String>,
    /// Such as `big5`, if it is not found out rightly.
    encoding: Option<String>,
    /// The only sheet of a workbook to read.
    sheet: Option<String>,
    /// A name for where the file comes from, if its ids mean other places in another file.
    source: Option<String>,
}

pub(super) fn decoding(typed: &Option<String>, region: Region) -> Result<Decoding, Invalid> {
    Ok(Decoding::new(given(typed).map(plaza_importers::encoding).transpose()?, region.code()))
}

impl ImportQuery {
    fn options(&self, region: Region) -> Result<ImportOptions, Invalid> {
        Ok(ImportOptions {
            dry_run: flag("dry_run", &self.dry_run)?,
            overwrite_conflicts: flag("overwrite_conflicts", &self.overwrite_conflicts)?,
            decoding: decoding(&self.encoding, region)?,
            crs: given(&self.crs).map(Crs::parse).transpose()?,
            currency: given(&self.currency).map(|typed| Currency::parse("currency", typed)).transpose()?,
            local_currency: region.currency(),
            category: text("category", &self.category)?,
            any_name: flag("any_name", &self.any_name)?,
            mapping: Mapping::parse(&Vec::from_iter(given(&self.map).map(str::to_owned)))?,
            sheet: text("sheet", &self.sheet)?,
            source: text("source", &self.source)?,
        })
    }
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub(super) struct ImportReport {
    created: u64,
    updated: u64,
    unchanged: u64,
    skipped: u64,
    /// What was found out or assumed about the file.
    notes: Vec<String>,
    /// The first 10,000.
    skipped_rows: Vec<ReportedRow>,
    /// Rows that were imported without one of their values: the first 20 for each field. A note counts the rest.
    warnings: Vec<ReportedRow>,
    /// How many places keep a hand edit that differs from a new value in the file.
    #[serde(default)]
    conflicts: u64,
    #[serde(flatten)]
    #[schema(value_type = PlaceLists, inline)]
    places: PlaceChanges,
}

/// Describes [`PlaceChanges`] for the OpenAPI document.
#[derive(ToSchema)]
#[expect(dead_code)]
struct PlaceLists {
    /// The first 10,000. An import of links lists none.
    created_places: Vec<ListedPlace>,
    /// The first 10,000, each with the fields that take the file's value.
    updated_places: Vec<ListedPlace>,
    /// The first 10,000, each with the fields that keep their hand edit although the file has changed too.
    conflicting_places: Vec<ListedPlace>,
}

#[derive(ToSchema)]
#[expect(dead_code)]
struct ListedPlace {
    line: u64,
    sheet: Option<String>,
    item: Option<u64>,
    /// `null` for a place that a dry run would create.
    place_id: Option<uuid::Uuid>,
    /// As it was before the import.
    name: String,
    fields: Vec<ListedField>,
}

#[derive(ToSchema)]
#[expect(dead_code)]
struct ListedField {
    /// Such as `phone`, or `other_names.en`.
    field: String,
    /// The place's value before the import, as text of up to 200 characters.
    from: Option<String>,
    /// The file's value.
    to: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(super) struct ReportedRow {
    line: u64,
    /// In a workbook with several.
    sheet: Option<String>,
    /// Its number in a JSON list.
    item: Option<u64>,
    cause: String,
}

fn list(rows: &mut Vec<ReportedRow>, Location { line, sheet, item }: Location, cause: &str) {
    let cause = cause.chars().filter(|c| !c.is_control()).take(CAUSE_CHARS);
    rows.extend((rows.len() < LISTED_ROWS).then(|| ReportedRow { line, sheet, item, cause: cause.collect() }));
}

impl ImportProgress for ImportReport {
    fn started(&mut self, _: u64, notes: Vec<String>) {
        self.notes = notes;
    }

    fn imported(&mut self, at: &Location, place: &ImportedPlace, dry_run: bool) {
        self.places.add(at, place, dry_run);
    }

    fn skipped(&mut self, at: Location, cause: String) {
        list(&mut self.skipped_rows, at, &cause);
    }

    fn warned(&mut self, at: Location, warning: String) {
        list(&mut self.warnings, at, &warning);
    }

    fn noted(&mut self, note: String) {
        self.notes.push(note);
    }
}

/// Import places from a file.
///
/// The body is the file itself: CSV, TSV, a spreadsheet, GeoJSON, JSON, JSON Lines or an answer of Overpass. The answer
/// comes when all of it is stored. If it is interrupted, send it again.
#[utoipa::path(post, path = "/v1/admin/imports/places", tag = "Operators", security(("bearer" = ["admin"])),
    params(ImportQuery), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "What was done.", body = ImportReport)))]
pub(super) async fn import_places(
    State(app): State<Commands>,
    Parameters(query): Parameters<ImportQuery>,
    Uploaded(command): Uploaded<Admin>,
) -> ApiResult<Answer<ImportReport>> {
    let context = command.context();
    let options = query.options(app.phone_region)?;
    let Upload { file, turn: _turn } = command.body;
    let importer = PlaceImporter { engine: app.engine.clone(), log: app.log.clone() };
    once(&app, context, async |report| importer.import_file(context, file, options, report).await).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct LinksQuery {
    /// Say what would be done, and write nothing.
    #[param(value_type = Option<bool>)]
    dry_run: Option<String>,
    /// Such as `big5`, if it is not found out rightly.
    encoding: Option<String>,
}

/// Import my short links from a CSV file.
///
/// The body is the file itself: an export of Shlink or YOURLS, or any with a column `url`. Codes are kept. A row that
/// was imported before is `unchanged`, so a file can be sent again. If the new links exceed the account's daily quota,
/// none is imported, and the answer is a 429 `quota_reached`.
#[utoipa::path(post, path = "/v1/links/imports", tag = "Links", security(("bearer" = [])),
    params(LinksQuery), request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "What was done.", body = ImportReport)))]
pub(super) async fn import_links(
    State(app): State<Commands>,
    Parameters(query): Parameters<LinksQuery>,
    Uploaded(command): UploadedLinks,
) -> ApiResult<Answer<ImportReport>> {
    app.use_cases.resources().phone_rule.admit(command.who.0, plaza_commands::phone_rule::Activity::Links)?;
    let owner = command.who.0.id;
    let options = LinkOptions {
        decoding: decoding(&query.encoding, app.phone_region)?,
        dry_run: flag("dry_run", &query.dry_run)?,
        quota: app.limiter.quota(LINK_IMPORT_MIB, owner.0.as_u128()),
    };
    let context = command.context();
    let Upload { file, turn: _turn } = command.body;
    let importer =
        LinkImporter { links: app.use_cases.links().clone(), clock: app.use_cases.resources().clock.clone() };
    once(&app, context, async |report| importer.import_file(context, owner, file, options, report).await).await
}

/// Runs an import once. A repeated request with the same idempotency key gets the report of the first request.
async fn once(
    app: &CommandState,
    context: Context,
    import: impl AsyncFnOnce(&mut ImportReport) -> Result<Committed<ImportCounts>, ImportError>,
) -> ApiResult<Answer<ImportReport>> {
    if let Some(earlier) = earlier_answer::<ImportReport>(&app.engine, context).await? {
        return Ok(Answer::ok(earlier));
    }
    let mut report = ImportReport::default();
    let ImportCounts { created, updated, unchanged, skipped, conflicts } = import(&mut report).await?.value;
    let report = ImportReport { created, updated, unchanged, skipped, conflicts, ..report };
    Ok(Answer::ok(finish_import(&app.engine, context, report).await?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_lists_ten_thousand_rows() {
        let mut report = ImportReport::default();
        for _ in 0..10_001 {
            report.skipped(Location::default(), "wrong".to_owned());
        }

        assert_eq!(report.skipped_rows.len(), 10_000);
    }
}
