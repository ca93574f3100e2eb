//! `plaza backup`.

use std::path::Path;

use anyhow::{Context, Result};
use plaza_infra::postgres;
use plaza_operations::backup;

use super::draft::write_whole;
use super::output::{Output, Steps};
use crate::schema;
use crate::settings::Settings;

pub(super) async fn back_up(path: &Path, with_pictures: bool, settings: &Settings, output: Output) -> Result<()> {
    let (url, steps) = (settings.database_url()?, Steps::new());
    drop(schema::connect(&url).await?);
    let pool = postgres::pool(&url, 1)?;
    let progress = |table: &str, done, total| steps.report(table, done, total);
    let pictures = with_pictures.then(|| settings.files()).transpose()?;
    let origin = backup::Origin { dir: &settings.dir, namespace: &settings.namespace };
    let written =
        write_whole(path, async |file| backup::write(&pool, pictures.as_ref(), origin, file, &progress).await).await;
    let header = written.with_context(|| format!("cannot back up to {}", path.display()))?;
    drop(steps);
    output.print(&header, format_args!("Backed up the site, with its log up to position {}.", header.position))
}
