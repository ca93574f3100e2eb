//! The branches of a chain at which a voucher or an order is valid.

use futures_util::future::join_all;
use plaza_api::Reader;
use uuid::Uuid;

use crate::views::Place;

/// How many branches the page of a sale or of an order names. It links to a list of the rest.
const NAMED: usize = 5;

#[derive(Default)]
pub(crate) struct Branches {
    pub places: Vec<Place>,
    /// How many further branches there are.
    pub more: usize,
}

impl Branches {
    /// Reads the first few branches. Places come from the cache, so a rush does not reach the database through this.
    pub async fn first(api: &Reader, seller: Option<&Place>, ids: &[Uuid]) -> Self {
        let (named, rest) = ids.split_at(ids.len().min(NAMED));
        Self { places: Self::read(api, seller, named).await, more: rest.len() }
    }

    /// Reads branches, and leaves out those that have closed or have left the seller's chain.
    pub async fn read(api: &Reader, seller: Option<&Place>, ids: &[Uuid]) -> Vec<Place> {
        let places = join_all(ids.iter().map(|id| api.get_place(*id).into_future())).await;
        let in_a_chain = places.into_iter().flatten().filter(|place| place.chain_id.is_some());
        in_a_chain.filter(|place| seller.is_none_or(|seller| seller.chain_id == place.chain_id)).map(Place).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.more == 0
    }
}
