//! JSON request bodies. The content type is ignored, so that a plain `curl -d` works.

use std::borrow::Cow;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use plaza_domain::Invalid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::problem::{ApiResult, Problem};

const MAX_BYTES: usize = 256 * 1024;
/// A body that is too large is still read and discarded, up to this size. A client whose connection is closed while it
/// is still sending never sees the answer.
const DISCARD_BYTES: usize = 64 << 20;
const READ_WITHIN: Duration = Duration::from_secs(15);

/// `{}`, or no body at all.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Empty {}

pub(crate) async fn read(body: Body) -> ApiResult<Vec<u8>> {
    if body.is_end_stream() {
        return Ok(Vec::new());
    }
    let late = |_| Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body did not arrive within 15 s"));
    tokio::time::timeout(READ_WITHIN, collect(body)).await.unwrap_or_else(late)
}

async fn collect(mut body: Body) -> ApiResult<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut length = 0;
    while length + body.size_hint().lower().min(DISCARD_BYTES as u64 + 1) as usize <= DISCARD_BYTES {
        let Some(frame) = body.frame().await else {
            return if length <= MAX_BYTES { Ok(bytes) } else { Err(too_large()) };
        };
        let data = frame.map_err(|_| Problem::unreadable("the body was cut short"))?.into_data().unwrap_or_default();
        length += data.len();
        if length <= MAX_BYTES {
            bytes.extend_from_slice(&data);
        }
    }
    Err(too_large())
}

fn too_large() -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "a body may be at most 256 KiB")
}

/// Returns a body's text, or `None` if it is not UTF-8. An empty body stands for an empty object.
fn json(body: &[u8]) -> Option<Cow<'_, str>> {
    let (text, is_malformed) = encoding_rs::UTF_8.decode_with_bom_removal(body);
    (!is_malformed).then(|| if text.trim_ascii().is_empty() { "{}".into() } else { text })
}

pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> ApiResult<T> {
    let json = json(body).filter(|json| json.trim_ascii_start().starts_with('{'));
    let json = json.ok_or_else(|| Problem::unreadable("the body must be a JSON object, in UTF-8"))?;
    let unreadable = |error: &serde_json::Error| Problem::unreadable(format!("the body is not JSON in UTF-8: {error}"));
    let mut parser = serde_json::Deserializer::from_str(&json);
    let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| match error.inner() {
        inner if inner.is_data() => field_error(error).into(),
        inner => unreadable(inner),
    })?;
    parser.end().map(|()| value).map_err(|error| unreadable(&error))
}

/// Returns the same bytes for the same JSON, whatever its spacing or the order of its fields.
pub(crate) fn canonical(body: &[u8]) -> Vec<u8> {
    let mut value: serde_json::Value = json(body).and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    value.sort_all_objects();
    value.to_string().into_bytes()
}

/// Says which field serde could not read, in the API's terms instead of Rust's.
pub(crate) fn field_error<E: std::fmt::Display>(error: serde_path_to_error::Error<E>) -> Invalid {
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    let named = |prefix: &str| Some(message.strip_prefix(prefix)?.split('`').next()?.to_owned());
    if let Some(field) = named("missing field `") {
        return Invalid::new(field, "is required");
    }
    if let Some(field) = named("duplicate field `") {
        return Invalid::new(field, "is given twice");
    }
    let shorten = |text: &str| text.chars().take(300).collect::<String>();
    let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
    let reason = match expected {
        _ if message.starts_with("unknown field") => match expected {
            Some(fields) => format!("is not a field here; expected {}", fields.replace('`', "")),
            None => "is not a field here; there are none".to_owned(),
        },
        _ if message.starts_with("invalid type: null") => "must have a value; it cannot be null or removed".to_owned(),
        _ if message.starts_with("UUID") => "must be an id, which is a UUID".to_owned(),
        Some("u32") => "must be a whole number that is not negative or too large, without quotes".to_owned(),
        Some("a sequence") => "must be a list".to_owned(),
        Some(expected) if expected.starts_with("struct ") => "must be an object".to_owned(),
        Some("a map") => "must be an object".to_owned(),
        Some("i64") => "must be a whole number, without quotes or decimals".to_owned(),
        Some("f64") => "must be a number, without quotes".to_owned(),
        Some(expected) => format!("must be {expected}"),
        None => shorten(message),
    };
    Invalid::new(shorten(&error.path().to_string()), reason)
}

/// Reads a field in which `null` means "remove the value" and absence means "keep the value". Use it with
/// `#[serde(default, deserialize_with = …)]`.
pub(crate) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// Gives the ids of an optional list their type.
pub(crate) fn ids<I: From<Uuid>>(sent: Option<Vec<Uuid>>) -> Vec<I> {
    sent.into_iter().flatten().map(I::from).collect()
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_body_has_15_seconds() {
        let silent = futures_util::stream::pending::<std::io::Result<Vec<u8>>>();
        let started = Instant::now();

        let status = read(Body::from_stream(silent)).await.unwrap_err().into_response().status();

        assert_eq!((status.as_u16(), started.elapsed().as_secs()), (408, 15));
    }
}
