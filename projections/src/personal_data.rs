//! Finds the data that belongs to one person, for when their account is deleted or suspended.

use plaza_domain::UserId;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use crate::{ReadModels, Seen};

/// One kind of data that can belong to a person, such as their links.
#[derive(Clone, Copy)]
pub struct PersonalData {
    /// The read model that holds this data.
    pub model: fn(&ReadModels) -> &ReadModel,
    /// A query for the ids of the items that the user `$1` still has.
    pub(crate) select: &'static str,
}

impl PersonalData {
    /// Reads all ids in one query, because a query for each page would cost about as much as the whole query.
    pub async fn ids(self, models: &ReadModels, seen: Seen, user: UserId) -> Result<Vec<Uuid>> {
        (self.model)(models)
            .select(seen, |pool| sqlx::query_scalar(self.select).bind(user.0).fetch_all(pool).timed())
            .await
    }
}
