//! What Plaza's own pages use in place of headers: cookies, and the guard against requests from other sites.

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::cookie;
use crate::problem::{ApiResult, Problem};

/// Another site cannot make a browser send this header: it would need a preflight, which Plaza never allows.
const FROM_PAGE: HeaderName = HeaderName::from_static("plaza-page");
/// The longest that browsers keep one. The session itself ends sooner if it is not used.
const KEPT_SECS: u32 = 400 * 86_400;

#[derive(Clone, Copy)]
pub struct SessionCookie {
    /// Whether the site's address is https.
    pub secure: bool,
}

impl SessionCookie {
    /// The prefix keeps a neighbouring subdomain from planting one.
    fn name(self) -> &'static str {
        if self.secure { "__Host-plaza_session" } else { "plaza_session" }
    }

    pub(crate) fn token(self, headers: &HeaderMap) -> Option<&[u8]> {
        cookie::get(headers, self.name()).map(str::as_bytes)
    }

    /// Without a token, it removes the cookie.
    pub(crate) fn set(self, token: Option<&str>, answer: impl IntoResponse) -> Response {
        let kept_secs = token.map_or(0, |_| KEPT_SECS);
        let secure = if self.secure { "; Secure" } else { "" };
        let name = self.name();
        let token = token.unwrap_or_default();
        let mut response = answer.into_response();
        let cookie = format!("{name}={token}; Path=/; Max-Age={kept_secs}; HttpOnly; SameSite=Lax{secure}");
        response.headers_mut().extend(HeaderValue::try_from(cookie).map(|cookie| (header::SET_COOKIE, cookie)));
        response
    }

    /// For an answer after which the session is over.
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

/// A browser sends its cookie whoever asks, so a command that it signs must show that it comes from this site.
pub(crate) fn refuse_cross_site(request: &Parts) -> ApiResult<()> {
    if request.method.is_safe() || is_from_page(&request.headers) {
        return Ok(());
    }
    let detail = "a command that is signed in by cookie must come from this site's pages; a program sends its token as \
                  \"Authorization: Bearer TOKEN\"";
    Err(Problem::new(StatusCode::FORBIDDEN, "cross_site", detail))
}
