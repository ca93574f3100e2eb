//! Whether a user has ever ordered a voucher. It is cached in the node's memory, because a sale's page asks this for
//! every visitor, and in a rush nearly none of them has.

use std::sync::Arc;

use async_trait::async_trait;
use plaza_cache::{Row, Source};
use plaza_domain::order::{Order, OrderChange};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Result, aggregates};

use crate::Seen;
use crate::buyers::{self, Buyer};

pub struct Buyers {
    pub(super) pool: Pool,
    pub(super) model: Arc<ReadModel>,
}

#[async_trait]
impl Source for Buyers {
    type Key = Buyer;
    /// Whether the user has an order of the voucher, in any state.
    type Value = bool;

    const SPEC: Spec = Spec { name: "buyers", version: 1, aggregates: aggregates![Order] };
    const IS_LOCAL: bool = true;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = Buyer> {
        let placed = event.of::<Order>().filter(|(_, event)| matches!(event.change, OrderChange::OrderPlaced { .. }));
        placed.map(|(_, event)| Buyer { user: event.purchase.user_id, voucher: event.purchase.voucher_id })
    }

    async fn load(&self, seen: Seen, buyers: &[Buyer]) -> Result<(i64, Vec<Row<Self>>)> {
        buyers::load(&self.pool, &self.model, "orders", seen, buyers).await
    }
}
