//! `plaza serve`, and what `up` shares with it.

use anyhow::Result;
use clap::Args;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use plaza_clock::Clock;
use plaza_eventsourcing::cli::stop_signal;
use plaza_eventsourcing::effects;
use plaza_local::Urls;

use crate::node::{Node, NodeConfig};
use crate::settings::{NodeSettings, Role, Settings};
use crate::telemetry;

#[derive(Args)]
pub(super) struct Serve {
    /// The roles to run, separated by commas
    #[arg(
        long,
        env = "PLAZA_ROLE",
        value_delimiter = ',',
        ignore_case = true,
        default_value = "commands,queries,workers"
    )]
    role: Vec<Role>,

    #[command(flatten)]
    node: NodeSettings,
}

impl Serve {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let mut stop = std::pin::pin!(stop_signal()?);
        let node = tokio::select! {
            node = start(self.role, settings.urls()?, self.node, settings) => node?,
            () = &mut stop => return Ok(()),
        };
        node.set_ready();
        stop.await;
        node.stop().await;
        Ok(())
    }
}

pub(super) async fn start(roles: Vec<Role>, urls: Urls, node: NodeSettings, settings: &Settings) -> Result<Node> {
    node.require_safe()?;
    let sms = node.sms.sender(settings.phone_region)?;
    telemetry::start_tracing(node.otlp_url.as_deref(), node.trace_sample)?;
    // Each connection needs a file descriptor, and the usual soft limit is about a thousand.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard.min(1 << 20), hard));
    if roles.len() < Role::ALL.len() && settings.pictures.is_default() {
        tracing::warn!("pictures are in this node's own folder; set PLAZA_PICTURES to one that all nodes share");
    }
    let names = format!("{roles:?}").to_lowercase();
    let phone_region = settings.phone_region;
    let clock = Clock::default();
    let dir = settings.dir.clone();
    let search_url = settings.search_url().map(str::to_owned);
    let node = Node::start(NodeConfig {
        roles,
        urls,
        search_url,
        namespace: settings.namespace.clone(),
        dir,
        files: settings.files()?,
        settings: node.into(),
        sms,
        phone_region,
        clock,
    })
    .await?;
    if let Ok(Some(pause)) = effects::paused(&node.stores.pool).await {
        tracing::warn!(reason = pause.reason, "refunds, mail and webhooks wait for `plaza effects resume`");
    }
    tracing::info!(address = %node.address, roles = names, "listening");
    Ok(node)
}
