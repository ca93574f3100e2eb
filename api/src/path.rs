//! The values in a route's path.

use std::convert::Infallible;

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::problem::{ApiResult, Problem};

/// The values that a typed call gives in the place of a path.
#[derive(Clone)]
pub(crate) struct GivenPath<T>(pub T);

/// The values in the path, or `None` if they are not of this type.
pub(crate) struct PathValues<T>(pub Option<T>);

impl<S: Send + Sync, T: DeserializeOwned + Send + Sync + 'static> FromRequestParts<S> for PathValues<T> {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Infallible> {
        Ok(Self(match Path::from_request_parts(request, state).await {
            Ok(Path(values)) => Some(values),
            Err(_) => request.extensions.remove().map(|GivenPath(values)| values),
        }))
    }
}

pub(crate) struct Id<T>(pub T);

impl<S: Send + Sync, T: From<Uuid>> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> ApiResult<Self> {
        let Ok(PathValues(id)) = PathValues::<Uuid>::from_request_parts(request, state).await;
        id.map(|id| Self(id.into())).ok_or_else(no_uuid)
    }
}

pub(crate) struct Ids<First, Second>(pub First, pub Second);

impl<S: Send + Sync, First: From<Uuid>, Second: From<Uuid>> FromRequestParts<S> for Ids<First, Second> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> ApiResult<Self> {
        let Ok(PathValues(ids)) = PathValues::<(Uuid, Uuid)>::from_request_parts(request, state).await;
        ids.map(|(first, second)| Self(first.into(), second.into())).ok_or_else(no_uuid)
    }
}

fn no_uuid() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "not_found", "the id in the path is not a UUID")
}
