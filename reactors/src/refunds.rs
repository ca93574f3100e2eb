//! Has the provider carry out each refund that an order requests.

use async_trait::async_trait;
use plaza_commands::payments::Payments;
use plaza_domain::order::{OrderChange, OrderEvent, RefundOrigin};
use plaza_domain::{AnyEvent, OrderId, RefundId};
use plaza_infra::Result;
use plaza_infra::reactor::{Reacted, Reactor, Spec, Start};
use plaza_projections::Event;

use crate::{because_of, failure};

pub(crate) const SPEC: Spec = Spec {
    name: plaza_commands::refunds::REACTOR,
    follows: &["order"],
    // No refund may be missed. One that is done twice is counted once, by its id.
    start: Start::Beginning,
    reaches_outside: true,
    unfinished: Some(
        "SELECT max(position) FROM events
         WHERE event_type IN ('OrderRefundRequested', 'OrderRefundResubmitted', 'OrderRefundConfirmed', 'OrderRefundFailed')
         GROUP BY payload->'refund'->>'id'
         HAVING max(position) = max(position) FILTER (
             WHERE event_type = 'OrderRefundResubmitted' OR payload->>'origin' <> 'provider'
         )",
    ),
};

pub(crate) struct Refunds(pub Payments);

/// The refund that this event asks the provider to make.
pub fn requested(event: &AnyEvent) -> Option<(OrderId, RefundId)> {
    match event {
        AnyEvent::Order(id, OrderEvent { change: OrderChange::OrderRefundResubmitted { refund }, .. }) => {
            Some((*id, refund.id))
        }
        AnyEvent::Order(id, OrderEvent { change: OrderChange::OrderRefundRequested { refund, origin, .. }, .. }) => {
            (![RefundOrigin::Provider, RefundOrigin::Outside].contains(origin)).then_some((*id, refund.id))
        }
        _ => None,
    }
}

#[async_trait]
impl Reactor<AnyEvent> for Refunds {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        requested(event).is_some()
    }

    async fn react(&self, event: &Event) -> Result<Reacted> {
        let Some((order, refund)) = requested(&event.event) else { return Ok(Reacted::Done) };
        let again = self.0.refund(because_of(event, SPEC), order, refund).await.map_err(failure)?;
        Ok(again.map_or(Reacted::Done, Reacted::AgainAt))
    }
}
