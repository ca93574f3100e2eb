//! Read models of an older version, which a node does not serve from.
//!
//! A worker builds the new version before it starts, while the nodes of the older release go on. It then takes their
//! worker's lease and switches, so that at no time is a live read model without a worker that can keep it current.

use std::sync::Arc;
use std::time::Duration;

use plaza_eventsourcing::projection::{self, ReadModel};
use plaza_projections::{ReadModels, Stores};
use tokio::time::{Instant, sleep};

use crate::features;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const REPORT_EVERY: Duration = Duration::from_secs(10);

async fn outdated(stores: &Stores) -> Vec<Arc<ReadModel>> {
    let mut outdated = Vec::new();
    for model in features::all().on_read_models(&ReadModels::new(stores)).read_models() {
        if projection::is_outdated(model.projection()).await {
            outdated.push(model.clone());
        }
    }
    outdated
}

/// Tells whether there was anything to build. A failure is left to the worker, which reports it and tries again.
pub(super) async fn prepare(stores: &Stores) -> bool {
    let models = outdated(stores).await;
    let reader = features::all().on_log(stores.pool.clone()).reader();
    for model in &models {
        let name = model.projection().spec().name;
        tracing::info!(projection = name, "building the new version of a read model before this node starts");
        if let Err(error) = projection::prepare(model.projection(), &reader, &|_, _| ()).await {
            tracing::warn!(projection = name, %error, "the new version of a read model is not ready");
        }
    }
    !models.is_empty()
}

/// Ends when a worker of this release has switched every read model.
pub(super) async fn switched(stores: &Stores) {
    let mut report_at = Instant::now() + Duration::from_secs(1);
    while let Some(model) = outdated(stores).await.first() {
        if Instant::now() >= report_at {
            let projection = model.projection().spec().name;
            tracing::warn!(projection, "this read model is of an older release; waiting for a worker of this one");
            report_at += REPORT_EVERY;
        }
        sleep(LOOK_EVERY).await;
    }
}
