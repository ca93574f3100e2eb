//! An invitation to work at a place, as it appears in the answers of both routers.

use plaza_domain::time::Time;
use plaza_eventsourcing::Site;
use plaza_identity::invitations::{self, OpenInvitation};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Serialize, ToSchema)]
pub struct Invitation {
    pub id: Uuid,
    pub place_id: Uuid,
    /// `cashier`, `staff` or `owner`.
    pub role: String,
    /// If it has one, only the account with this number can accept.
    pub phone: Option<String>,
    /// The secret that accepts it.
    pub code: String,
    /// The page that accepts it, as a path on this site.
    pub url: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Time,
}

impl Invitation {
    pub(crate) fn new(site: &Site, OpenInvitation { id, place_id, role, phone, expires_at }: OpenInvitation) -> Self {
        let code = invitations::code(site, id.into());
        Self { id, place_id, role, phone, url: format!("/invitations/{code}"), code, expires_at }
    }
}
