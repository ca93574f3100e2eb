//! `plaza events`: the library's commands, and the catalogue.

use anyhow::Result;
use clap::Subcommand;
use clap::error::ErrorKind;
use plaza_eventsourcing::cli::{self as library, Import, Only, Output};
use uuid::Uuid;

use super::{catalogue, servers};
use crate::settings::Settings;
use crate::{features, schema};

#[derive(Subcommand)]
pub(super) enum Events {
    #[command(flatten)]
    Log(library::Events),
    /// Print every type of event, and with --json its JSON Schema
    Catalogue,
}

impl Events {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        match self {
            Self::Catalogue => catalogue::print(output),
            Self::Log(library::Events::Import(arguments)) => import(arguments, settings, output).await,
            Self::Log(mut command) => {
                if let library::Events::Tail { only, .. } = &mut command {
                    check_filter(only)?;
                }
                command.run(&super::on_log(settings).await?, output).await
            }
        }
    }

    /// Tells whether the command ends by itself, and reads a site that must exist.
    pub fn reads_once(&self) -> bool {
        use library::Events::{Export, Show, Tail};
        matches!(self, Self::Log(Tail { follow: false, .. } | Show { .. } | Export(_)))
    }
}

/// A filter that no event can match is most likely a typo.
fn check_filter(only: &mut Only) -> Result<(), clap::Error> {
    let invalid = |flag, reason: &str| clap::Error::raw(ErrorKind::InvalidValue, format!("{flag} {reason}\n"));
    if let Some(typed) = &mut only.event {
        *typed = features::all().catalogue.event_type("", typed).map_err(|error| invalid("--event", &error.reason))?;
    }
    if let Some(typed) = &only.actor {
        let kind = typed.split(':').next().unwrap_or_default().to_ascii_lowercase();
        if !["user", "key", "operator", "provider", "reactor"].contains(&&*kind) && typed.parse::<Uuid>().is_err() {
            return Err(invalid("--actor", "must be a user's id, or key, operator, provider or reactor"));
        }
    }
    Ok(())
}

/// Imports events. Unlike the library's command, this creates a site if there is none, and works without Redis.
async fn import(arguments: Import, settings: &Settings, output: Output) -> Result<()> {
    let source = arguments.open()?;
    let _servers = servers::start_or_make(settings).await?;
    schema::require_current_or_empty(&settings.database_url()?).await?;
    let application = super::on_log(settings).await?;
    let counts = source.import(&application).await?;
    if counts.imported > 0 {
        super::rebuild_all(settings).await;
    }
    library::print_imported(&application, counts, output)
}
