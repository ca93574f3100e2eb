//! Signing up, editing the profile, and deleting the account.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use plaza_commands::Committed;
use plaza_commands::profiles::ScreenedName;
use plaza_domain::site::Versions;
use plaza_domain::{Actor, Language, Refusal, UserId};
use plaza_identity::{IdentityError, Password, ProfileChange, Username};
use plaza_limiter::Limit;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::request::Command;
use super::sessions::NewSession;
use super::{CommandRoutes, CommandState, Commands};
use crate::access::{Anyone, RecentlySignedIn, SignedIn};
use crate::body::{Empty, nullable};
use crate::parameters::given;
use crate::problem::ApiResult;
use crate::problem::Problem;
use crate::user::Me;
use crate::version::IfMatch;

const SIGN_UP: Limit = Limit::new("sign_up", 60, 60);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(sign_up))
        .limit(SIGN_UP)
        .applies(crate::proof_of_work::WITHOUT_PROOF)
        .route(routes!(change_me, leave))
        .route(routes!(accept_policies))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewUser {
    username: String,
    #[schema(min_length = 8, max_length = 1024)]
    password: String,
    name: Option<String>,
    /// The solution of a challenge from `GET /v1/auth/challenge`, after a refusal with `proof_required`.
    altcha: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MeChange {
    /// The name that others see. `null` removes it. If screening holds it, my old name stays until it is approved.
    #[serde(default, deserialize_with = "nullable")]
    name: Option<Option<String>>,
    /// `zh` or `en`, for my notifications. `null` leaves it to `Accept-Language`.
    #[serde(default, deserialize_with = "nullable")]
    language: Option<Option<String>>,
}

/// The versions that `GET /v1/site` gives.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Consent {
    terms_version: Option<u32>,
    privacy_version: Option<u32>,
}

/// Open an account with a username and a password.
///
/// Refused with `username_taken`, also if the name only looks like one that is taken, or with `proof_required`.
#[utoipa::path(post, path = "/v1/users", tag = "Accounts", security(()),
    request_body = NewUser, responses((status = 201, description = "Signed up and in.", body = NewSession)))]
pub(super) async fn sign_up(
    State(app): State<Commands>,
    headers: HeaderMap,
    command: Command<Anyone, NewUser>,
) -> ApiResult<Response> {
    let NewUser { username, password, name, altcha } = &command.body;
    let username = Username::choose(username)?;
    app.use_cases.screening().refuse_reserved("username", username.as_str())?;
    let password = Password::new(password)?;
    app.proof_of_work.admit(&app.limiter, command.address, given(altcha)).await?;
    let name = app.use_cases.profiles().screen_name(None, name.as_deref()).await?;
    let session = app.sign_in.register(command.request_id, username, password, name.passed()).await;
    if let (Ok(session), ScreenedName::Held(..)) = (&session, &name) {
        let id = session.user.id;
        app.use_cases.profiles().queue(command.metadata(Actor::User(id)), id, name).await?;
    }
    app.hand_over(session, &headers, command.address).await
}

/// Change my name or my language.
#[utoipa::path(patch, path = "/v1/me", tag = "Accounts", security(("bearer" = [])),
    params(("If-Match" = Option<String>, Header, description = "Its `version`. If it has changed since, the answer is 412.")), request_body = MeChange,
    responses((status = 200, description = "Me, as changed.", body = Me)))]
pub(super) async fn change_me(
    State(app): State<Commands>,
    IfMatch(only_if): IfMatch,
    command: Command<SignedIn, MeChange>,
) -> ApiResult<Answer<Me>> {
    let MeChange { name, language } = &command.body;
    let language = language.as_ref().map(|tag| tag.as_deref().map(|tag| Language::parse("language", tag)).transpose());
    let change = ProfileChange { name: name.as_ref().map(Option::as_deref), language: language.transpose()? };
    Ok(Answer::ok(app.use_cases.profiles().change(command.context(), command.who.0, only_if, change).await?))
}

/// Accept the site's terms and privacy policy.
///
/// Refused with `policy_changed` unless both versions are the present ones.
#[utoipa::path(put, path = "/v1/me/consent", tag = "Accounts", security(("bearer" = [])),
    request_body = Consent, responses((status = 200, description = "Me, as changed.", body = Me)))]
pub(super) async fn accept_policies(
    State(app): State<Commands>,
    command: Command<SignedIn, Consent>,
) -> ApiResult<Answer<Me>> {
    let Consent { terms_version, privacy_version } = command.body;
    let id = command.who.0.id;
    app.me_after(
        id,
        app.sign_in.accounts.accept_policies(command.context(), id, Versions { terms_version, privacy_version }).await,
    )
    .await
}

/// Leave for good.
///
/// It erases my account, my sessions, my pictures and the key to all that I wrote, and cannot be undone. My orders stay
/// in the books under an id that leads to no one, and I can no longer use or refund them. It needs a sign-in within the
/// last 15 minutes, and is otherwise refused with `recent_sign_in_required`. Refused with `last_admin`.
#[utoipa::path(delete, path = "/v1/me", tag = "Accounts", security(("bearer" = [])),
    responses((status = 204, description = "I have left.")))]
pub(super) async fn leave(
    State(app): State<Commands>,
    headers: HeaderMap,
    command: Command<RecentlySignedIn, Empty>,
) -> ApiResult<Response> {
    let left = app.use_cases.account_deletion().delete(command.context(), command.who.0.id, &app.gate.sessions).await?;
    app.revocations.record().await;
    Ok(app.gate.cookie.remove(&headers, Answer::no_content(left)))
}

impl CommandState {
    /// Answers a change to the caller's own account with that account.
    pub(super) async fn me_after(
        &self,
        id: UserId,
        outcome: Result<Committed<()>, IdentityError>,
    ) -> ApiResult<Answer<Me>> {
        let committed = self.positioned(outcome).await?;
        let user = self.sign_in.accounts.get(id).await?;
        Ok(Answer::ok(committed.map(|()| user)))
    }

    /// Adds a position to an outcome that did not go through the engine. The position is the head of the log.
    pub(super) async fn at_head<T>(&self, outcome: Result<T, IdentityError>) -> ApiResult<Committed<T>> {
        let value = self.positioned(outcome).await?;
        Ok(Committed { value, position: self.log.head().await?.position })
    }

    /// Converts an error to a problem. A refusal that depends on the site's state gets a position, like the refusal of
    /// any other command.
    pub(super) async fn positioned<T>(&self, outcome: Result<T, IdentityError>) -> ApiResult<T> {
        match outcome {
            Err(error @ (IdentityError::UsernameTaken | IdentityError::Refused(Refusal::Rule { .. }))) => {
                Err(Problem::from(error).at(self.log.head().await?.position))
            }
            outcome => Ok(outcome?),
        }
    }
}
