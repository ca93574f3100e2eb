//! Takes each split that an order requests to the payment provider, and requests those that fall due by the clock.

use async_trait::async_trait;
use plaza_commands::payments::Payments;
use plaza_domain::order::{Order, OrderChange, OrderEvent};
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

#[async_trait]
impl Reactor for Splits {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        requested(event).is_some()
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        let Some((order, split)) = requested(&event.event) else { return Ok(Reacted::Done) };
        let again = self.payments.split(because_of(event, SPEC), order, split).await?;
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
