//! `plaza take-over`.

use anyhow::{Context, Result};
use plaza_commands::clicks;
use plaza_eventsourcing::cli::Output;
use plaza_eventsourcing::nats::Bus;
use plaza_eventsourcing::postgres::Database;
use plaza_eventsourcing::{Namespace, Site, ownership};
use serde_json::json;
use sqlx::types::Uuid;

use crate::settings::Settings;

pub(super) async fn run(settings: &Settings, output: Output) -> Result<()> {
    let previous = take_over(settings, None).await?;
    let text = match previous {
        Some(site) => format!("Deleted the streams of the site {site}. This site makes its own when it starts."),
        None => "No other site has streams here, so nothing was changed.".to_owned(),
    };
    output.print(&json!({ "previous_site": previous }), text)
}

/// Deletes another site's NATS streams, and returns that site's id. If `only` is set, only the streams of that site are
/// deleted.
pub(super) async fn take_over(settings: &Settings, only: Option<Uuid>) -> Result<Option<Uuid>> {
    settings.migrated_database().await?;
    on_servers(&settings.database_url()?, &settings.nats_url()?, &settings.namespace, only).await
}

pub(super) async fn on_servers(
    database_url: &str,
    nats_url: &str,
    namespace: &Namespace,
    only: Option<Uuid>,
) -> Result<Option<Uuid>> {
    let pool = Database::new(database_url, namespace)?.pool(1);
    let bus = Bus::connect(nats_url, namespace).await.context("PLAZA_NATS_URL")?;
    let site = Site::load(&pool).await?;
    ownership::take_over(&pool, &bus, &site, &[clicks::QUEUE], only).await.context("PLAZA_NATS_URL")
}
