//! Regularly reads everything that has happened at the payment provider. This finds what no inquiry would: a refund
//! that was made directly at the provider, a refund that failed weeks later, and everything that a restore has lost.

use std::time::Duration;

use chrono::TimeDelta;
use futures_util::future::join_all;
use plaza_clock::Clock;
use plaza_commands::payments::Payments;
use plaza_domain::Actor;
use plaza_domain::time::Time;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Result, Timed, faults};
use plaza_payments::{PaymentProvider, Sandbox};

const NAME: &str = "sweep";
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Sweeps overlap by this much, to allow for the provider's clock and for events that it lists late.
const OVERLAP: TimeDelta = TimeDelta::minutes(2);

pub struct Sweep {
    pub payments: Payments,
    pub pool: Pool,
    pub clock: Clock,
    pub every: TimeDelta,
}

impl Sweep {
    pub async fn run(&self) {
        let real = self.payments.providers().all().iter().filter(|provider| provider.name() != Sandbox::NAME);
        join_all(real.map(|provider| faults::retry_and_report(&self.pool, NAME, || self.pass(&**provider)))).await;
        std::future::pending().await
    }

    async fn pass(&self, provider: &dyn PaymentProvider) -> Result<()> {
        tokio::time::sleep(LOOK_EVERY).await;
        let now = self.clock.now();
        let read = sqlx::query_scalar("SELECT swept_at FROM provider_sweeps WHERE provider = $1").bind(provider.name());
        let last: Option<Time> = read.fetch_optional(&self.pool).timed().await?;
        if last.is_none_or(|last| now - last >= self.every) {
            let since = last.map_or(Time::UNIX_EPOCH, |last| last - OVERLAP);
            self.payments.sweep(plaza_commands::started_by(Actor::Reactor(NAME)), provider, since).await?;
            let write =
                "INSERT INTO provider_sweeps VALUES ($1, $2) ON CONFLICT (provider) DO UPDATE SET swept_at = $2";
            sqlx::query(write).bind(provider.name()).bind(now).execute(&self.pool).timed().await?;
        }
        Ok(())
    }
}
