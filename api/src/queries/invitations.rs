//! Reading open invitations to work at a place.

use axum::Json;
use axum::extract::State;
use plaza_domain::staff::StaffRole;
use plaza_domain::{Duty, PlaceId};
use plaza_identity::invitations::{self, InvitationsOf};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters};
use super::{Queries, QueryRoutes};
use crate::Invitation;
use crate::access::SignedIn;
use crate::path::{Id, PathValues};
use crate::problem::ApiResult;
use crate::problem::Problem;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_invitations))
        .route(routes!(list_my_invitations))
        .exported()
        .route(routes!(get_invitation))
}

calls! {
    list_invitations(place: Uuid) -> List<Invitation>;
    list_my_invitations() -> List<Invitation>;
    get_invitation(code: String) -> Invitation;
}

async fn list(app: &Queries, of: InvitationsOf, query: PageQuery) -> ApiResult<List<Invitation>> {
    let page = query.page()?;
    let rows = invitations::list(&app.stores.pool, of, app.clock.now(), page.after, page.rows()).await?;
    Ok(List::of(&page.page(rows, |row| row.id), |row| Invitation::new(&app.stores.site, row.clone())))
}

/// List a place's open invitations, oldest first.
#[utoipa::path(get, path = "/v1/places/{id}/invitations", tag = "Staff", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Invitation>)))]
pub(super) async fn list_invitations(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Invitation>>> {
    StaffRole::Owner.admit(app.read_models.places().role_of(caller, place).await?)?;
    let mut list = list(&app, InvitationsOf::Place(place), query).await?;
    // An owner who had the link of an admin's invitation could choose the new owner in the admin's place.
    list.items.retain(|invitation| invitation.role != "owner" || caller.has(Duty::Operate));
    Ok(Json(list))
}

/// List the open invitations to my phone number, oldest first.
#[utoipa::path(get, path = "/v1/me/invitations", tag = "Staff", security(("bearer" = [])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<Invitation>)))]
pub(super) async fn list_my_invitations(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Invitation>>> {
    Ok(Json(list(&app, InvitationsOf::Invitee(me.id), query).await?))
}

/// An open invitation, for someone who has its code.
///
/// Only the last digits of its phone number are shown.
#[utoipa::path(get, path = "/v1/invitations/{code}", tag = "Staff", security(("bearer" = [])),
    params(("code" = String, Path)), responses((status = 200, description = "The invitation.", body = Invitation)))]
pub(super) async fn get_invitation(
    State(app): State<Queries>,
    _: SignedIn,
    PathValues(code): PathValues<String>,
) -> ApiResult<Json<Invitation>> {
    let missing = || Problem::not_found("invitation");
    let id = code.and_then(|code| invitations::id_in(&app.stores.site, &code)).ok_or_else(missing)?;
    let mut row = invitations::list(&app.stores.pool, InvitationsOf::One(id), app.clock.now(), None, 1)
        .await?
        .pop()
        .ok_or_else(missing)?;
    row.phone = row.phone.as_deref().map(plaza_identity::masked);
    Ok(Json(Invitation::new(&app.stores.site, row)))
}
