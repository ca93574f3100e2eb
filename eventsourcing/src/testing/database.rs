//! A Postgres server that lives as long as one test.

use std::fs;
use std::io::{Error, Result};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// Postgres refuses to run as root, so it then runs as this user.
const NOBODY: u32 = 65_534;
const DEBIAN_VERSIONS: &str = "/usr/lib/postgresql";

/// An empty database on a Postgres server of its own, which is stopped and deleted when this is dropped.
///
/// The server listens only on a Unix socket in a temporary folder, so tests can run in parallel. It needs `initdb` and
/// `pg_ctl`, on `PATH` or where Debian installs them.
pub struct TestDatabase {
    folder: TempDir,
    programs: PathBuf,
    is_root: bool,
}

impl TestDatabase {
    /// Makes and starts the server, which takes about a second.
    pub fn start() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("eventsourcing-test-").tempdir()?;
        let is_root = folder.path().metadata()?.uid() == 0;
        if is_root {
            chown(&folder, Some(NOBODY), Some(NOBODY))?;
        }
        let database = Self { folder, programs: find_programs()?, is_root };
        database
            .run("initdb", &["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"])?;
        let options = format!("-h '' -k '{}' -c fsync=off", database.folder.path().display());
        database.run("pg_ctl", &["start", "--wait", "--log=postgres.log", "--options", &options])?;
        Ok(database)
    }

    /// Returns the URL of the database.
    pub fn url(&self) -> String {
        format!("postgres://postgres@localhost:5432/postgres?host={}", self.folder.path().display())
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        command.args(arguments).current_dir(&self.folder).env("PGDATA", "data").env("PGPORT", "5432");
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.output()?;
        if !output.status.success() {
            return Err(Error::other(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr))));
        }
        Ok(())
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        // This fails if the server never started, and then there is nothing to stop.
        let _ = self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"]);
    }
}

fn find_programs() -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let of_debian =
        fs::read_dir(DEBIAN_VERSIONS).into_iter().flatten().flatten().map(|version| version.path().join("bin"));
    let found = std::env::split_paths(&path).chain(of_debian).find(|folder| folder.join("initdb").is_file());
    found.ok_or_else(|| Error::other("initdb was not found; install the Postgres server, or add its programs to PATH"))
}
