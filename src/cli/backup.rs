//! `plaza backup` and `plaza restore`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use plaza_infra::postgres;
use plaza_operations::backup::{self, Backup};

use super::draft::write_whole;
use super::output::{Output, Steps};
use super::{replay, servers};
use crate::schema;
use crate::settings::Settings;

pub(super) async fn back_up(path: &Path, with_pictures: bool, settings: &Settings, output: Output) -> Result<()> {
    let (url, steps) = (settings.database_url()?, Steps::new());
    drop(schema::connect(&url).await?);
    let pool = postgres::pool(&url, 1)?;
    let progress = |table: &str, done, total| steps.report(table, done, total);
    let pictures = with_pictures.then(|| settings.files()).transpose()?;
    let written = write_whole(path, async |file| backup::write(&pool, pictures.as_ref(), file, &progress).await).await;
    let header = written.with_context(|| format!("cannot back up to {}", path.display()))?;
    drop(steps);
    output.print(&header, format_args!("Backed up the site, with its log up to position {}.", header.position))
}

#[derive(Args)]
pub(super) struct Restore {
    file: PathBuf,

    /// Overwrite a site that is there. All that happened on it since the backup is lost
    #[arg(long)]
    replace: bool,
}

impl Restore {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let context = || format!("cannot restore {}, so nothing was changed", self.file.display());
        let backup = Backup::open(&self.file).with_context(context)?;
        let _servers = servers::start_or_make(settings).await?;
        let url = settings.database_url()?;
        schema::require_current_or_empty(&url).await?;
        let (pool, steps) = (postgres::pool(&url, 1)?, Steps::new());
        let progress = |step: &str, done, total| steps.report(step, done, total);
        backup
            .restore((&pool, &settings.files()?), &schema::migrator(), self.replace, &progress)
            .await
            .with_context(context)?;
        drop(steps);
        replay::rebuild_all(settings).await;
        let (time, position) = (backup.header.created_at.format("%FT%TZ"), backup.header.position);
        let dir = settings.database_url.is_none().then(|| format!(" --dir {}", settings.dir.display()));
        output.print(
            &backup.header,
            format_args!(
                "Restored the site as of {time}, at position {position}.\n\
                 Outside effects, such as refunds, wait until you run `plaza effects resume{}`.",
                dir.unwrap_or_default()
            ),
        )
    }
}
