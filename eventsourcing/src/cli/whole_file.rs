//! Writes a file that gets its name only when it is complete and on disk. A failed run thus leaves no partial file that
//! looks complete.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};

/// What [`write_whole`] writes.
#[derive(Clone, Copy, Debug)]
pub enum FileKind {
    /// A backup, which is packed with gzip.
    Backup,
    /// Plain text, such as an export of events.
    Text,
}

/// Lets `write` fill a temporary file, and renames that file to `path` once it is complete and on disk.
///
/// Only the file's owner may read it. A gzip file at `path` may be a backup, so only a backup may replace it. A backup
/// in turn replaces nothing else, so that a mistyped name destroys nothing.
pub async fn write_whole<T>(path: &Path, kind: FileKind, write: impl AsyncFnOnce(&mut File) -> Result<T>) -> Result<T> {
    ensure!(!path.exists() || path.is_file(), "it is not an ordinary file");
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    require_replaceable(path, kind)?;
    let mut draft = tempfile::Builder::new().prefix(".plaza-unfinished-").tempfile_in(folder)?;
    let stop = super::stop_signal()?;
    let written = tokio::select! {
        written = write(draft.as_file_mut()) => written?,
        () = stop => bail!("it was interrupted"),
    };
    draft.as_file().sync_all()?;
    // Another file may have taken the name during the write.
    require_replaceable(path, kind)?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()?;
    Ok(written)
}

fn require_replaceable(path: &Path, kind: FileKind) -> Result<()> {
    let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
    match (kind, is_packed(path)) {
        (FileKind::Text, true) => bail!("it is a backup, or packed like one; choose another name"),
        (FileKind::Backup, false) if has_content => bail!("it is a file that is not a backup; choose another name"),
        _ => Ok(()),
    }
}

fn is_packed(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == [0x1F, 0x8B]
}
