//! Writes a file that gets its name only when it is complete and on disk. A failed run thus leaves no partial file that
//! looks complete.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// Lets `write` fill a temporary file, and renames that file to `path` once it is complete and on disk.
///
/// Only the file's owner may read it. A gzip file at `path` may be a backup, so only another gzip file may replace it.
/// A gzip file in turn replaces nothing else, so that a backup to a mistyped name destroys nothing.
pub async fn write_whole<T>(path: &Path, write: impl AsyncFnOnce(&mut File) -> Result<T>) -> Result<T> {
    ensure!(!path.exists() || path.is_file(), "it is not an ordinary file");
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let mut draft = tempfile::Builder::new().prefix(".plaza-unfinished-").tempfile_in(folder)?;
    let stop = super::stop_signal()?;
    let written = tokio::select! {
        written = write(draft.as_file_mut()) => written?,
        () = stop => anyhow::bail!("it was interrupted"),
    };
    let is_backup = is_packed(draft.path());
    ensure!(is_backup || !is_packed(path), "it is a backup, or packed like one; choose another name");
    let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
    ensure!(!is_backup || is_packed(path) || !has_content, "it is a file that is not a backup; choose another name");
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()?;
    Ok(written)
}

fn is_packed(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == [0x1F, 0x8B]
}
