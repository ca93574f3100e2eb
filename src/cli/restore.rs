//! `plaza restore`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use plaza_commands::revocations::{Reapplied, Revocations};
use plaza_eventsourcing::cli::{Output, Steps};
use plaza_eventsourcing::{Site, ownership};
use serde_json::json;
use sqlx::types::Uuid;

use super::age::Decrypted;
use super::scheduled_backups::is_encrypted;
use super::writer::Writer;
use super::{servers, take_over};
use crate::backup::{Backup, Header, Origin, Replace, RestoreOptions, Restored};
use crate::settings::Settings;
use crate::{features, schema};

#[derive(Args)]
pub(super) struct Restore {
    file: PathBuf,
    /// The file with the private key of an encrypted backup, or - for standard input
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// Overwrite a site that is there. It is first saved to a file, and the paid orders and redemptions that are lost
    /// are listed
    #[arg(long)]
    replace: bool,
    /// Where to save the site that is replaced [default: a new file under replaced/ in --dir]
    #[arg(long, requires = "replace", value_name = "FILE")]
    save_to: Option<PathBuf>,
    /// Do not read or save the site that is replaced, because Postgres can no longer read it
    #[arg(long, requires = "replace", conflicts_with = "save_to")]
    without_saving: bool,
    /// A node's folder, its revocations/ or the file in that, with the erasures and revocations since the backup
    /// [default: --dir, and the folder that the backup was made in]
    #[arg(long, value_name = "PATH")]
    revocations: Option<PathBuf>,
    /// Bring back erased accounts and revoked keys too, as when the restore is to undo them
    #[arg(long, conflicts_with = "revocations")]
    without_revocations: bool,
}

impl Restore {
    pub async fn run(self, settings: &Settings, output: Output) -> Result<()> {
        let context = || format!("cannot restore {}, so nothing was changed", self.file.display());
        let decrypted = self.decrypt().with_context(context)?;
        let backup =
            decrypted.as_ref().map_or_else(|| Backup::open(&self.file), Decrypted::open).with_context(context)?;
        let _servers = servers::start_or_make(settings).await?;
        let url = settings.database_url()?;
        schema::require_current_or_empty(&url).await?;
        let pool = settings.migrated_database().await?.pool(1);
        let claimed = ownership::claim_folder(&pool, &settings.dir, backup.header.site).await;
        claimed.context("--dir").with_context(context)?;
        let has_record = self.gather_revocations(&backup.header, settings).await.with_context(context)?;

        let name = format!("replaced/{}.backup", chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ"));
        let save_to = self.save_to.clone().unwrap_or_else(|| settings.dir.join(name));
        let replace = match self {
            Self { replace: false, .. } => Replace::Refuse,
            Self { without_saving: true, .. } => Replace::WithoutSaving,
            _ => Replace::SaveTo(&save_to),
        };
        let origin = Origin { dir: &settings.dir, namespace: &settings.namespace };
        let options = RestoreOptions { replace, origin, waives_revocations: self.without_revocations };
        let steps = Steps::new();
        let progress = |step: &str, done, total| steps.report(step, done, total);
        let restored = backup.restore((&pool, &settings.files()?), &schema::migrator(), options, &progress).await;
        let Restored { replaced_site, was_saved, lost } = restored.with_context(context)?;
        drop(steps);

        let reapplied = async {
            let revocations = revocations(settings).await?;
            revocations.reapply().await?;
            anyhow::Ok(revocations.reapplied_since(backup.header.position).await?)
        };
        let reapplied = reapplied
            .await
            .context("the site is restored, but a node must carry its revocations out when it starts")?;
        if replaced_site != backup.header.site {
            // The NATS stream of the replaced site would keep the restored site from starting.
            let _ = take_over::take_over(settings, Some(replaced_site)).await;
        }
        super::rebuild_all(settings).await;

        let time = backup.header.created_at.format("%FT%TZ");
        let position = backup.header.position;
        let mut lines =
            vec![format!("Restored the site as of {time}, at position {position}. All sessions have ended.")];
        lines.extend(was_saved.then(|| format!("The site that it replaced is saved in {}", save_to.display())));
        lines.extend(lost.as_ref().map(|lost| format!("Lost since the backup: {}", lost.worded(usize::MAX))));
        lines.push(self.worded(has_record, reapplied));
        let dir = settings.database_url.is_none().then(|| format!(" --dir {}", settings.dir.display()));
        let dir = dir.unwrap_or_default();
        lines.push(format!("Outside effects, such as refunds, wait until you run `plaza effects resume{dir}`."));

        let mut result = json!(backup.header);
        result["saved_to"] = json!(was_saved.then(|| save_to.display().to_string()));
        result["lost"] = json!(lost);
        result["revocations"] = json!(has_record.then_some(reapplied));
        output.print(&result, lines.join("\n"))
    }

    fn decrypt(&self) -> Result<Option<Decrypted>> {
        if !is_encrypted(&self.file) {
            return Ok(None);
        }
        let identity =
            self.identity.as_ref().context("it is encrypted; pass --identity with the private key's file")?;
        Decrypted::new(&self.file, identity).map(Some)
    }

    /// Merges every known record of revocations into this folder's own record, before the restore overwrites anything.
    /// Returns whether any record exists.
    async fn gather_revocations(&self, header: &Header, settings: &Settings) -> Result<bool> {
        let own = Revocations::path(&settings.dir, header.site, &settings.namespace);
        let namespace = settings.namespace.with_instance(header.namespace.as_deref().unwrap_or_default());
        let namespace = namespace.map_err(anyhow::Error::msg)?;
        let of_original = |dir: &Path| Revocations::path(dir, header.site, &namespace);
        let named = self.revocations.as_deref().map(|path| records_at(path, &settings.dir, of_original)).transpose();
        let named = named.context("--revocations")?.unwrap_or_default();
        let folders = header.dir.iter().chain([&settings.dir]);
        for other in named.into_iter().chain(folders.map(|dir| of_original(dir))).filter(|path| path.is_file()) {
            Revocations::merge(&other, &own).with_context(|| other.display().to_string())?;
        }
        if self.replace && !self.without_saving && site_id(settings).await? == header.site {
            revocations(settings).await?.copy().await.context("the present site's revocations cannot be recorded")?;
        }
        Ok(own.is_file())
    }

    fn worded(&self, has_record: bool, reapplied: Reapplied) -> String {
        let Reapplied { erasures, suspensions, passwords, roles, api_keys, removals } = reapplied;
        if self.without_revocations {
            return "Accounts, roles, passwords and API keys are as they were at the backup.".to_owned();
        }
        if !has_record {
            return "WARNING: no record of revocations was found, so accounts that were erased since the backup are back, \
                    and so are revoked keys. Copy revocations/ from the folder of any of the site's nodes into --dir \
                    before you start a node, which then applies it."
                .to_owned();
        }
        format!(
            "Carried out again: erasures: {erasures}, suspensions: {suspensions}, changes of password: {passwords}, \
             removals of a role: {roles}, revocations of an API key: {api_keys}, deletions and blocks: {removals}"
        )
    }
}

/// Returns the records that `--revocations` names. If `mv` is given a name that is taken, as at a second restore, it
/// puts the node's folder `dir` inside the older one. So this looks there too.
fn records_at(path: &Path, dir: &Path, record_in: impl Fn(&Path) -> PathBuf) -> Result<Vec<PathBuf>> {
    let within = |name: &Path| path.join(name.file_name().unwrap_or_default());
    let usual = record_in(path);
    let mut records = vec![path.to_owned(), within(&usual), record_in(&within(dir)), usual.clone()];
    records.retain(|record| record.is_file());
    ensure!(!records.is_empty(), "there is no file {}", if path.is_dir() { &usual } else { path }.display());
    Ok(records)
}

async fn site_id(settings: &Settings) -> Result<Uuid> {
    Ok(Site::load(&settings.migrated_database().await?.pool(1)).await?.id)
}

async fn revocations(settings: &Settings) -> Result<Revocations> {
    let Writer { engine, accounts } = Writer::open(settings).await?;
    let site = Site::load(&accounts.pool).await?;
    Ok(Revocations::new(&settings.dir, &site, engine, features::all().aggregates.clone(), accounts))
}
