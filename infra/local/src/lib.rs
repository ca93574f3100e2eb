//! Postgres, Redis and NATS as children of this process, with all their files under one folder.
//!
//! ```text
//! stack.json   ports and passwords, readable only by its owner
//! logs/        each server's output
//! run/         lock files, which tell whether a stack or a server is alive
//! data/        the servers' data, unless stack.json names a system folder for it
//! ```

mod child;
mod folder;
mod owner;
mod postgres;
mod programs;
mod servers;

use std::io;
use std::path::{Path, PathBuf};

pub use child::Server;
pub use folder::{Urls, write_private};
pub use programs::Programs;

use self::folder::Folder;

#[derive(Debug, thiserror::Error)]
pub enum LocalError {
    #[error("another `plaza up` is running in {0}; stop it, or give this one another --dir")]
    InUse(PathBuf),
    #[error("{path}: {error}")]
    File { path: PathBuf, error: io::Error },
    /// The message says what is wrong and how to fix it.
    #[error("{0}")]
    Cannot(String),
}

type Result<T, E = LocalError> = std::result::Result<T, E>;

/// Names the path that an I/O error was about.
trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| LocalError::File { path: path.to_owned(), error })
    }
}

/// The space that is left on the disk of a folder, which need not exist yet.
pub fn free_bytes(folder: &Path) -> Result<u64> {
    let folder = std::path::absolute(folder).at(folder)?;
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
    let disk = nix::sys::statvfs::statvfs(existing).map_err(io::Error::from).at(&folder)?;
    // The widths of these types differ between systems.
    #[allow(clippy::useless_conversion)]
    Ok(u64::from(disk.blocks_available()).saturating_mul(disk.fragment_size()))
}

/// The three servers, running. Dropping it stops them.
pub struct Stack {
    pub postgres: Server,
    pub redis: Server,
    pub nats: Server,
    pub urls: Urls,
    // This is the last field, so that its lock is released only after the servers have stopped.
    folder: Folder,
}

impl Stack {
    /// Starts the servers, making their data the first time, and waits until each answers.
    pub async fn start(dir: &Path, programs: &Programs) -> Result<Self> {
        match Self::start_once(dir, programs).await {
            // Another program took a port after it was chosen and before the server started.
            Err(LocalError::Cannot(said)) if said.contains("ddress already in use") => {
                Self::start_once(dir, programs).await
            }
            started => started,
        }
    }

    async fn start_once(dir: &Path, programs: &Programs) -> Result<Self> {
        let mut folder = Folder::open(dir)?;
        let postgres = postgres::start(&mut folder, programs).await?;
        let redis = servers::start_redis(&folder, programs).await?;
        let nats = servers::start_nats(&folder, programs).await?;
        Ok(Self { postgres, redis, nats, urls: folder.urls(), folder })
    }

    /// Restarts NATS whenever it hangs, until this future is dropped.
    pub async fn keep_answering(&self) {
        servers::keep_nats_answering(&self.folder, &self.nats).await;
    }

    /// Whether a stack has ever run under `dir`.
    pub fn exists(dir: &Path) -> bool {
        dir.join("stack.json").exists()
    }

    /// The addresses of the stack that is running under `dir`, if one is.
    pub fn find(dir: &Path) -> Result<Option<Urls>> {
        Folder::running(dir)
    }

    /// Like [`Self::system_folder`], for the stack under `dir`.
    pub fn system_folder_of(dir: &Path) -> Result<Option<PathBuf>> {
        Ok(folder::State::read(dir)?.and_then(|state| state.system_folder))
    }

    /// Where the servers keep their data, if that is not under the stack's own folder.
    pub fn system_folder(&self) -> Option<&Path> {
        self.folder.state.system_folder.as_deref()
    }
}
