//! Inviting people to work at a place, and accepting an invitation.

use axum::extract::State;
use plaza_domain::staff::StaffRole;
use plaza_domain::{InvitationId, PlaceId};
use plaza_identity::Phone;
use plaza_identity::invitations::{OpenInvitation, id_in};
use plaza_limiter::Limit;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::Invitation;
use crate::access::SignedIn;
use crate::body::Empty;
use crate::parameters::given;
use crate::path::{Id, Ids, PathValues};
use crate::problem::ApiResult;
use crate::problem::Problem;

const INVITATION: Limit = Limit::new("invitation", 200, 86_400);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(invite))
        .limit(INVITATION)
        .route(routes!(withdraw_invitation))
        .route(routes!(accept_invitation))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewInvitation {
    /// `cashier` (the default), `staff`, or `owner` if an admin invites.
    role: Option<String>,
    /// Without it, anyone who has the link can accept.
    phone: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Accepted {
    place_id: Uuid,
}

/// Invite someone to work at a place.
///
/// It works once, for 7 days. An invitation to a phone number waits in that number's account, even if the account is
/// opened later. The answer is the same whether or not the number has an account.
#[utoipa::path(post, path = "/v1/places/{id}/invitations", tag = "Staff", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path)), request_body = NewInvitation,
    responses((status = 201, description = "The invitation.", body = Invitation)))]
pub(super) async fn invite(
    State(app): State<Commands>,
    Id(place): Id<PlaceId>,
    command: Command<SignedIn, NewInvitation>,
) -> ApiResult<Answer<Invitation>> {
    let role = given(&command.body.role).map_or(Ok(StaffRole::Cashier), StaffRole::parse)?;
    let phone = match given(&command.body.phone) {
        Some(typed) => Some(Phone::parse(typed.to_owned(), app.phone_region).await?),
        None => None,
    };
    let created =
        app.use_cases.invitations().create(command.context(), command.who.0, place, role, phone.clone()).await?;
    Ok(Answer::created(created.map(|(id, offer)| Invitation::new(&app.site, OpenInvitation::new(id, offer, phone)))))
}

/// Withdraw an invitation.
///
/// Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/places/{id}/invitations/{invitation_id}", tag = "Staff",
    security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("invitation_id" = Uuid, Path)),
    responses((status = 204, description = "It cannot be accepted.")))]
pub(super) async fn withdraw_invitation(
    State(app): State<Commands>,
    Ids(place, id): Ids<PlaceId, InvitationId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.invitations().withdraw(command.context(), command.who.0, place, id).await?))
}

/// Accept an invitation.
///
/// A higher role that I have there stays. Doing so again changes nothing.
#[utoipa::path(put, path = "/v1/invitations/{code}/acceptance", tag = "Staff", security(("bearer" = [])),
    params(("code" = String, Path)), responses((status = 200, description = "I work there.", body = Accepted)))]
pub(super) async fn accept_invitation(
    State(app): State<Commands>,
    PathValues(code): PathValues<String>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Accepted>> {
    let id = code.and_then(|code| id_in(&app.site, &code)).ok_or_else(|| Problem::not_found("invitation"))?;
    let accepted = app.use_cases.invitations().accept(command.context(), command.who.0.id, id).await?;
    Ok(Answer::ok(accepted.map(|place| Accepted { place_id: place.0 })))
}
