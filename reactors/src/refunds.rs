//! Asks the payment provider to make each refund that an order requests.

use async_trait::async_trait;
use plaza_commands::payments::Payments;
use plaza_domain::order::{Order, OrderChange, OrderEvent, RefundOrigin};
use plaza_domain::{OrderId, RefundId};
use plaza_eventsourcing::reactor::{Reacted, Reactor, Spec, Start};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, aggregates};

use crate::because_of;

pub const SPEC: Spec = Spec {
    name: plaza_commands::refunds::REACTOR,
    aggregates: aggregates![Order],
    // No refund may be missed. A refund that is sent twice is made only once, because it has the same id.
    start: Start::Beginning,
    reaches_outside: true,
    unfinished: Some(
        "SELECT max(position) FROM events_of_type('order')
         WHERE event_type IN ('OrderRefundRequested', 'OrderRefundResubmitted', 'OrderRefundConfirmed', 'OrderRefundFailed')
         GROUP BY payload->'refund'->>'id'
         HAVING max(position) = max(position) FILTER (
             WHERE event_type = 'OrderRefundResubmitted' OR payload->>'origin' <> 'provider'
         )",
    ),
};

pub struct Refunds {
    pub payments: Payments,
}

/// The refund that this event asks the provider to make.
pub fn requested(event: &AnyEvent) -> Option<(OrderId, RefundId)> {
    match event.of::<Order>() {
        Some((id, OrderEvent { change: OrderChange::OrderRefundResubmitted { refund }, .. })) => Some((id, refund.id)),
        Some((id, OrderEvent { change: OrderChange::OrderRefundRequested { refund, origin, .. }, .. })) => {
            (![RefundOrigin::Provider, RefundOrigin::Outside].contains(origin)).then_some((id, refund.id))
        }
        _ => None,
    }
}

#[async_trait]
impl Reactor for Refunds {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        requested(event).is_some()
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        let Some((order, refund)) = requested(&event.event) else { return Ok(Reacted::Done) };
        let again = self.payments.refund(because_of(event, SPEC), order, refund).await?;
        Ok(again.map_or(Reacted::Done, Reacted::AgainAt))
    }
}
