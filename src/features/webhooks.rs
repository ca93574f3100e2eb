//! Sending events to the operator's own endpoints.

use plaza_api::{commands, queries};
use plaza_messaging::webhooks::{AFTER_IMPORT, Dispatcher, Webhooks};

use super::{App, Services};

pub(super) fn register(app: &mut App) {
    app.job(|node| {
        let guard = node.settings.webhook_networks.clone();
        Dispatcher::new(webhooks(&node), guard, node.restore_detector).run()
    })
    .tidy(|node| async move { webhooks(&node).delete_old_deliveries().await })
    .after_import(AFTER_IMPORT)
    .commands(commands::webhooks::routes)
    .queries(queries::webhooks::routes);
}

fn webhooks(node: &Services) -> Webhooks {
    Webhooks { pool: node.stores.pool.clone(), clock: node.clock.utc() }
}
