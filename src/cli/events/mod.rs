//! `plaza events`.

mod catalogue;
mod transfer;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use plaza_domain::AnyState;
use plaza_infra::log::audit::{Entry, Filter};
use plaza_infra::log::{Log, Metadata};
use plaza_infra::postgres;
use plaza_projections::history::{History, Moment};
use serde_json::json;
use sqlx::types::Uuid;

use self::transfer::{Export, Import};
use super::output::Output;
use crate::settings::Settings;

const FOLLOW_EVERY: Duration = Duration::from_millis(100);

#[derive(Subcommand)]
pub(super) enum Events {
    /// Print the last events, oldest first
    Tail {
        /// How many
        #[arg(short = 'n', long, default_value = "20", value_name = "N")]
        count: u32,

        /// Print all events after this position or time instead
        #[arg(long, value_parser = moment, conflicts_with = "count", value_name = "WHEN")]
        after: Option<Moment>,

        /// Go on printing events as they are committed
        #[arg(short, long)]
        follow: bool,

        #[command(flatten)]
        only: Only,
    },
    /// Print one aggregate's events, who caused each, and the state that they add up to
    Show {
        #[arg(value_name = "TYPE", value_parser = aggregate)]
        empty: AnyState,

        id: Uuid,

        /// As of this position or time
        #[arg(long, value_parser = moment, value_name = "WHEN")]
        at: Option<Moment>,
    },
    /// Write the whole log as JSON Lines, or to KurrentDB
    Export(Export),
    /// Read an export into an empty log, or into one that holds its beginning
    Import(Import),
    /// Print every type of event, and with --json its JSON Schema
    Catalogue,
}

#[derive(Args)]
#[command(next_help_heading = "Only events")]
pub(super) struct Only {
    /// Of this type of aggregate, such as order
    #[arg(long, value_name = "TYPE", value_parser = aggregate)]
    aggregate: Option<AnyState>,

    /// Of the aggregate with this id
    #[arg(long)]
    id: Option<Uuid>,

    /// Of this type, such as OrderPaid
    #[arg(long, value_name = "TYPE", value_parser = event)]
    event: Option<String>,

    /// By this actor: a user's id, or key, operator, provider or reactor
    #[arg(long, value_parser = actor)]
    actor: Option<String>,

    /// That followed from the request with this X-Request-Id
    #[arg(long, value_name = "ID")]
    request: Option<Uuid>,
}

fn moment(typed: &str) -> Result<Moment, String> {
    Moment::parse("", typed).map_err(|invalid| invalid.reason)
}

fn aggregate(typed: &str) -> Result<AnyState, String> {
    AnyState::empty("", typed).map_err(|invalid| invalid.reason)
}

fn event(typed: &str) -> Result<String, String> {
    plaza_domain::catalogue::event_type("", typed).map_err(|invalid| invalid.reason)
}

fn actor(typed: &str) -> Result<String, &'static str> {
    let kind = typed.split(':').next().unwrap_or_default().to_ascii_lowercase();
    let is_known =
        ["user", "key", "operator", "provider", "reactor"].contains(&&*kind) || typed.parse::<Uuid>().is_ok();
    is_known.then(|| typed.to_owned()).ok_or("must be a user's id, or key, operator, provider or reactor")
}

impl Events {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        match self {
            Self::Tail { count, after, follow, only } => {
                let Only { aggregate, id: aggregate_id, event: event_type, actor, request: correlation_id } = only;
                let aggregate_type = aggregate.as_ref().map(AnyState::aggregate_type);
                let filter = Filter { aggregate_type, aggregate_id, event_type, actor, correlation_id };
                tail(&log(settings).await?, &filter, count, after, follow, output).await
            }
            Self::Show { empty, id, at } => show(&log(settings).await?, empty, id, at, output).await,
            Self::Export(export) => export.run(&log(settings).await?, output).await,
            Self::Import(import) => import.run(settings, output).await,
            Self::Catalogue => catalogue::print(output),
        }
    }

    /// Whether it ends by itself, and reads a site that must exist.
    pub fn reads_once(&self) -> bool {
        matches!(self, Self::Tail { follow: false, .. } | Self::Show { .. } | Self::Export(_))
    }
}

async fn log(settings: &Settings) -> Result<Log> {
    Ok(Log::new(postgres::pool(&super::migrated_database_url(settings).await?, 1)?))
}

async fn tail(
    log: &Log,
    filter: &Filter,
    count: u32,
    after: Option<Moment>,
    follow: bool,
    output: Output,
) -> Result<()> {
    let mut head = log.head().await?;
    let mut printed = match after {
        Some(_) => Moment::position(after, log).await?,
        None => before_last(log, filter, count as usize, head.position).await?,
    };
    loop {
        scan(log, filter, printed, head.position, |entry| print(entry, output)).await?;
        if !follow {
            return Ok(());
        }
        tokio::time::sleep(FOLLOW_EVERY).await;
        let last = std::mem::replace(&mut head, log.head().await?);
        anyhow::ensure!(
            log.contains([last, head]).await?,
            "the database was restored: what was printed may not have happened"
        );
        printed = printed.max(last.position);
    }
}

/// The position after which `count` matching events follow, up to `head`.
async fn before_last(log: &Log, filter: &Filter, mut count: usize, mut head: i64) -> Result<i64> {
    while count > 0 && head > 0 {
        let step = log.matching(filter, head - Log::AUDIT_STEP + 1..=head).await?;
        if let Some(first) = step.len().checked_sub(count) {
            return Ok(step[first].position - 1);
        }
        (count, head) = (count - step.len(), (head - Log::AUDIT_STEP).max(0));
    }
    Ok(head)
}

async fn scan(
    log: &Log,
    filter: &Filter,
    after: i64,
    through: i64,
    mut each: impl FnMut(&Entry) -> Result<()>,
) -> Result<()> {
    for first in (after + 1..=through).step_by(Log::AUDIT_STEP as usize) {
        log.matching(filter, first..=through.min(first + Log::AUDIT_STEP - 1)).await?.iter().try_for_each(&mut each)?;
    }
    Ok(())
}

fn print(entry: &Entry, output: Output) -> Result<()> {
    let Entry { position, aggregate_type, aggregate_id, event_type, .. } = entry;
    let actor = serde_json::from_str::<Metadata>(entry.metadata.get()).unwrap_or_default().actor;
    let (time, payload) = (entry.recorded_at.format("%FT%T%.3fZ"), entry.payload.get());
    output.print(
        entry,
        format_args!("{position} {time} {aggregate_type} {aggregate_id} {event_type} by {actor} {payload}"),
    )
}

async fn show(log: &Log, empty: AnyState, id: Uuid, at: Option<Moment>, output: Output) -> Result<()> {
    let (kind, by_then) = (empty.aggregate_type(), if at.is_some() { " by then" } else { "" });
    let history =
        History::of(log, empty, id, at).await?.with_context(|| format!("{kind} {id} has no events{by_then}"))?;
    let (state, position) = (history.state(|entry| print(entry, output)).await?, history.position);
    let text = serde_json::to_string_pretty(&state)?;
    output.print(&json!({ "position": position, "state": state }), format_args!("\nAt position {position}: {text}"))
}
