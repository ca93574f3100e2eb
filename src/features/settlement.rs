//! Settling with merchants: commissions, splits, statements, and the providers' bills.

use std::time::Duration;

use plaza_api::{commands, queries};
use plaza_domain::difference::Difference;
use plaza_domain::merchant_terms::MerchantTerms;
use plaza_domain::month::Months;
use plaza_domain::transfer::Transfer;
use plaza_reactors::bills::Reconciliation;
use plaza_reactors::months::Closing;
use plaza_reactors::splits::{self, SplitDeadlines, Splits};

use super::App;
use crate::settings::Role;

const RECORD_EVERY: Duration = Duration::from_secs(1);

pub(super) fn register(app: &mut App) {
    app.aggregate::<MerchantTerms>()
        .aggregate::<Months>()
        .aggregate::<Transfer>()
        .aggregate::<Difference>()
        .read_model(|models| &models.settlements().model)
        .reactor(splits::SPEC, |node| Splits { payments: node.use_cases.payments().clone() })
        .scheduler(splits::DEADLINES, |node| SplitDeadlines {
            payments: node.use_cases.payments().clone(),
            settlements: node.read_models.settlements().clone(),
        })
        .job(|node| async move {
            let settlements = node.read_models.settlements().clone();
            Closing { use_cases: node.use_cases, settlements, pool: node.stores.pool }.run().await;
        })
        .job(|node| async move {
            let payments = node.use_cases.payments().clone();
            let settlements = node.read_models.settlements().clone();
            Reconciliation { payments, settlements, pool: node.stores.pool, clock: node.clock }.run().await;
        })
        .task(&[Role::Workers], |node| async move {
            loop {
                node.read_models.settlements().record_bill_gauges(node.clock.now()).await;
                tokio::time::sleep(RECORD_EVERY).await;
            }
        })
        .invariant("money", include_str!("invariants/splits.sql"))
        .commands(commands::settlement::routes)
        .queries(queries::settlement::routes);
}
