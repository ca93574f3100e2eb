//! Chooses the language in which a request is answered.

use axum::http::{HeaderMap, header};
use plaza_domain::Language;

use crate::cookie;

/// Returns the language that was chosen on a page, or else the account's, or else that of `Accept-Language`.
pub fn wanted(headers: &HeaderMap, of_account: Option<Language>) -> Option<Language> {
    let chosen = cookie::get(headers, cookie::LANGUAGE).and_then(|tag| tag.parse().ok());
    chosen.or(of_account).or_else(|| Language::accepted(headers.get(header::ACCEPT_LANGUAGE)?.to_str().ok()?))
}
