//! Upgrading read models. A node does not serve from a read model of an older version.
//!
//! A new worker builds the new version before it starts, while the nodes of the older release keep running. The new
//! worker then takes the old worker's lease and switches to the new version. So a live read model always has a worker
//! that can keep it current.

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

/// Builds the new version of each outdated read model, and returns whether any was outdated. After a failure, the
/// running worker reports the error and tries again.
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

/// Waits until a worker of this release has switched every read model to its new version.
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
