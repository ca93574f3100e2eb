//! The command line.

mod config_file;
mod events;
mod import;
mod output;
mod replay;
mod serve;
mod status;
mod up;
mod users;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::json;

use self::output::Output;
use crate::settings::Settings;
use crate::{schema, telemetry};

/// The self-hosted, event-sourced backend of a city app.
#[derive(Parser)]
#[command(name = "plaza", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Run Postgres, Redis, NATS and every role, under one folder
    Up(up::Up),
    /// Run some or all roles against servers that you provide
    Serve(serve::Serve),
    /// Bring the database's schema up to date
    Migrate,
    /// Manage accounts
    #[command(subcommand)]
    Users(users::Users),
    /// Import data from a file
    #[command(subcommand)]
    Import(import::Import),
    /// Rebuild read models from the log while the site stays up
    Replay(replay::Replay),
    /// Show each projection's and reactor's position, lag and error
    Status,
    /// Read the log
    #[command(subcommand)]
    Events(events::Events),
}

pub fn run() -> Result<()> {
    let Cli { command, json, settings } = parse()?;
    let _flush_logs = telemetry::start_logging(&settings)?;
    let output = Output { json };
    // A reader such as `head` may stop early. That is a failure only if the command was also making something.
    let is_pipe_safe = matches!(command, Command::Status | Command::Events(_));
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        match command {
            Command::Up(up) => up.run(&settings, output).await,
            Command::Serve(serve) => serve.run(&settings).await,
            Command::Migrate => migrate(&settings, output).await,
            Command::Users(users) => users.run(&settings, output).await,
            Command::Import(import) => import.run(&settings, output).await,
            Command::Replay(replay) => replay.run(&settings, output).await,
            Command::Status => status::run(&settings, output).await,
            Command::Events(events) => events.run(&settings, output).await,
        }
    });
    runtime.shutdown_background();
    result.or_else(|error| if is_pipe_safe && output::is_closed(&error) { Ok(()) } else { Err(error) })
}

fn parse() -> Result<Cli> {
    let command = config_file::with_defaults(Cli::command())?;
    Ok(Cli::from_arg_matches(&command.get_matches())?)
}

async fn migrated_database_url(settings: &Settings) -> Result<String> {
    let url = settings.database_url()?;
    schema::require_current(&url).await?;
    Ok(url)
}

async fn migrate(settings: &Settings, output: Output) -> Result<()> {
    let applied = schema::migrate(&settings.database_url()?).await?;
    output
        .print(&json!({ "applied": applied }), format_args!("Applied {applied} migrations. The schema is up to date."))
}
