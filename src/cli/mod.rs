//! The command line.

mod age;
mod backup;
mod catalogue;
mod config_file;
mod dead_letters;
mod doctor;
mod events;
mod import;
mod import_districts;
mod manual;
mod models;
mod restore;
mod scheduled_backups;
mod serve;
mod servers;
mod take_over;
mod up;
mod users;
mod writer;

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use plaza_eventsourcing::Application;
use plaza_eventsourcing::cli::{self as library, Output};
use serde_json::json;

use crate::node::{open_application, open_application_even_if_shared};
use crate::settings::Settings;
use crate::{features, schema, telemetry, tls};

const REBUILD_CONNECTIONS: u32 = 3;
const VERIFY_CONNECTIONS: u32 = 4;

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
    /// Manage the guide's local embedding model
    #[command(subcommand)]
    Models(models::Models),
    /// Rebuild read models from the log while the site stays up
    Replay(library::Replay),
    /// Show each projection's and reactor's position, lag and error
    Status,
    /// Check the log, the business rules and every read model. Exits with 1 on any difference
    Verify(library::Verify),
    /// Say what is wrong with this set-up. Exits with 1 on any problem
    Doctor(Box<doctor::Doctor>),
    /// Read and move the log
    #[command(subcommand)]
    Events(events::Events),
    /// Write all that cannot be rebuilt to one file, while the site stays up
    Backup(backup::BackUp),
    /// Bring back a site from a backup
    Restore(restore::Restore),
    /// Delete the NATS streams of another site that is gone for good, so that this one can start
    TakeOver,
    /// See to reactors' work that is parked
    #[command(subcommand)]
    DeadLetters(library::DeadLetters),
    /// Pause or resume what reaches outside Plaza
    #[command(subcommand)]
    Effects(library::Effects),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages to a folder
    Manual { folder: PathBuf },
}

impl Command {
    /// Tells whether the command is useful on a site whose `plaza up` is stopped, and so starts the site's servers.
    fn starts_stopped_servers(&self) -> bool {
        match self {
            Self::Migrate | Self::Replay(_) | Self::Verify(_) => true,
            // A timer may fire while `plaza up` restarts, and must not take the folder away from it.
            Self::Backup(backup) => !backup.is_scheduled(),
            Self::DeadLetters(_) | Self::Effects(_) => true,
            Self::Users(users) => users.changes_one(),
            Self::Events(events) => events.reads_once(),
            _ => false,
        }
    }
}

pub fn run() -> Result<()> {
    let Cli { command, json, settings } = parse()?;
    let _flush_logs = telemetry::start_logging(&settings)?;
    let output = Output { json };
    // A reader such as `head` may close the pipe early. That counts as a failure only if the command was also creating
    // something.
    let is_pipe_safe = matches!(command, Command::Status | Command::Events(_) | Command::DeadLetters(_));
    tls::choose_provider();
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        let _servers = if command.starts_stopped_servers() { servers::start(&settings).await? } else { None };
        match command {
            Command::Up(up) => up.run(&settings, output).await,
            Command::Serve(serve) => serve.run(&settings).await,
            Command::Migrate => migrate(&settings, output).await,
            Command::Users(users) => users.run(&settings, output).await,
            Command::Import(import) => import.run(&settings, output).await,
            Command::Models(models) => models.run(&settings, output).await,
            Command::Replay(replay) => {
                replay.run(&open_application(&settings, REBUILD_CONNECTIONS).await?, output).await
            }
            Command::Status => library::print_status(&open_application(&settings, 1).await?, output).await,
            Command::Verify(verify) => {
                verify.run(&open_application(&settings, VERIFY_CONNECTIONS).await?, output).await
            }
            Command::Doctor(doctor) => doctor::run(&settings, &doctor, output).await,
            Command::Events(events) => events.run(&settings, output).await,
            Command::Backup(backup) => backup.run(&settings, output).await,
            Command::Restore(restore) => restore.run(&settings, output).await,
            Command::TakeOver => take_over::run(&settings, output).await,
            Command::DeadLetters(letters) => dead_letters::run(letters, &settings, output).await,
            Command::Effects(effects) => effects.run(&on_log(&settings).await?, output).await,
            Command::Completions { shell } => manual::print_completions(Cli::command(), shell),
            Command::Manual { folder } => manual::write_pages(Cli::command(), &folder),
        }
    });
    runtime.shutdown_background();
    telemetry::stop_tracing();
    result.or_else(|error| if is_pipe_safe && library::is_closed(&error) { Ok(()) } else { Err(error) })
}

fn parse() -> Result<Cli> {
    let command = config_file::with_defaults(Cli::command()).inspect_err(|_| {
        // Whoever has a mistake in the file needs `--help` and `--version` most.
        if let Some(answer) = Cli::command().try_get_matches().err().filter(|answer| !answer.use_stderr()) {
            answer.exit();
        }
    })?;
    Ok(Cli::from_arg_matches(&command.get_matches())?)
}

/// Returns the application for a command that needs only Postgres.
async fn on_log(settings: &Settings) -> Result<Application> {
    Ok(features::all().on_log(settings.migrated_database().await?.pool(1)))
}

/// Rebuilds every read model after the log was replaced. If a rebuild fails here, the workers do it later.
async fn rebuild_all(settings: &Settings) {
    match open_application_even_if_shared(settings, REBUILD_CONNECTIONS).await {
        Ok(application) => library::rebuild_all(&application).await,
        Err(error) => tracing::warn!(error = format!("{error:#}"), "a worker will build what is missing"),
    }
}

async fn migrate(settings: &Settings, output: Output) -> Result<()> {
    let applied = schema::migrate(&settings.database_url()?).await?;
    output
        .print(&json!({ "applied": applied }), format_args!("Applied {applied} migrations. The schema is up to date."))
}
