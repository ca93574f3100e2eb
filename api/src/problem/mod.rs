//! Errors as RFC 9457 problem documents.
//!
//! A 4xx says what the caller can change. A 503 says that a server is down or busy, and that the caller should try
//! again. A 500 is a fault in Plaza. The cause of a 503 or a 500 is logged under the request's id, and is not sent to
//! the caller.

mod codes;
mod mapping;

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use plaza_domain::time::Time;
use plaza_domain::{Crs, Invalid, PlaceId, Refusal};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

pub use codes::error_codes;

pub(crate) const POSITION: HeaderName = HeaderName::from_static("plaza-position");

pub type ApiResult<T> = Result<T, Problem>;

/// Why a request failed.
#[derive(Debug)]
pub struct Problem(Box<Details>);

#[derive(Debug)]
struct Details {
    status: StatusCode,
    body: ProblemBody,
    position: Option<i64>,
    retry_after_secs: Option<u64>,
    location: Option<String>,
    cause: Option<Cause>,
}

/// The internal cause of a failure, for the request's log line.
#[derive(Clone, Debug)]
pub(crate) struct Cause(pub String);

/// A refusal's code, for the metrics.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Code(pub &'static str);

/// An error, as RFC 9457 describes.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Problem)]
pub(crate) struct ProblemBody {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs. A later release may add codes.
    #[schema(example = "sold_out")]
    code: &'static str,
    /// For people.
    detail: String,
    /// With a 422, what was wrong.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    errors: Vec<FieldError>,
    /// With `totp_required` or `wrong_totp`, what to send in the second step of signing in.
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<String>,
    /// With `merged`, the place that stands for the one that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    place_id: Option<Uuid>,
    /// `redeemed_at`, `eligible_at`, `valid_from` or `valid_until`, where the refusal is because of one.
    #[serde(flatten)]
    #[schema(ignore)]
    times: BTreeMap<&'static str, Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct FieldError {
    field: String,
    detail: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        let body = ProblemBody {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            code,
            detail: detail.into(),
            errors: Vec::new(),
            ticket: None,
            place_id: None,
            times: BTreeMap::new(),
        };
        Self(Box::new(Details { status, body, position: None, retry_after_secs: None, location: None, cause: None }))
    }

    pub(crate) fn unreadable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "unreadable", detail)
    }

    pub(crate) fn not_found(what: &'static str) -> Self {
        Refusal::NotFound(what).into()
    }

    /// Redirects a request for a merged place. `crs` is the system that the request asked for.
    pub(crate) fn merged(into: PlaceId, crs: Option<Crs>) -> Self {
        let mut problem = Self::new(StatusCode::MOVED_PERMANENTLY, "merged", "this place has been merged into another");
        let query = crs.map(|crs| format!("?crs={}", <&str>::from(crs))).unwrap_or_default();
        problem.0.location = Some(format!("/v1/places/{into}{query}"));
        problem.0.body.place_id = Some(into.0);
        problem
    }

    pub(crate) fn precondition_failed(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::PRECONDITION_FAILED, "precondition_failed", detail)
    }

    pub(crate) fn rate_limited(name: &str, wait: Duration) -> Self {
        let secs = whole_secs(wait);
        let detail = format!("too many requests for the limit \"{name}\"; try again in {secs} s");
        Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail).retry_after(secs)
    }

    pub(crate) fn too_many_streams(most: usize) -> Self {
        let detail = format!("one user may have {most} streams open on a node; close one");
        Self::new(StatusCode::TOO_MANY_REQUESTS, "too_many_streams", detail).retry_after(15)
    }

    pub(crate) fn unavailable(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, detail).retry_after(1)
    }

    pub(crate) fn at(mut self, position: i64) -> Self {
        self.0.position = Some(position);
        self
    }

    pub(crate) fn busy() -> Self {
        Self::unavailable("busy", "too many requests are waiting; nothing was done")
    }

    pub(crate) fn fault(cause: impl ToString) -> Self {
        let detail = "Plaza failed; its log has the cause under this request's id";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", detail).caused_by(cause)
    }

    pub(crate) fn key_reused() -> Self {
        let mut problem =
            Self::from(Invalid::new("Idempotency-Key", "was used for another request in the last 24 hours"));
        problem.0.body.code = "idempotency_key_reused";
        problem
    }

    fn retry_after(mut self, secs: u64) -> Self {
        self.0.retry_after_secs = Some(secs);
        self
    }

    pub(crate) fn caused_by(mut self, cause: impl ToString) -> Self {
        self.0.cause = Some(Cause(cause.to_string()));
        self
    }
}

impl Problem {
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// Returns the explanation for people.
    pub fn detail(&self) -> &str {
        &self.0.body.detail
    }

    pub fn retry_after_secs(&self) -> Option<u64> {
        self.0.retry_after_secs
    }

    pub(crate) fn cause(&self) -> Option<&Cause> {
        self.0.cause.as_ref()
    }
}

/// Rounds a wait up to the seconds of `Retry-After`.
fn whole_secs(wait: Duration) -> u64 {
    (wait.as_millis() as u64).div_ceil(1000).max(1)
}

impl From<std::convert::Infallible> for Problem {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Details { status, body, position, retry_after_secs, location, cause } = *self.0;
        let code = Code(body.code);
        let mut response = (status, axum::Json(body)).into_response();
        response.extensions_mut().insert(code);
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        headers.extend(position.map(|position| (POSITION, position.into())));
        headers.extend(retry_after_secs.map(|secs| (header::RETRY_AFTER, secs.into())));
        headers.extend(location.and_then(|path| Some((header::LOCATION, path.try_into().ok()?))));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(cause) = cause {
            response.extensions_mut().insert(cause);
        }
        response
    }
}
