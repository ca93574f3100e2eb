//! Who may call a route. A handler declares this with [`Anyone`], [`Viewer`], [`SignedIn`] or a duty such as
//! [`Admin`] in its signature. The caller's role at a place depends on the place, so the use case checks that role.

use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use plaza_domain::{Caller, Duty, Refusal, Role, UserId};
use plaza_eventsourcing::postgres::Pool;
use plaza_identity::{Sessions, api_keys};

use crate::address::TrustedProxies;
use crate::browser::{self, SessionCookie};
use crate::problem::{ApiResult, Problem};
use crate::routes::RouteRules;

/// What both routers need to tell who is calling.
#[derive(Clone)]
pub struct Gate {
    pub sessions: Sessions,
    pub proxies: TrustedProxies,
    /// The pool in which API keys are looked up.
    pub pool: Pool,
    pub cookie: SessionCookie,
    pub rules: Arc<RouteRules>,
}

impl Gate {
    /// Returns the token from the `Authorization` header, or from the cookie if the request has no such header.
    pub(crate) fn token<'a>(&self, headers: &'a header::HeaderMap) -> ApiResult<&'a [u8]> {
        let token = match headers.get(header::AUTHORIZATION) {
            Some(value) => bearer_token(value.as_bytes()),
            None => self.cookie.token(headers),
        };
        token.ok_or_else(|| unauthorized("sign in, and send the token as \"Authorization: Bearer TOKEN\""))
    }
}

/// The state of a router, which gives access to the [`Gate`].
pub(crate) trait Gated: Send + Sync {
    fn gate(&self) -> &Gate;
}

pub(crate) trait Access: Sized + Send {
    fn admit(gate: &Gate, request: &Parts) -> impl Future<Output = ApiResult<Self>> + Send;

    fn caller(&self) -> Option<Caller>;
}

pub(crate) struct Anyone;

/// Admits anyone, for a query whose answer depends on who asks. A caller with an invalid token counts as signed out.
pub(crate) struct Viewer(pub Option<Caller>);
pub(crate) struct SignedIn(pub Caller);

/// Admits a person who has signed in within the last minutes, for a change that a borrowed device must not allow.
pub(crate) struct RecentlySignedIn(pub Caller);

/// An access rule that always has a caller.
pub(crate) trait Identifies {
    fn identity(&self) -> Caller;
}

impl Access for Anyone {
    async fn admit(_: &Gate, _: &Parts) -> ApiResult<Self> {
        Ok(Self)
    }

    fn caller(&self) -> Option<Caller> {
        None
    }
}

impl Access for SignedIn {
    async fn admit(gate: &Gate, request: &Parts) -> ApiResult<Self> {
        let token = gate.token(&request.headers)?;
        if !request.headers.contains_key(header::AUTHORIZATION) {
            browser::refuse_cross_site(request)?;
        }
        if token.starts_with(api_keys::PREFIX.as_bytes()) {
            return admit_key(gate, request, token).await.map(Self);
        }
        let caller = gate.sessions.caller(token).await?;
        caller.map(Self).ok_or_else(|| unauthorized("this token is unknown, expired or signed out; sign in again"))
    }

    fn caller(&self) -> Option<Caller> {
        Some(self.0)
    }
}

impl Access for RecentlySignedIn {
    async fn admit(gate: &Gate, request: &Parts) -> ApiResult<Self> {
        let SignedIn(caller) = SignedIn::admit(gate, request).await?;
        gate.sessions.require_recent(gate.token(&request.headers)?).await?;
        Ok(Self(caller))
    }

    fn caller(&self) -> Option<Caller> {
        Some(self.0)
    }
}

async fn admit_duty(gate: &Gate, request: &Parts, duty: Duty) -> ApiResult<Caller> {
    match SignedIn::admit(gate, request).await? {
        SignedIn(caller) if caller.has(duty) => Ok(caller),
        SignedIn(Caller { needs_totp: true, .. }) => {
            let detail = "this site's staff must use an authenticator app; set one up under /me/security";
            Err(Refusal::Needs { code: "totp_setup_required", detail }.into())
        }
        SignedIn(_) => Err(duty.refusal().into()),
    }
}

/// Makes each of these access rules an extractor.
macro_rules! extractors {
    ($($rule:ident),+) => {$(
        impl<S: Gated> FromRequestParts<S> for $rule {
            type Rejection = Problem;

            async fn from_request_parts(request: &mut Parts, state: &S) -> ApiResult<Self> {
                Self::admit(state.gate(), request).await
            }
        }

        impl Identifies for $rule {
            fn identity(&self) -> Caller {
                self.0
            }
        }
    )+};
}

/// Declares an access rule for each duty. It admits the site's staff who have that duty.
macro_rules! duties {
    ($($rule:ident: $duty:ident),+) => {$(
        pub(crate) struct $rule(pub Caller);

        impl Access for $rule {
            async fn admit(gate: &Gate, request: &Parts) -> ApiResult<Self> {
                admit_duty(gate, request, Duty::$duty).await.map(Self)
            }

            fn caller(&self) -> Option<Caller> {
                Some(self.0)
            }
        }

        extractors!($rule);
    )+};
}

extractors!(SignedIn, RecentlySignedIn);
duties!(Admin: Operate, Moderator: Moderate, MaySuspend: Suspend, Support: Support, HandlesOrders: Orders, Finance: Books);

impl<S: Gated> FromRequestParts<S> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> ApiResult<Self> {
        let Ok(token) = state.gate().token(&request.headers) else { return Ok(Self(None)) };
        // While Postgres is down, the caller counts as signed out, so that everyone can still read cached data.
        Ok(Self(state.gate().sessions.caller(token).await.or_else(|error| match error {
            plaza_eventsourcing::Error::Down(_) => Ok(None),
            error => Err(error),
        })?))
    }
}

impl Viewer {
    pub fn id(&self) -> Option<UserId> {
        self.0.map(|caller| caller.id)
    }
}

async fn admit_key(gate: &Gate, request: &Parts, token: &[u8]) -> ApiResult<Caller> {
    let (id, grant) = api_keys::find(&gate.pool, token)
        .await?
        .ok_or_else(|| unauthorized("this API key is unknown or revoked, or its maker is suspended"))?;
    let method = if request.method == Method::HEAD { &Method::GET } else { &request.method };
    let detail = match gate.rules.scope_of(method, request.extensions.get().map_or("", MatchedPath::as_str)) {
        Some(scope) if grant.scopes.contains(&scope) => {
            return Ok(Caller { key_of: Some(grant.place_id), ..Caller::new(id.0.into(), Role::User) });
        }
        Some(scope) => format!("this API key lacks the scope {}", <&str>::from(scope)),
        None => "no API key may do this".to_owned(),
    };
    Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", detail))
}

pub(crate) fn bearer_token(authorization: &[u8]) -> Option<&[u8]> {
    let (scheme, token) = authorization.split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

pub(crate) fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
}
