//! Asks the provider about each payment and refund that stays open, since its callback may never arrive.

use async_trait::async_trait;
use plaza_commands::payments::Payments;
use plaza_domain::order::{Order, OrderChange};
use plaza_eventsourcing::reactor::{Reacted, Reactor, Spec, Start};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, aggregates};
use plaza_payments::Sandbox;

use crate::because_of;

pub const SPEC: Spec = Spec {
    name: "inquiries",
    aggregates: aggregates![Order],
    start: Start::Beginning,
    // This reactor closes checkouts at the provider.
    reaches_outside: true,
    unfinished: Some(
        "SELECT min(position) FROM events_of_type('order')
         WHERE event_type IN ('OrderCheckoutOpened', 'OrderPaymentClosed', 'OrderPaid', 'OrderSurplusReceived')
         GROUP BY payload->>'payment_id' HAVING every(event_type = 'OrderCheckoutOpened')",
    ),
};

pub struct Inquiries {
    pub payments: Payments,
}

#[async_trait]
impl Reactor for Inquiries {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        let Some((_, event)) = event.of::<Order>() else { return false };
        match &event.change {
            OrderChange::OrderRefundRequested { provider, .. } => provider != Sandbox::NAME,
            change => {
                matches!(change, OrderChange::OrderCheckoutOpened { .. } | OrderChange::OrderRefundResubmitted { .. })
            }
        }
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        let again = self.payments.inquire(because_of(event, SPEC), event.event.aggregate_id().into()).await?;
        Ok(again.map_or(Reacted::Done, Reacted::AgainAt))
    }
}
