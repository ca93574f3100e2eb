//! Signing in and out.

use std::net::IpAddr;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use plaza_domain::Invalid;
use plaza_identity::wechat::AppKind;
use plaza_identity::{Contact, Email, IdentityError, Login, Password, Phone, Proof, Session, SignInLimits, Username};
use plaza_limiter::Limit;
use plaza_visitors::Agent;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, CommandState, Commands};
use crate::access::{Anyone, SignedIn};
use crate::body::Empty;
use crate::browser;
use crate::parameters::given;
use crate::path::Id;
use crate::problem::ApiResult;
use crate::user::Me;

const CODE_ADDRESS: Limit = Limit::new("code_address", 30, 600);
pub(super) const SIGN_IN: Limit = Limit::new("sign_in", 120, 60);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(send_code))
        .limit(CODE_ADDRESS)
        .route(routes!(sign_in))
        .limit(SIGN_IN)
        .route(routes!(sign_out))
        .route(routes!(end_my_other_sessions))
        .route(routes!(end_my_session))
        .applies(SignInLimits::DEFAULTS)
}

/// Either `phone` or `email`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"phone": "+86 138 0013 8000"}))]
pub(super) struct CodeRequest {
    phone: Option<String>,
    email: Option<String>,
    /// The solution of a challenge from `GET /v1/auth/challenge`, after a refusal with `proof_required`.
    altcha: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CodeSent {
    expires_in_secs: i64,
    /// The site is close to its daily cap on messages. Until midnight, a code goes only to a number that has an account.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    accounts_only: bool,
}

/// One of these: `phone` and `code`; `password` with `username`, `phone` or `email`; `wechat_code` and `wechat_app`; or
/// `ticket`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"username": "visitor", "password": "as printed by plaza up"}))]
pub(super) struct Credentials {
    phone: Option<String>,
    code: Option<String>,
    /// It may also be the account's phone number or email address.
    username: Option<String>,
    email: Option<String>,
    password: Option<String>,
    wechat_code: Option<String>,
    /// `browser`, `website` or `mini_program`.
    wechat_app: Option<String>,
    /// From an answer of `totp_required`. It works for 5 minutes.
    ticket: Option<String>,
    /// A code from the authenticator app, or a recovery code. It may come with the first step or with the ticket.
    totp: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct NewSession {
    /// Empty for the site's own pages, which get it as a cookie that their script cannot read.
    token: String,
    user: Me,
}

pub(super) fn required(field: &str, value: Option<String>) -> Result<String, Invalid> {
    value.ok_or_else(|| Invalid::new(field, "is required"))
}

impl Credentials {
    async fn proof(self, app: &CommandState) -> Result<Proof, Invalid> {
        let Self { phone, code, username, email, password, wechat_code, wechat_app, ticket, .. } = self;
        let is_by_wechat = wechat_code.is_some() || wechat_app.is_some();
        let is_by_password = password.is_some() || username.is_some() || email.is_some();
        let has_contact = phone.is_some() || email.is_some();
        let is_by_code = code.is_some() || (phone.is_some() && password.is_none());
        let ways = [ticket.is_some(), is_by_wechat, is_by_password, is_by_code].into_iter().filter(|is| *is).count();
        if ways > 1 || (has_contact && username.is_some()) {
            return Err(Invalid::new("phone", "goes with code or with password; send one way to sign in"));
        }
        Ok(if let Some(ticket) = ticket {
            Proof::Ticket(ticket)
        } else if is_by_wechat {
            Proof::Wechat(AppKind::parse(&required("wechat_app", wechat_app)?)?, required("wechat_code", wechat_code)?)
        } else if is_by_code {
            Proof::Code(Phone::parse(required("phone", phone)?, app.phone_region).await?, required("code", code)?)
        } else {
            let login = match has_contact {
                true => Login { username: None, contact: Some(app.contact(phone, email).await?) },
                false => app.login(required("username", username)?).await,
            };
            Proof::Password(login, Password::attempt(&required("password", password)?))
        })
    }
}

/// Send a code to a phone or an email address.
///
/// The code signs in by phone, resets a password, or verifies a new contact. The answer is the same whether or not the
/// contact has an account. Refused with `proof_required`.
#[utoipa::path(post, path = "/v1/auth/codes", tag = "Accounts", security(()),
    request_body = CodeRequest, responses((status = 202, description = "The code is on its way.", body = CodeSent)))]
pub(super) async fn send_code(
    State(app): State<Commands>,
    command: Command<Anyone, CodeRequest>,
) -> ApiResult<Answer<CodeSent>> {
    let contact = app.contact(command.body.phone, command.body.email).await?;
    app.proof_of_work.admit(&app.limiter, command.address, given(&command.body.altcha)).await?;
    let sent = app.sign_in.send_code(&contact, command.address).await?;
    let sent = CodeSent { expires_in_secs: sent.valid_for.num_seconds(), accounts_only: sent.accounts_only };
    Ok(Answer::new(StatusCode::ACCEPTED, app.at_head(Ok(sent)).await?))
}

/// Sign in.
///
/// A phone or a WeChat user that has no account gets one. An account with a second factor is refused with
/// `totp_required` or `wrong_totp`, and a `ticket`.
#[utoipa::path(post, path = "/v1/auth/sessions", tag = "Accounts", security(()),
    request_body = Credentials, responses((status = 201, description = "Signed in.", body = NewSession)))]
pub(super) async fn sign_in(
    State(app): State<Commands>,
    headers: HeaderMap,
    command: Command<Anyone, Credentials>,
) -> ApiResult<Response> {
    let totp = given(&command.body.totp).map(str::to_owned);
    let proof = command.body.proof(&app).await?;
    let session = app.sign_in.sign_in(command.request_id, proof, totp.as_deref(), command.address).await;
    app.hand_over(session, &headers, command.address).await
}

/// Sign out.
///
/// Every node refuses the token within a second.
#[utoipa::path(delete, path = "/v1/auth/sessions/current", tag = "Accounts", security(("bearer" = [])),
    responses((status = 204, description = "Signed out.")))]
pub(super) async fn sign_out(
    State(app): State<Commands>,
    headers: HeaderMap,
    _: Command<SignedIn, Empty>,
) -> ApiResult<Response> {
    app.gate.sessions.end(app.gate.token(&headers)?).await?;
    Ok(app.gate.cookie.remove(&headers, Answer::no_content(app.at_head(Ok(())).await?)))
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

/// End one of my sessions.
///
/// Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/me/sessions/{id}", tag = "Accounts", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "I have no such session.")))]
pub(super) async fn end_my_session(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    app.gate.sessions.end_one(command.who.0.id, id).await?;
    Ok(Answer::no_content(app.at_head(Ok(())).await?))
}

impl CommandState {
    pub(super) async fn contact(&self, phone: Option<String>, email: Option<String>) -> Result<Contact, Invalid> {
        match (phone, email) {
            (Some(_), Some(_)) => Err(Invalid::new("email", "cannot go with phone")),
            (None, Some(email)) => Email::parse(&email).map(Contact::Email),
            (phone, None) => Phone::parse(required("phone", phone)?, self.phone_region).await.map(Contact::Phone),
        }
    }

    async fn login(&self, typed: String) -> Login {
        let username = Username::parse(&typed).ok();
        let contact = match Email::parse(&typed) {
            Ok(email) => Some(Contact::Email(email)),
            Err(_) => Phone::parse(typed, self.phone_region).await.ok().map(Contact::Phone),
        };
        Login { username, contact }
    }

    /// Answers with a new session. In a browser, it replaces the session whose cookie it overwrites.
    pub(super) async fn hand_over(
        &self,
        session: Result<Session, IdentityError>,
        headers: &HeaderMap,
        address: IpAddr,
    ) -> ApiResult<Response> {
        let session = self.at_head(session).await?;
        let token = session.value.token.as_str().to_owned();
        let agent = headers.get(header::USER_AGENT).and_then(|value| Agent::of(value.as_bytes()));
        let device = agent.map(|agent| format!("{}, {}", agent.browser, agent.system));
        self.gate.sessions.describe(token.as_bytes(), device, address).await?;
        let answer =
            |token| Answer::<NewSession>::created(session.map(|it| NewSession { token, user: it.user.into() }));
        if !browser::is_from_page(headers) {
            return Ok(answer(token).into_response());
        }
        if let Some(replaced) = self.gate.cookie.token(headers) {
            self.gate.sessions.end(replaced).await?;
        }
        Ok(self.gate.cookie.set(Some(&token), answer(String::new())))
    }
}
