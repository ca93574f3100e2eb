//! Closes the statements of each month that is over.

use std::time::Duration;

use plaza_commands::{UseCases, started_by};
use plaza_domain::Actor;
use plaza_domain::month::Month;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Result, faults};
use plaza_projections::settlement::Settlements;

const NAME: &str = "months";
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Closing {
    pub use_cases: UseCases,
    pub settlements: Settlements,
    pub pool: Pool,
}

impl Closing {
    pub async fn run(&self) {
        faults::retry_and_report(&self.pool, NAME, || self.pass()).await;
    }

    async fn pass(&self) -> Result<()> {
        tokio::time::sleep(LOOK_EVERY).await;
        let clock = &self.use_cases.resources().clock;
        let (_, first_open) = self.settlements.open_months(None).await?;
        if first_open.is_some_and(|month| month < Month::of(clock.day(clock.now()))) {
            self.use_cases.close_months(started_by(Actor::Reactor(NAME))).await?;
        }
        Ok(())
    }
}
