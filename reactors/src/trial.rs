//! Marks the orders that were made with play money as tests, and withdraws the transfers of such money, once the site
//! uses a higher payment mode than theirs.

use std::time::Duration;

use futures_util::future::try_join_all;
use plaza_commands::UseCases;
use plaza_domain::Actor;
use plaza_domain::order::PaymentMode;
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Result, faults};
use plaza_projections::settlement::Settlements;

const NAME: &str = "trial";
/// The check is repeated, because nodes that have not been restarted yet may still accept play money.
const LOOK_EVERY: Duration = Duration::from_secs(5);
const AT_ONCE: i64 = 500;

pub struct Trial {
    pub use_cases: UseCases,
    pub orders: plaza_projections::orders::Orders,
    pub settlements: Settlements,
    pub pool: Pool,
}

impl Trial {
    pub async fn run(&self) {
        faults::retry_and_report(&self.pool, NAME, || async {
            self.take_back_play_money().await?;
            tokio::time::sleep(LOOK_EVERY).await;
            Ok(())
        })
        .await;
    }

    pub async fn take_back_play_money(&self) -> Result<()> {
        let context = plaza_commands::started_by(Actor::Reactor(NAME));
        let commands = self.use_cases.orders();
        for mode in [PaymentMode::Sandbox, PaymentMode::Test].into_iter().filter(|mode| *mode < commands.mode) {
            let mut page = self.orders.with_play_money(mode, 0, AT_ONCE).await?;
            while let Some(&(last, _)) = page.last() {
                let marked = page.iter().map(|(_, id)| commands.mark_if_test(context, (*id).into()));
                try_join_all(marked).await?;
                page = self.orders.with_play_money(mode, last, AT_ONCE).await?;
            }
            for id in self.settlements.transfers_in(mode).await? {
                self.use_cases.withdraw_transfer(context, id.into()).await?;
            }
        }
        Ok(())
    }
}
