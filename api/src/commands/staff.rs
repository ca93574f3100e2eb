//! Giving a place its owners and staff.

use axum::extract::State;
use plaza_commands::places::RoleOptions;
use plaza_domain::staff::{SetStaff, StaffRole};
use plaza_domain::{PlaceId, UserId};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::parameters::{Parameters, flag};
use crate::path::Ids;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(appoint_staff, remove_staff))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Appointment {
    /// `owner`, `staff` or `cashier`.
    role: String,
    /// Refuses with `already_staff` instead of replacing another role that they have there.
    #[schema(default = false)]
    only_if_new: Option<bool>,
    /// Allows taking away the place's last owner.
    #[schema(default = false)]
    even_if_last: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct RemovalQuery {
    /// Allows removing the place's last owner.
    #[param(value_type = Option<bool>)]
    even_if_last: Option<String>,
    /// Also revokes the place's API keys that this person has made.
    #[param(value_type = Option<bool>)]
    revoke_keys: Option<String>,
}

/// Give a user a role at a place.
///
/// An owner adds staff. Only an admin makes an owner, or changes an owner's role. Doing so again changes nothing.
/// Refused with `last_owner`.
#[utoipa::path(put, path = "/v1/places/{id}/staff/{user_id}", tag = "Staff", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("user_id" = Uuid, Path)), request_body = Appointment,
    responses((status = 200, description = "The user has that role.", body = Identified)))]
pub(super) async fn appoint_staff(
    State(app): State<Commands>,
    Ids(place_id, user_id): Ids<PlaceId, UserId>,
    command: Command<SignedIn, Appointment>,
) -> ApiResult<Answer<Identified>> {
    let set = SetStaff { place_id, user_id, role: Some(StaffRole::parse(&command.body.role)?) };
    let [only_if_new, even_if_last] =
        [command.body.only_if_new, command.body.even_if_last].map(Option::unwrap_or_default);
    let options = RoleOptions { only_if_new, even_if_last, revoke_keys: false };
    Ok(Answer::ok(app.use_cases.set_staff(command.context(), command.who.0, set, options).await?))
}

/// Take a user's role at a place away.
///
/// It holds from their next request on. Only an admin removes an owner, and anyone may remove themselves. Refused
/// with `last_owner`.
#[utoipa::path(delete, path = "/v1/places/{id}/staff/{user_id}", tag = "Staff", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("user_id" = Uuid, Path), RemovalQuery),
    responses((status = 204, description = "The user has no role there.")))]
pub(super) async fn remove_staff(
    State(app): State<Commands>,
    Ids(place_id, user_id): Ids<PlaceId, UserId>,
    Parameters(query): Parameters<RemovalQuery>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    let set = SetStaff { place_id, user_id, role: None };
    let options = RoleOptions {
        only_if_new: false,
        even_if_last: flag("even_if_last", &query.even_if_last)?,
        revoke_keys: flag("revoke_keys", &query.revoke_keys)?,
    };
    let removed = app.use_cases.set_staff(command.context(), command.who.0, set, options).await?;
    app.revocations.record().await;
    Ok(Answer::no_content(removed))
}
