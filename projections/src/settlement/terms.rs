//! Reading a place's commission and its accounts at the payment providers.

use plaza_domain::{ChainId, PlaceId};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::Settlements;
use crate::{ReadModels, Seen};

#[derive(Clone, Copy, Debug, Default, sqlx::FromRow)]
pub struct TermsView {
    pub bps: i32,
    /// Whether the place has a commission of its own, and not the site's.
    pub is_own: bool,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct AccountView {
    /// The place that the account was set for. For a branch, that is the head of its chain.
    pub place_id: Uuid,
    pub provider: String,
    pub account: String,
}

impl Settlements {
    /// Returns the commission on a place's next order, or the site's commission.
    pub async fn commission(&self, seen: Seen, place: Option<PlaceId>) -> Result<TermsView> {
        let select =
            "SELECT bps, place_id <> $2 AS is_own FROM commissions WHERE place_id IN ($1, $2) ORDER BY 2 DESC LIMIT 1";
        let query =
            |pool| sqlx::query_as(select).bind(place.map(Uuid::from)).bind(Uuid::nil()).fetch_optional(pool).timed();
        Ok(self.model.select(seen, query).await?.unwrap_or_default())
    }
}

impl ReadModels {
    /// Returns the accounts that take a place's next payments.
    pub async fn merchant_accounts(&self, seen: Seen, place: PlaceId) -> Result<Vec<AccountView>> {
        let chain = match self.places().get(seen, place).await?.and_then(|place| place.chain_id) {
            Some(id) => self.places().chain(seen, ChainId(id)).await?,
            None => None,
        };
        let holder = chain.map_or(place.0, |chain| chain.head_id);
        let select = "SELECT * FROM merchant_accounts WHERE place_id = $1 ORDER BY provider DESC";
        self.settlements().model.select(seen, |pool| sqlx::query_as(select).bind(holder).fetch_all(pool).timed()).await
    }
}
