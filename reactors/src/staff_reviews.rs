//! Takes the reviews of a place's staff out of its rating.
//!
//! An appointment does that in its own commit. This reads the log from its beginning, for the appointments and reviews
//! that were stored before that rule.

use async_trait::async_trait;
use plaza_commands::places::Places;
use plaza_domain::AnyEvent;
use plaza_domain::staff::StaffEvent;
use plaza_infra::Result;
use plaza_infra::reactor::{Reacted, Reactor, Spec, Start};
use plaza_projections::Event;

use crate::{because_of, failure};

pub(crate) const SPEC: Spec = Spec {
    name: "staff_reviews",
    follows: &["staff"],
    start: Start::Beginning,
    reaches_outside: false,
    unfinished: None,
};

pub(crate) struct StaffReviews(pub Places);

#[async_trait]
impl Reactor<AnyEvent> for StaffReviews {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        matches!(event, AnyEvent::Staff(_, StaffEvent::StaffAppointed { .. }))
    }

    async fn react(&self, event: &Event) -> Result<Reacted> {
        if let AnyEvent::Staff(_, StaffEvent::StaffAppointed { place_id, user_id, .. }) = event.event {
            let context = because_of(event, SPEC);
            self.0.exclude_reviews(context, place_id, user_id, event.recorded_at).await.map_err(failure)?;
        }
        Ok(Reacted::Done)
    }
}
