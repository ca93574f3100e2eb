//! Asks the provider about each payment and refund that stays open, since its notice may never come.

use async_trait::async_trait;
use plaza_commands::payments::{Payments, Sandbox};
use plaza_domain::AnyEvent;
use plaza_domain::order::OrderChange;
use plaza_infra::Result;
use plaza_infra::reactor::{Reacted, Reactor, Spec, Start};
use plaza_projections::Event;

use crate::{because_of, failure};

pub(crate) const SPEC: Spec = Spec {
    name: "inquiries",
    follows: &["order"],
    start: Start::Beginning,
    // It closes checkouts.
    reaches_outside: true,
    unfinished: Some(
        "SELECT min(position) FROM events
         WHERE event_type IN ('OrderCheckoutOpened', 'OrderPaymentClosed', 'OrderPaid', 'OrderSurplusReceived')
         GROUP BY payload->>'payment_id' HAVING every(event_type = 'OrderCheckoutOpened')",
    ),
};

pub(crate) struct Inquiries(pub Payments);

#[async_trait]
impl Reactor<AnyEvent> for Inquiries {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        let AnyEvent::Order(_, event) = event else { return false };
        match &event.change {
            OrderChange::OrderRefundRequested { provider, .. } => provider != Sandbox::NAME,
            change => {
                matches!(change, OrderChange::OrderCheckoutOpened { .. } | OrderChange::OrderRefundResubmitted { .. })
            }
        }
    }

    async fn react(&self, event: &Event) -> Result<Reacted> {
        let again =
            self.0.inquire(because_of(event, SPEC), event.event.aggregate_id().into()).await.map_err(failure)?;
        Ok(again.map_or(Reacted::Done, Reacted::AgainAt))
    }
}
