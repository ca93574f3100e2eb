//! Plaza's benchmarks, each against its baselines in one run on one machine, and its fault test.

mod abuse;
mod baselines;
mod cache;
mod challenge;
mod city;
mod compare;
mod draw;
mod faults;
mod feed;
mod freshness;
mod growth;
mod guide;
mod links;
mod load;
mod million;
mod plaza;
mod pressure;
mod process;
mod rank;
mod replay;
mod report;
mod rig;
mod sale_page;
mod search;
mod takeover;
mod whole_sale;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

use self::baselines::Design;
use self::plaza::{COMMANDS_NODE, EVERY_ROLE};
use self::report::Report;
use self::rig::Rig;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Plaza. Every server is started for the run, on loopback, and removed after it.
#[derive(Parser)]
#[command(args_override_self = true)]
struct Options {
    /// The parts to run
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "sale,pressure,whole-sale,abuse,page,million,draw,growth,replay,freshness,takeover,cache,challenge,rank,feed,links"
    )]
    only: Vec<Part>,

    /// Interleaved rounds, of which the median is reported
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,

    /// Rounds of the million, of the large draw and of growth, which take minutes each
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u32).range(1..=100))]
    million_rounds: u32,

    /// Buyers in each measurement, each buying once
    #[arg(long, default_value = "100000", value_parser = clap::value_parser!(u32).range(1000..=2_000_000))]
    buyers: u32,

    /// A baseline that has not served all buyers after this many seconds is measured on those that it has
    #[arg(long, default_value = "5")]
    baseline_secs: u64,

    /// The binary to measure
    #[arg(long, default_value = "target/dist/plaza")]
    plaza: PathBuf,

    #[command(flatten)]
    draw: draw::DrawOptions,

    #[command(flatten)]
    search: search::Options,

    #[command(flatten)]
    guide: guide::GuideOptions,

    #[command(subcommand)]
    instead: Option<Instead>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Plaza and the baselines
    Sale,
    /// One sale for a minute, on two nodes, sold out, for one buyer, and at twice what a node can take
    Pressure,
    /// 100,000 visitors sign up, read, buy, pay and redeem
    WholeSale,
    /// One buyer's purchases beside a client that makes costly requests
    Abuse,
    /// A sale's page, against its JSON
    Page,
    /// Whether Plaza slows down or swells over a million units
    Million,
    /// Entering a draw, and drawing among a million entrants while another sale goes on
    Draw,
    /// A site with ten million events against one with a million
    Growth,
    /// Rebuilding the orders from a million events
    Replay,
    /// From a purchase to its being readable
    Freshness,
    /// How soon a worker takes over from one that is killed or frozen
    Takeover,
    /// Reading a place
    Cache,
    /// Importing and searching a city, against Meilisearch
    Search,
    /// Signing up for a challenge
    Challenge,
    /// A rank on a small leaderboard and on a large one
    Rank,
    /// Feeds and likes, with 100,000 users and a million posts
    Feed,
    /// Making and following short links, with a million of them
    Links,
    /// What the guide retrieves, and how long its first token takes
    Guide,
}

#[derive(Subcommand)]
enum Instead {
    /// Runs the fault test
    Faults(faults::Options),
    /// Runs the fault test's clients on scripts/cluster, through each failover and a rolling restart
    Cluster(faults::failover::Options),
    /// Measures a sale on other builds of Plaza, as ratios to this one
    Compare {
        #[arg(required = true)]
        binaries: Vec<PathBuf>,
    },
    /// Checks how user agents are read
    Agents {
        /// Has uap-core's uap-test_ua.yaml, and woothee's test sets in woothee/
        folder: PathBuf,
    },
    /// Serves one baseline, in a process of its own
    #[command(hide = true)]
    Baseline(baselines::Server),
}

fn main() -> Result<()> {
    let options = Options::parse();
    // A build with KurrentDB has two providers, and rustls does not choose between them.
    #[allow(deprecated, reason = "ring is the provider that Plaza uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    if let Some(Instead::Agents { folder }) = &options.instead {
        return links::agents::run(folder);
    }
    if let Some(Instead::Baseline(server)) = options.instead {
        return tokio::runtime::Runtime::new()?.block_on(server.serve());
    }
    let mut runtime = match options.instead {
        // The clients go on while a fault blocks the main thread.
        Some(Instead::Faults(_) | Instead::Cluster(_)) => tokio::runtime::Builder::new_multi_thread(),
        // One thread, so that the load takes no more than one core from what it measures.
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    runtime.worker_threads(1).enable_all().build()?.block_on(async {
        let plaza = std::path::absolute(&options.plaza)?;
        let run = async {
            match &options.instead {
                Some(Instead::Cluster(options)) => faults::failover::run(&plaza, options).await,
                Some(Instead::Faults(options)) => {
                    let mut rig = Rig::start(plaza).await?;
                    faults::run(&rig, options).await.inspect_err(|_| rig.keep_folder())
                }
                _ => run(&Rig::start(plaza).await?, &options).await,
            }
        };
        tokio::select! {
            done = run => done,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        }
    })
}

async fn run(rig: &Rig, options: &Options) -> Result<()> {
    if let Some(Instead::Compare { binaries }) = &options.instead {
        return compare::run(rig, binaries, options.buyers as usize, options.rounds).await;
    }
    for part in &options.only {
        match part {
            Part::Sale => sale(rig, options).await?,
            Part::Pressure => pressure::run(rig, options.buyers as usize, options.rounds).await?,
            Part::WholeSale => whole_sale::run(rig, options.buyers as usize).await?,
            Part::Abuse => abuse::run(rig, options.rounds).await?,
            Part::Page => sale_page::run(rig, options.rounds).await?,
            Part::Million => million::run(rig, options.million_rounds).await?,
            Part::Draw => draw::run(rig, options).await?,
            Part::Growth => growth::run(rig, options.million_rounds).await?,
            Part::Replay => replay::run(rig, options.rounds).await?,
            Part::Freshness => freshness::run(rig, options.rounds).await?,
            Part::Cache => cache::run(rig, options.rounds).await?,
            Part::Search => search::run(rig, &options.search, options.rounds).await?,
            Part::Challenge => challenge::run(rig, options).await?,
            Part::Rank => rank::run(rig, options.rounds).await?,
            Part::Feed => feed::run(rig, options.rounds).await?,
            Part::Links => links::run(rig, options.rounds).await?,
            Part::Guide => guide::run(rig, &options.guide, options.rounds).await?,
            Part::Takeover => takeover::run(rig, options.rounds).await?,
        }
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
    let [postgres_es, update, redis_queue, redis_in_full] = &tuned[..] else { unreachable!("there are four designs") };
    let mut report = Report::default();
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}", options.rounds);
        // Each contender is measured close to those that it has a target against.
        postgres_es.measure(rig, &crowd, limit, &mut report).await?;
        redis_queue.measure(rig, &crowd, limit, &mut report).await?;
        redis_in_full.measure(rig, &crowd, limit, &mut report).await?;
        plaza::measure_commands_node(rig, &crowd, &mut report).await?;
        update.measure(rig, &crowd, limit, &mut report).await?;
        plaza::measure_every_role(rig, &crowd, &mut report).await?;
    }
    let targets = [
        (COMMANDS_NODE, update.name(), 7.0),
        (COMMANDS_NODE, redis_queue.name(), 0.65),
        (COMMANDS_NODE, redis_in_full.name(), 1.0),
        (EVERY_ROLE, update.name(), 1.5),
    ];
    report.print(&update.name(), &targets);
    Ok(())
}
