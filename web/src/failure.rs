//! Why a page cannot be shown.

use askama::Template;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use plaza_api::Problem;

pub(crate) type Page = Result<Response, Failure>;

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub status: StatusCode,
    /// The API's explanation.
    pub detail: String,
    /// The value of the header `Retry-After`.
    pub wait: Option<HeaderValue>,
}

pub(crate) fn show(page: impl Template) -> Page {
    page.render().map(|html| Html(html).into_response()).map_err(Failure::fault)
}

pub(crate) fn go(path: &str) -> Page {
    Ok(Redirect::to(path).into_response())
}

impl Failure {
    pub const NOT_FOUND: Self = Self { status: StatusCode::NOT_FOUND, detail: String::new(), wait: None };
    pub const FORBIDDEN: Self = Self { status: StatusCode::FORBIDDEN, detail: String::new(), wait: None };

    pub fn fault(cause: impl ToString) -> Self {
        tracing::error!(error = cause.to_string(), "a page failed");
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, detail: String::new(), wait: None }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        // The API redirects for a merged place. Only the place's own page follows that.
        if problem.status().is_redirection() {
            return Self::NOT_FOUND;
        }
        Self {
            status: problem.status(),
            detail: problem.detail().to_owned(),
            wait: problem.retry_after_secs().map(Into::into),
        }
    }
}

/// This response has no body and only carries the failure. The middleware, which knows the visitor, renders the error
/// page.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}
