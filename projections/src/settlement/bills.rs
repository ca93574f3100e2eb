//! Reading the providers' bills, and their differences from the log.

use plaza_domain::difference::Finding;
use plaza_domain::time::{Day, Time};
use plaza_eventsourcing::{Result, Timed};
use uuid::Uuid;

use super::Settlements;
use crate::{Page, PageRequest, Seen};

/// A payment or a refund that no bill has shown yet.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Unbilled {
    pub order_id: Uuid,
    /// The refund's id, or for a payment its own.
    pub id: Uuid,
    pub payment_id: Uuid,
    pub provider: String,
    /// Empty for the site's own account.
    pub account: String,
    pub amount: i64,
    pub currency: String,
    pub begun_at: Time,
    pub known_at: Time,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct BillView {
    pub provider: String,
    /// Empty for the site's own account.
    pub account: String,
    pub day: Day,
    pub due_at: Option<Time>,
    pub matched_at: Option<Time>,
    pub error: Option<String>,
    pub line_count: i64,
    pub paid_amount: i64,
    pub refunded_amount: i64,
    pub fee_amount: i64,
}

#[derive(Clone, Debug, sqlx::FromRow)]
pub struct DifferenceView {
    pub id: Uuid,
    position: i64,
    #[sqlx(json)]
    pub finding: Finding,
    pub found_at: Time,
    pub resolved_at: Option<Time>,
    pub resolved_by: Option<Uuid>,
}

pub type BillCursor = (Day, String, String);

impl Settlements {
    /// Lists the bills, newest day first.
    pub async fn bills(&self, page: PageRequest<BillCursor>) -> Result<Page<BillView, BillCursor>> {
        let select = sqlx::query_as(
            "SELECT * FROM provider_bills WHERE $1::date IS NULL OR (day, provider, account) < ($1, $2, $3)
             ORDER BY day DESC, provider DESC, account DESC LIMIT $4",
        );
        let after = page.after.as_ref();
        let select = select.bind(after.map(|(day, ..)| (*day).clamp(Time::UNIX_EPOCH.date_naive(), Day::MAX)));
        let select = select.bind(after.map(|(_, provider, _)| provider.replace('\0', "")));
        let select = select.bind(after.map(|(.., account)| account.replace('\0', ""))).bind(page.rows());
        let bills = select.fetch_all(&self.pool).timed().await?;
        Ok(page.page(bills, |bill: &BillView| (bill.day, bill.provider.clone(), bill.account.clone())))
    }

    /// Lists the open differences, or the resolved ones, newest first.
    pub async fn differences(&self, seen: Seen, are_open: bool, page: PageRequest) -> Result<Page<DifferenceView>> {
        let select = "SELECT * FROM differences WHERE (resolved_at IS NULL) = $1 AND position < $2 ORDER BY position DESC LIMIT $3";
        let after = page.after.unwrap_or(i64::MAX);
        let query = |pool| sqlx::query_as(select).bind(are_open).bind(after).bind(page.rows()).fetch_all(pool).timed();
        Ok(page.page(self.model.select(seen, query).await?, |difference: &DifferenceView| difference.position))
    }

    pub async fn count_open_differences(&self) -> Result<i64> {
        let select = "SELECT count(*) FROM differences WHERE (resolved_at IS NULL) = true";
        self.model.select(None, |pool| sqlx::query_scalar(select).fetch_one(pool).timed()).await
    }

    /// Counts the bills that are still not matched a whole day after they should have been ready.
    pub async fn count_overdue_bills(&self, now: Time) -> Result<i64> {
        let select = sqlx::query_scalar(
            "SELECT count(*) FROM provider_bills
             WHERE due_at IS NOT NULL AND matched_at IS NULL AND day + interval '58 hours' <= $1 AT TIME ZONE 'Asia/Shanghai'",
        );
        select.bind(now).fetch_one(&self.pool).timed().await
    }

    /// Sets this node's gauges of the two counts above.
    pub async fn record_bill_gauges(&self, now: Time) {
        // This makes the counter exist from the start, so that an alert sees its first increase.
        metrics::counter!("plaza_splits_failed_total").increment(0);
        if let Ok(count) = self.count_open_differences().await {
            metrics::gauge!("plaza_bill_differences").set(count as f64);
        }
        if let Ok(count) = self.count_overdue_bills(now).await {
            metrics::gauge!("plaza_bills_overdue").set(count as f64);
        }
    }

    /// Returns the accounts at a provider that can have money moving, each with the time of its first payment that no
    /// bill has shown. The site's own account is the empty one.
    pub async fn accounts_to_bill(&self, provider: &str) -> Result<Vec<(String, Option<Time>)>> {
        let select = "SELECT account, min(begun_at) FROM (
                          SELECT account, begun_at FROM unbilled WHERE provider = $1
                          UNION ALL SELECT account, NULL FROM merchant_accounts WHERE provider = $1
                          UNION ALL SELECT '', NULL
                      ) accounts GROUP BY account";
        self.model.latest(|pool| sqlx::query_as(select).bind(provider).fetch_all(pool).timed()).await
    }

    /// Returns some of the money that moved within a period, and that no bill has shown, in the order of its ids.
    /// Without `account`, it is that of all accounts.
    pub async fn unbilled(
        &self,
        provider: &str,
        account: Option<&str>,
        (from, until): (Time, Time),
        after: Uuid,
    ) -> Result<Vec<Unbilled>> {
        let select = "SELECT * FROM unbilled WHERE provider = $1 AND account = coalesce($2, account)
                      AND known_at >= $3 AND known_at < $4 AND id > $5 ORDER BY id LIMIT 1000";
        let query = |pool| {
            sqlx::query_as(select)
                .bind(provider)
                .bind(account)
                .bind(from)
                .bind(until)
                .bind(after)
                .fetch_all(pool)
                .timed()
        };
        self.model.latest(query).await
    }
}
