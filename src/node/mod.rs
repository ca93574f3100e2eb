//! One running node: its roles, wired to the three servers.

mod address;
mod guide;
mod local;
mod stores;
mod upgrade;
mod workers;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use plaza_api::{CommandState, Gate, GuideState, Operations, QueryState, Redirects, Routes, SessionCookie};
use plaza_commands::engine::EngineSettings;
use plaza_commands::payments::Sandbox;
use plaza_commands::revocations::Revocations;
use plaza_commands::{Engine, UseCases};
use plaza_identity::{Accounts, Codes, Region, Sender, Sessions, SignIn};
use plaza_infra::feed::Feed;
use plaza_infra::limiter::Limiter;
use plaza_infra::local::Urls;
use plaza_infra::log::{Log, Nudge};
use plaza_infra::ownership::{self, Presence};
use plaza_infra::postgres::Database;
use plaza_infra::reactor::DeadLetters;
use plaza_infra::webhooks::Webhooks;
use plaza_infra::{Clock, Files, Namespace};
use plaza_projections::{ReadModels, Stores, search};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use address::local_url;
pub use stores::{open_stores, open_stores_even_if_shared, remote_search};

use crate::settings::NodeSettings;
use crate::{schema, telemetry};

const UPGRADE_CONNECTIONS: u32 = 3;
/// How long a starting worker lets its read models switch, and the orders of a trial be marked, before it serves.
const SETTLE_WITHIN: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Role {
    /// All that changes something
    Commands,
    /// GET, HEAD and /mcp
    Queries,
    /// The relay, projections and reactors
    Workers,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Commands, Self::Queries, Self::Workers];
}

pub struct NodeConfig {
    pub roles: Vec<Role>,
    pub urls: Urls,
    pub search_url: Option<String>,
    pub namespace: Namespace,
    pub dir: PathBuf,
    pub files: Files,
    pub settings: NodeSettings,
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
    /// The server stops first, so that the requests which it lets finish still have their read models kept current.
    stages: [(CancellationToken, TaskTracker); 2],
}

impl Node {
    /// Starts serving. `/readyz` says no until [`Self::set_ready`].
    pub async fn start(config: NodeConfig) -> Result<Self> {
        let NodeConfig { roles, urls, search_url, namespace, dir, files, settings, sms, phone_region, clock } = config;
        let clock = clock.in_zone(settings.timezone.unwrap_or(phone_region.zone()));
        let metrics = telemetry::metrics()?;
        schema::require_current(&urls.database).await?;
        let (pools, postgres) = (settings.pools, Database::new(&urls.database)?.watched(&clock));
        let [for_queries, database] = [pools.query_timeout_ms, pools.statement_timeout_ms]
            .map(|timeout_ms| postgres.for_serving(Duration::from_millis(timeout_ms)));
        // Connections of their own, so that queries and what follows the log cannot starve each other.
        let for_workers = database.pool(pools.worker_connections);
        let mut stores = stores::stores(
            for_queries.pool(pools.query_connections),
            &for_workers,
            &urls.redis,
            search_url.as_deref(),
            &namespace,
        )
        .await?;
        clock.set_by(&stores.pool).await?;
        ownership::claim_folder(&stores.pool, &dir, stores.site.id).await.context("PLAZA_DIR")?;
        stores::claim_redis(&stores).await?;
        let bus = stores::claim_nats(&stores, &urls.nats, settings.stream_replicas).await?;
        let is_upgrading = roles.contains(&Role::Workers) && {
            let pool = postgres.pool(UPGRADE_CONNECTIONS);
            upgrade::prepare(&Stores { log: Log::new(pool.clone()), pool, ..stores.clone() }).await
        };
        if roles.contains(&Role::Queries) && !roles.contains(&Role::Workers) {
            upgrade::switched(&stores).await;
        }
        stores.feeds = settings.reads.feeds();
        if roles.contains(&Role::Queries) {
            stores::equip_for_queries(&mut stores, &dir, &for_workers, &postgres, &settings)?;
        }
        let read_models = ReadModels::new(&stores);

        let listener = plaza_api::listen(settings.listen)
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", settings.listen))?;
        let address = listener.local_addr()?;
        let public_url = settings.public_url.clone().unwrap_or_else(|| local_url(address));

        // Each of these connects when it is first used, so a role that is off costs nothing.
        let nudge = Nudge::default();
        let [queue, cache, loads] =
            [settings.engine_queue, settings.engine_cache, pools.engine_connections].map(|n| n as usize);
        let engine = Engine::start(&database, EngineSettings { queue, cache, loads }, nudge.clone());
        let pool = database.pool(pools.account_connections);
        let log = Log::new(pool.clone());
        let provider = settings.payments.provider(&public_url, &stores.site, &clock)?;
        let accounts = Accounts { pool: pool.clone(), clock: clock.clone(), nudge: nudge.clone() };
        let revocations = Revocations::new(&dir, &stores.site, engine.clone(), accounts.clone());
        // Before anyone can sign in, since the database may have been restored by other means.
        if let Err(error) = revocations.reapply().await {
            tracing::warn!(%error, "starting without the record of revocations");
        }
        let write_health = engine.write_health.clone();
        let presence =
            Presence::new(pool.clone(), stores.redis.clone(), bus.clone(), stores.site.clone(), write_health.clone());
        let addresses = settings.links.addresses(&public_url)?;
        let limits =
            settings.rate_limits.clone().within_sms_cap(settings.sms.sms_daily_cap).scaled(settings.rate_limit_scale);
        let use_cases = UseCases::new(
            engine.clone(),
            accounts.clone(),
            files.clone(),
            stores.site.clone(),
            log.clone(),
            provider,
            addresses,
        );
        let guide = guide::guide(&settings, (&database, &stores, &dir), &use_cases, &bus, &clock)?;
        let origin = url::Url::parse(&public_url)?.origin().ascii_serialization();
        let cache = settings.session_cache as usize;
        let sessions = Sessions::start(pool.clone(), database.pool(1), clock.clone(), cache);
        let cookie = SessionCookie { secure: origin.starts_with("https:") };
        let gate = Gate { sessions, proxies: settings.trusted_proxies.clone(), pool: pool.clone(), cookie };

        let commands = roles.contains(&Role::Commands).then(|| {
            let codes = Codes {
                redis: stores.redis.clone(),
                site: stores.site.clone(),
                clock: clock.clone(),
                pool: pool.clone(),
                sender: sms,
            };
            CommandState {
                gate: gate.clone(),
                limiter: Limiter::start(stores.redis.clone()),
                limits: limits.clone(),
                site: stores.site.clone(),
                log: log.clone(),
                sign_in: SignIn { accounts: accounts.clone(), codes },
                phone_region,
                engine,
                use_cases: use_cases.clone(),
                webhooks: Webhooks { pool: pool.clone(), clock: clock.clone() },
                webhook_guard: settings.webhook_networks.clone(),
                revocations: revocations.clone(),
                dead_letters: DeadLetters(pool.clone()),
                projection_names: read_models.names(),
                dir: dir.clone(),
                uploads: Default::default(),
                local_currency: phone_region.currency(),
            }
        });
        let stages: [(CancellationToken, TaskTracker); 2] = Default::default();
        let [(stop_serving, serving), (stop_working, working)] = &stages;
        let addresses = use_cases.links.addresses.clone();
        let clicks = roles.contains(&Role::Queries).then(|| settings.links.clicks()).transpose()?;
        let counter = clicks.map(|settings| {
            let (counter, collector) = use_cases.clicks.collector(&bus, &stores.site, settings);
            working.spawn(collector.run(stop_working.clone()));
            counter
        });
        if commands.is_some() {
            use_cases.links.prepare().await;
        }
        let sandbox = use_cases.payments.provider_name() == Sandbox::NAME;
        let site = plaza_web::Site {
            name: settings.site_name.clone(),
            public_url: public_url.clone(),
            clock: clock.clone(),
            language: phone_region.language(),
            country: phone_region.code().to_owned(),
            sandbox,
        };
        let queries = counter.map(|counter| QueryState {
            redirects: Redirects::new(addresses.clone(), counter, &limits, site.clone().dead_end()),
            guide: GuideState::new(bus.clone(), guide.tools.clone(), origin, &limits),
            gate,
            accounts: Accounts { pool: stores.pool.clone(), ..accounts.clone() },
            read_models: read_models.clone(),
            stores: stores.clone(),
            files,
            clock: clock.clone(),
            language: phone_region.language(),
            stopping: stop_serving.clone(),
        });
        let ready = Arc::new(AtomicBool::new(false));
        let operations = Operations {
            ready: ready.clone(),
            log,
            pool,
            write_health,
            metrics,
            metrics_access: settings.metrics_access(),
        };
        let router =
            plaza_api::router(Routes { commands, queries, operations, sandbox }, |queries| site.pages(queries));

        let feed = Arc::new(Feed::new(plaza_projections::reader(Log::new(for_workers.clone()))));
        let until_stopped = || stop_working.clone();
        working.spawn(until_stopped().run_until_cancelled_owned(async move { presence.run(&dir).await }));
        let record = revocations.clone();
        working.spawn(until_stopped().run_until_cancelled_owned(async move { record.run().await }));
        if roles.contains(&Role::Queries) || roles.contains(&Role::Workers) {
            let keep = guide::keep(guide.clone(), feed.clone(), roles.contains(&Role::Workers));
            working.spawn(until_stopped().run_until_cancelled_owned(keep));
            let (feed, bus) = (feed.clone(), bus.clone());
            working.spawn(until_stopped().run_until_cancelled_owned(async move { feed.tail(&bus).await }));
        }
        if roles.contains(&Role::Queries) {
            let (feed, redis, clock) = (feed.clone(), stores.redis.clone(), clock.clone());
            local::LocalModels { read_models, feed, redis, clock, address }.start(&settings, working, stop_working);
        }
        if roles.contains(&Role::Workers) {
            let (log, redis) = (feed.reader().log.clone(), stores.redis.sibling());
            let (stores, bus, use_cases) = (
                Stores { log, pool: for_workers, replica: None, redis, ..stores.clone() },
                bus.clone(),
                use_cases.clone(),
            );
            let workers =
                workers::Workers { stores: stores.clone(), feed, bus, use_cases, guide, clock, settings, is_upgrading };
            let trial = workers.trial();
            workers.start(&database, working, stop_working);
            let settled = async {
                if is_upgrading {
                    upgrade::switched(&stores).await;
                }
                trial.mark_tests().await
            };
            // What takes longer, the worker finishes while the node serves.
            let _ = tokio::time::timeout(SETTLE_WITHIN, settled).await;
        }
        working.spawn(stop_working.clone().run_until_cancelled_owned(bus.forward(nudge)));
        serving.spawn(plaza_api::serve(listener, router, addresses.short_host().map(Into::into), stop_serving.clone()));
        Ok(Self { address, public_url, use_cases, accounts, stores, ready, revocations, stages })
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Ordering::Relaxed);
    }

    /// Waits until every read model has all that is in the log now, however long that takes.
    pub async fn caught_up(&self) -> Result<()> {
        let head = self.stores.log.head().await?.position;
        let models = ReadModels::new(&self.stores);
        for model in models.all().into_iter().chain(models.on_this_node()) {
            let name = model.projection().spec().name;
            while let Err(error) = model.reach(head).await {
                // A site works without search.
                if name == search::NAME && !matches!(error, plaza_infra::Error::Behind(_)) {
                    break;
                }
                tracing::info!(projection = name, %error, "waiting for a read model");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
        Ok(())
    }

    /// Answers the requests that it has taken, and hands its jobs to other workers.
    pub async fn stop(self) {
        self.ready.store(false, Ordering::Relaxed);
        for (stop, tasks) in &self.stages {
            stop.cancel();
            tasks.close();
            tasks.wait().await;
        }
        self.revocations.record().await;
    }
}
