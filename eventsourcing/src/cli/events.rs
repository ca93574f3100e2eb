//! The command `events`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{Args, Subcommand};
use serde_json::json;
use uuid::Uuid;

use super::{Export, Import, Output, print_imported, rebuild_all};
use crate::history::{History, Moment};
use crate::log::audit::{Entry, Filter};
use crate::log::{Log, StoredMetadata};
use crate::{AggregateKind, Application};

const FOLLOW_EVERY: Duration = Duration::from_millis(100);

/// The subcommands of `events`.
#[derive(Subcommand)]
pub enum Events {
    /// Print the last events, oldest first
    Tail {
        /// How many
        #[arg(short = 'n', long, default_value = "20", value_name = "N")]
        count: u32,

        /// Print all events after this position or time instead
        #[arg(long, conflicts_with = "count", value_name = "WHEN")]
        after: Option<Moment>,

        /// Go on printing events as they are committed
        #[arg(short, long)]
        follow: bool,

        /// Which events to print
        #[command(flatten)]
        only: Only,
    },
    /// Print one aggregate's events, who caused each, and the state that they add up to
    Show {
        /// The type of the aggregate
        #[arg(value_name = "TYPE")]
        aggregate: String,

        /// Its id
        id: Uuid,

        /// As of this position or time
        #[arg(long, value_name = "WHEN")]
        at: Option<Moment>,
    },
    /// Write the whole log as JSON Lines, or to KurrentDB
    Export(Export),
    /// Read an export into an empty log, or into one that holds its beginning
    Import(Import),
}

/// The options of `events tail` that select which events are printed.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Only events")]
pub struct Only {
    /// Of this type of aggregate
    #[arg(long, value_name = "TYPE")]
    pub aggregate: Option<String>,

    /// Of the aggregate with this id
    #[arg(long)]
    pub id: Option<Uuid>,

    /// Of this type of event
    #[arg(long, value_name = "TYPE")]
    pub event: Option<String>,

    /// By this actor, or by any whose name has this before or after its colon
    #[arg(long)]
    pub actor: Option<String>,

    /// That followed from the request with this id
    #[arg(long, value_name = "ID")]
    pub request: Option<Uuid>,
}

impl Events {
    /// Runs the command. A type of aggregate that does not exist gives a [`clap::Error`].
    pub async fn run(self, app: &Application, output: Output) -> Result<()> {
        match self {
            Self::Tail { count, after, follow, only } => {
                let kind = only.aggregate.map(|typed| aggregate(app, &typed)).transpose()?;
                let filter = Filter {
                    aggregate_type: kind.map(AggregateKind::name),
                    aggregate_id: only.id,
                    event_type: only.event,
                    actor: only.actor,
                    correlation_id: only.request,
                };
                tail(app.log(), &filter, count, after, follow, output).await
            }
            Self::Show { aggregate: typed, id, at } => show(app.log(), aggregate(app, &typed)?, id, at, output).await,
            Self::Export(export) => export.run(app, output).await,
            Self::Import(import) => {
                let counts = import.open()?.import(app).await?;
                if counts.imported > 0 {
                    rebuild_all(app).await;
                }
                print_imported(app, counts, output)
            }
        }
    }
}

fn aggregate(app: &Application, typed: &str) -> Result<AggregateKind, clap::Error> {
    let invalid = |reason| clap::Error::raw(ErrorKind::InvalidValue, format!("the type '{typed}' {reason}\n"));
    app.aggregates().named(typed).map_err(invalid)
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

/// Returns the position after which there are `count` matching events, up to `head`.
async fn before_last(log: &Log, filter: &Filter, mut count: usize, mut head: i64) -> Result<i64> {
    while count > 0 && head > 0 {
        let step = log.matching(filter, head - Log::AUDIT_STEP + 1..=head).await?;
        if let Some(first) = step.len().checked_sub(count) {
            return Ok(step[first].position - 1);
        }
        count -= step.len();
        head = (head - Log::AUDIT_STEP).max(0);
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
    let actor = serde_json::from_str::<StoredMetadata>(entry.metadata.get()).unwrap_or_default().actor;
    let time = entry.recorded_at.format("%FT%T%.3fZ");
    let payload = entry.payload.get();
    output.print(
        entry,
        format_args!("{position} {time} {aggregate_type} {aggregate_id} {event_type} by {actor} {payload}"),
    )
}

async fn show(log: &Log, kind: AggregateKind, id: Uuid, at: Option<Moment>, output: Output) -> Result<()> {
    let by_then = if at.is_some() { " by then" } else { "" };
    let history = History::of(log, kind, id, at).await?;
    let history = history.with_context(|| format!("{} {id} has no events{by_then}", kind.name()))?;
    let state = history.state(|entry| print(entry, output)).await?;
    let position = history.position;
    let text = serde_json::to_string_pretty(&state)?;
    output.print(&json!({ "position": position, "state": state }), format_args!("\nAt position {position}: {text}"))
}
