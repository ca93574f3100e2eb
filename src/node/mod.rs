//! One running node: its roles, wired to the three servers.

mod address;
mod guide;
mod routers;
mod stores;
mod upgrade;
mod workers;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use plaza_clock::Clock;
use plaza_commands::revocations::Revocations;
use plaza_commands::settlement::StoredAuthorizations;
use plaza_commands::{Engine, Resources, UseCases};
use plaza_eventsourcing::effects::RestoreDetector;
use plaza_eventsourcing::log::{Log, Nudge};
use plaza_eventsourcing::ownership::Presence;
use plaza_eventsourcing::subscription::{Reader, Subscription};
use plaza_eventsourcing::{EngineSettings, Error, Namespace};
use plaza_identity::SignInLimits;
use plaza_identity::{Accounts, Keys, Region, Sender};
use plaza_limiter::Limits;
use plaza_local::Urls;
use plaza_media::Files;
use plaza_projections::{ReadModels, Stores, search};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use address::local_url;
pub use stores::{open_application, open_application_even_if_shared, remote_search};

use self::stores::Servers;
use crate::features::{self, Services};
use crate::settings::{NodeSettings, Role, Surroundings};

pub struct NodeConfig {
    pub roles: Vec<Role>,
    pub urls: Urls,
    pub search_url: Option<String>,
    pub namespace: Namespace,
    pub dir: PathBuf,
    pub files: Files,
    pub settings: Arc<NodeSettings>,
    pub sms: Option<Sender>,
    pub phone_region: Region,
    pub clock: Clock,
}

pub struct Node {
    pub address: SocketAddr,
    pub public_url: String,
    pub use_cases: UseCases,
    pub accounts: Accounts,
    pub stores: Stores,
    ready: Arc<AtomicBool>,
    revocations: Revocations,
    /// The HTTP server stops before the background tasks, so that the read models stay current while the last requests
    /// finish.
    serving: Tasks,
    background: Tasks,
}

/// Tasks that are told to stop together, and then waited for.
#[derive(Default)]
struct Tasks {
    stop: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    /// Runs work that is dropped when the tasks are stopped.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(self.stop.clone().run_until_cancelled_owned(work));
    }

    /// Runs work that ends by itself once its token is cancelled.
    fn spawn_graceful<F: Future<Output = ()> + Send + 'static>(&self, start: impl FnOnce(CancellationToken) -> F) {
        self.tracker.spawn(start(self.stop.clone()));
    }

    async fn stop(&self) {
        self.stop.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Reads the operator's changes to the rate limits.
pub fn rate_limits(settings: &NodeSettings) -> Result<Limits> {
    // The default limits are declared by the routes. Building the routes takes a moment, so it is skipped if no limit
    // is changed.
    let defaults = match settings.rate_limits.trim() {
        "" => Vec::new(),
        _ => features::all().api(true).rules().default_limits(),
    };
    let limits = Limits::parse(&settings.rate_limits, &defaults).map_err(|reason| {
        let message = format!("invalid value for --rate-limits or PLAZA_RATE_LIMITS: {reason}\n");
        clap::Error::raw(clap::error::ErrorKind::InvalidValue, message)
    })?;
    Ok(SignInLimits::within_sms_cap(limits, settings.sms.sms_daily_cap).scaled(settings.rate_limit_scale))
}

impl Node {
    /// Starts serving. `/readyz` reports that the node is not ready until [`Self::set_ready`] is called.
    pub async fn start(mut config: NodeConfig) -> Result<Self> {
        let zone = config.settings.timezone.unwrap_or(config.phone_region.zone());
        config.clock = config.clock.in_zone(zone).in_country(config.phone_region.code());
        let settings = &config.settings;
        let limits = rate_limits(settings)?;
        let metrics = crate::telemetry::metrics()?;
        let servers = Servers::connect(&config).await?;
        let listener = plaza_api::listen(settings.listen)
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", settings.listen))?;
        let address = listener.local_addr()?;
        let public_url = settings.public_url.clone().unwrap_or_else(|| local_url(address));

        let nudge = Nudge::default();
        let use_cases = use_cases(&config, &servers, &public_url, nudge.clone())?;
        let Resources { engine, accounts, site, .. } = use_cases.resources();
        let aggregates = features::all().aggregates.clone();
        let revocations = Revocations::new(&config.dir, site, engine.clone(), aggregates, accounts.clone());
        // This comes before anyone can sign in, because the database may have been restored by other means.
        if let Err(error) = revocations.reapply().await {
            tracing::warn!(%error, "starting without the record of revocations");
        }
        let node = Self {
            address,
            public_url,
            accounts: accounts.clone(),
            use_cases,
            stores: servers.stores.clone(),
            ready: Arc::default(),
            revocations,
            serving: Tasks::default(),
            background: Tasks::default(),
        };
        let services = node.services(&config, &servers)?;
        let router = routers::router(&node, &config, &servers, &services, limits, metrics).await?;

        node.start_tasks(&config, &services);
        if config.roles.contains(&Role::Workers) {
            workers::start(&services, &servers, &node.background).await;
        }
        node.background.spawn(servers.bus.forward(nudge));
        let short_host = node.use_cases.resources().addresses.short_host().map(Into::into);
        node.serving.spawn_graceful(|stop| plaza_api::serve(listener, router, short_host, stop));
        Ok(node)
    }

    fn services(&self, config: &NodeConfig, servers: &Servers) -> Result<Services> {
        let log = servers.for_workers.log.clone();
        let restore_detector = RestoreDetector::new(log.clone())
            .asking(servers.bus.log_memory(&self.stores.site))
            .asking(servers.for_workers.redis.clone());
        Ok(Services {
            name: address::name(self.address),
            roles: config.roles.clone(),
            settings: config.settings.clone(),
            clock: config.clock.clone(),
            public_url: self.public_url.clone(),
            language: config.phone_region.language(),
            sms: config.sms.clone(),
            mailer: config.settings.mail.mailer(&config.settings.site_name, config.phone_region.language())?,
            stores: self.stores.clone(),
            use_cases: self.use_cases.clone(),
            read_models: ReadModels::new(&self.stores),
            subscription: Arc::new(Subscription::new(Reader::new(log, features::all().aggregates.clone()))),
            bus: servers.bus.clone(),
            restore_detector,
            guide: guide::guide(config, servers, &self.use_cases)?,
            personal_data: features::all().personal_data.clone().into(),
        })
    }

    /// Starts the tasks that every node runs, and the features' tasks for this node's roles. Tasks that only workers
    /// run are started with the workers instead.
    fn start_tasks(&self, config: &NodeConfig, services: &Services) {
        let presence = Presence::new(
            self.accounts.pool.clone(),
            self.stores.redis.clone(),
            services.bus.clone(),
            self.stores.site.clone(),
            self.use_cases.resources().engine.write_health().clone(),
        );
        let dir = config.dir.clone();
        self.background.spawn(async move { presence.run(&dir).await });
        let revocations = self.revocations.clone();
        self.background.spawn(async move { revocations.run().await });
        if config.roles.contains(&Role::Queries) || config.roles.contains(&Role::Workers) {
            let Services { subscription, bus, .. } = services.clone();
            self.background.spawn(async move { subscription.follow_stream(&bus).await });
        }
        for task in features::all().tasks.iter().filter(|task| task.roles != [Role::Workers]) {
            if task.roles.iter().any(|role| config.roles.contains(role)) {
                self.background.spawn_graceful(|stop| (task.run)(services.clone(), stop));
            }
        }
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }

    /// Waits until every read model has all that is in the log now, however long that takes.
    pub async fn caught_up(&self) -> Result<()> {
        let head = self.stores.log.head().await?.position;
        let models = ReadModels::new(&self.stores);
        let application = features::all().on_read_models(&models);
        for model in application.read_models().iter().chain(models.search().map(|search| &search.model)) {
            while let Err(error) = model.reach(head).await {
                // A site works without search.
                if model.name() == search::NAME && !matches!(error, Error::Behind(_)) {
                    break;
                }
                tracing::info!(projection = model.name(), %error, "waiting for a read model");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
        Ok(())
    }

    /// Stops the node. It first answers the requests that it has accepted, and then hands its jobs to other workers.
    pub async fn stop(self) {
        self.ready.store(false, Ordering::Relaxed);
        self.serving.stop().await;
        self.background.stop().await;
        self.revocations.record().await;
    }
}

/// Every pool connects when it is first used, so a role that is off costs nothing.
fn use_cases(config: &NodeConfig, servers: &Servers, public_url: &str, nudge: Nudge) -> Result<UseCases> {
    let NodeConfig { settings, clock, .. } = config;
    let engine_settings = EngineSettings {
        queue: settings.engine_queue as usize,
        cache: settings.engine_cache as usize,
        loads: settings.pools.engine_connections as usize,
    };
    let engine = Engine::start(&servers.database, engine_settings, nudge);
    let pool = servers.database.pool(settings.pools.account_connections);
    let surroundings = Surroundings {
        public_url,
        site: servers.stores.site.id,
        clock: clock.utc(),
        redis: Some(servers.stores.redis.clone()),
        authorizations: Arc::new(StoredAuthorizations(pool.clone())),
        wechat_apps: &settings.wechat,
    };
    Ok(UseCases::new(Resources {
        accounts: Accounts::new(pool.clone(), clock.clone(), engine.clone()),
        engine,
        keys: Keys::start(pool.clone()),
        clock: clock.clone(),
        files: config.files.clone(),
        site: servers.stores.site.clone(),
        log: Log::new(pool),
        providers: settings.payments.providers(&surroundings)?,
        wechat: settings.wechat.client()?.into(),
        addresses: settings.links.addresses(public_url)?.into(),
        screening_hook: settings.trust.screening_hook()?,
        phone_rule: settings.trust.phone_rule(settings.sms.sms)?,
        site_name: settings.site_name.clone(),
    }))
}
