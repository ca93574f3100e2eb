//! The query string.

use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use plaza_domain::text::optional_line;
use plaza_domain::{Crs, Invalid, Point};
use plaza_payments::Browser;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::body::field_error;
use crate::problem::{ApiResult, Problem};

pub(crate) struct Parameters<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> ApiResult<Self> {
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        Ok(Self(serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(field_error)?))
    }
}

/// Returns a parameter's value, unless it is blank. A form sends a blank value for an empty field.
pub(crate) fn given(parameter: &Option<String>) -> Option<&str> {
    parameter.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

pub(crate) fn text(field: &str, parameter: &Option<String>) -> Result<Option<String>, Invalid> {
    optional_line(field, parameter.as_deref(), 255)
}

pub(crate) fn id<I: From<Uuid>>(field: &str, parameter: &Option<String>) -> Result<Option<I>, Invalid> {
    Ok(choice::<Uuid>(field, parameter, "an id, which is a UUID")?.map(I::from))
}

pub(crate) fn number(field: &str, parameter: &Option<String>) -> Result<Option<f64>, Invalid> {
    let read = |typed: &str| typed.parse().ok().filter(|number: &f64| number.is_finite());
    given(parameter)
        .map(|typed| read(typed).ok_or_else(|| Invalid::new(field, "must be a number, such as 4.5")))
        .transpose()
}

/// Reads a boolean parameter. A name without a value, as in `?dry_run`, means true.
pub(crate) fn flag(field: &str, parameter: &Option<String>) -> Result<bool, Invalid> {
    match parameter.as_ref().map(|typed| typed.trim().to_ascii_lowercase()).as_deref() {
        Some("" | "true" | "1" | "yes" | "on") => Ok(true),
        None | Some("false" | "0" | "no" | "off") => Ok(false),
        _ => Err(Invalid::new(field, "must be true or false")),
    }
}

pub(crate) fn optional_flag(field: &str, parameter: &Option<String>) -> Result<Option<bool>, Invalid> {
    parameter.as_ref().map(|_| flag(field, parameter)).transpose()
}

/// Reads one of an enum's variants by its name.
pub(crate) fn choice<T: FromStr>(field: &str, parameter: &Option<String>, names: &str) -> Result<Option<T>, Invalid> {
    given(parameter).map(str::parse).transpose().map_err(|_| Invalid::new(field, format!("must be {names}")))
}

/// Reads a choice between two words, and tells whether the second word was chosen. The first word is the default.
pub(crate) fn is_second(field: &str, parameter: &Option<String>, [first, second]: [&str; 2]) -> Result<bool, Invalid> {
    match given(parameter).unwrap_or(first) {
        typed if typed.eq_ignore_ascii_case(first) => Ok(false),
        typed if typed.eq_ignore_ascii_case(second) => Ok(true),
        _ => Err(Invalid::new(field, format!("must be {first} or {second}"))),
    }
}

pub(crate) fn browser(headers: &HeaderMap) -> Browser {
    Browser::of(&String::from_utf8_lossy(headers.get(header::USER_AGENT).map_or(b"", |agent| agent.as_bytes())))
}

pub(crate) fn crs(parameter: &Option<String>) -> Result<Crs, Invalid> {
    given(parameter).map_or(Ok(Crs::Wgs84), Crs::parse)
}

/// Returns the point that `lat` and `lon` give, in WGS-84, and the radius around the point.
pub(crate) fn around(
    crs: Crs,
    [lat, lon, radius]: [&Option<String>; 3],
) -> Result<Option<(Point, Option<f64>)>, Invalid> {
    match (Point::optional(number("lat", lat)?, number("lon", lon)?)?, number("radius", radius)?) {
        (_, Some(..0.0)) => Err(Invalid::new("radius", "must not be negative")),
        (None, Some(_)) => Err(Invalid::new("lat", "is needed, with lon, when radius is given")),
        // No two points on Earth are further apart than 21,000 km.
        (point, radius_m) => Ok(point.map(|point| (crs.read(point), radius_m.map(|metres| metres.min(21_000_000.0))))),
    }
}
