//! The fault test: three nodes and real servers, clients that keep a history, and faults drawn from a seed.
//!
//! The seed fixes the faults, their order and lengths, and each client's choices. It cannot fix how the system
//! interleaves them.

mod books;
mod checker;
mod client;
mod cluster;
mod entries;
pub mod failover;
mod history;
mod log;
mod nemesis;
mod outcome;
mod providers;
mod proxy;
mod rosters;
mod safeguard;
mod stream;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use sqlx::{Connection, PgConnection};
use tokio::task::JoinSet;

use self::client::{Client, Shared};
use self::cluster::Cluster;
use self::nemesis::Nemesis;
use self::safeguard::Safeguard;
use crate::rig::Rig;

const BUYERS: usize = 1000;

#[derive(Args)]
pub struct Options {
    #[arg(long, default_value = "1")]
    seed: u64,

    /// At least this many faults. With any at all, there is at least one of each kind
    #[arg(long, default_value = "200", value_parser = clap::value_parser!(u32).range(..=100_000))]
    faults: u32,

    /// At least this many commands that are answered
    #[arg(long, default_value = "1000000", value_parser = clap::value_parser!(u64).range(1..=20_000_000))]
    commands: u64,

    #[arg(long, default_value = "300", value_parser = clap::value_parser!(u64).range(1..=1000))]
    clients: u64,

    /// Take a safeguard out of the database. The run then succeeds only if the checker notices
    #[arg(long)]
    without: Option<Safeguard>,

    /// Give up after this many minutes
    #[arg(long, default_value = "60")]
    minutes: u64,
}

pub async fn run(rig: &Rig, options: &Options) -> Result<()> {
    let crowd = rig.crowd(BUYERS).await?;
    let mut database = rig.reset().await?;
    if let Some(safeguard) = options.without {
        safeguard.take_out(&mut database).await?;
    }
    let cluster = Cluster::start(rig).await?;
    let shared = Arc::new(Shared::new(crowd, cluster.addresses.clone(), cluster.providers.clone()));
    let mut history = Client::new(shared.clone(), options.seed, 0).open_shop().await?;

    let started = Instant::now();
    let mut clients = JoinSet::new();
    for number in 1..=options.clients {
        clients.spawn(Client::new(shared.clone(), options.seed, number).run());
    }
    let is_enough = || shared.answered.load(Ordering::Relaxed) >= options.commands;
    let nemesis = Nemesis::new(rig, &cluster, options.faults);
    let faults = tokio::time::timeout(Duration::from_secs(options.minutes * 60), nemesis.run(options.seed, &is_enough));
    let faults = faults.await.context("the time ran out")??;
    shared.stop.store(true, Ordering::Relaxed);
    clients.join_all().await.into_iter().for_each(|more| history.add(more));

    println!(
        "Seed {}: {} faults in {:.0} s",
        options.seed,
        faults.values().sum::<u32>(),
        started.elapsed().as_secs_f64()
    );
    faults.iter().for_each(|(fault, count)| println!("{count:>9}  {fault:?}"));
    history.summary().iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    if let Some(safeguard) = options.without {
        let verdict = checker::check(&history, &mut PgConnection::connect(&rig.urls().database).await?).await?;
        print!("{verdict}");
        ensure!(verdict.has(safeguard.prevents()), "the checker missed the lack of {safeguard:?}");
        println!("Without {safeguard:?}, the checker fails, as it should.");
        return Ok(());
    }
    outcome::judge(&rig.urls(), &|arguments| rig.cli(arguments), &cluster.providers, &history)
        .await
        .with_context(|| cluster.logs())
}
