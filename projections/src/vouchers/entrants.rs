//! Whether a user has an entry for a voucher. It is cached in the node's memory, because the page of a draw or of a
//! sold-out sale asks this for every visitor.

use std::sync::Arc;

use async_trait::async_trait;
use plaza_cache::{Row, Source};
use plaza_domain::stock::{Stock, StockEvent};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::{ReadModel, Spec};
use plaza_eventsourcing::{AnyEvent, Result, aggregates};

use crate::Seen;
use crate::buyers::{self, Buyer};

pub struct Entrants {
    pub(super) pool: Pool,
    pub(super) model: Arc<ReadModel>,
}

#[async_trait]
impl Source for Entrants {
    type Key = Buyer;
    type Value = bool;

    const SPEC: Spec = Spec { name: "entrants", version: 1, aggregates: aggregates![Stock] };
    const IS_LOCAL: bool = true;

    fn model(&self) -> &ReadModel {
        &self.model
    }

    fn changed(event: &AnyEvent) -> impl IntoIterator<Item = Buyer> {
        use StockEvent::{DrawEntered, EntryWithdrawn, WaitingListJoined};
        match event.of::<Stock>() {
            Some((
                voucher,
                &(DrawEntered { user_id, .. } | WaitingListJoined { user_id } | EntryWithdrawn { user_id }),
            )) => Some(Buyer { user: user_id, voucher }),
            _ => None,
        }
    }

    async fn load(&self, seen: Seen, buyers: &[Buyer]) -> Result<(i64, Vec<Row<Self>>)> {
        buyers::load(&self.pool, &self.model, "entries", seen, buyers).await
    }
}
