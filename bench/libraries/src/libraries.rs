//! Runs the same bank on four event-sourcing libraries, and prints how fast each library is.

mod commands;
mod library;
mod on_disintegrate;
mod on_mire;
mod on_plaza;
mod on_postgres_es;
mod rebuild;
mod report;
mod server;

use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use self::commands::{Contender, Workload};
use self::library::{Library, Mode};
use self::server::Server;

#[derive(Parser)]
struct Arguments {
    /// A Postgres server on which the user may create databases
    database_url: String,
    /// How many times each library is measured at its best setting
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=25))]
    rounds: u8,
    /// How long one round of commands lasts. The trial of a setting lasts a fifth as long
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut server = Server::connect(&arguments.database_url).await?;
    let table = measure(&mut server, &arguments).await;
    let dropped = server.drop_databases().await;
    println!("{}", table?);
    dropped
}

async fn measure(server: &mut Server, arguments: &Arguments) -> Result<String> {
    let duration = Duration::from_secs(arguments.seconds);
    let mut contenders = Vec::new();
    for mode in Mode::ALL {
        contenders.push(Contender::create(server, mode).await?);
    }
    // The hot account comes second, so that its long stream does not skew the statistics of the other measurement.
    let spread = commands::measure(&contenders, Workload::Spread, arguments.rounds, duration).await?;
    let hot = commands::measure(&contenders, Workload::Hot, arguments.rounds, duration).await?;
    drop(contenders);

    let mut logs = Vec::new();
    for library in Library::ALL {
        logs.push(rebuild::Log::create(server, library).await?);
    }
    let rebuilt = rebuild::measure(&logs, arguments.rounds).await?;

    Ok(report::table(&[
        report::Row { title: "Commands a second, one hot account", target: 20.0, results: hot },
        report::Row { title: "Commands a second, 10,000 accounts", target: 3.0, results: spread },
        report::Row { title: "Events a second, rebuilding balances", target: 10.0, results: rebuilt },
    ]))
}
