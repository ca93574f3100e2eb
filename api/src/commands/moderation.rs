//! Reporting posts and users, and the actions that admins take on reports.

use axum::extract::State;
use plaza_commands::moderation::Subject;
use plaza_domain::report::{MAX_NOTE_CHARS, Outcome, Reason};
use plaza_domain::text::optional_prose;
use plaza_domain::{PostId, UserId};
use plaza_limiter::Limit;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{MaySuspend, Moderator, SignedIn};
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

const REPORT: Limit = Limit::new("report", 100, 3600);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(report_post))
        .limit(REPORT)
        .route(routes!(report_user))
        .limit(REPORT)
        .route(routes!(dismiss_reports))
        .route(routes!(hide_post, restore_post))
        .route(routes!(suspend_user, reinstate_user))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewReport {
    /// `spam`, `abuse`, `fake`, `illegal`, `privacy` or `other`.
    #[schema(example = "spam")]
    reason: String,
    /// For the admins alone.
    #[schema(max_length = 2000)]
    note: Option<String>,
}

async fn report(
    app: Commands,
    command: Command<SignedIn, NewReport>,
    subject: Subject,
) -> ApiResult<Answer<Identified>> {
    let NewReport { reason, note } = &command.body;
    let said = (Reason::parse(reason)?, optional_prose("note", note.as_deref(), MAX_NOTE_CHARS)?);
    let reported = app.use_cases.moderation().report(command.context(), command.who.0.id, subject, said).await?;
    Ok(Answer::created(reported))
}

/// Report a post.
///
/// A further report is added to my open ones if it has another reason or a new note. Refused with `own_account`, or with
/// `already_reported` after five.
#[utoipa::path(post, path = "/v1/posts/{id}/reports", tag = "Moderation", security(("bearer" = [])),
    params(("id" = Uuid, Path)), request_body = NewReport,
    responses((status = 201, description = "It is in the queue.", body = Identified)))]
pub(super) async fn report_post(
    State(app): State<Commands>,
    Id(id): Id<PostId>,
    command: Command<SignedIn, NewReport>,
) -> ApiResult<Answer<Identified>> {
    report(app, command, Subject::Post(id)).await
}

/// Report a person.
///
/// A further report is added to my open ones if it has another reason or a new note. Refused with `own_account`, or with
/// `already_reported` after five.
#[utoipa::path(post, path = "/v1/users/{id}/reports", tag = "Moderation", security(("bearer" = [])),
    params(("id" = Uuid, Path)), request_body = NewReport,
    responses((status = 201, description = "They are in the queue.", body = Identified)))]
pub(super) async fn report_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<SignedIn, NewReport>,
) -> ApiResult<Answer<Identified>> {
    report(app, command, Subject::User(id)).await
}

/// Dismiss the open reports on a post or a person.
#[utoipa::path(delete, path = "/v1/admin/reports/{id}", tag = "Moderation", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "None is open.")))]
pub(super) async fn dismiss_reports(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    command: Command<Moderator, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.moderation().close_reports(command.context(), id, Outcome::Dismissed).await?))
}

/// Hide a post from all but its author and admins.
///
/// Its rating no longer counts, and its reports are closed.
#[utoipa::path(put, path = "/v1/admin/posts/{id}/hidden", tag = "Moderation", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "It is hidden.", body = Identified)))]
pub(super) async fn hide_post(
    State(app): State<Commands>,
    Id(id): Id<PostId>,
    command: Command<Moderator, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.moderation().set_hidden(command.context(), id, true).await?))
}

/// Restore a hidden post.
#[utoipa::path(delete, path = "/v1/admin/posts/{id}/hidden", tag = "Moderation", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is shown, unless its author is suspended.")))]
pub(super) async fn restore_post(
    State(app): State<Commands>,
    Id(id): Id<PostId>,
    command: Command<Moderator, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.moderation().set_hidden(command.context(), id, false).await?))
}

/// Suspend a person.
///
/// They and their posts are hidden, and they cannot post, like, follow or report. They lose every role, and the API keys
/// that they made stop working, until the suspension is lifted. They keep their orders, and may still export their data
/// and leave. The reports on them are closed.
#[utoipa::path(put, path = "/v1/admin/users/{id}/suspension", tag = "Moderation", security(("bearer" = ["admin"]), ("bearer" = ["moderator"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "They are suspended.", body = Identified)))]
pub(super) async fn suspend_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<MaySuspend, Empty>,
) -> ApiResult<Answer<Identified>> {
    let suspended = app.use_cases.moderation().set_suspended(command.context(), id, true, &app.gate.sessions).await?;
    app.revocations.record().await;
    Ok(Answer::ok(suspended))
}

/// Lift a suspension.
#[utoipa::path(delete, path = "/v1/admin/users/{id}/suspension", tag = "Moderation", security(("bearer" = ["admin"]), ("bearer" = ["moderator"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "They are not suspended.")))]
pub(super) async fn reinstate_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<MaySuspend, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(
        app.use_cases.moderation().set_suspended(command.context(), id, false, &app.gate.sessions).await?,
    ))
}
