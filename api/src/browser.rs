//! The session cookie that Plaza's own pages use, and the protection against cross-site request forgery (CSRF).

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::cookie;
use crate::problem::{ApiResult, Problem};

/// The header that marks a request from Plaza's own pages. Another site cannot make a browser send this header, because
/// that needs a CORS preflight, in which Plaza never allows this header.
const FROM_PAGE: HeaderName = HeaderName::from_static("plaza-page");
/// The longest time for which browsers keep a cookie. A session that is not used expires sooner.
const KEPT_DAYS: i64 = 400;

#[derive(Clone, Copy)]
pub struct SessionCookie {
    /// Whether the site's address is https.
    pub secure: bool,
}

impl SessionCookie {
    /// Returns the cookie's name. The prefix `__Host-` prevents another subdomain from setting the cookie.
    fn name(self) -> &'static str {
        if self.secure { "__Host-plaza_session" } else { "plaza_session" }
    }

    pub(crate) fn token(self, headers: &HeaderMap) -> Option<&[u8]> {
        cookie::get(headers, self.name()).map(str::as_bytes)
    }

    /// Sets the cookie in a response. If `token` is `None`, the response removes the cookie.
    pub(crate) fn set(self, token: Option<&str>, answer: impl IntoResponse) -> Response {
        let cookie = cookie::lasting(self.name(), token.unwrap_or_default(), token.map_or(0, |_| KEPT_DAYS));
        let cookie = cookie.http_only(true).secure(self.secure).to_string();
        let mut response = answer.into_response();
        response.headers_mut().extend(HeaderValue::try_from(cookie).map(|cookie| (header::SET_COOKIE, cookie)));
        response
    }

    /// Removes the cookie in a response that ends the session, if the request came from one of Plaza's pages.
    pub(crate) fn remove(self, headers: &HeaderMap, answer: impl IntoResponse) -> Response {
        if is_from_page(headers) { self.set(None, answer) } else { answer.into_response() }
    }
}

pub(crate) fn wants_page(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).and_then(|kinds| kinds.to_str().ok()).is_some_and(|kinds| kinds.contains("text/html"))
}

pub(crate) fn is_from_page(headers: &HeaderMap) -> bool {
    headers.contains_key(FROM_PAGE) && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin")
}

/// Refuses a command that does not come from this site's pages. A browser may send the session cookie with a request
/// that another site makes, so the cookie alone does not prove that the user wanted the command.
pub(crate) fn refuse_cross_site(request: &Parts) -> ApiResult<()> {
    if request.method.is_safe() || is_from_page(&request.headers) {
        return Ok(());
    }
    let detail = "a command that is signed in by cookie must come from this site's pages; a program sends its token as \
                  \"Authorization: Bearer TOKEN\"";
    Err(Problem::new(StatusCode::FORBIDDEN, "cross_site", detail))
}
