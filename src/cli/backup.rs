//! `plaza backup`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use plaza_eventsourcing::Site;
use plaza_eventsourcing::cli::{FileKind, Output, Steps, write_whole};
use plaza_eventsourcing::postgres::Database;
use serde_json::json;

use super::scheduled_backups::{Added, ScheduledBackups, is_encrypted};
use crate::settings::Settings;
use crate::{backup, schema};

#[derive(Args)]
pub(super) struct BackUp {
    /// The file to write. It is not encrypted
    #[arg(required_unless_present = "scheduled")]
    file: Option<PathBuf>,
    /// Add an encrypted backup to --backup-dir, and then delete the oldest ones there
    #[arg(long, conflicts_with = "file")]
    scheduled: bool,
    /// Leave the pictures out, if their store has backups of its own
    #[arg(long)]
    without_pictures: bool,

    #[command(flatten)]
    backups: ScheduledBackups,
}

impl BackUp {
    pub fn is_scheduled(&self) -> bool {
        self.scheduled
    }

    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let url = settings.database_url()?;
        let steps = Steps::new();
        drop(schema::connect(&url).await?);
        let pool = Database::new(&url, &settings.namespace)?.pool(1);
        let progress = |table: &str, done, total| steps.report(table, done, total);
        let pictures = (!self.without_pictures).then(|| settings.files()).transpose()?;
        let pictures = pictures.as_ref();
        let origin = backup::Origin { dir: &settings.dir, namespace: &settings.namespace };

        if let Some(path) = &self.file {
            let context = || format!("cannot back up to {}", path.display());
            ensure!(!is_encrypted(path), "{}: it is an encrypted file; choose another name", context());
            let written = write_whole(path, FileKind::Backup, async |to| {
                backup::write(&pool, pictures, origin, to, &progress).await
            });
            let header = written.await.with_context(context)?;
            drop(steps);
            let text = format!("Backed up the site, with its log up to position {}.", header.position);
            return output.print(&header, text);
        }

        let site = Site::load(&pool).await?.id;
        let added = self.backups.add(site, async |to| backup::write(&pool, pictures, origin, to, &progress).await);
        let Added { header, path, deleted } = added.await.context("the scheduled backup has failed")?;
        drop(steps);
        let path = path.display().to_string();
        let mut result = json!(header);
        result["file"] = json!(path);
        result["deleted"] = json!(deleted);
        let position = header.position;
        output.print(
            &result,
            format!("Backed up the site to {path}, up to position {position}. Old backups deleted: {deleted}."),
        )
    }
}
