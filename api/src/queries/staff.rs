//! Reading who manages a place.

use axum::Json;
use axum::extract::State;
use plaza_domain::PlaceId;
use plaza_domain::staff::StaffRole;
use plaza_projections::places::StaffView;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_staff)).route(routes!(list_my_roles)).exported()
}

calls! {
    list_staff(place: Uuid) -> List<StaffMember>;
    list_my_roles() -> List<StaffMember>;
}

#[derive(Serialize, ToSchema)]
pub struct StaffMember {
    pub place_id: Uuid,
    pub user_id: Uuid,
    /// `owner`, `staff` or `cashier`.
    pub role: String,
}

impl From<StaffView> for StaffMember {
    fn from(view: StaffView) -> Self {
        Self { place_id: view.place_id, user_id: view.user_id, role: view.role }
    }
}

/// List a place's owners and staff.
#[utoipa::path(get, path = "/v1/places/{id}/staff", tag = "Staff", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path), PageQuery), responses((status = 200, description = "A page of them.", body = List<StaffMember>)))]
pub(super) async fn list_staff(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<StaffMember>>> {
    let places = app.read_models.places();
    StaffRole::Staff.admit(places.role_of(caller, place).await?)?;
    let staff = places.staff(seen, place, query.page()?).await?;
    if staff.items.is_empty() {
        places.get(seen, place).await?.ok_or_else(|| Problem::not_found("place"))?;
    }
    Ok(Json(staff.into()))
}

/// List the places at which I have a role.
#[utoipa::path(get, path = "/v1/me/roles", tag = "Staff", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<StaffMember>)))]
pub(super) async fn list_my_roles(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<StaffMember>>> {
    Ok(Json(app.read_models.places().managed_by(seen, me, query.page()?).await?.into()))
}
