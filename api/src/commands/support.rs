//! What the site's staff can do to someone else's account. None of it gives them a way into that account.

use axum::extract::State;
use axum::http::StatusCode;
use plaza_domain::{Caller, Refusal, Role, UserId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{Admin, MaySuspend, Support};
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(set_role))
        .route(routes!(send_reset_link))
        .route(routes!(end_sessions))
        .route(routes!(remove_totp))
        .route(routes!(erase_user))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRole {
    /// `admin`, `finance`, `support`, `moderator` or `user`.
    role: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct LinkSent {
    /// `email` or `phone`.
    sent_to: &'static str,
}

/// Give someone a role on the site, or take it away.
///
/// It holds on every node within a second. Refused with `last_admin`.
#[utoipa::path(put, path = "/v1/admin/users/{id}/role", tag = "Support", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), request_body = NewRole,
    responses((status = 200, description = "They have that role.", body = Identified)))]
pub(super) async fn set_role(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<Admin, NewRole>,
) -> ApiResult<Answer<Identified>> {
    let change = app.sign_in.accounts.set_role(command.context(), id, Role::parse(&command.body.role)?);
    let changed = app.gate.sessions.changing(id, change).await?;
    app.revocations.record().await;
    Ok(Answer::ok(changed.map(|()| id)))
}

/// Send someone a link with which they can set a password.
///
/// It goes to the account's own email address, or else to its phone, and works once, for an hour. Only an admin may do
/// this to one of the site's staff. Refused with `no_contact`.
#[utoipa::path(post, path = "/v1/admin/users/{id}/password-resets", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path)), responses((status = 202, description = "It is on its way.", body = LinkSent)))]
pub(super) async fn send_reset_link(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<Support, Empty>,
) -> ApiResult<Answer<LinkSent>> {
    let sent = app.sign_in.send_reset_link(command.context(), id).await?;
    Ok(Answer::new(StatusCode::ACCEPTED, sent.map(|contact| LinkSent { sent_to: contact.into() })))
}

/// Sign someone out everywhere.
///
/// Every node refuses their tokens within a second. They can sign in again. Only an admin may do this to one of the
/// site's staff.
#[utoipa::path(delete, path = "/v1/admin/users/{id}/sessions", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["moderator"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "They have no session.")))]
pub(super) async fn end_sessions(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<MaySuspend, Empty>,
) -> ApiResult<Answer<()>> {
    let end = app.sign_in.accounts.sign_out_everywhere(command.context(), id);
    Ok(Answer::no_content(app.gate.sessions.changing(id, end).await?))
}

/// Switch off the second factor of someone who has lost both their app and their recovery codes.
///
/// An admin's own second factor needs its code, or another admin.
#[utoipa::path(delete, path = "/v1/admin/users/{id}/totp", tag = "Support", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It is off.")))]
pub(super) async fn remove_totp(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<()>> {
    not_oneself(command.who.0, id)?;
    let remove = app.sign_in.accounts.remove_totp(command.context(), id);
    Ok(Answer::no_content(app.gate.sessions.changing(id, remove).await?))
}

/// Erase someone else's account, as if they had left.
///
/// For one who asks for that and cannot sign in. It cannot be undone. Only an admin may do this to one of the site's
/// staff.
#[utoipa::path(delete, path = "/v1/admin/users/{id}", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "They have left.")))]
pub(super) async fn erase_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<Support, Empty>,
) -> ApiResult<Answer<()>> {
    not_oneself(command.who.0, id)?;
    let left = app.use_cases.account_deletion().delete(command.context(), id, &app.gate.sessions).await?;
    app.revocations.record().await;
    Ok(Answer::no_content(left))
}

/// The routes for one's own account ask for a recent sign-in or a code, and these must not be a way around that.
fn not_oneself(caller: Caller, id: UserId) -> Result<(), Refusal> {
    if caller.id == id { Err(Refusal::Forbidden("another admin")) } else { Ok(()) }
}
