//! The `workers` role. Any number of nodes may have it; one at a time does each of its two jobs.

use std::sync::Arc;
use std::time::Duration;

use plaza_commands::UseCases;
use plaza_identity::Sessions;
use plaza_infra::bus::{Bus, Relay, Retention};
use plaza_infra::feed::Feed;
use plaza_infra::log::receipts;
use plaza_infra::{Clock, Result, lease, postgres, projection, reactor, retry};
use plaza_projections::{ReadModels, Stores};
use plaza_reactors::Expiry;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::settings::NodeSettings;

pub(super) const CONNECTIONS: u32 = 8;
const TIDY_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Workers {
    pub stores: Stores,
    pub bus: Bus,
    pub use_cases: UseCases,
    pub clock: Clock,
}

impl Workers {
    pub fn start(
        self,
        database_url: &str,
        settings: &NodeSettings,
        tasks: &TaskTracker,
        stop: &CancellationToken,
    ) -> Result<()> {
        // Its own connection, so that a busy worker does not lose its lease while it waits for one.
        let leases = postgres::pool(database_url, 1)?;
        let retention = Retention {
            max_bytes: i64::from(settings.stream_max_mib) << 20,
            max_age: Duration::from_secs(u64::from(settings.stream_max_days) * 86_400),
        };
        let relay = Relay::new(self.bus.clone(), self.stores.log.clone(), &self.stores.site, retention);
        let (pool, token) = (leases.clone(), stop.clone());
        tasks.spawn(async move { lease::hold(pool, "relay", token, || relay.run()).await });
        let (workers, token) = (Arc::new(self), stop.clone());
        tasks.spawn(lease::hold(leases, "consumers", token, move || workers.clone().consume()));
        Ok(())
    }

    /// Each consumer is a task of its own, so that one that is slow or stopped holds up no other.
    async fn consume(self: Arc<Self>) {
        let feed = Arc::new(Feed::new(plaza_projections::reader(self.stores.log.clone())));
        let read_models = ReadModels::new(&self.stores);
        let mut tasks = JoinSet::new();
        for model in read_models.all() {
            let feed = feed.clone();
            tasks.spawn(async move { projection::keep_current(model.projection(), &feed).await });
        }
        for reactor in plaza_reactors::all(&self.use_cases) {
            let (feed, pool) = (feed.clone(), self.stores.pool.clone());
            tasks.spawn(async move { reactor::run(&*reactor, &feed, &pool).await });
        }
        let expiry = Expiry::new(self.use_cases.orders.clone(), read_models.orders, self.clock.clone());
        tasks.spawn(async move { expiry.run().await });
        let bus = self.bus.clone();
        tasks.spawn(async move { feed.tail(&bus).await });
        tasks.spawn(async move { retry::forever("tidying", || self.tidy()).await });
        while let Some(ended) = tasks.join_next().await {
            tracing::error!(?ended, "a consumer ended; restart this node");
        }
    }

    async fn tidy(&self) -> Result<()> {
        receipts::delete_expired(&self.stores.pool, self.clock.now()).await?;
        Sessions::delete_expired(&self.stores.pool, self.clock.now()).await?;
        tokio::time::sleep(TIDY_EVERY).await;
        Ok(())
    }
}
