//! Fetches each provider's bill of each day, and has it matched with the log.
//!
//! The table `provider_bills` is restored together with the log. So after a restore, the days since the backup are
//! matched again, which finds the payments that the log has forgotten.

use std::time::Duration;

use chrono::{Days, NaiveTime, TimeDelta};
use futures_util::future::{join_all, try_join_all};
use plaza_clock::Clock;
use plaza_commands::payments::Payments;
use plaza_commands::started_by;
use plaza_domain::difference::{DifferenceKind, Finding};
use plaza_domain::order::RefundStatus;
use plaza_domain::time::{Day, Time};
use plaza_domain::{Actor, Currency, Money};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Result, Timed, faults};
use plaza_payments::china::{BEIJING, BILLS_KEPT_FOR, in_beijing};
use plaza_payments::{BillLine, Bills, PaymentProvider};
use plaza_projections::settlement::{Settlements, Unbilled};
use uuid::Uuid;

const NAME: &str = "bills";
const LOOK_EVERY: Duration = Duration::from_secs(1);
const PLAN_EVERY: TimeDelta = TimeDelta::minutes(10);
const RETRY_AFTER: TimeDelta = TimeDelta::minutes(15);
/// Money that Plaza learnt of this shortly before midnight may be in the next day's bill, by the provider's clock.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(10);

/// Adds each account's days up to today. The providers have a day's bill ready at 10:00 of the next day.
const PLAN: &str = "
    INSERT INTO provider_bills (provider, account, day, due_at)
    SELECT $1, account, day, (day + interval '34 hours') AT TIME ZONE 'Asia/Shanghai'
    FROM unnest($2::text[], $3::date[]) AS accounts (account, first_day),
         LATERAL (SELECT greatest(coalesce(max(day) + 1, first_day), $4) AS start FROM provider_bills known
                  WHERE provider = $1 AND known.account = accounts.account) next,
         LATERAL (SELECT start + generate_series(0, $5 - start) AS day) days
    ON CONFLICT DO NOTHING";

/// Gives up the bills that the provider no longer keeps, and those of accounts that the site no longer uses.
const GIVE_UP: &str = "
    UPDATE provider_bills SET due_at = NULL
    WHERE provider = $1 AND due_at IS NOT NULL AND (day < $3 OR error IS NOT NULL AND account <> ALL ($2))";

/// Stops waiting for the bills of all other providers than these. The days after a provider's last matched bill are
/// removed, so that they are planned again if the provider comes back.
const FORGET: &str = "
    WITH open AS (
        SELECT provider, account, day, EXISTS (
            SELECT FROM provider_bills later WHERE (later.provider, later.account) = (bill.provider, bill.account)
            AND later.day >= bill.day AND matched_at IS NOT NULL
        ) AS is_kept
        FROM provider_bills bill WHERE due_at IS NOT NULL AND provider <> ALL ($1)
    ), given_up AS (
        UPDATE provider_bills SET due_at = NULL
        WHERE (provider, account, day) IN (SELECT provider, account, day FROM open WHERE is_kept)
    )
    DELETE FROM provider_bills WHERE (provider, account, day) IN (SELECT provider, account, day FROM open WHERE NOT is_kept)";

pub struct Reconciliation {
    pub payments: Payments,
    pub settlements: Settlements,
    pub pool: Pool,
    pub clock: Clock,
}

#[derive(sqlx::FromRow)]
struct Due {
    account: String,
    day: Day,
    due_at: Time,
}

fn start_of(day: Day) -> Time {
    (day.and_time(NaiveTime::MIN) - BEIJING).and_utc()
}

impl Reconciliation {
    pub async fn run(&self) {
        let with_bills = Vec::from_iter(self.payments.providers().all().iter().filter(|it| it.bills() != Bills::None));
        // A provider that is no longer set up has no bills to wait for.
        let names = Vec::from_iter(with_bills.iter().map(|provider| provider.name()));
        if let Err(error) = sqlx::query(FORGET).bind(names).execute(&self.pool).timed().await {
            tracing::warn!(%error, "the bills of former providers are still listed");
        }
        join_all(with_bills.into_iter().map(|it| faults::retry_and_report(&self.pool, NAME, || self.follow(&**it))))
            .await;
        std::future::pending().await
    }

    async fn follow(&self, provider: &dyn PaymentProvider) -> Result<()> {
        let planned_at = self.clock.now();
        self.plan(provider, in_beijing(planned_at).date_naive()).await?;
        while self.clock.now() < planned_at + PLAN_EVERY {
            let select = "SELECT account, day, due_at FROM provider_bills WHERE provider = $1 AND due_at <= $2
                          ORDER BY due_at, day LIMIT 1";
            let due = sqlx::query_as(select).bind(provider.name()).bind(self.clock.now());
            match due.fetch_optional(&self.pool).timed().await? {
                Some(due) => self.fetch(provider, due).await?,
                None => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
        Ok(())
    }

    async fn plan(&self, provider: &dyn PaymentProvider, today: Day) -> Result<()> {
        let mut accounts = self.settlements.accounts_to_bill(provider.name()).await?;
        if provider.bills() == Bills::ForSite {
            accounts = vec![(String::new(), accounts.iter().filter_map(|(_, since)| *since).min())];
        }
        let first_day = |since: Option<Time>| since.map_or(today, |since| in_beijing(since).date_naive());
        let (accounts, first_days): (Vec<_>, Vec<_>) =
            accounts.into_iter().map(|(account, since)| (account, first_day(since))).unzip();
        let oldest = today - BILLS_KEPT_FOR;
        let plan = sqlx::query(PLAN).bind(provider.name()).bind(&accounts).bind(first_days).bind(oldest).bind(today);
        plan.execute(&self.pool).timed().await?;
        sqlx::query(GIVE_UP)
            .bind(provider.name())
            .bind(&accounts)
            .bind(oldest)
            .execute(&self.pool)
            .timed()
            .await
            .map(drop)
    }

    async fn fetch(&self, provider: &dyn PaymentProvider, due: Due) -> Result<()> {
        let update = |changes: &str| {
            format!("UPDATE provider_bills SET {changes} WHERE (provider, account, day) = ($1, $2, $3)")
        };
        let account = Some(&*due.account).filter(|account| !account.is_empty());
        let lines = match provider.bill(due.day, account).await {
            Ok(Some(lines)) => lines,
            failed => {
                // Without an error, the provider has not made the bill yet.
                let error = failed.err().map(|error| error.to_string().replace('\0', ""));
                if let Some(error) = &error {
                    tracing::warn!(provider = provider.name(), day = %due.day, error, "a bill was not fetched");
                }
                let sql = update("due_at = $4, error = $5");
                let put_off = sqlx::query(&sql).bind(provider.name()).bind(&due.account).bind(due.day);
                let put_off = put_off.bind(self.clock.now() + RETRY_AFTER).bind(error);
                return put_off.execute(&self.pool).timed().await.map(drop);
            }
        };
        let [count, paid, refunded, fees] = totals(&lines);
        self.payments.match_bill(started_by(Actor::Reactor(NAME)), provider.name(), due.day, lines).await?;
        self.report_missing(provider, &due).await?;
        // A bill that finance has asked for again in the meantime stays due.
        let sql = update(
            "due_at = nullif(due_at, $4), matched_at = $5, error = NULL,
             line_count = $6, paid_amount = $7, refunded_amount = $8, fee_amount = $9",
        );
        let done = sqlx::query(&sql).bind(provider.name()).bind(&due.account).bind(due.day).bind(due.due_at);
        let done = done.bind(self.clock.now()).bind(count).bind(paid).bind(refunded).bind(fees);
        done.execute(&self.pool).timed().await.map(drop)
    }

    /// Reports the money that is in none of an account's bills. It looks only at days up to the first bill that is not
    /// matched yet.
    async fn report_missing(&self, provider: &dyn PaymentProvider, due: &Due) -> Result<()> {
        let select = sqlx::query_as(
            "SELECT min(day), least(min(day) FILTER (WHERE matched_at IS NULL AND due_at IS NOT NULL AND day <> $3), max(day) + 1),
                    max(day) FILTER (WHERE matched_at IS NULL AND due_at IS NULL)
             FROM provider_bills WHERE provider = $1 AND account = $2",
        );
        let select = select.bind(provider.name()).bind(&due.account).bind(due.day);
        let (first, end, given_up): (Day, Day, Option<Day>) = select.fetch_one(&self.pool).timed().await?;
        let period = (start_of(given_up.map_or(first, |day| day + Days::new(1))), start_of(end) - CLOCK_SKEW);
        let account = (provider.bills() == Bills::ForEachAccount).then_some(&*due.account);
        let mut after = Uuid::nil();
        loop {
            let missing = self.settlements.unbilled(provider.name(), account, period, after).await?;
            let Some(last) = missing.last() else { return Ok(()) };
            after = last.id;
            let context = started_by(Actor::Reactor(NAME));
            try_join_all(missing.into_iter().map(|it| self.payments.report_missing(context, finding(it)))).await?;
        }
    }
}

/// Returns the number of the site's own lines, and the sums of their payments, refunds and fees.
fn totals(lines: &[BillLine]) -> [i64; 4] {
    let own =
        || lines.iter().filter(|it| !it.is_of_other_site && !matches!(it.refund, Some((_, RefundStatus::Failed))));
    let sum = |of_refunds| own().filter(|it| it.refund.is_some() == of_refunds).map(|it| it.money.amount).sum();
    [own().count() as i64, sum(false), sum(true), own().map(|line| line.fee).sum()]
}

fn finding(missing: Unbilled) -> Finding {
    let currency = Currency::try_from(missing.currency).ok();
    Finding {
        kind: DifferenceKind::NotInBill,
        provider: missing.provider,
        account: Some(missing.account).filter(|account| !account.is_empty()),
        bill_day: in_beijing(missing.known_at).date_naive(),
        order_id: Some(missing.order_id.into()),
        payment_id: missing.payment_id.into(),
        refund_id: (missing.id != missing.payment_id).then_some(missing.id.into()),
        transaction: None,
        billed: None,
        logged: currency.map(|currency| Money { amount: missing.amount, currency }),
    }
}
