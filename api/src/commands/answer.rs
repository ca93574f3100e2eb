//! A command's answer, which always carries its position.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use plaza_commands::Committed;
use plaza_domain::Refusal;
use plaza_eventsourcing::log::idempotency::Settled;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::problem::{ApiResult, POSITION, Problem};

pub(super) struct Answer<T> {
    status: StatusCode,
    committed: Committed<T>,
}

impl<T> Answer<T> {
    pub fn new(status: StatusCode, committed: Committed<impl Into<T>>) -> Self {
        Self { status, committed: committed.map(Into::into) }
    }

    pub fn created(committed: Committed<impl Into<T>>) -> Self {
        Self::new(StatusCode::CREATED, committed)
    }

    pub fn ok(committed: Committed<impl Into<T>>) -> Self {
        Self::new(StatusCode::OK, committed)
    }
}

/// Converts the outcome of a change that is stored outside the log. Such a change has only one possible refusal.
pub(super) fn settled(settled: Settled, refusal: Refusal) -> ApiResult<Committed<Uuid>> {
    match settled {
        Settled::Done(value, position) => Ok(Committed { value, position }),
        Settled::Refused(position) => Err(Problem::from(refusal).at(position)),
        Settled::KeyReused => Err(Problem::key_reused()),
    }
}

impl Answer<()> {
    pub fn no_content<T>(committed: Committed<T>) -> Self {
        Self::new(StatusCode::NO_CONTENT, committed.map(drop))
    }
}

impl<T: Serialize> IntoResponse for Answer<T> {
    fn into_response(self) -> Response {
        let mut response = match self.status {
            StatusCode::NO_CONTENT => self.status.into_response(),
            status => (status, Json(self.committed.value)).into_response(),
        };
        response.headers_mut().insert(POSITION, self.committed.position.into());
        response
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Identified {
    id: Uuid,
}

impl<I: Into<Uuid>> From<I> for Identified {
    fn from(id: I) -> Self {
        Self { id: id.into() }
    }
}
