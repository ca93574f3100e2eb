//! Giving money back, and keeping track of what is still owed.

use std::time::Duration;

use plaza_api::commands;
use plaza_reactors::lapse_refunds::{self, LapseRefunds};
use plaza_reactors::refund_retries::{self, RefundRetries};
use plaza_reactors::refunds::{self, Refunds};

use super::App;
use crate::settings::Role;

const RECORD_EVERY: Duration = Duration::from_secs(1);

pub(super) fn register(app: &mut App) {
    app.reactor(refunds::SPEC, |node| Refunds { payments: node.use_cases.payments().clone() })
        .scheduler(refund_retries::NAME, |node| RefundRetries {
            refunds: node.use_cases.refunds().clone(),
            orders: node.read_models.orders().clone(),
            pool: node.stores.pool.clone(),
        })
        .scheduler(lapse_refunds::NAME, |node| LapseRefunds {
            commands: node.use_cases.orders().clone(),
            orders: node.read_models.orders().clone(),
            pool: node.stores.pool.clone(),
        })
        .task(&[Role::Workers], |node| async move {
            loop {
                node.read_models.orders().record_failed_refunds().await;
                tokio::time::sleep(RECORD_EVERY).await;
            }
        })
        .invariant("money", include_str!("invariants/refunds.sql"))
        .commands(commands::refunds::routes);
}
