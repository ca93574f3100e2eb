//! Starts the servers of a stopped `plaza up` for the duration of one command. No node is started.

use anyhow::Result;
use plaza_local::{Programs, Stack};

use crate::settings::Settings;

/// Starts the folder's servers. Does nothing if a database URL is set, if `plaza up` is running, or if the folder holds
/// no site.
pub(super) async fn start(settings: &Settings) -> Result<Option<Stack>> {
    if Stack::exists(&settings.dir) { start_or_make(settings).await } else { Ok(None) }
}

pub(super) async fn start_or_make(settings: &Settings) -> Result<Option<Stack>> {
    if settings.database_url().is_ok() {
        return Ok(None);
    }
    Ok(Some(Stack::start(&settings.dir, &Programs::new(settings.servers_path.as_deref())).await?))
}
