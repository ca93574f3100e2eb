//! Challenges for a proof of work.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use plaza_secrets::altcha;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Queries, QueryRoutes};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_work_challenge))
}

#[derive(Serialize, ToSchema)]
pub(super) struct WorkChallenge {
    algorithm: &'static str,
    /// The SHA-256, in hex, of `salt` followed by a number.
    challenge: String,
    /// The number is from 0 to this.
    maxnumber: u32,
    salt: String,
    signature: String,
}

/// A challenge for a proof of work, in ALTCHA's format.
///
/// Find the number, and send `algorithm`, `challenge`, `number`, `salt` and `signature` as JSON in base64, in the field
/// `altcha` of the request that was refused with `proof_required`. A solution works once, and for 10 minutes.
#[utoipa::path(get, path = "/v1/auth/challenge", tag = "Accounts", security(()),
    responses((status = 200, description = "A new challenge.", body = WorkChallenge)))]
pub(super) async fn get_work_challenge(State(app): State<Queries>) -> impl IntoResponse {
    let altcha::Challenge { challenge, salt, signature } = app.proof_of_work.challenge();
    let answer = WorkChallenge {
        algorithm: altcha::ALGORITHM,
        challenge,
        maxnumber: app.proof_of_work.max_number,
        salt,
        signature,
    };
    ([(header::CACHE_CONTROL, "no-store")], Json(answer))
}
