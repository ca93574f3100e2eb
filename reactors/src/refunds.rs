//! Has the provider carry out each refund that an order requests.

use async_trait::async_trait;
use plaza_commands::payments::Payments;
use plaza_domain::order::{OrderChange, OrderEvent};
use plaza_domain::{Actor, AnyEvent, Cause};
use plaza_infra::Result;
use plaza_infra::reactor::Reactor;
use plaza_projections::Event;

use crate::run_all;

/// It starts at the log's beginning, since no refund may be missed. One that is done twice is counted once, by its id.
pub(crate) struct Refunds(pub Payments);

#[async_trait]
impl Reactor<AnyEvent> for Refunds {
    fn name(&self) -> &'static str {
        "refunds"
    }

    fn follows(&self) -> &'static [&'static str] {
        &["order"]
    }

    async fn react(&self, events: &[&Event]) -> Result<()> {
        let mut refunds = Vec::new();
        for Event { event, position, correlation_id, .. } in events {
            if let AnyEvent::Order(
                id,
                OrderEvent { change: OrderChange::OrderRefundRequested { refund, provider }, .. },
            ) = event
            {
                let actor = Actor::Reactor(self.name());
                let cause = Cause { actor, correlation_id: *correlation_id, event_position: Some(*position) };
                refunds.push(self.0.refund(cause.into(), *id, *refund, provider));
            }
        }
        run_all(refunds).await
    }
}
