//! Which vouchers are listed. Those of a closed place are listed only for its staff.

use futures_util::future::try_join_all;
use plaza_domain::time::Time;
use plaza_domain::{Caller, PlaceId};
use plaza_eventsourcing::Result;

use super::VoucherView;
use crate::{Page, PageRequest, ReadModels, Seen};

impl ReadModels {
    /// Lists a place's vouchers, newest first. With `current_at`, those whose sale has ended by that time are left out.
    /// Returns `None` if there is no such place for this viewer.
    pub async fn vouchers_for(
        &self,
        seen: Seen,
        viewer: Option<Caller>,
        place: PlaceId,
        current_at: Option<Time>,
        page: PageRequest,
    ) -> Result<Option<Page<VoucherView>>> {
        let vouchers = match current_at {
            Some(now) => self.vouchers().current(seen, place, now, page).await?,
            None => self.vouchers().of_place(seen, place, page).await?,
        };
        let places = self.places();
        let is_shown = match (places.get(seen, place).await, viewer) {
            (Ok(Some(_)), _) => true,
            (Ok(None), Some(me)) => places.role_of(me, place).await?.is_some() && places.has_ever_had(place).await?,
            (Ok(None), None) => false,
            // While Postgres is down, the vouchers in Redis are still served.
            (Err(_), _) if !vouchers.items.is_empty() => true,
            (Err(error), _) => return Err(error),
        };
        Ok(is_shown.then_some(vouchers))
    }

    /// Returns those of a voucher's branches that are open and still in its seller's chain.
    pub async fn present_branches(&self, seen: Seen, voucher: &VoucherView) -> Result<Vec<PlaceId>> {
        if voucher.terms.branch_ids.is_empty() {
            return Ok(Vec::new());
        }
        let chain = self.places().get(seen, voucher.place_id).await?.and_then(|seller| seller.chain_id);
        let branches = try_join_all(voucher.terms.branch_ids.iter().map(|id| self.places().get(seen, *id))).await?;
        Ok(branches
            .iter()
            .flatten()
            .filter(|branch| chain.is_some() && branch.chain_id == chain)
            .map(|it| it.id)
            .collect())
    }

    /// Removes from a page the vouchers of places that have closed so recently that the list's query still found them.
    pub async fn at_open_places<C>(&self, seen: Seen, mut page: Page<VoucherView, C>) -> Result<Page<VoucherView, C>> {
        let places = try_join_all(page.items.iter().map(|voucher| self.places().get(seen, voucher.place_id))).await?;
        let mut places = places.into_iter();
        page.items.retain(|_| places.next().flatten().is_some());
        Ok(page)
    }
}
