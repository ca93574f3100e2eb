//! The steps that every command passes before its handler runs: authentication, the rate limit, reading the body, and
//! the idempotency key.

use std::net::IpAddr;

use axum::extract::{FromRequest, MatchedPath, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use plaza_commands::Context;
use plaza_domain::{Actor, Caller, Invalid, Metadata};
use plaza_eventsourcing::TraceParent;
use plaza_eventsourcing::log::idempotency::Idempotency;
use plaza_limiter::Limit;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::{CommandState, Commands};
use crate::access::{Access, Anyone, Identifies};
use crate::body;
use crate::observe::RequestId;
use crate::problem::{ApiResult, Problem};
use crate::version::has_unchecked_condition;

const MAX_KEY_BYTES: usize = 255;

/// A command's request. `Who` says who may send the command, and `Body` is the type of its body.
pub(super) struct Command<Who, Body> {
    pub who: Who,
    pub body: Body,
    pub request_id: Uuid,
    pub address: IpAddr,
    trace: Option<TraceParent>,
    idempotency: Option<Idempotency>,
}

impl<Who, Body> Command<Who, Body> {
    pub fn metadata(&self, actor: Actor) -> Metadata {
        Metadata { trace: self.trace, ..Metadata::new(actor, self.request_id) }
    }
}

impl<Who: Identifies, Body> Command<Who, Body> {
    pub fn context(&self) -> Context {
        Context { metadata: self.metadata(self.who.identity().actor()), idempotency: self.idempotency }
    }
}

impl<Who: Access, Body: DeserializeOwned> FromRequest<Commands> for Command<Who, Body> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Commands) -> ApiResult<Self> {
        let (request, body) = request.into_parts();
        // The body is read first, because a connection with an unread body cannot be reused.
        let bytes = body::read(body).await?;
        Command::admit(app, &request).await?.with(app, &request, body::parse(&bytes)?, || body::canonical(&bytes))
    }
}

/// A command whose body is kept exactly as it was sent, so that its signature can be checked.
pub(super) struct Signed(pub Command<Anyone, (HeaderMap, Vec<u8>)>);

impl FromRequest<Commands> for Signed {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Commands) -> ApiResult<Self> {
        let (request, body) = request.into_parts();
        let sent = (request.headers.clone(), body::read(body).await?);
        Command::admit(app, &request).await?.with(app, &request, sent, Vec::new).map(Self)
    }
}

impl<Who: Access> Command<Who, ()> {
    pub async fn admit(app: &CommandState, request: &Parts) -> ApiResult<Self> {
        app.log.breaker().check()?;
        let rule = app.gate.rules.of_command(request.extensions.get().map_or("", MatchedPath::as_str));
        let engine = if rule.rushed.as_ref() == Some(&request.method) { &app.rush_engine } else { &app.engine };
        // This check comes before any expensive work, because time spent on a refused request is taken from the
        // requests that are served.
        if engine.is_full() {
            return Err(Problem::busy());
        }
        let who = Who::admit(&app.gate, request).await?;
        let address = app.gate.proxies.client_of(request);
        limit(app, rule.limit, who.caller(), address).await?;
        if has_unchecked_condition(request) {
            return Err(Problem::precondition_failed("If-Match matches nothing: this has no version"));
        }
        let RequestId(request_id, trace) = request.extensions.get().copied().unwrap_or_default();
        Ok(Self { who, body: (), request_id, address, trace, idempotency: None })
    }

    /// Adds the body and the idempotency key. `canonical` must return the same bytes for two bodies that mean the same
    /// request.
    pub fn with<Body>(
        self,
        app: &CommandState,
        request: &Parts,
        body: Body,
        canonical: impl FnOnce() -> Vec<u8>,
    ) -> ApiResult<Command<Who, Body>> {
        let Self { who, request_id, address, trace, .. } = self;
        let idempotency =
            who.caller().map(|caller| idempotency(app, request, caller, canonical)).transpose()?.flatten();
        Ok(Command { who, body, request_id, address, trace, idempotency })
    }
}

async fn limit(app: &CommandState, limit: Limit, caller: Option<Caller>, address: IpAddr) -> ApiResult<()> {
    let subject = caller.map_or_else(|| app.limiter.subject(&address.to_string()), |caller| caller.id.0.as_u128());
    match app.limiter.attempt(limit, subject).await? {
        Some(wait) => Err(Problem::rate_limited(limit.name, wait)),
        None => Ok(()),
    }
}

fn idempotency(
    app: &CommandState,
    request: &Parts,
    caller: Caller,
    body: impl FnOnce() -> Vec<u8>,
) -> ApiResult<Option<Idempotency>> {
    let Some(key) = request.headers.get("idempotency-key") else { return Ok(None) };
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(Invalid::new("Idempotency-Key", format!("must be 1 to {MAX_KEY_BYTES} bytes long")).into());
    }
    let digest = |purpose, parts: &[&[u8]]| Uuid::from_u128(app.site.digest(purpose, parts));
    let method = request.method.as_str();
    let path = request.uri.path().to_ascii_lowercase();
    Ok(Some(Idempotency {
        key: digest("idempotency key", &[caller.id.0.as_bytes(), key.as_bytes()]),
        request: digest("idempotent request", &[method.as_bytes(), path.as_bytes(), &body()]),
    }))
}
