//! A node's routers and pages, with the state that each role needs.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use metrics_exporter_prometheus::PrometheusHandle;
use plaza_api::{
    CommandState, CostlyQueries, Gate, GuideState, NodeState, Operations, QueryState, Redirects, SessionCookie,
};
use plaza_commands::Resources;
use plaza_eventsourcing::reactor::DeadLetters;
use plaza_identity::{Codes, Directory, Sessions, SignIn, SignInLimits};
use plaza_limiter::{Limiter, Limits, SiteLimiter};
use plaza_messaging::webhooks::Webhooks;
use plaza_payments::Sandbox;

use super::stores::Servers;
use super::{Node, NodeConfig};
use crate::features::{self, Services};
use crate::settings::Role;

pub(super) async fn router(
    node: &Node,
    config: &NodeConfig,
    servers: &Servers,
    services: &Services,
    limits: Limits,
    metrics: PrometheusHandle,
) -> Result<Router> {
    let NodeConfig { settings, clock, phone_region, .. } = config;
    let Resources { engine, accounts, log, addresses, providers, wechat, .. } = node.use_cases.resources();
    let pool = &accounts.pool;
    let stores = &node.stores;
    let site = plaza_web::Site {
        name: settings.site_name.clone(),
        public_url: node.public_url.clone(),
        clock: clock.clone(),
        language: phone_region.language(),
        country: phone_region.code().to_owned(),
        sandbox: providers.get(Sandbox::NAME).is_some(),
        has_sms: config.sms.is_some(),
        has_mail: services.mailer.is_some(),
        wechat: wechat.clone(),
    };
    let api = features::all().api(site.sandbox);
    let catalogue = Arc::new(features::all().catalogue.clone());
    let origin = url::Url::parse(&node.public_url)?.origin().ascii_serialization();
    let gate = Gate {
        sessions: Sessions::start(
            pool.clone(),
            servers.database.pool(1),
            clock.clone(),
            settings.session_cache as usize,
        )
        .requiring_totp_of_staff(settings.trust.require_staff_totp),
        proxies: settings.trusted_proxies.clone(),
        pool: pool.clone(),
        cookie: SessionCookie { secure: origin.starts_with("https:") },
        rules: api.rules().into(),
    };
    let operations = Operations {
        ready: node.ready.clone(),
        log: log.clone(),
        pool: pool.clone(),
        write_health: engine.write_health().clone(),
        metrics,
        metrics_access: settings.metrics_access(),
    };
    let proof_of_work = plaza_api::ProofOfWork::new(
        settings.trust.proof_of_work,
        settings.trust.proof_of_work_difficulty,
        &stores.site,
        clock.clone(),
    );
    let mut state = NodeState {
        commands: None,
        queries: None,
        operations,
        is_traced: crate::telemetry::is_tracing(),
        cors_origins: settings.cors_origins.0.clone(),
    };

    if config.roles.contains(&Role::Commands) {
        node.use_cases.links().prepare().await;
        let codes = Codes {
            redis: stores.redis.clone(),
            site: stores.site.clone(),
            clock: clock.clone(),
            pool: pool.clone(),
            sender: config.sms.clone(),
            mailer: services.mailer.clone(),
        };
        let limiter = SiteLimiter {
            limiter: Limiter::start(stores.redis.clone()).await,
            limits: limits.clone(),
            site: stores.site.clone(),
        };
        state.commands = Some(CommandState {
            gate: gate.clone(),
            limiter: limiter.clone(),
            site: stores.site.clone(),
            log: log.clone(),
            sign_in: SignIn {
                accounts: accounts.clone(),
                sessions: gate.sessions.clone(),
                codes,
                wechat: wechat.clone(),
                limits: SignInLimits(limiter),
            },
            phone_region: *phone_region,
            proof_of_work: proof_of_work.clone(),
            engine: engine.clone(),
            rush_engine: engine.for_rushes(),
            use_cases: node.use_cases.clone(),
            catalogue: catalogue.clone(),
            webhooks: Webhooks { pool: pool.clone(), clock: clock.utc() },
            webhook_guard: settings.webhook_networks.clone(),
            revocations: node.revocations.clone(),
            dead_letters: DeadLetters(pool.clone()),
            projection_names: features::all().on_read_models(&services.read_models).read_model_names(),
            dir: config.dir.clone(),
            uploads: Default::default(),
            public_url: node.public_url.clone(),
        });
    }
    if config.roles.contains(&Role::Queries) {
        let (counter, collector) =
            node.use_cases.clicks().collector(&servers.bus, &stores.site, settings.links.clicks()?);
        node.background.spawn_graceful(|stop| collector.run(stop));
        state.queries = Some(QueryState {
            redirects: Redirects::new(addresses.clone(), counter, &limits, site.clone().dead_end()),
            guide: GuideState::new(servers.bus.clone(), services.guide.tools.clone(), origin, &limits),
            costly: CostlyQueries::new(&limits),
            gate,
            accounts: Directory { pool: stores.pool.clone() },
            phone_region: *phone_region,
            proof_of_work,
            data_views: node.use_cases.data_views().clone(),
            site_name: settings.site_name.clone(),
            public_url: node.public_url.clone(),
            providers: providers.clone(),
            wechat: wechat.clone(),
            screens_pictures: node.use_cases.screening().has_service(),
            application: features::all().on_read_models(&services.read_models),
            catalogue,
            export: api.export_source(),
            read_models: services.read_models.clone(),
            stores: stores.clone(),
            files: config.files.clone(),
            clock: clock.clone(),
            language: phone_region.language(),
            stopping: node.serving.stop.clone(),
        });
    }
    Ok(plaza_api::router(api, state, |queries| site.pages(queries)))
}
