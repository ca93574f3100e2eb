//! The open invitations to work at a place, with the phone numbers that they are meant for.

use plaza_domain::invitation::Offer;
use plaza_domain::time::Time;
use plaza_domain::{InvitationId, PlaceId, UserId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Result, Site, Timed};
use serde::Serialize;
use uuid::Uuid;

use crate::Phone;

/// Inserts an [`OpenInvitation`].
pub const INSERT: &str = "INSERT INTO invitations SELECT * FROM jsonb_populate_record(NULL::invitations, $1)";
/// Deletes the invitation `id`. With a `user_id`, it deletes only an invitation that this user may accept.
pub const DELETE: &str = "
    DELETE FROM invitations WHERE id = ($1->>'id')::uuid AND (
        phone IS NULL OR $1->>'user_id' IS NULL OR phone = (SELECT phone FROM accounts WHERE id = ($1->>'user_id')::uuid)
    )";

#[derive(Clone, Serialize, sqlx::FromRow)]
pub struct OpenInvitation {
    pub id: Uuid,
    pub place_id: Uuid,
    pub role: String,
    pub phone: Option<String>,
    pub expires_at: Time,
}

impl OpenInvitation {
    pub fn new(id: InvitationId, Offer { place_id, role, expires_at, .. }: Offer, phone: Option<Phone>) -> Self {
        let phone = phone.map(|phone| phone.as_str().to_owned());
        Self { id: id.0, place_id: place_id.0, role: <&str>::from(role).to_owned(), phone, expires_at }
    }
}

/// Which invitations to list.
#[derive(Clone, Copy)]
pub enum InvitationsOf {
    Place(PlaceId),
    /// Those for this user's phone number.
    Invitee(UserId),
    One(InvitationId),
}

/// Returns the secret part of an invitation's link. It is derived from the id, so it need not be stored.
pub fn code(site: &Site, id: InvitationId) -> String {
    format!("{}{:032x}", id.0.simple(), site.digest("invitation", &[id.0.as_bytes()]))
}

/// Returns the invitation that a code belongs to.
pub fn id_in(site: &Site, typed: &str) -> Option<InvitationId> {
    let id = InvitationId(typed.get(..32)?.parse().ok()?);
    (blake3::hash(code(site, id).as_bytes()) == blake3::hash(typed.as_bytes())).then_some(id)
}

/// Lists the invitations that have not expired, oldest first.
pub async fn list(
    pool: &Pool,
    of: InvitationsOf,
    now: Time,
    after: Option<Uuid>,
    limit: i64,
) -> Result<Vec<OpenInvitation>> {
    let (condition, id) = match of {
        InvitationsOf::Place(id) => ("place_id = $1", id.0),
        InvitationsOf::Invitee(id) => ("phone = (SELECT phone FROM accounts WHERE id = $1)", id.0),
        InvitationsOf::One(id) => ("id = $1", id.0),
    };
    let select =
        format!("SELECT * FROM invitations WHERE {condition} AND expires_at > $2 AND id > $3 ORDER BY id LIMIT $4");
    sqlx::query_as(&select).bind(id).bind(now).bind(after.unwrap_or_default()).bind(limit).fetch_all(pool).timed().await
}

pub async fn delete_expired(pool: &Pool, now: Time) -> Result<()> {
    sqlx::query("DELETE FROM invitations WHERE expires_at <= $1").bind(now).execute(pool).timed().await.map(drop)
}
