//! `plaza effects` and `plaza dead-letters`.

use anyhow::{Context as _, Result, bail, ensure};
use clap::Subcommand;
use plaza_commands::{Context, refunds};
use plaza_domain::{Actor, AnyEvent};
use plaza_infra::log::Log;
use plaza_infra::log::receipts::Settled;
use plaza_infra::reactor::{self, DeadLetter};
use plaza_infra::{effects, postgres};
use serde_json::json;
use sqlx::types::Uuid;

use super::output::Output;
use super::writer::Writer;
use crate::settings::Settings;

const PAGE: i64 = 1000;

#[derive(Subcommand)]
pub(super) enum Effects {
    /// Hold back what reaches outside Plaza, such as refunds. The work waits, and none is lost
    Pause,
    /// Carry out what has waited, and go on
    Resume,
}

impl Effects {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let pool = postgres::pool(&super::migrated_database_url(settings).await?, 1)?;
        let (paused, text) = match self {
            Self::Pause => (effects::pause(&pool, "an operator paused them").await.map(|()| true)?, "wait"),
            Self::Resume => (effects::resume(&pool).await.map(|()| false)?, "go on"),
        };
        output.print(&json!({ "paused": paused }), format_args!("Outside effects {text}."))
    }
}

#[derive(Subcommand)]
pub(super) enum DeadLetters {
    /// Print them, oldest first
    List,
    /// Have a worker try one again. If it fails, it is parked again
    #[group(required = true, multiple = false)]
    Retry {
        id: Option<Uuid>,

        /// All of them
        #[arg(long)]
        all: bool,
    },
    /// Give one up, and let the work behind it go on. A refund then counts as failed, and its money shows as owed
    Discard { id: Uuid },
}

impl DeadLetters {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let letters = reactor::DeadLetters(postgres::pool(&super::migrated_database_url(settings).await?, 1)?);
        let retried = match self {
            Self::List => return list(&letters, output).await,
            Self::Retry { id: None, .. } => letters.retry_all().await?,
            Self::Retry { id: Some(id), .. } => match letters.retry(id, None).await? {
                Settled::Done(..) => 1,
                _ => bail!("there is no dead letter {id}"),
            },
            Self::Discard { id } => return discard(&letters, id, settings, output).await,
        };
        output.print(&json!({ "retried": retried }), format_args!("Queued {retried} for a worker to try again."))
    }
}

async fn discard(letters: &reactor::DeadLetters, id: Uuid, settings: &Settings, output: Output) -> Result<()> {
    let letter = letters.get(id).await?.with_context(|| format!("there is no dead letter {id}"))?;
    let stored = Log::new(letters.0.clone()).events_at(&[letter.position]).await?.pop();
    let event = stored.filter(|_| letter.reactor == refunds::REACTOR).and_then(|it| {
        AnyEvent::decode(&it.aggregate_type, it.aggregate_id, &it.event_type, &it.event_version, &it.payload).ok()
    });
    let mut text = "Discarded it. What it was for is now yours to do.".to_owned();
    if let Some((order, refund)) = event.as_ref().and_then(plaza_reactors::requested_refund) {
        let Writer { engine, accounts } = Writer::open(settings).await?;
        refunds::discard(&engine, &accounts.clock, Context::of(Actor::Operator), order, refund).await?;
        text = format!(
            "Discarded it. The order {order} shows its money as owed, until staff retry the refund on its page or \
             record there that they have returned it."
        );
    }
    ensure!(letters.discard(id).await?, "the dead letter {id} has just been retried");
    output.print(&json!({ "discarded": 1 }), text)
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
