//! The `workers` role. Any number of nodes may have it; one at a time does each of its two jobs.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use plaza_assistant::Guide;
use plaza_commands::UseCases;
use plaza_domain::AnyEvent;
use plaza_identity::{Accounts, Sessions};
use plaza_infra::bus::{Bus, Relay, Retention};
use plaza_infra::effects::Witnesses;
use plaza_infra::feed::Feed;
use plaza_infra::log::receipts;
use plaza_infra::postgres::Database;
use plaza_infra::webhooks::{Courier, Webhooks};
use plaza_infra::{Clock, Error, Result, lease, projection, reactor, retry};
use plaza_projections::status::Status;
use plaza_projections::{ReadModels, Stores};
use plaza_reactors::{Reactors, Sweep, Trial};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::settings::NodeSettings;

const RECORD_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Workers {
    pub stores: Stores,
    pub feed: Arc<Feed<AnyEvent>>,
    pub bus: Bus,
    pub use_cases: UseCases,
    pub guide: Arc<Guide>,
    pub clock: Clock,
    pub settings: NodeSettings,
    /// Whether the worker that has the consumers now may be of an older release, and must hand them over at once.
    pub is_upgrading: bool,
}

impl Workers {
    pub fn start(self, database: &Database, tasks: &TaskTracker, stop: &CancellationToken) {
        // Its own connection, so that a busy worker does not lose its lease while it waits for one.
        let leases = database.pool(1);
        let retention = Retention {
            max_bytes: i64::from(self.settings.stream_max_mib) << 20,
            max_age: Duration::from_secs(u64::from(self.settings.stream_max_days) * 86_400),
        };
        let relay = Relay::new(self.bus.clone(), self.stores.log.clone(), &self.stores.site, retention);
        let (pool, token) = (leases.clone(), stop.clone());
        tasks.spawn(async move { lease::hold(pool, Relay::NAME, false, token, || relay.run()).await });
        let (clicks, bus) = (self.use_cases.clicks.clone(), self.bus.clone());
        tasks.spawn(stop.clone().run_until_cancelled_owned(async move { clicks.receive(&bus).await }));
        let (workers, token) = (Arc::new(self), stop.clone());
        tasks.spawn(stop.clone().run_until_cancelled_owned(workers.clone().record_status()));
        tasks.spawn(async move {
            let consume = || retry::forever("consumers", || workers.clone().consume());
            lease::hold(leases, "consumers", workers.is_upgrading, token, consume).await;
        });
    }

    pub fn trial(&self) -> Trial {
        let orders = ReadModels::new(&self.stores).orders;
        Trial { commands: self.use_cases.orders.clone(), orders, pool: self.stores.pool.clone() }
    }

    /// Each consumer is a task of its own, so that one that is slow or stopped holds up no other.
    async fn consume(self: Arc<Self>) -> Result<()> {
        let (feed, read_models) = (self.feed.clone(), ReadModels::new(&self.stores));
        let mut tasks = JoinSet::new();
        for model in read_models.all() {
            let feed = feed.clone();
            tasks.spawn(async move { projection::keep_current(model.projection(), &feed).await });
        }
        let (models, reader) = (read_models.all(), feed.reader().clone());
        tasks.spawn(
            async move { retry::forever("rebuilds", || projection::requests::serve_next(&models, &reader)).await },
        );
        let (Stores { pool, site, log, redis, .. }, bus, clock) =
            (self.stores.clone(), self.bus.clone(), self.clock.clone());
        let accounts = Accounts { pool: pool.clone(), clock: clock.clone(), nudge: Default::default() };
        let Reactors { deadlines, of_events: mut reactors } = Reactors::new(&self.use_cases, &read_models, &accounts);
        let trial = self.trial();
        tasks.spawn(async move { trial.run().await });
        for deadlines in deadlines {
            reactors.push(deadlines.clone());
            tasks.spawn(async move { deadlines.run().await });
        }
        reactors.push(self.guide.clone());
        let (guide, for_faults) = (self.guide.clone(), pool.clone());
        tasks.spawn(async move { guide.run(&for_faults).await });
        let (reader, every) = (feed.reader().clone(), Duration::from_secs(self.settings.drift_check_secs.into()));
        tasks.spawn(async move { projection::mend_drift(read_models.leaderboards.projection(), &reader, every).await });
        let witnesses = Witnesses { log, bus, redis, site };
        tasks.spawn(Courier::new(self.webhooks(), self.settings.webhook_networks.clone(), witnesses.clone()).run());
        let every = TimeDelta::seconds(self.settings.payments.stripe_sweep_secs.into());
        let sweep =
            Sweep { payments: self.use_cases.payments.clone(), pool: pool.clone(), clock: clock.clone(), every };
        tasks.spawn(async move { sweep.run().await });
        let runner =
            Arc::new(reactor::Runner { feed, pool, witnesses, clock, attempts: self.settings.reactor_attempts });
        for reactor in reactors {
            let runner = runner.clone();
            tasks.spawn(async move { runner.run(reactor).await });
        }
        tasks.spawn(async move { retry::forever("tidying", || self.tidy()).await });
        // Only a panic ends one. Dropping the rest leaves none that is dead while this node has the lease.
        let ended = tasks.join_next().await;
        Err(Error::Unusable(format!("a consumer ended: {ended:?}")))
    }

    /// Every worker has the gauges, so that they do not go with the one that has the lease.
    async fn record_status(self: Arc<Self>) {
        let orders = ReadModels::new(&self.stores).orders;
        loop {
            if let Ok(status) = Status::read(&self.stores).await {
                status.record();
            }
            orders.record_failed_refunds().await;
            tokio::time::sleep(RECORD_EVERY).await;
        }
    }

    fn webhooks(&self) -> Webhooks {
        Webhooks { pool: self.stores.pool.clone(), clock: self.clock.clone() }
    }

    async fn tidy(&self) -> Result<()> {
        self.webhooks().delete_old_deliveries().await?;
        receipts::delete_expired(&self.stores.pool, self.clock.now()).await?;
        Sessions::delete_expired(&self.stores.pool, self.clock.now()).await?;
        projection::on_nodes::tidy(&self.stores.pool).await?;
        for model in ReadModels::new(&self.stores).all() {
            // A store that is away has its turn the next time.
            let _ = model.projection().sweep().await;
        }
        tokio::time::sleep(TIDY_EVERY).await;
        Ok(())
    }
}
