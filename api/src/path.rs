//! The id in a route's path.

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use uuid::Uuid;

use crate::problem::{ApiResult, Problem};

pub(crate) struct Id<T>(pub T);

impl<S: Send + Sync, T: From<Uuid>> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> ApiResult<Self> {
        let id = Path::<Uuid>::from_request_parts(request, state).await.map(|Path(id)| Self(id.into()));
        id.map_err(|_| Problem::new(StatusCode::NOT_FOUND, "not_found", "the id in the path is not a UUID"))
    }
}
