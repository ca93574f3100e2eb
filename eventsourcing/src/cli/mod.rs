//! Ready-made `clap` subcommands for operating an application.
//!
//! Flatten [`Command`] into your own enum to get all of them. To change or leave out some, use its parts instead.

mod effects;
mod events;
mod output;
mod replay;
mod status;
mod transfer;
mod verify;
mod whole_file;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

pub use effects::{DeadLetters, Effects};
pub use events::{Events, Only};
pub use output::{Output, Steps, is_closed, progress_bar};
pub use replay::{Replay, rebuild_all};
pub use status::print_status;
pub use transfer::{Export, Import, ImportSource, print_imported};
pub use verify::Verify;
pub use whole_file::{FileKind, write_whole};

use crate::transfer::{ORIGINAL_TABLE, adopt};
use crate::{Application, migrations};

/// The commands that every application needs.
#[derive(Subcommand)]
pub enum Command {
    /// Bring the database's schema up to date
    Migrate,
    /// Turn the events table of postgres-es into a log. Stop the application that writes it first
    Adopt,
    /// Rebuild read models from the log while the application runs
    Replay(Replay),
    /// Show each projection's and reactor's position, lag and error
    Status,
    /// Check the log, the business rules and every read model. Exits with 1 on any difference
    Verify(Verify),
    /// Read and move the log
    #[command(subcommand)]
    Events(Events),
    /// Deal with the tasks of reactors that kept failing
    #[command(subcommand)]
    DeadLetters(DeadLetters),
    /// Pause or resume the reactors that have effects outside the log
    #[command(subcommand)]
    Effects(Effects),
}

impl Command {
    /// Runs the command, and prints its result.
    pub async fn run(self, app: &Application, output: Output) -> Result<()> {
        if !matches!(self, Self::Migrate | Self::Adopt) {
            let missing = migrations::missing(&mut *app.pool().acquire().await?).await?;
            let program = app.namespace().application();
            ensure!(missing == 0, "the database lacks {missing} migrations; run `{program} migrate` first");
        }
        match self {
            Self::Migrate => {
                let applied = app.migrate().await?;
                let text = format_args!("Applied {applied} migrations. The schema is up to date.");
                output.print(&json!({ "applied": applied }), text)
            }
            Self::Adopt => run_adopt(app, output).await,
            Self::Replay(replay) => replay.run(app, output).await,
            Self::Status => print_status(app, output).await,
            Self::Verify(verify) => verify.run(app, output).await,
            Self::Events(events) => events.run(app, output).await,
            Self::DeadLetters(letters) => letters.run(app, output).await,
            Self::Effects(effects) => effects.run(app, output).await,
        }
    }
}

async fn run_adopt(app: &Application, output: Output) -> Result<()> {
    let steps = Steps::new();
    let adopted = adopt(app, &|step, done, total| steps.report(step, done, total)).await;
    let adopted = adopted.context("cannot adopt the table, so nothing was changed")?;
    drop(steps);
    rebuild_all(app).await;
    let text = format_args!("Adopted {} events. The original table is kept as {ORIGINAL_TABLE}.", adopted.events);
    output.print(&adopted, text)
}

/// Returns a future that ends at Ctrl-C or SIGTERM. Both are caught from this call on, even before it is awaited.
pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("stopping");
    })
}
