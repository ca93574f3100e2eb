//! Importing and removing the boundaries of districts.

use axum::extract::State;
use plaza_commands::districts::BoundaryCounts;
use plaza_commands::earlier_answer;
use plaza_domain::Crs;
use plaza_domain::text::line;
use plaza_importers::{DistrictFile, DistrictOptions, finish_import};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::answer::Answer;
use super::import::decoding;
use super::request::Command;
use super::upload::{Upload, Uploaded};
use super::{CommandRoutes, Commands};
use crate::access::Admin;
use crate::body::Empty;
use crate::limits::MANAGE;
use crate::parameters::{Parameters, flag, given, text};
use crate::path::PathValues;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(import_districts)).limit(MANAGE).route(routes!(remove_district)).limit(MANAGE)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DistrictsQuery {
    /// Say what would be done, and write nothing.
    #[param(value_type = Option<bool>)]
    dry_run: Option<String>,
    /// The system of the file's points: `wgs84` (the default), `gcj02` or `bd09`.
    crs: Option<String>,
    /// The property that holds a district's name, if it is not a usual one such as `name`.
    name: Option<String>,
    /// Such as `gbk`, if it is not found out rightly.
    encoding: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(super) struct DistrictsReport {
    created: u64,
    updated: u64,
    unchanged: u64,
    /// Features that are points or lines.
    skipped: u64,
    /// How many places now show another district than before. A dry run does not count them.
    moved_places: u64,
    /// What was found out or assumed about the file.
    notes: Vec<String>,
}

/// Import the boundaries of districts from GeoJSON.
///
/// The body is the file itself. A district replaces an earlier one of the same name. The answer comes when every place
/// has its district. If it is interrupted, send the file again.
#[utoipa::path(post, path = "/v1/admin/imports/districts", tag = "Operators", security(("bearer" = ["admin"])),
    params(DistrictsQuery), request_body(content = String, content_type = "application/geo+json"),
    responses((status = 200, description = "What was done.", body = DistrictsReport)))]
pub(super) async fn import_districts(
    State(app): State<Commands>,
    Parameters(query): Parameters<DistrictsQuery>,
    Uploaded(command): Uploaded<Admin>,
) -> ApiResult<Answer<DistrictsReport>> {
    let context = command.context();
    let dry_run = flag("dry_run", &query.dry_run)?;
    let options = DistrictOptions {
        decoding: decoding(&query.encoding, app.phone_region)?,
        crs: given(&query.crs).map(Crs::parse).transpose()?,
        name: text("name", &query.name)?,
    };
    if let Some(earlier) = earlier_answer::<DistrictsReport>(&app.engine, context).await? {
        return Ok(Answer::ok(earlier));
    }
    let Upload { file, turn: _turn } = command.body;
    let DistrictFile { outlines, notes, skipped } = DistrictFile::read(file, options).await?;
    let counts = app.use_cases.boundaries().set(context, outlines, dry_run).await?.value;
    let BoundaryCounts { created, updated, unchanged, moved_places } = counts;
    let report = DistrictsReport { created, updated, unchanged, skipped, moved_places, notes };
    Ok(Answer::ok(finish_import(&app.engine, context, report).await?))
}

/// Remove a district's boundary.
///
/// The answer comes when no place has its district from that boundary any more. Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/admin/districts/{name}", tag = "Places", security(("bearer" = ["admin"])),
    params(("name" = String, Path)), responses((status = 204, description = "It is gone.")))]
pub(super) async fn remove_district(
    State(app): State<Commands>,
    PathValues(name): PathValues<String>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<()>> {
    let name = line("name", &name.unwrap_or_default(), 255)?;
    Ok(Answer::no_content(app.use_cases.boundaries().remove(command.context(), name).await?))
}
