//! Three nodes with every role, each with wires of its own to the servers.

use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::{Mutex, watch};

use super::providers::Providers;
use super::proxy::Proxy;
use crate::process::Process;
use crate::rig::Rig;

pub const NODES: usize = 3;
const START_WITHIN: Duration = Duration::from_secs(120);
const FLAGS: [&str; 5] =
    ["serve", "--public-url=http://localhost", "--sms=log", "--rate-limit-scale=1000", "--stream-max-mib=64"];

pub type Addresses = Arc<watch::Sender<[SocketAddr; NODES]>>;

pub struct Cluster {
    pub nodes: Vec<Node>,
    pub addresses: Addresses,
    pub providers: Arc<Providers>,
}

pub struct Node {
    pub process: Mutex<Option<Process>>,
    /// To Postgres, Redis and NATS.
    pub proxies: [Proxy; 3],
    log: PathBuf,
}

impl Cluster {
    pub async fn start(rig: &Rig) -> Result<Self> {
        let urls = rig.urls();
        let nowhere = SocketAddr::from(([127, 0, 0, 1], 0));
        let providers = Providers::start().await?;
        let mut cluster =
            Self { nodes: Vec::new(), addresses: Arc::new(watch::Sender::new([nowhere; NODES])), providers };
        for index in 0..NODES {
            let proxies = [
                Proxy::start(&urls.database).await?,
                Proxy::start(&urls.redis).await?,
                Proxy::start(&urls.nats).await?,
            ];
            cluster.nodes.push(Node {
                process: Mutex::default(),
                proxies,
                log: rig.path(&format!("node-{index}.log")),
            });
            cluster.start_node(rig, index).await?;
        }
        Ok(cluster)
    }

    /// Tries again, as a service manager would: a node does not start while Postgres is down.
    pub async fn start_node(&self, rig: &Rig, index: usize) -> Result<()> {
        let node = &self.nodes[index];
        let deadline = Instant::now() + START_WITHIN;
        let process = loop {
            let mut command = rig.cli(&FLAGS);
            let names = ["PLAZA_DATABASE_URL", "PLAZA_REDIS_URL", "PLAZA_NATS_URL"];
            command.envs(names.iter().zip(node.proxies.iter().map(|proxy| &proxy.url))).env("PLAZA_LOG", "warn");
            command.envs(self.providers.settings(index));
            match Process::start(command, File::options().create(true).append(true).open(&node.log)?).await {
                Err(_) if Instant::now() < deadline => tokio::time::sleep(Duration::from_millis(200)).await,
                started => break started?,
            }
        };
        self.addresses.send_modify(|addresses| addresses[index] = process.address);
        *node.process.lock().await = Some(process);
        Ok(())
    }

    /// What the nodes said of their own faults, and last.
    pub fn logs(&self) -> String {
        let logs = self.nodes.iter().map(|node| {
            let log = std::fs::read_to_string(&node.log).unwrap_or_default();
            let faults =
                log.lines().filter(|line| line.contains(r#""status":500"#) || line.contains("panicked")).take(5);
            faults.chain(log.lines().rev().take(5)).collect::<Vec<_>>().join("\n")
        });
        logs.collect::<Vec<_>>().join("\n\n")
    }
}
