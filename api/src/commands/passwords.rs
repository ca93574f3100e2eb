//! Changing a password, and ending sessions.

use axum::extract::State;
use axum::http::HeaderMap;
use plaza_domain::UserId;
use plaza_identity::{Password, PasswordChange};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{Admin, SignedIn};
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(change_password))
        .route(routes!(end_my_other_sessions))
        .route(routes!(end_sessions))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPassword {
    current_password: String,
    #[schema(min_length = 8, max_length = 1024)]
    password: String,
}

/// Change my password.
///
/// It ends all my other sessions. A wrong `current_password` is a 422. Refused with `no_password` for an account that
/// signs in by phone.
#[utoipa::path(put, path = "/v1/me/password", tag = "Accounts", security(("bearer" = [])), request_body = NewPassword,
    responses((status = 204, description = "Only the new password signs in.")))]
pub(super) async fn change_password(
    State(app): State<Commands>,
    headers: HeaderMap,
    command: Command<SignedIn, NewPassword>,
) -> ApiResult<Answer<()>> {
    let context = command.context();
    let id = command.who.0.id;
    let change = PasswordChange {
        current: Password::attempt(&command.body.current_password),
        new: Password::new(&command.body.password)?,
        token: app.gate.token(&headers)?,
    };
    let changed = app.sign_in.change_password(context, id, change, &app.gate.sessions).await;
    let changed = match changed {
        Ok(changed) => changed,
        Err(error) => return Err(app.refused(error).await),
    };
    app.revocations.record().await;
    Ok(Answer::no_content(changed))
}

/// Sign out everywhere else.
///
/// Every node refuses the other tokens within a second.
#[utoipa::path(delete, path = "/v1/me/sessions", tag = "Accounts", security(("bearer" = [])),
    responses((status = 204, description = "This is my only session.")))]
pub(super) async fn end_my_other_sessions(
    State(app): State<Commands>,
    headers: HeaderMap,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    app.gate.sessions.end_all_of(command.who.0.id, Some(app.gate.token(&headers)?)).await?;
    Ok(Answer::no_content(app.at_head(Ok(())).await?))
}

/// Sign someone out everywhere.
///
/// Every node refuses their tokens within a second. They can sign in again.
#[utoipa::path(delete, path = "/v1/admin/users/{id}/sessions", tag = "Accounts", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "They have no session.")))]
pub(super) async fn end_sessions(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    _: Command<Admin, Empty>,
) -> ApiResult<Answer<()>> {
    let user = app.sign_in.accounts.get(id).await?;
    app.gate.sessions.end_all_of(user.id, None).await?;
    Ok(Answer::no_content(app.at_head(Ok(())).await?))
}
