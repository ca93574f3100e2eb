//! Running an application's projections, reactors and jobs.
//!
//! Any number of processes may run workers. A lease lets one at a time do the work, and another takes over 5 seconds
//! after that one has died.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::effects::RestoreDetector;
use crate::log::idempotency;
use crate::postgres::Pool;
use crate::status::Status;
use crate::subscription::Subscription;
use crate::{Application, Error, Result, lease, projection, reactor, retry};

const LEASE: &str = "consumers";
const RECORD_STATUS_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);
const REACTOR_ATTEMPTS: u32 = 8;

/// What [`Application::run_workers_with`] needs beyond the application.
pub struct WorkerOptions {
    /// The source of events. The caller keeps it filled, and may share it with other consumers in the process.
    pub subscription: Arc<Subscription>,
    /// It decides whether reactors may have effects outside the log.
    pub restore_detector: RestoreDetector,
    /// How often a reactor's task may fail before it becomes a dead letter.
    pub reactor_attempts: u32,
    /// A pool that little else uses, so that a busy worker does not lose its lease while it waits for a connection.
    pub lease_pool: Pool,
    /// Whether to take the lease from its holder at once, as the first worker of a new release does.
    pub seizes_lease: bool,
}

impl Application {
    /// Keeps every read model current, and runs every reactor, scheduler and job, until `stop` is cancelled.
    ///
    /// It needs only Postgres. It hears of this process's commits at once, and of other processes' within 100 ms.
    pub async fn run_workers(self, stop: CancellationToken) {
        let subscription = Arc::new(Subscription::new(self.reader()));
        let options = WorkerOptions {
            subscription: subscription.clone(),
            restore_detector: RestoreDetector::new(self.log().clone()),
            reactor_attempts: REACTOR_ATTEMPTS,
            lease_pool: self.pool().database().pool(1),
            seizes_lease: false,
        };
        let nudge = self.nudge.clone();
        tokio::select! {
            () = self.run_workers_with(options, stop) => {}
            () = subscription.follow_log(&nudge) => {}
        }
    }

    /// Like [`Self::run_workers`], with a subscription and settings of your own.
    pub async fn run_workers_with(self, options: WorkerOptions, stop: CancellationToken) {
        let app = Arc::new(self);
        let consume = || retry::forever(app.namespace(), LEASE, || consume(&app, &options));
        tokio::select! {
            () = lease::hold(options.lease_pool.clone(), LEASE, options.seizes_lease, stop, consume) => {}
            () = record_status(&app) => {}
        }
    }
}

/// Each consumer is a task of its own, so that one that is slow or stopped holds up no other.
async fn consume(app: &Arc<Application>, options: &WorkerOptions) -> Result<()> {
    let mut tasks = JoinSet::new();
    for model in app.read_models() {
        let model = model.clone();
        let subscription = options.subscription.clone();
        tasks.spawn(async move { projection::keep_current(model.projection(), &subscription).await });
    }
    let runner = Arc::new(reactor::Runner {
        subscription: options.subscription.clone(),
        pool: app.pool().clone(),
        restore_detector: options.restore_detector.clone(),
        clock: app.clock().clone(),
        attempts: options.reactor_attempts,
    });
    for reactor in &app.reactors {
        let runner = runner.clone();
        let reactor = reactor.clone();
        tasks.spawn(async move { runner.run(reactor).await });
    }
    for start in &app.jobs {
        tasks.spawn(start());
    }
    tasks.spawn(serve_rebuilds(app.clone()));
    tasks.spawn(keep_tidy(app.clone()));
    // Only a panic ends a task. All are then dropped and started again, so that none stays dead under the lease.
    let ended = tasks.join_next().await;
    Err(Error::Unusable(format!("a consumer ended: {ended:?}")))
}

async fn serve_rebuilds(app: Arc<Application>) {
    let reader = app.reader();
    retry::forever(app.namespace(), "rebuilds", || projection::requests::serve_next(app.read_models(), &reader)).await;
}

async fn keep_tidy(app: Arc<Application>) {
    retry::forever(app.namespace(), "tidying", || async {
        idempotency::delete_expired(app.pool(), app.clock().now()).await?;
        projection::on_nodes::tidy(app.pool()).await?;
        for model in app.read_models() {
            // A store that is down is swept the next time.
            let _ = model.projection().sweep().await;
        }
        sleep(TIDY_EVERY).await;
        Ok(())
    })
    .await;
}

/// Every worker sets the gauges, so that they do not disappear with the worker that has the lease.
async fn record_status(app: &Application) {
    loop {
        if let Ok(status) = Status::read(app).await {
            status.record(app.namespace());
        }
        sleep(RECORD_STATUS_EVERY).await;
    }
}
