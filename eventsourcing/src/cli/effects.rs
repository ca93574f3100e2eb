//! The commands `effects` and `dead-letters`.

use anyhow::{Result, bail, ensure};
use clap::Subcommand;
use serde_json::json;
use uuid::Uuid;

use super::Output;
use crate::log::idempotency::Settled;
use crate::reactor::{self, DeadLetter};
use crate::{Application, effects};

const PAGE: i64 = 1000;

/// The subcommands of `effects`.
#[derive(Subcommand)]
pub enum Effects {
    /// Pause effects outside the log, such as messages. Their tasks wait, and none is lost
    Pause,
    /// Run the tasks that have waited, and continue
    Resume,
}

impl Effects {
    /// Runs the command, and prints its result.
    pub async fn run(self, app: &Application, output: Output) -> Result<()> {
        let pool = app.pool();
        let (paused, text) = match self {
            Self::Pause => (effects::pause(pool, "an operator paused them").await.map(|()| true)?, "wait"),
            Self::Resume => (effects::resume(pool).await.map(|()| false)?, "go on"),
        };
        output.print(&json!({ "paused": paused }), format_args!("Outside effects {text}."))
    }
}

/// The subcommands of `dead-letters`.
#[derive(Subcommand)]
pub enum DeadLetters {
    /// Print them, oldest first
    List,
    /// Have a worker try one again. If it fails, it is parked again
    #[group(required = true, multiple = false)]
    Retry {
        /// The id of the dead letter
        id: Option<Uuid>,

        /// All of them
        #[arg(long)]
        all: bool,
    },
    /// Give one up, and let the tasks behind it continue
    Discard {
        /// The id of the dead letter
        id: Uuid,
    },
}

impl DeadLetters {
    /// Runs the command, and prints its result.
    pub async fn run(self, app: &Application, output: Output) -> Result<()> {
        let letters = reactor::DeadLetters(app.pool().clone());
        let retried = match self {
            Self::List => return list(&letters, output).await,
            Self::Retry { id: None, .. } => letters.retry_all().await?,
            Self::Retry { id: Some(id), .. } => match letters.retry(id, None).await? {
                Settled::Done(..) => 1,
                _ => bail!("there is no dead letter {id}"),
            },
            Self::Discard { id } => {
                ensure!(letters.discard(id).await?, "there is no dead letter {id}");
                return output.print(&json!({ "discarded": 1 }), "Discarded it. What it was for is now yours to do.");
            }
        };
        output.print(&json!({ "retried": retried }), format_args!("Queued {retried} for a worker to try again."))
    }
}

async fn list(letters: &reactor::DeadLetters, output: Output) -> Result<()> {
    let mut page = letters.list(0, PAGE).await?;
    if page.is_empty() {
        eprintln!("There are no dead letters.");
    }
    while let Some(last) = page.last().map(|letter| letter.number) {
        for letter in &page {
            let DeadLetter { id, reactor, position, aggregate_type, aggregate_id, event_type, attempts, error, .. } =
                letter;
            let event = format!("{event_type} of {aggregate_type} {aggregate_id}, at position {position}");
            output.print(letter, format_args!("{id} {reactor}: {event}, after {attempts} attempts: {error}"))?;
        }
        page = letters.list(last, PAGE).await?;
    }
    Ok(())
}
