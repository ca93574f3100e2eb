//! Commands for operators: retrying a dead letter and rebuilding a projection.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use plaza_domain::Refusal;
use plaza_eventsourcing::projection::requests;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified, settled};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::Admin;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(retry_dead_letter)).route(routes!(rebuild_projection))
}

/// Have a worker try a dead letter again.
///
/// It leaves the list at once, and comes back under the same id if it fails again.
#[utoipa::path(post, path = "/v1/admin/dead-letters/{id}/retry", tag = "Operators", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), responses((status = 202, description = "It is queued.", body = Identified)))]
pub(super) async fn retry_dead_letter(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<Identified>> {
    let retried = app.dead_letters.retry(id, command.context().idempotency).await?;
    Ok(Answer::new(StatusCode::ACCEPTED, settled(retried, Refusal::NotFound("dead letter"))?))
}

/// Have a worker rebuild a read model from the log, while the old one goes on answering.
///
/// The list of projections shows how far it has come. While it has not ended, asking again changes nothing.
#[utoipa::path(post, path = "/v1/admin/projections/{name}/rebuild", tag = "Operators", security(("bearer" = ["admin"])),
    params(("name" = String, Path, example = "orders")),
    responses((status = 202, description = "It is queued.", body = Identified)))]
pub(super) async fn rebuild_projection(
    State(app): State<Commands>,
    typed: Result<Path<String>, PathRejection>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<Identified>> {
    let unknown = || Refusal::NotFound("projection");
    let Path(typed) = typed.map_err(|_| unknown())?;
    let name = app.projection_names.iter().find(|name| name.eq_ignore_ascii_case(&typed)).ok_or_else(unknown)?;
    let asked = requests::ask(&app.log, name, command.context().idempotency).await?;
    Ok(Answer::new(StatusCode::ACCEPTED, settled(asked, unknown())?))
}
