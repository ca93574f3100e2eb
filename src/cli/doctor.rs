//! `plaza doctor`.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use plaza_commands::settlement::StoredAuthorizations;
use plaza_eventsourcing::cli::Output;
use plaza_eventsourcing::nats::Bus;
use plaza_eventsourcing::{Redis, Site, ownership};
use plaza_local::Stack;
use plaza_projections::Stores;
use serde_json::json;

use super::scheduled_backups::ScheduledBackups;
use crate::doctor::{self, Finding, Level, Notes, findings};
use crate::settings::{NodeSettings, Settings, Surroundings};

/// The settings of a node that `doctor` tries out.
#[derive(Clone, Debug, Args)]
pub(super) struct Doctor {
    /// Also decrypt the newest scheduled backup with the private key in this file, and read all of it. - is standard
    /// input
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    #[command(flatten)]
    backups: ScheduledBackups,
    #[command(flatten)]
    node: NodeSettings,
}

/// Returns the site's address, unless the site is a trial that is reached over plain HTTP on loopback.
fn public_url(node: &NodeSettings) -> Option<&str> {
    // A trial in a container listens on every address, so only the URL counts.
    let on_loopback = NodeSettings { listen: (Ipv4Addr::LOCALHOST, 0).into(), ..node.clone() };
    node.public_url.as_deref().filter(|url| url.starts_with("https://") || on_loopback.public_address().is_some())
}

async fn check_public_address(url: &str, node: &NodeSettings) -> Vec<Finding> {
    let mut found: Vec<Finding> = findings("TLS", doctor::public::tls(url).await).collect();
    // Plaza itself speaks no TLS, so a site with TLS has a proxy.
    if url.starts_with("https://") {
        found.extend(findings("Proxy", doctor::public::proxies(&node.trusted_proxies.0, node.listen.ip())));
    }
    found
}

async fn check_backups(Doctor { identity, backups, node }: &Doctor, stores: Option<&Stores>) -> Result<Notes> {
    if !backups.is_set_up() && identity.is_none() {
        return Ok(public_url(node).map(|_| doctor::backups::not_set_up()).unwrap_or_default());
    }
    let stores = stores.context("they cannot be checked until Postgres answers, and Redis has a valid URL")?;
    Ok(doctor::backups::judge(backups.survey(stores.site.id, identity.as_deref()).await?))
}

/// Calls each provider that is set up. No check starts a payment, so none needs the site's address.
async fn check_providers(NodeSettings { payments, wechat, .. }: &NodeSettings, stores: &Stores) -> Vec<Finding> {
    let site = Surroundings {
        public_url: "https://localhost",
        site: stores.site.id,
        clock: Default::default(),
        redis: None,
        authorizations: Arc::new(StoredAuthorizations(stores.pool.clone())),
        wechat_apps: wechat,
    };
    let mut found = Vec::new();
    match payments.providers(&site) {
        Ok(providers) => {
            for provider in providers.all() {
                found.extend(findings("Payments", doctor::payments::provider(&**provider).await));
            }
            for fault in payments.faults_of_retired(&site) {
                let fault = fault.context("a provider that PLAZA_PAYMENTS does not list cannot refund");
                found.extend(findings("Payments", Err(fault)));
            }
        }
        Err(error) => found.extend(findings("Payments", Err(error))),
    }
    found
}

/// Checks every server, even if another server cannot be reached.
pub(super) async fn run(settings: &Settings, arguments: &Doctor, output: Output) -> Result<()> {
    let node = &arguments.node;
    let mut database = None;
    let postgres = async {
        let pool = settings.migrated_database().await?.pool(1);
        let (pool, _) = database.insert((pool.clone(), Site::load(&pool).await?));
        doctor::postgres(pool).await
    };
    let mut found: Vec<Finding> = findings("Disk", doctor::disk(&settings.dir)).collect();
    if let Ok(Some(folder)) = Stack::system_folder_of(&settings.dir) {
        found.extend(findings("Disk", doctor::disk(&folder)));
    }
    found.extend(findings("Postgres", postgres.await));

    let mut stores = None;
    let mut is_redis_foreign = false;
    let redis = async {
        let site = database.as_ref().map_or_else(|| Site::unknown(&settings.namespace), |(_, site)| site.clone());
        let redis = Redis::new(&settings.redis_url()?, &site).context("PLAZA_REDIS_URL is not a Redis URL")?;
        if let Some((pool, site)) = database {
            let search = crate::node::remote_search(settings.search_url(), &site, &pool)?;
            stores = Some(Stores::new(pool.clone(), redis.clone(), site, search));
            let claimed = ownership::unless_down(ownership::claim_redis(&pool, &redis).await);
            is_redis_foreign = claimed.is_err();
            claimed?;
        }
        doctor::redis(&redis).await
    };
    found.extend(findings("Redis", redis.await));
    let nats = async {
        let bus = Bus::connect(&settings.nats_url()?, &settings.namespace).await?;
        if let Some(Stores { pool, site, .. }) = &stores {
            ownership::unless_down(ownership::claim_nats(pool, &bus, site).await)?;
        }
        doctor::nats(&bus, stores.as_ref()).await
    };
    found.extend(findings("NATS", nats.await));
    found.extend(findings("Pictures", async { doctor::pictures(&settings.files()?).await }.await));
    // These checks are skipped if Redis belongs to another database: no worker can start on that Redis, and its read
    // models are not this site's.
    if let Some(stores) = stores.as_ref().filter(|_| !is_redis_foreign) {
        found.extend(findings("Workers", doctor::workers(stores).await));
        found.extend(findings("Refunds", doctor::payments::refunds(stores).await));
        found.extend(findings("Bills", doctor::payments::bills(stores).await));
        found.extend(findings("Splits", doctor::payments::splits(stores).await));
    }
    if let Some(stores) = stores.as_ref().filter(|_| node.payments.has_real_provider()) {
        found.extend(check_providers(node, stores).await);
    }
    if let Some(model) = node.guide.model.model().transpose() {
        found.extend(findings("Model", async { doctor::model(&model?).await }.await));
    }
    if let Some(url) = public_url(node) {
        found.extend(check_public_address(url, node).await);
    }
    found.extend(findings("Backups", check_backups(arguments, stores.as_ref()).await));

    let problems = found.iter().filter(|finding| finding.level == Level::Problem).count();
    let lines = found.iter().map(|Finding { subject, level, detail }| {
        format!("{:<9}{subject:<10}{detail}", format!("{level:?}").to_lowercase())
    });
    output.print(&json!({ "ok": problems == 0, "findings": found }), lines.collect::<Vec<_>>().join("\n"))?;
    ensure!(problems == 0, "this set-up has {problems} {}", if problems == 1 { "problem" } else { "problems" });
    Ok(())
}
