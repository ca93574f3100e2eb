//! Cancels the pending orders of a place that has closed, and reports the vouchers that it still owes.

use async_trait::async_trait;
use futures_util::future::try_join_all;
use plaza_commands::{CommandError, Context, UseCases, places};
use plaza_domain::closure::ClosureReport;
use plaza_domain::place::{Place, PlaceEvent};
use plaza_domain::{Currency, Money, PlaceId};
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::reactor::{Reacted, Reactor, Spec, Start};
use plaza_eventsourcing::{AnyEvent, Error, Recorded, Result, aggregates};
use plaza_identity::Directory;
use plaza_projections::ReadModels;
use plaza_projections::orders::Heading;

use crate::because_of;

pub const SPEC: Spec = Spec {
    name: places::CLOSURES,
    aggregates: aggregates![Place],
    start: Start::Beginning,
    reaches_outside: false,
    unfinished: None,
};

/// How many orders are cancelled at once. This is enough to fill the engine's batches, and a twentieth of its queue.
const AT_ONCE: i64 = 500;
/// The most owners, and the most admins, who are notified.
const MAX_RECIPIENTS: i64 = 1000;

pub struct Closures {
    pub use_cases: UseCases,
    pub read_models: ReadModels,
    pub accounts: Directory,
    pub log: Log,
}

impl Closures {
    /// Cancels the place's pending orders. It stops early if the place has been reopened.
    async fn cancel_pending(&self, context: Context, place: PlaceId) -> Result<()> {
        let mut last = Vec::new();
        loop {
            let head = self.log.head().await?.position;
            let pending = self.read_models.orders().pending_at(Some(head), place, AT_ONCE).await?;
            if pending.is_empty() || pending == last {
                return Ok(());
            }
            let cancel = |id: &uuid::Uuid| self.use_cases.orders().cancel_if_closed(context, (*id).into());
            try_join_all(pending.iter().map(cancel)).await?;
            last = pending;
        }
    }

    async fn report(&self, place: PlaceId, closed_at_position: i64) -> Result<ClosureReport> {
        let seen = Some(self.log.head().await?.position);
        let mut vouchers = 0;
        let mut values = Vec::new();
        for balance in self.read_models.orders().balances(seen, Some(place), None).await? {
            let count = u32::try_from(balance.figures.count(Heading::Unused)).unwrap_or(0);
            let currency = Currency::try_from(balance.currency).map_err(|reason| Error::Unusable(reason.into()))?;
            vouchers += count;
            values.extend((count > 0).then_some(Money { amount: balance.figures.amount(Heading::Unused), currency }));
        }
        let mut recipient_ids = self.read_models.places().owners(seen, place, MAX_RECIPIENTS).await?;
        recipient_ids.extend(self.accounts.admins(MAX_RECIPIENTS).await.map_err(CommandError::from)?);
        recipient_ids.sort();
        recipient_ids.dedup();
        Ok(ClosureReport { closed_at_position, place_name: String::new(), vouchers, values, recipient_ids })
    }
}

#[async_trait]
impl Reactor for Closures {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn wants(&self, event: &AnyEvent) -> bool {
        matches!(event.of::<Place>(), Some((_, PlaceEvent::PlaceClosed { .. })))
    }

    async fn react(&self, event: &Recorded) -> Result<Reacted> {
        let place = PlaceId(event.event.aggregate_id());
        let context = because_of(event, SPEC);
        self.cancel_pending(context, place).await?;
        let report = self.report(place, event.position).await?;
        self.use_cases.places().report_closure(context, place, report).await?;
        Ok(Reacted::Done)
    }
}
