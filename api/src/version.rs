//! Conditional requests: a response gives a `version`, and an edit may require that version with `If-Match`.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, header};
use plaza_domain::version::OnlyIf;

pub(crate) type ETag = [(HeaderName, String); 1];

pub(crate) fn etag(version: i64) -> ETag {
    [(header::ETAG, format!("\"{version}\""))]
}

/// The versions that `If-Match` allows. A command with that header is refused unless its handler has this extractor.
pub(crate) struct IfMatch(pub OnlyIf);

/// Marks a request whose handler checks `If-Match`.
#[derive(Clone)]
struct Checked;

fn versions(request: &Parts) -> OnlyIf {
    let values = request.headers.get_all(header::IF_MATCH).iter().map(|value| value.to_str().unwrap_or_default());
    let tags: Vec<&str> = values.flat_map(|value| value.split(',')).map(str::trim).collect();
    // A proxy that compresses a response makes its ETag weak (`W/"3"`). So weak tags are accepted here, although the
    // HTTP standard never lets them match in `If-Match`.
    let version = |tag: &&str| tag.trim_start_matches("W/").trim_matches('"').parse().ok();
    (!tags.is_empty() && !tags.contains(&"*")).then(|| tags.iter().filter_map(version).collect())
}

/// Whether the request has an `If-Match` header that its handler would ignore. Such a request must be refused, or the
/// caller would wrongly believe that the version was checked.
pub(crate) fn has_unchecked_condition(request: &Parts) -> bool {
    request.headers.contains_key(header::IF_MATCH)
        && request.extensions.get::<Checked>().is_none()
        && versions(request).is_some()
}

impl<S: Send + Sync> FromRequestParts<S> for IfMatch {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        request.extensions.insert(Checked);
        Ok(Self(versions(request)))
    }
}
