//! `plaza backup`.

use std::path::Path;

use anyhow::{Context, Result};
use plaza_eventsourcing::cli::{Output, Steps, write_whole};
use plaza_eventsourcing::postgres::Database;

use crate::settings::Settings;
use crate::{backup, schema};

pub(super) async fn back_up(path: &Path, with_pictures: bool, settings: &Settings, output: Output) -> Result<()> {
    let url = settings.database_url()?;
    let steps = Steps::new();
    drop(schema::connect(&url).await?);
    let pool = Database::new(&url, &settings.namespace)?.pool(1);
    let progress = |table: &str, done, total| steps.report(table, done, total);
    let pictures = with_pictures.then(|| settings.files()).transpose()?;
    let origin = backup::Origin { dir: &settings.dir, namespace: &settings.namespace };
    let written =
        write_whole(path, async |file| backup::write(&pool, pictures.as_ref(), origin, file, &progress).await).await;
    let header = written.with_context(|| format!("cannot back up to {}", path.display()))?;
    drop(steps);
    output.print(&header, format_args!("Backed up the site, with its log up to position {}.", header.position))
}
