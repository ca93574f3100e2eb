//! Takes each split that an order requests to the payment provider, and requests those that fall due by the clock.

use async_trait::async_trait;
use plaza_commands::payments::Payments;
use plaza_domain::order::{Order, OrderChange, OrderEvent, RefundOrigin};
use plaza_domain::{OrderId, SplitId};
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest, Reacted, Reactor, Scheduler, Spec, Start};
use plaza_eventsourcing::{AnyEvent, Recorded, Result, aggregates};
use plaza_projections::settlement::Settlements;
use uuid::Uuid;

use crate::{because_of, because_of_deadline};

pub const SPEC: Spec = Spec {
    name: "splits",
    aggregates: aggregates![Order],
    start: Start::Beginning,
    reaches_outside: true,
    unfinished: Some(
        "SELECT min(position) FROM events_of_type('order')
         WHERE event_type IN ('OrderSplitRequested', 'OrderSplitMade', 'OrderSplitFailed')
         GROUP BY payload->'split'->>'id' HAVING count(*) = 1",
    ),
};

pub const DEADLINES: &str = "split_deadlines";

pub struct Splits {
    pub payments: Payments,
}

fn requested(event: &AnyEvent) -> Option<(OrderId, SplitId)> {
    match event.of::<Order>() {
        Some((id, OrderEvent { change: OrderChange::OrderSplitRequested { split }, .. })) => Some((id, split.id)),
        _ => None,
    }
}

/// Returns the order of a refund that Plaza has only heard of. No call of Plaza's has looked for its lost splits.
fn refunded_at_provider(event: &AnyEvent) -> Option<OrderId> {
    let (id, OrderEvent { change, .. }) = event.of::<Order>()?;
    matches!(change, OrderChange::OrderRefundRequested { origin: RefundOrigin::Provider, .. }).then_some(id)
}

#[async_trait]
impl Reactor for Splits {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        requested(event).is_some() || refunded_at_provider(event).is_some()
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        let context = because_of(event, SPEC);
        let again = match (requested(&event.event), refunded_at_provider(&event.event)) {
            (Some((order, split)), _) => self.payments.split(context, order, split).await?,
            (None, Some(order)) => self.payments.find_lost_splits(context, order).await?,
            (None, None) => None,
        };
        Ok(again.map_or(Reacted::Done, Reacted::AgainAt))
    }
}

pub struct SplitDeadlines {
    pub payments: Payments,
    pub settlements: Settlements,
}

#[async_trait]
impl Scheduler for SplitDeadlines {
    fn name(&self) -> &'static str {
        DEADLINES
    }

    async fn due(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        self.settlements.due_for_split(request).await
    }

    async fn decide(&self, id: Uuid, set_at: i64) -> Result<i64> {
        Ok(self.payments.split_if_due(because_of_deadline(DEADLINES, set_at), id.into()).await?.position)
    }
}
