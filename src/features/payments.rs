//! Taking money through a provider.

use chrono::TimeDelta;
use plaza_api::{commands, queries};
use plaza_reactors::inquiries::{self, Inquiries};
use plaza_reactors::sweep::Sweep;
use plaza_reactors::trial::Trial;

use super::{App, Services};

pub(super) fn register(app: &mut App) {
    app.reactor(inquiries::SPEC, |node| Inquiries { payments: node.use_cases.payments().clone() })
        .job(|node| async move { sweep(&node).run().await })
        .job(|node| async move { trial(&node).run().await })
        .before_serving(|node| async move { trial(&node).take_back_play_money().await })
        .invariant("money", include_str!("invariants/money.sql"))
        .sandbox_commands(commands::payments::sandbox_routes)
        .commands(commands::payments::routes)
        .commands(commands::callbacks::routes)
        .queries(queries::payment_methods::routes);
}

fn sweep(node: &Services) -> Sweep {
    Sweep {
        payments: node.use_cases.payments().clone(),
        pool: node.stores.pool.clone(),
        clock: node.clock.clone(),
        every: TimeDelta::seconds(node.settings.payments.stripe_sweep_secs.into()),
    }
}

fn trial(node: &Services) -> Trial {
    Trial {
        use_cases: node.use_cases.clone(),
        orders: node.read_models.orders().clone(),
        settlements: node.read_models.settlements().clone(),
        pool: node.stores.pool.clone(),
    }
}
