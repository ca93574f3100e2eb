//! What all queries share: the log position that the caller has seen, and pagination.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use plaza_domain::Invalid;
use plaza_projections::{Page, PageRequest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub(super) use crate::parameters::{Parameters, given};

use crate::cookie;
use crate::problem::{ApiResult, POSITION, Problem};

const DEFAULT_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 100;

/// The log position that the caller has seen, from the header `Plaza-Position` or else from the position cookie.
pub(super) struct Seen(pub Option<i64>);

impl<S: Send + Sync> FromRequestParts<S> for Seen {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> ApiResult<Self> {
        let Some(digits) = request.headers.get(POSITION).map(|value| value.as_bytes()) else {
            return Ok(Self(cookie::get(&request.headers, cookie::POSITION).and_then(|digits| digits.parse().ok())));
        };
        if !digits.iter().all(u8::is_ascii_digit) {
            return Err(Problem::unreadable("Plaza-Position must be a whole number, as a command's answer gave it"));
        }
        // A position that does not fit in an `i64` is beyond the end of the log, so it is ignored.
        Ok(Self(std::str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok())))
    }
}

/// For a list that has no filter.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PageQuery {
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

impl PageQuery {
    pub fn page<C: DeserializeOwned>(&self) -> Result<PageRequest<C>, Invalid> {
        page(&self.limit, &self.cursor)
    }
}

pub(super) fn limit(typed: &Option<String>, default: u32) -> Result<u32, Invalid> {
    let limit =
        given(typed).map_or(Some(default), |limit| limit.parse().ok()).filter(|limit| (1..=MAX_LIMIT).contains(limit));
    limit.ok_or_else(|| Invalid::new("limit", format!("must be a whole number from 1 to {MAX_LIMIT}")))
}

pub(super) fn page<C: DeserializeOwned>(
    typed_limit: &Option<String>,
    cursor: &Option<String>,
) -> Result<PageRequest<C>, Invalid> {
    let read = |cursor: &str| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
    let after =
        given(cursor).map(|cursor| read(cursor).ok_or_else(|| Invalid::new("cursor", "must be this list's \"next\"")));
    Ok(PageRequest { limit: limit(typed_limit, DEFAULT_LIMIT)?, after: after.transpose()? })
}

pub(super) fn cursor(next: Option<impl Serialize>) -> Option<String> {
    Some(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&next?).ok()?))
}

#[derive(Serialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

impl<T> List<T> {
    /// Converts each item.
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> List<U> {
        List { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }

    pub(super) fn of<'a, V>(page: &'a Page<V, impl Serialize>, item: impl Fn(&'a V) -> T) -> Self {
        Self { items: page.items.iter().map(item).collect(), next: cursor(page.next.as_ref()) }
    }
}

impl<T: From<V>, V, C: Serialize> From<Page<V, C>> for List<T> {
    fn from(page: Page<V, C>) -> Self {
        Self { items: page.items.into_iter().map(T::from).collect(), next: cursor(page.next) }
    }
}
