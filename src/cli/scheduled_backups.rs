//! The folder of encrypted backups that `plaza backup --scheduled` fills and `plaza doctor` checks.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Stdio};

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, NaiveDateTime, Utc};
use clap::{Args, value_parser};
use plaza_eventsourcing::cli::stop_signal;
use uuid::Uuid;

use super::age::{self, Decrypted};
use crate::backup::Header;
use crate::doctor::backups::{Newest, Survey};

const TIME_IN_NAME: &str = "%Y%m%dT%H%M%S%.3fZ";
const DRAFT: &str = ".unfinished";
const LOCK: &str = ".lock";
const AGE_START: &[u8] = b"age-encryption.org/";
const GZIP_START: &[u8] = &[0x1F, 0x8B];

#[derive(Clone, Debug, Args)]
pub(super) struct ScheduledBackups {
    /// The folder of scheduled backups
    #[arg(long, env = "PLAZA_BACKUP_DIR", value_name = "FOLDER")]
    backup_dir: Option<PathBuf>,

    /// The public keys for which age encrypts scheduled backups, separated by commas
    #[arg(long, env = "PLAZA_BACKUP_RECIPIENTS", value_delimiter = ',', hide_env_values = true, value_name = "KEYS")]
    backup_recipients: Vec<String>,

    /// How many scheduled backups are kept
    #[arg(long, env = "PLAZA_BACKUP_KEEP", default_value = "14", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    backup_keep: u32,
}

pub(super) struct Added {
    pub header: Header,
    pub path: PathBuf,
    /// How many old backups were deleted.
    pub deleted: usize,
}

impl ScheduledBackups {
    pub fn is_set_up(&self) -> bool {
        !self.backup_recipients.is_empty()
    }

    /// Adds a backup, and then deletes the site's oldest ones. A backup gets its name only when it is whole and on
    /// disk, so a failed one never counts towards the number that is kept.
    pub async fn add(&self, site: Uuid, write: impl AsyncFnOnce(ChildStdin) -> Result<Header>) -> Result<Added> {
        let folder = self.folder()?;
        let _lock = lock(folder)?;
        let draft = Draft::new(folder)?;
        let stop = stop_signal()?;
        let header = tokio::select! {
            header = age::encrypt(&self.backup_recipients, draft.file.try_clone()?.into(), write) => header?,
            () = stop => bail!("it was interrupted"),
        };
        ensure!(header.site == site, "the site was replaced meanwhile");
        let path = folder.join(format!("{}{}", header.created_at.format(TIME_IN_NAME), end_of_name(site)));
        draft.file.sync_all()?;
        fs::rename(&draft.path, &path)?;
        File::open(folder)?.sync_all()?;

        // The new backup stays even if the clock was set back, and other backups seem newer.
        let others = list(folder, site)?.into_iter().filter(|(_, other)| *other != path);
        let mut deleted = 0;
        for (_, old) in others.skip(self.backup_keep as usize - 1) {
            fs::remove_file(&old)
                .with_context(|| format!("the backup is made, but {} cannot be deleted", old.display()))?;
            deleted += 1;
        }
        Ok(Added { header, path, deleted })
    }

    /// Tries the public keys, and looks at the folder. With a private key, it also reads the whole newest backup.
    pub async fn survey(&self, site: Uuid, identity: Option<&Path>) -> Result<Survey> {
        let folder = self.folder()?;
        age::encrypt(&self.backup_recipients, Stdio::null(), async |_| Ok(())).await?;
        let backups = list(folder, site)?;
        let newest = backups.first().map(|(made_at, path)| Newest {
            path: path.clone(),
            made_at: *made_at,
            is_encrypted: is_encrypted(path),
            position: identity.map(|identity| Ok(Decrypted::new(path, identity)?.open()?.header.position)),
        });
        let unencrypted = files(folder)?.into_iter().filter(|path| starts_with(path, GZIP_START)).collect();
        Ok(Survey { count: backups.len(), keep: self.backup_keep as usize, newest, unencrypted })
    }

    fn folder(&self) -> Result<&Path> {
        let folder = self.backup_dir.as_deref().context("PLAZA_BACKUP_DIR is not set")?;
        ensure!(!self.backup_recipients.is_empty(), "PLAZA_BACKUP_RECIPIENTS is not set; give it a public key of age");
        // The folder is not created here, because its absence may mean that its disk is not mounted.
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        Ok(folder)
    }
}

/// The file of a backup that is being written. Dropping it deletes the file, unless the file has been renamed.
struct Draft {
    file: File,
    path: PathBuf,
}

impl Draft {
    fn new(folder: &Path) -> Result<Self> {
        let path = folder.join(DRAFT);
        // A run that was killed has left its draft. Its `age` may still write to that file, so the file is not reused.
        let _ = fs::remove_file(&path);
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
        Ok(Self { file, path })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn lock(folder: &Path) -> Result<File> {
    let path = folder.join(LOCK);
    let file = File::create(&path).with_context(|| path.display().to_string())?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!("another backup is being written to {}", folder.display()),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// The name holds the site's id, so that an empty site which started after a loss cannot push out the real backups.
fn end_of_name(site: Uuid) -> String {
    format!("-{site}.backup.age")
}

/// Returns the site's backups with their times, newest first.
fn list(folder: &Path, site: Uuid) -> Result<Vec<(DateTime<Utc>, PathBuf)>> {
    let end = end_of_name(site);
    let with_time = |path: PathBuf| {
        let time = path.file_name()?.to_str()?.strip_suffix(&end)?;
        Some((NaiveDateTime::parse_from_str(time, TIME_IN_NAME).ok()?.and_utc(), path))
    };
    let mut backups: Vec<_> = files(folder)?.into_iter().filter_map(with_time).collect();
    backups.sort();
    backups.reverse();
    Ok(backups)
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.with_context(|| folder.display().to_string())?;
    Ok(entries.iter().map(fs::DirEntry::path).filter(|path| path.is_file()).collect())
}

pub(super) fn is_encrypted(path: &Path) -> bool {
    path.is_file() && starts_with(path, AGE_START)
}

fn starts_with(path: &Path, expected: &[u8]) -> bool {
    let mut start = vec![0; expected.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == expected
}
