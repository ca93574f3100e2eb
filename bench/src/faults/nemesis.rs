//! Deals faults from two shuffled decks at once, one for nodes and one for servers, so that they also overlap.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use nix::sys::signal::Signal;
use plaza_local::Server;
use plaza_stand_ins::{alipay, stripe, wechat};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::{sleep, timeout};

use super::cluster::{Cluster, NODES};
use super::proxy::Wire;
use crate::process::Frozen;
use crate::rig::Rig;

const RECOVER_WITHIN: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillNode,
    /// After Stripe has made what this path makes, and before the node has its answer.
    KillInCall(&'static str),
    /// After WeChat Pay or Alipay has made a split, and before a node has the answer. Every node is killed.
    KillAllInSplit,
    PauseNode,
    StallNodesWires,
    BreakNodesWires,
    Kill(Target),
    Pause(Target),
    RollBack(Target),
    FlushRedis,
    DeleteStream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Postgres,
    Redis,
    Nats,
}

const NODE_FAULTS: [Fault; 7] = [
    Fault::KillNode,
    Fault::KillInCall("refunds"),
    Fault::KillInCall("sessions"),
    Fault::KillAllInSplit,
    Fault::PauseNode,
    Fault::StallNodesWires,
    Fault::BreakNodesWires,
];
const SERVER_FAULTS: [Fault; 10] = [
    Fault::Kill(Target::Postgres),
    Fault::Kill(Target::Redis),
    Fault::Kill(Target::Nats),
    Fault::Pause(Target::Postgres),
    Fault::Pause(Target::Redis),
    Fault::Pause(Target::Nats),
    Fault::RollBack(Target::Redis),
    Fault::RollBack(Target::Nats),
    Fault::FlushRedis,
    Fault::DeleteStream,
];

pub struct Nemesis<'a> {
    rig: &'a Rig,
    cluster: &'a Cluster,
    wanted: u32,
    dealt: RefCell<BTreeMap<Fault, u32>>,
}

impl<'a> Nemesis<'a> {
    pub fn new(rig: &'a Rig, cluster: &'a Cluster, wanted: u32) -> Self {
        Self { rig, cluster, wanted, dealt: RefCell::default() }
    }

    /// Goes on until there have been enough faults and commands, and leaves everything running. Counts each kind.
    pub async fn run(self, seed: u64, enough_commands: &dyn Fn() -> bool) -> Result<BTreeMap<Fault, u32>> {
        let is_done = || {
            let dealt = self.dealt.borrow();
            dealt.len() == NODE_FAULTS.len() + SERVER_FAULTS.len()
                && dealt.values().sum::<u32>() >= self.wanted
                && enough_commands()
        };
        if self.wanted > 0 {
            tokio::try_join!(self.deal(&NODE_FAULTS, seed, &is_done), self.deal(&SERVER_FAULTS, !seed, &is_done))?;
        }
        while !enough_commands() {
            sleep(Duration::from_millis(50)).await;
        }
        Ok(self.dealt.into_inner())
    }

    async fn deal(&self, faults: &[Fault], seed: u64, is_done: &dyn Fn() -> bool) -> Result<()> {
        let mut random = StdRng::seed_from_u64(seed);
        let mut deck = Vec::new();
        while !is_done() {
            let Some(fault) = deck.pop() else {
                deck.extend_from_slice(faults);
                deck.shuffle(&mut random);
                continue;
            };
            sleep(Duration::from_millis(random.random_range(100..2000))).await;
            self.inflict(fault, &mut random).await.with_context(|| format!("{fault:?}"))?;
            *self.dealt.borrow_mut().entry(fault).or_default() += 1;
        }
        Ok(())
    }

    async fn inflict(&self, fault: Fault, random: &mut StdRng) -> Result<()> {
        // One in three is long enough for a lease to run out and for a breaker to open.
        let longest_ms = if random.random_ratio(1, 3) { 5500..7000 } else { 100..2000 };
        let length = Duration::from_millis(random.random_range(longest_ms));
        let index = random.random_range(0..NODES);
        let node = &self.cluster.nodes[index];
        match fault {
            Fault::KillNode => self.kill_node(index, length).await?,
            Fault::KillInCall(path) => {
                let (caller, called) = tokio::sync::oneshot::channel();
                self.cluster.providers.stripe.befall(path, stripe::Mishap::DoneButSilent(caller));
                let key = timeout(RECOVER_WITHIN, called).await.context("no node has called")??;
                self.kill_node(key.trim_start_matches("sk_live_").parse()?, length).await?;
            }
            Fault::KillAllInSplit => {
                let (caller, called) = tokio::sync::oneshot::channel();
                let providers = &self.cluster.providers;
                match random.random() {
                    true => providers.wechat.befall("profitsharing/orders", wechat::Mishap::DoneButSilent(caller)),
                    false => providers.alipay.befall("order.settle", alipay::Mishap::DoneButSilent(caller)),
                }
                timeout(RECOVER_WITHIN, called).await.context("no node has called")??;
                try_join_all((0..NODES).map(|index| self.kill_node(index, Duration::ZERO))).await?;
            }
            Fault::PauseNode => {
                let _frozen = Frozen::with_children(node.process.lock().await.as_ref().context("it is gone")?.pid())?;
                sleep(length).await;
            }
            Fault::StallNodesWires | Fault::BreakNodesWires => {
                let cut = if fault == Fault::StallNodesWires { Wire::Stalled } else { Wire::Broken };
                let wires = node.proxies.get(random.random_range(0..5)).map_or(&node.proxies[..], std::slice::from_ref);
                wires.iter().for_each(|proxy| _ = proxy.wire.send_replace(cut));
                sleep(length).await;
                wires.iter().for_each(|proxy| _ = proxy.wire.send_replace(Wire::Whole));
            }
            Fault::Kill(target) => {
                Frozen::with_children(self.server(target).pid().context("it is gone")?)?.send(Signal::SIGKILL);
                self.recovered(target).await?;
            }
            Fault::Pause(target) => {
                let _frozen = Frozen::with_children(self.server(target).pid().context("it is gone")?)?;
                sleep(length).await;
            }
            Fault::RollBack(target) => {
                let data = self.rig.path(&format!("data/{target:?}").to_lowercase());
                let saved = data.with_extension("saved");
                self.while_stopped(target, || copy(&data, &saved)).await?;
                sleep(length.min(Duration::from_secs(2))).await;
                let put_back = || Ok(std::fs::remove_dir_all(&data).and_then(|()| std::fs::rename(&saved, &data))?);
                self.while_stopped(target, put_back).await?;
            }
            Fault::FlushRedis => redis::cmd("FLUSHALL").exec_async(&mut self.rig.redis().await?).await?,
            Fault::DeleteStream => {
                let jetstream = self.rig.jetstream().await?;
                // Right after another fault, the relay may not have made it yet.
                let delete = async {
                    while jetstream.delete_stream("PLAZA_EVENTS").await.is_err() {
                        sleep(Duration::from_millis(100)).await;
                    }
                };
                timeout(RECOVER_WITHIN, delete).await.context("there is no stream")?;
            }
        }
        Ok(())
    }

    async fn kill_node(&self, index: usize, length: Duration) -> Result<()> {
        drop(self.cluster.nodes[index].process.lock().await.take());
        sleep(length).await;
        self.cluster.start_node(self.rig, index).await
    }

    fn server(&self, target: Target) -> &Server {
        let stack = &self.rig.stack;
        [&stack.postgres, &stack.redis, &stack.nats][target as usize]
    }

    async fn while_stopped(&self, target: Target, change: impl FnOnce() -> Result<()>) -> Result<()> {
        self.server(target).set_running(false);
        change()?;
        self.server(target).set_running(true);
        self.recovered(target).await
    }

    async fn recovered(&self, target: Target) -> Result<()> {
        let answers = async || match target {
            Target::Postgres => self.rig.site().await.map(drop),
            Target::Redis => Ok(redis::cmd("DBSIZE").exec_async(&mut self.rig.redis().await?).await?),
            Target::Nats => Ok(self.rig.jetstream().await?.stream_names().try_next().await.map(drop)?),
        };
        let wait = async {
            while answers().await.is_err() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        timeout(RECOVER_WITHIN, wait).await.context("it did not come back")
    }
}

/// With its owner, who under root is the servers' user.
fn copy(from: &Path, to: &Path) -> Result<()> {
    ensure!(Command::new("cp").arg("-Rp").args([from, to]).status()?.success(), "{} was not copied", from.display());
    Ok(())
}
