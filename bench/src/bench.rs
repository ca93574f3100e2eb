//! One hot sale at 200 connections: Plaza against three other designs, in one run on one machine.

mod baselines;
mod load;
mod million;
mod plaza;
mod process;
mod report;
mod rig;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

use self::baselines::Design;
use self::report::Report;
use self::rig::Rig;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures one hot sale. Every server is started for the run, on loopback, and removed after it.
#[derive(Parser)]
#[command(args_override_self = true)]
struct Options {
    /// The parts to run
    #[arg(long, value_delimiter = ',', default_value = "sale,million")]
    only: Vec<Part>,

    /// Interleaved rounds, of which the median is reported
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,

    /// Rounds of the million, which take minutes each
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u32).range(1..=100))]
    million_rounds: u32,

    /// Buyers in each measurement, each buying once
    #[arg(long, default_value = "100000", value_parser = clap::value_parser!(u32).range(1000..=2_000_000))]
    buyers: u32,

    /// A baseline that has not served all buyers after this many seconds is measured on those that it has
    #[arg(long, default_value = "5")]
    baseline_secs: u64,

    /// The binary to measure
    #[arg(long, default_value = "target/release/plaza")]
    plaza: PathBuf,

    #[command(subcommand)]
    internal: Option<Internal>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Plaza and the baselines
    Sale,
    /// Whether Plaza slows down or swells over a million units
    Million,
}

#[derive(Subcommand)]
enum Internal {
    /// Serves one baseline, in a process of its own
    #[command(hide = true)]
    Baseline(baselines::Server),
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(Internal::Baseline(server)) = options.internal {
        return tokio::runtime::Runtime::new()?.block_on(server.serve());
    }
    // One thread, so that the load takes no more than one core from what it measures.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let rig = Rig::start(std::path::absolute(&options.plaza)?).await?;
        tokio::select! {
            done = run(&rig, &options) => done,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        }
    })
}

async fn run(rig: &Rig, options: &Options) -> Result<()> {
    if options.only.contains(&Part::Sale) {
        sale(rig, options).await?;
    }
    if options.only.contains(&Part::Million) {
        million::run(rig, options.million_rounds).await?;
    }
    Ok(())
}

async fn sale(rig: &Rig, options: &Options) -> Result<()> {
    let crowd = rig.crowd(options.buyers as usize).await?;
    let limit = Duration::from_secs(options.baseline_secs);
    let mut tuned = Vec::new();
    for design in Design::ALL {
        tuned.push(design.tune(rig, &crowd).await?);
    }
    let mut report = Report::default();
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}", options.rounds);
        // The yardstick is measured between the two that have a target against it.
        let [postgres_es, conditional_update, redis_queue] = &tuned[..] else {
            unreachable!("there are three designs")
        };
        postgres_es.measure(rig, &crowd, limit, &mut report).await?;
        redis_queue.measure(rig, &crowd, limit, &mut report).await?;
        plaza::measure_commands_node(rig, &crowd, &mut report).await?;
        conditional_update.measure(rig, &crowd, limit, &mut report).await?;
        plaza::measure_every_role(rig, &crowd, &mut report).await?;
    }
    report.print(&tuned[1].name());
    Ok(())
}
