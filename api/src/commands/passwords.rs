//! Changing and resetting a password.

use axum::extract::State;
use axum::http::HeaderMap;
use plaza_domain::Invalid;
use plaza_identity::{Password, PasswordChange, ResetProof};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::request::Command;
use super::sessions::{SIGN_IN, required};
use super::{CommandRoutes, Commands};
use crate::access::{Anyone, SignedIn};
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(change_password)).route(routes!(reset_password)).limit(SIGN_IN)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPassword {
    current_password: String,
    #[schema(min_length = 8, max_length = 1024)]
    password: String,
}

/// Either `code` with `phone` or `email`, or the `token` of a link that support has had sent.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PasswordReset {
    phone: Option<String>,
    email: Option<String>,
    /// From `POST /v1/auth/codes`.
    code: Option<String>,
    token: Option<String>,
    #[schema(min_length = 8, max_length = 1024)]
    password: String,
}

/// Change my password.
///
/// It ends all my other sessions. A wrong `current_password` is a 422. Refused with `no_password` for an account that
/// has none, which can set one with a reset.
#[utoipa::path(put, path = "/v1/me/password", tag = "Accounts", security(("bearer" = [])),
    request_body = NewPassword, responses((status = 204, description = "Only the new password signs in.")))]
pub(super) async fn change_password(
    State(app): State<Commands>,
    headers: HeaderMap,
    command: Command<SignedIn, NewPassword>,
) -> ApiResult<Answer<()>> {
    let change = PasswordChange {
        current: Password::attempt(&command.body.current_password),
        new: Password::new(&command.body.password)?,
        token: app.gate.token(&headers)?,
    };
    let changed =
        app.positioned(app.sign_in.change_password(command.context(), command.who.0.id, change).await).await?;
    app.revocations.record().await;
    Ok(Answer::no_content(changed))
}

/// Set a new password without the old one.
///
/// It ends all the account's sessions and starts none. A wrong code and a contact without an account both get
/// `wrong_credentials`.
#[utoipa::path(post, path = "/v1/auth/password-resets", tag = "Accounts", security(()),
    request_body = PasswordReset, responses((status = 204, description = "Only the new password signs in.")))]
pub(super) async fn reset_password(
    State(app): State<Commands>,
    command: Command<Anyone, PasswordReset>,
) -> ApiResult<Answer<()>> {
    let PasswordReset { phone, email, code, token, password } = command.body;
    let password = Password::new(&password)?;
    let proof = match token {
        Some(_) if phone.is_some() || email.is_some() || code.is_some() => {
            return Err(Invalid::new("token", "cannot go with phone, email or code").into());
        }
        Some(token) => ResetProof::Link(token),
        None => ResetProof::Code(app.contact(phone, email).await?, required("code", code)?),
    };
    let reset = app.sign_in.reset_password(command.request_id, proof, password).await?;
    app.revocations.record().await;
    Ok(Answer::no_content(reset))
}
