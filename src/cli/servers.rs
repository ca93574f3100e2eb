//! The servers of a `plaza up` that is stopped, for the length of one command. No node runs on them.

use anyhow::Result;
use plaza_local::{Programs, Stack};

use crate::settings::Settings;

/// Does nothing if a database is named or `plaza up` is running, or if the folder holds no site.
pub(super) async fn start(settings: &Settings) -> Result<Option<Stack>> {
    if Stack::exists(&settings.dir) { start_or_make(settings).await } else { Ok(None) }
}

pub(super) async fn start_or_make(settings: &Settings) -> Result<Option<Stack>> {
    if settings.database_url().is_ok() {
        return Ok(None);
    }
    Ok(Some(Stack::start(&settings.dir, &Programs::new(settings.servers_path.as_deref())).await?))
}
