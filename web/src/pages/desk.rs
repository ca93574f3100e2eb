//! What all staff pages share: the place that is being managed, and the visitor's role there.

use axum::http::StatusCode;
use plaza_api::Reader;
use plaza_api::queries::staff::StaffMember;
use uuid::Uuid;

use crate::failure::Failure;
use crate::views::Place;
use crate::visit::Visit;

/// Returns the visitor's role at a place, and fails if they have none. An admin counts as every place's owner.
pub(super) async fn role_at(v: &Visit, api: &Reader, place: Uuid) -> Result<String, Failure> {
    v.signed_in()?;
    if v.is_admin() {
        return Ok("owner".into());
    }
    let roles: Vec<StaffMember> = api.list_my_roles().all().await?;
    roles.into_iter().find(|role| role.place_id == place).map(|role| role.role).ok_or(Failure::FORBIDDEN)
}

/// Returns a place at which the visitor has a role, and whether it has closed or was merged into another.
pub(super) async fn open_or_closed(api: &Reader, id: Uuid) -> Result<(Place, bool), Failure> {
    match api.get_place(id).await.map_err(Failure::from) {
        Ok(open) => Ok((Place(open), false)),
        Err(failure) if failure.status == StatusCode::NOT_FOUND => Ok((Place(api.get_closed_place(id).await?), true)),
        Err(failure) => Err(failure),
    }
}

pub(super) struct Desk {
    pub place: Place,
    pub is_owner: bool,
    pub is_cashier: bool,
    /// Whether the place has closed. A closed place still has pages for its orders and books.
    pub is_closed: bool,
    /// The place into which it was merged. It counts as closed then.
    pub merged_into: Option<Uuid>,
}

impl Desk {
    pub async fn open(v: &Visit, api: &Reader, id: Uuid) -> Result<Self, Failure> {
        Some(Self::open_for_anyone(v, api, id).await?).filter(|desk| !desk.is_cashier).ok_or(Failure::FORBIDDEN)
    }

    /// Like [`Self::open`], for a page that a cashier may see too.
    pub async fn open_for_anyone(v: &Visit, api: &Reader, id: Uuid) -> Result<Self, Failure> {
        let role = role_at(v, api, id).await?;
        let (place, is_closed) = open_or_closed(api, id).await?;
        let merged_into = if is_closed { api.where_merged(id).await? } else { None };
        Ok(Self { place, is_owner: role == "owner", is_cashier: role == "cashier", is_closed, merged_into })
    }

    /// Returns the other places of this place's chain.
    pub async fn other_branches(&self, api: &Reader) -> Result<Vec<Place>, Failure> {
        let Some(chain) = self.place.chain_id else { return Ok(Vec::new()) };
        let places = api.list_branches(chain).all().await?.into_iter().map(Place);
        Ok(places.filter(|place| place.id != self.place.id).collect())
    }

    /// Whether the current page belongs to this tab. A voucher's or a challenge's page belongs to the tab that lists
    /// it.
    pub fn is_at(&self, v: &Visit, tab: &str) -> bool {
        let rest = v.path.strip_prefix(&format!("/manage/places/{}", self.place.id));
        rest.map_or(!tab.is_empty() && v.path.contains(tab), |rest| rest == tab)
    }
}
