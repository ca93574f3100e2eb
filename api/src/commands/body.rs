//! JSON request bodies. The content type is not looked at, so a bare `curl -d` works.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use plaza_domain::Invalid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use crate::problem::{ApiResult, Problem};

const MAX_BYTES: usize = 256 * 1024;
const READ_WITHIN: Duration = Duration::from_secs(15);

/// `{}`, or no body at all.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Empty {}

pub(super) async fn read(body: Body) -> ApiResult<Bytes> {
    let too_large = || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "a body may be at most 256 KiB");
    if body.is_end_stream() {
        return Ok(Bytes::new());
    }
    if body.size_hint().lower() > MAX_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(READ_WITHIN, Limited::new(body, MAX_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Problem::unreadable("the body was cut short")),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body did not arrive within 15 s")),
    }
}

fn json(body: &[u8]) -> &[u8] {
    match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii() {
        [] => b"{}",
        json => json,
    }
}

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> ApiResult<T> {
    let json = json(body);
    if !json.starts_with(b"{") {
        return Err(Problem::unreadable("the body must be a JSON object, in UTF-8"));
    }
    let unreadable = |error: &serde_json::Error| Problem::unreadable(format!("the body is not JSON in UTF-8: {error}"));
    let mut parser = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| match error.inner() {
        inner if inner.is_data() => field_error(error).into(),
        inner => unreadable(inner),
    })?;
    parser.end().map(|()| value).map_err(|error| unreadable(&error))
}

/// The same bytes for the same JSON, whatever its spacing or the order of its fields.
pub(super) fn canonical(body: &[u8]) -> Vec<u8> {
    let mut value: serde_json::Value = serde_json::from_slice(json(body)).unwrap_or_default();
    value.sort_all_objects();
    value.to_string().into_bytes()
}

/// Says which field serde stumbled on, in the caller's terms instead of Rust's.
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
        Some("u32") => format!("must be a whole number from 0 to {}", u32::MAX),
        Some("i64") => "must be a whole number, without quotes or decimals".to_owned(),
        Some("f64") => "must be a number, without quotes".to_owned(),
        Some(expected) => format!("must be {expected}"),
        None => shorten(message),
    };
    Invalid::new(shorten(&error.path().to_string()), reason)
}

/// For a field in which `null` means "remove" and absence means "leave": `#[serde(default, deserialize_with = …)]`.
pub(super) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}
