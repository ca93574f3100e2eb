//! Moves the vouchers, posts and favourites of a merged place to the place that stands for it.

use async_trait::async_trait;
use futures_util::future::try_join_all;
use plaza_commands::{UseCases, places};
use plaza_domain::place::{Place, PlaceEvent};
use plaza_eventsourcing::reactor::{Reacted, Reactor, Spec};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, aggregates};
use plaza_projections::ReadModels;

use crate::because_of;

pub const SPEC: Spec = Spec::new(places::MERGES, aggregates![Place]);

/// How many things move at once. This is enough to fill the engine's batches, and a twentieth of its queue.
const AT_ONCE: i64 = 500;

pub struct Merges {
    pub use_cases: UseCases,
    pub read_models: ReadModels,
}

#[async_trait]
impl Reactor for Merges {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        matches!(event.of::<Place>(), Some((_, PlaceEvent::PlaceMerged { .. })))
    }

    /// Nothing can be added to a merged place, and what has moved is no longer found there, so the loop ends.
    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        let from = event.event.aggregate_id().into();
        let context = because_of(event, SPEC);
        let places = self.use_cases.places();
        let models = &self.read_models;
        loop {
            let seen = Some(self.use_cases.resources().log.head().await?.position);
            let vouchers = models.vouchers().ids_at(seen, from, AT_ONCE).await?;
            try_join_all(vouchers.iter().map(|id| places.move_voucher(context, (*id).into()))).await?;
            let posts = models.posts().ids_about(seen, from, AT_ONCE).await?;
            try_join_all(posts.iter().map(|id| places.move_post(context, (*id).into()))).await?;
            let keepers = models.places().keepers(seen, from, AT_ONCE).await?;
            try_join_all(keepers.iter().map(|user| places.move_favorite(context, from, (*user).into()))).await?;
            if vouchers.is_empty() && posts.is_empty() && keepers.is_empty() {
                return Ok(Reacted::Done);
            }
        }
    }
}
