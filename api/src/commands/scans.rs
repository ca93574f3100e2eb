//! Finding a voucher's code in a camera's picture, for browsers that cannot read QR codes themselves.

use axum::extract::{FromRequest, Request, State};
use plaza_domain::order::RedemptionCode;
use plaza_domain::{Invalid, PlaceId};
use plaza_limiter::Limit;
use plaza_media::scan;
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

const SCAN: Limit = Limit::new("scan", 10, 1);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(scan)).limit(SCAN)
}

/// Limits concurrent scans, so that scanning does not take the CPU cores that purchases need.
static TURNS: Semaphore = Semaphore::const_new(2);

fn turn() -> ApiResult<SemaphorePermit<'static>> {
    TURNS.try_acquire().map_err(|_| Problem::unavailable("busy", "this node is reading other pictures"))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Scan {
    /// `null` if the picture shows none.
    code: Option<String>,
}

pub(super) struct Frame(Command<SignedIn, Vec<u8>>);

impl FromRequest<Commands> for Frame {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Commands) -> ApiResult<Self> {
        let (request, body) = request.into_parts();
        let picture = body::read(body).await?;
        let digest = blake3::hash(&picture);
        Command::admit(app, &request).await?.with(app, &request, picture, || digest.as_bytes().to_vec()).map(Self)
    }
}

/// Read a redemption code from a picture of its QR image.
///
/// The body is a JPEG or PNG file of up to 256 KiB, and 1,280 pixels on a side. It is not kept, and nothing is redeemed.
#[utoipa::path(post, path = "/v1/places/{id}/scans", tag = "Redemptions", security(("bearer" = ["cashier"])),
    params(("id" = uuid::Uuid, Path)), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "What it shows.", body = Scan)))]
pub(super) async fn scan(
    State(app): State<Commands>,
    Id(place): Id<PlaceId>,
    Frame(command): Frame,
) -> ApiResult<Answer<Scan>> {
    let admitted = app.use_cases.redemptions().admit(command.context(), command.who.0, place).await?;
    let turn = turn()?;
    // The QR library panics on some damaged codes. Such a picture counts as having no code.
    let read = plaza_scheduling::background::spawn_blocking(move || {
        let _turn = turn;
        scan::texts(&command.body)
    })
    .await
    .unwrap_or(Ok(Vec::new()));
    let texts = read
        .map_err(|_| Invalid::new("body", "must be a whole JPEG or PNG picture of at most 1,280 pixels on a side"))?;
    let code = texts.into_iter().find(|text| RedemptionCode::parse(text).is_ok());
    Ok(Answer::ok(admitted.map(|_| Scan { code })))
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;

    #[test]
    fn a_node_scans_two_pictures_at_once() {
        let _held = [turn().unwrap(), turn().unwrap()];

        assert_eq!(turn().unwrap_err().into_response().status(), 503);
    }
}
