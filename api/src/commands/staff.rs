//! Giving a place its owners and staff.

use axum::extract::State;
use plaza_domain::staff::{SetStaff, StaffRole};
use plaza_domain::{PlaceId, UserId};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Ids;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(appoint_staff, remove_staff))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Appointment {
    /// `owner` or `staff`.
    role: String,
    /// Refuses with `already_staff` instead of replacing another role that they have there.
    #[schema(default = false)]
    only_if_new: Option<bool>,
}

/// Give a user a role at a place.
///
/// An owner adds staff. Only an admin makes an owner, or changes an owner's role. Doing so again changes nothing.
#[utoipa::path(put, path = "/v1/places/{id}/staff/{user_id}", tag = "Staff", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("user_id" = Uuid, Path)), request_body = Appointment,
    responses((status = 200, description = "The user has that role.", body = Identified)))]
pub(super) async fn appoint_staff(
    State(app): State<Commands>,
    Ids(place_id, user_id): Ids<PlaceId, UserId>,
    command: Command<SignedIn, Appointment>,
) -> ApiResult<Answer<Identified>> {
    let set = SetStaff { place_id, user_id, role: Some(StaffRole::parse(&command.body.role)?) };
    let only_if_new = command.body.only_if_new.unwrap_or(false);
    Ok(Answer::ok(app.use_cases.places().set_staff(command.context(), command.who.0, set, only_if_new).await?))
}

/// Take a user's role at a place away.
///
/// It holds from their next request on. Only an admin removes an owner, and anyone may remove themselves.
#[utoipa::path(delete, path = "/v1/places/{id}/staff/{user_id}", tag = "Staff", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("user_id" = Uuid, Path)), responses((status = 204, description = "The user has no role there.")))]
pub(super) async fn remove_staff(
    State(app): State<Commands>,
    Ids(place_id, user_id): Ids<PlaceId, UserId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    let set = SetStaff { place_id, user_id, role: None };
    let removed = app.use_cases.places().set_staff(command.context(), command.who.0, set, false).await?;
    app.revocations.record().await;
    Ok(Answer::no_content(removed))
}
