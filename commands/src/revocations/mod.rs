//! A record of account deletions and revocations outside the database, so that a restore cannot undo them.
//!
//! Every node copies these events from the log into a file in its own folder, so the file of any one node is enough. An
//! event that is in the file but not in the log was lost by a restore, and is applied again.

mod file;
mod reapply;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use plaza_eventsourcing::log::{Checkpoint, Log};
use plaza_eventsourcing::{Aggregates, Error, Namespace, Result, Site, Timed, retry};
use plaza_identity::Accounts;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use uuid::Uuid;

pub use reapply::Reapplied;

use self::file::Line;
use crate::Engine;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const POSITIONS_AT_ONCE: i64 = 50_000;
/// How long a response waits for its revocation to be written to the file.
const RECORD_WITHIN: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Revocations {
    path: Arc<Path>,
    log: Log,
    engine: Engine,
    aggregates: Aggregates,
    accounts: Accounts,
    /// `None` until the file has been compared with the log.
    progress: Arc<Mutex<Option<Progress>>>,
}

struct Progress {
    /// The file contains all revocations up to this checkpoint.
    copied: Checkpoint,
    /// The position and the commit of each line in the file.
    known: HashSet<(i64, Uuid)>,
}

impl Revocations {
    /// Returns the path of a site's file in a node's folder. A copy of the site in another namespace has its own file,
    /// so that a revocation on the copy is never applied to the original.
    pub fn path(dir: &Path, site_id: Uuid, namespace: &Namespace) -> PathBuf {
        let suffix = namespace.instance().map(|name| format!(".{name}")).unwrap_or_default();
        dir.join("revocations").join(format!("{site_id}{suffix}.jsonl"))
    }

    pub fn new(dir: &Path, site: &Site, engine: Engine, aggregates: Aggregates, accounts: Accounts) -> Self {
        let log = Log::new(accounts.pool.clone());
        Self {
            path: Self::path(dir, site.id, &site.namespace).into(),
            log,
            engine,
            aggregates,
            accounts,
            progress: Arc::default(),
        }
    }

    /// Appends the lines of the file `from` that the file `to` does not have yet.
    pub fn merge(from: &Path, to: &Path) -> std::io::Result<()> {
        let known = HashSet::<_>::from_iter(file::read(to)?.iter().map(|line| (line.position, line.commit_id)));
        let mut new = file::read(from)?;
        new.retain(|line| !known.contains(&(line.position, line.commit_id)));
        file::append(to, &new)
    }

    /// Keeps the file up to date for as long as it runs.
    pub async fn run(&self) {
        retry::forever(self.log.namespace(), "revocations", || async {
            tokio::time::sleep(LOOK_EVERY).await;
            self.copy().await
        })
        .await;
    }

    /// Waits briefly until the revocations that were just committed are in the file. If that fails, [`Self::run`]
    /// copies them later.
    pub async fn record(&self) {
        if let Err(error) = self.copy().within(RECORD_WITHIN).await {
            tracing::warn!(%error, "a revocation is not yet recorded outside the database");
        }
    }

    /// Applies again every revocation that is in the file but missing from the log.
    pub async fn reapply(&self) -> Result<()> {
        let mut progress = self.progress.lock().await;
        self.start(&mut progress).await
    }

    /// Counts the revocations that were applied again after a restored position, by this process or by a running node.
    pub async fn reapplied_since(&self, position: i64) -> Result<Reapplied> {
        reapply::count(&self.accounts.pool, position).await
    }

    /// Copies the revocations up to the head of the log into the file.
    pub async fn copy(&self) -> Result<()> {
        loop {
            let mut progress = self.progress.lock().await;
            let head = self.log.head().await?;
            let present = match progress.as_mut() {
                Some(present) if present.copied == head => return Ok(()),
                Some(present) if self.log.contains([present.copied; 2]).await? => present,
                _ => {
                    self.start(&mut progress).await?;
                    continue;
                }
            };
            let through = head.position.min(present.copied.position + POSITIONS_AT_ONCE);
            let end = self.log.checkpoint_at(through).await?.ok_or(Error::Diverged(through))?;
            let select = sqlx::query_as(include_str!("since.sql")).bind(present.copied.position).bind(through);
            let mut lines: Vec<Line> = select.fetch_all(&self.accounts.pool).timed().await?;
            lines.retain(|line| !present.known.contains(&(line.position, line.commit_id)));
            let added = Vec::from_iter(lines.iter().map(|line| (line.position, line.commit_id)));
            if !lines.is_empty() {
                self.on_file(move |path| file::append(path, &lines)).await?;
            }
            present.known.extend(added);
            present.copied = end;
            if end == head {
                return Ok(());
            }
        }
    }

    async fn start(&self, progress: &mut Option<Progress>) -> Result<()> {
        let lines = self.on_file(|path| file::append(path, &[]).and_then(|()| file::read(path))).await?;
        let in_log = self.log.having(&Vec::from_iter(lines.iter().map(checkpoint))).await?;
        reapply::lost(&self.engine, &self.aggregates, &self.accounts, &lines, &in_log).await?;
        let copied = in_log.into_iter().max_by_key(|checkpoint| checkpoint.position).unwrap_or_default();
        *progress =
            Some(Progress { copied, known: lines.iter().map(|line| (line.position, line.commit_id)).collect() });
        Ok(())
    }

    async fn on_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.path.clone();
        let done = spawn_blocking(move || work(&path)).await.map_err(std::io::Error::other).flatten();
        done.map_err(|error| Error::Interrupted(format!("{}: {error}", self.path.display())))
    }
}

fn checkpoint(line: &Line) -> Checkpoint {
    Checkpoint { position: line.position, commit_id: line.commit_id }
}
