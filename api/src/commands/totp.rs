//! Switching my second factor on and off.

use axum::extract::State;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{RecentlySignedIn, SignedIn};
use crate::body::Empty;
use crate::problem::ApiResult;
use crate::user::TotpSetup;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(begin_totp, confirm_totp, switch_off_totp))
        .route(routes!(replace_recovery_codes))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TotpCode {
    /// From the authenticator app. Once the second factor is on, a recovery code works too.
    code: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct RecoveryCodes {
    /// Each stands in for the app once. They are not shown again.
    recovery_codes: Vec<String>,
}

/// Get a new secret for an authenticator app.
///
/// It has no effect until it is confirmed. It needs a sign-in within the last 15 minutes, and is otherwise refused with
/// `recent_sign_in_required`. Refused with `totp_on`.
#[utoipa::path(post, path = "/v1/me/totp", tag = "Accounts", security(("bearer" = [])),
    responses((status = 201, description = "The secret.", body = TotpSetup)))]
pub(super) async fn begin_totp(
    State(app): State<Commands>,
    command: Command<RecentlySignedIn, Empty>,
) -> ApiResult<Answer<TotpSetup>> {
    let user = app.sign_in.accounts.get(command.who.0.id).await?;
    let secret = app.at_head(app.sign_in.accounts.begin_totp(user.id).await).await?;
    Ok(Answer::created(secret.map(|secret| TotpSetup::new(&secret, &user, &app.use_cases.resources().site_name))))
}

/// Confirm the secret, and switch my second factor on.
///
/// It ends all my other sessions. It needs a sign-in within the last 15 minutes, and is otherwise refused with
/// `recent_sign_in_required`. Refused with `totp_not_begun`.
#[utoipa::path(put, path = "/v1/me/totp", tag = "Accounts", security(("bearer" = [])),
    request_body = TotpCode, responses((status = 200, description = "It is on.", body = RecoveryCodes)))]
pub(super) async fn confirm_totp(
    State(app): State<Commands>,
    headers: HeaderMap,
    command: Command<RecentlySignedIn, TotpCode>,
) -> ApiResult<Answer<RecoveryCodes>> {
    let token = app.gate.token(&headers)?;
    let confirmed =
        app.sign_in.confirm_totp(command.context().metadata, command.who.0.id, &command.body.code, token).await;
    Ok(Answer::ok(app.positioned(confirmed).await?.map(|recovery_codes| RecoveryCodes { recovery_codes })))
}

/// Switch my second factor off.
#[utoipa::path(delete, path = "/v1/me/totp", tag = "Accounts", security(("bearer" = [])),
    request_body = TotpCode, responses((status = 204, description = "It is off.")))]
pub(super) async fn switch_off_totp(
    State(app): State<Commands>,
    command: Command<SignedIn, TotpCode>,
) -> ApiResult<Answer<()>> {
    let removed = app.sign_in.switch_off_totp(command.context().metadata, command.who.0.id, &command.body.code).await;
    Ok(Answer::no_content(app.positioned(removed).await?))
}

/// Replace my recovery codes.
///
/// Refused with `totp_off`.
#[utoipa::path(post, path = "/v1/me/recovery-codes", tag = "Accounts", security(("bearer" = [])),
    request_body = TotpCode, responses((status = 201, description = "Only these work.", body = RecoveryCodes)))]
pub(super) async fn replace_recovery_codes(
    State(app): State<Commands>,
    command: Command<SignedIn, TotpCode>,
) -> ApiResult<Answer<RecoveryCodes>> {
    let replaced =
        app.sign_in.replace_recovery_codes(command.context().metadata, command.who.0.id, &command.body.code).await;
    Ok(Answer::created(app.positioned(replaced).await?.map(|recovery_codes| RecoveryCodes { recovery_codes })))
}
