//! Excludes the reviews by a place's staff from its rating.
//!
//! Appointing someone already does this in the same commit. This reactor reads the log from its beginning, to cover
//! stored appointments that have no such exclusion.

use async_trait::async_trait;
use plaza_commands::places::Places;
use plaza_domain::staff::{Staff, StaffEvent};
use plaza_eventsourcing::reactor::{Reacted, Reactor, Spec, Start};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, aggregates};

use crate::because_of;

pub const SPEC: Spec = Spec {
    name: "staff_reviews",
    aggregates: aggregates![Staff],
    start: Start::Beginning,
    reaches_outside: false,
    unfinished: None,
};

pub struct StaffReviews {
    pub places: Places,
}

#[async_trait]
impl Reactor for StaffReviews {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        matches!(event.of::<Staff>(), Some((_, StaffEvent::StaffAppointed { .. })))
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        if let Some((_, StaffEvent::StaffAppointed { place_id, user_id, .. })) = event.event.of::<Staff>() {
            let context = because_of(event, SPEC);
            self.places.exclude_reviews(context, *place_id, *user_id, event.recorded_at).await?;
        }
        Ok(Reacted::Done)
    }
}
