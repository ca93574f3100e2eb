//! The `workers` role. Any number of nodes may have this role. At any time, one node runs the relay and one node runs
//! the consumers.

use std::time::Duration;

use futures_util::future::join_all;
use plaza_eventsourcing::lease;
use plaza_eventsourcing::nats::{Relay, Retention};
use plaza_eventsourcing::workers::WorkerOptions;

use super::stores::Servers;
use super::{Tasks, upgrade};
use crate::features::{self, Services};
use crate::settings::Role;

/// How long a starting worker waits for its read models to switch, and for the features' `before_serving` work.
const SETTLE_WITHIN: Duration = Duration::from_secs(20);

pub(super) async fn start(services: &Services, servers: &Servers, tasks: &Tasks) {
    let node = services.on_stores(servers.for_workers.clone());
    let retention = Retention {
        max_bytes: i64::from(node.settings.stream_max_mib) << 20,
        max_age: Duration::from_secs(u64::from(node.settings.stream_max_days) * 86_400),
    };
    let relay = Relay::new(node.bus.clone(), node.stores.log.clone(), &node.stores.site, retention);
    // Leases have their own connection, so that a busy worker does not lose a lease while it waits for a connection.
    let leases = servers.database.pool(1);
    let options = WorkerOptions {
        subscription: node.subscription.clone(),
        restore_detector: node.restore_detector.clone(),
        reactor_attempts: node.settings.reactor_attempts,
        lease_pool: leases.clone(),
        seizes_lease: servers.is_upgrading,
    };
    tasks.spawn_graceful(|stop| async move { lease::hold(leases, Relay::NAME, false, stop, || relay.run()).await });
    tasks.spawn_graceful(|stop| features::all().on_worker(&node).run_workers_with(options, stop));
    for task in features::all().tasks.iter().filter(|task| task.roles == [Role::Workers]) {
        tasks.spawn_graceful(|stop| (task.run)(node.clone(), stop));
    }

    let settled = async {
        if servers.is_upgrading {
            upgrade::switched(&node.stores).await;
        }
        join_all(features::all().before_serving.iter().map(|run| run(node.clone()))).await
    };
    // If this fails or takes longer, the worker finishes the work while the node is serving.
    let _ = tokio::time::timeout(SETTLE_WITHIN, settled).await;
}
