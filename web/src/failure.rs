//! Why a page cannot be shown, and the page that says so.

use askama::Template;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};

use crate::visit::Visit;

pub(crate) type Page = Result<Response, Failure>;

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub status: StatusCode,
    /// In the API's words.
    pub detail: String,
    /// For `Retry-After`.
    pub wait: Option<HeaderValue>,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage {
    v: Visit,
    status: u16,
    detail: String,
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

    pub fn page(self, v: Visit) -> Response {
        let Self { status, detail, wait } = self;
        if status == StatusCode::UNAUTHORIZED {
            return Redirect::to(&v.sign_in()).into_response();
        }
        let mut response = (status, show(FailurePage { v, status: status.as_u16(), detail })).into_response();
        response.headers_mut().extend(wait.map(|wait| (header::RETRY_AFTER, wait)));
        response
    }
}

/// The layer that knows the visitor makes the page.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}
