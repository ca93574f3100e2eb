//! Finding what one person has a part in, for when their account is deleted or suspended.

use plaza_domain::UserId;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use crate::{ReadModels, Seen};

/// One kind of thing that a person can have a part in, such as their links.
#[derive(Clone, Copy)]
pub struct PersonalData {
    /// The read model that holds it.
    pub model: fn(&ReadModels) -> &ReadModel,
    /// A query for the ids of those that the user `$1` still has.
    pub(crate) select: &'static str,
}

impl PersonalData {
    /// Reads all ids at once, because each page of them would cost about as much.
    pub async fn ids(self, models: &ReadModels, seen: Seen, user: UserId) -> Result<Vec<Uuid>> {
        (self.model)(models)
            .select(seen, |pool| sqlx::query_scalar(self.select).bind(user.0).fetch_all(pool).timed())
            .await
    }
}
