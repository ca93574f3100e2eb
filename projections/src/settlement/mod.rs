//! What the site and its merchants owe each other: the monthly statements, and what the providers' bills have shown.

mod bills;
mod orders;
mod projection;
mod rows;
mod statements;
mod terms;

use std::sync::Arc;

use plaza_domain::order::PaymentMode;
use plaza_domain::time::Time;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::projection::ReadModel;
use plaza_eventsourcing::reactor::{Deadline, DeadlinesRequest};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

pub use bills::{BillCursor, BillView, DifferenceView, Unbilled};
pub use statements::{Amounts, StatementCursor, StatementLine, StatementView, TransferView};
pub use terms::{AccountView, TermsView};

use crate::{Page, PageRequest, ReadModels, Seen};

#[derive(Clone)]
pub struct Settlements {
    pub model: Arc<ReadModel>,
    pool: Pool,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct FailedSplit {
    pub id: Uuid,
    position: i64,
    pub place_id: Uuid,
    pub failure: String,
    pub due_at: Option<Time>,
}

impl ReadModels {
    pub fn settlements(&self) -> &Settlements {
        self.shared(|stores| Settlements { model: stores.in_postgres::<Settlements>(), pool: stores.pool.clone() })
    }
}

impl Settlements {
    /// Orders that have a split which has fallen due by the clock.
    pub async fn due_for_split(&self, request: DeadlinesRequest) -> Result<Vec<Deadline>> {
        let select = "SELECT id, due_at, position FROM order_splits
                      WHERE due_at <= $1 AND (due_at, position) > ($2, $3) ORDER BY due_at, position LIMIT $4";
        self.model.select(request.seen, |pool| request.query(select).fetch_all(pool).timed()).await
    }

    /// Returns the transfers that were recorded in this payment mode, and have not been withdrawn.
    pub async fn transfers_in(&self, mode: PaymentMode) -> Result<Vec<Uuid>> {
        let select = "SELECT id FROM transfers WHERE mode = $1 GROUP BY id HAVING NOT bool_or(is_withdrawal)";
        self.model
            .select(None, |pool| sqlx::query_scalar(select).bind(<&str>::from(mode)).fetch_all(pool).timed())
            .await
    }

    /// Counts the failed splits that Plaza will try again. Their cause can still be corrected.
    pub async fn count_failing_splits(&self) -> Result<i64> {
        let select = "SELECT count(*) FROM order_splits WHERE failure IS NOT NULL AND due_at IS NOT NULL";
        self.model.select(None, |pool| sqlx::query_scalar(select).fetch_one(pool).timed()).await
    }

    /// Lists the orders whose last split has failed, newest first.
    pub async fn failed_splits(&self, seen: Seen, only_retrying: bool, page: PageRequest) -> Result<Page<FailedSplit>> {
        let select = "SELECT * FROM order_splits WHERE failure IS NOT NULL AND (due_at IS NOT NULL OR NOT $3)
             AND position < $1 ORDER BY position DESC LIMIT $2";
        let after = page.after.unwrap_or(i64::MAX);
        let query =
            |pool| sqlx::query_as(select).bind(after).bind(page.rows()).bind(only_retrying).fetch_all(pool).timed();
        Ok(page.page(self.model.select(seen, query).await?, |split: &FailedSplit| split.position))
    }
}
