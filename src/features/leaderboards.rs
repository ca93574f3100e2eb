//! Leaderboards of users, places and vouchers.

use std::time::Duration;

use plaza_api::queries;
use plaza_eventsourcing::projection::repair_drift;

use super::App;

pub(super) fn register(app: &mut App) {
    app.read_model(|models| &models.leaderboards().stores.fallback)
        .read_model(|models| &models.leaderboards().stores.redis)
        .job(|node| async move {
            let every = Duration::from_secs(node.settings.drift_check_secs.into());
            repair_drift(node.read_models.leaderboards().projection(), node.subscription.reader(), every).await;
        })
        .queries(queries::leaderboards::routes);
}
