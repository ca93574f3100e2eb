//! The local Postgres.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, Executor, PgConnection};

use super::folder::Folder;
use super::{At, LocalError, Programs, Result, Server, child, programs};

const OLDEST_MAJOR: u32 = 14;

const SETTINGS: &[&str] = &[
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=on",
    "synchronous_commit=on",
    "shared_buffers=256MB",
    // A rush writes hundreds of megabytes a minute, and each forced checkpoint makes it write more.
    "max_wal_size=4GB",
    "max_connections=200",
    "jit=off",
    // Flush written pages to the disk steadily. The operating system would write them in bursts, which delay commits.
    #[cfg(target_os = "linux")]
    "backend_flush_after=1MB",
];

pub(super) async fn start(folder: &mut Folder, programs: &Programs) -> Result<Server> {
    let data = folder.data().join("postgres");
    let made_by = fs::read_to_string(data.join("PG_VERSION")).ok().map(|version| version.trim().to_owned());
    if made_by.is_none() && folder.state.has_database {
        let data = data.display();
        let dir = folder.dir.display();
        return Err(LocalError::Cannot(format!(
            "the database in {data} is missing or unreadable; put it back, or delete {dir} to start an empty site"
        )));
    }
    let program = choose(programs, made_by.as_deref(), &data)?;
    if made_by.is_none() {
        create(folder, &program, &data)?;
    }
    forget_dead_postmaster(folder, &data);

    let owner = folder.owner.clone();
    let port = folder.state.postgres.port;
    let server = Server::start("postgres", &folder.dir, move || {
        let mut command = owner.command(&program);
        command.arg("-D").arg(&data).args(["-p", &port.to_string()]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    });
    let url = folder.urls().database;
    let server = server.ready(|| async { ensure_database(&url).await.is_ok() }).await?;
    folder.state.has_database = true;
    folder.save()?;
    Ok(server)
}

/// The `postgres` of the major version that made the data, or any that is new enough if there is no data yet.
fn choose(programs: &Programs, made_by: Option<&str>, data: &Path) -> Result<PathBuf> {
    let mut others = Vec::new();
    for program in programs.all("postgres").filter_map(|program| program.canonicalize().ok()) {
        let Some(major) = major_version(&program) else { continue };
        if made_by.map_or(major >= OLDEST_MAJOR, |made_by| made_by == major.to_string()) {
            return Ok(program);
        }
        others.push(major);
    }
    let data = data.display();
    Err(match (made_by, others.first()) {
        (_, None) => programs::missing("postgres", ["postgresql", "postgresql@17", "postgresql"]),
        (None, Some(found)) => {
            LocalError::Cannot(format!("Postgres {found} is too old; install {OLDEST_MAJOR} or later"))
        }
        (Some(made_by), Some(found)) => LocalError::Cannot(format!(
            "the data in {data} was made by Postgres {made_by}, but the Postgres found here is {found}. Install that \
             major version beside it (`apt install postgresql-{made_by}` or `brew install postgresql@{made_by}`), \
             or convert the data with pg_upgrade"
        )),
    })
}

/// Reads the major version from output such as "postgres (PostgreSQL) 15.8 (Debian 15.8-1)".
fn major_version(program: &Path) -> Option<u32> {
    let output = String::from_utf8(Command::new(program).arg("--version").output().ok()?.stdout).ok()?;
    output.split_whitespace().nth(2)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Makes the cluster under another name first, so that an interrupted start leaves nothing that looks finished.
fn create(folder: &Folder, postgres: &Path, data: &Path) -> Result<()> {
    let draft = folder.data().join(format!("postgres-draft-{}", uuid::Uuid::new_v4().simple()));
    let password_file = folder.data().join("postgres-password");
    let initdb = postgres.with_file_name("initdb");
    folder.owner.write(&password_file, &folder.state.postgres.password)?;
    let mut command = folder.owner.command(&initdb);
    command.args(["--username=plaza", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--pwfile"]);
    let output = command.arg(&password_file).arg(&draft).output();
    fs::remove_file(&password_file).at(&password_file)?;
    let failure = match output {
        Ok(output) if output.status.success() => return fs::rename(&draft, data).at(data),
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => format!("{error}; install Postgres where that user can run it"),
    };
    Err(LocalError::Cannot(format!("{} failed as {}: {failure}", initdb.display(), folder.owner.name)))
}

/// Removes a stale `postmaster.pid`. Postgres does not start while its last process id is in use, whether by an
/// unrelated process or by its own zombie. The lock that [`child`] keeps has shown that the old server is gone.
fn forget_dead_postmaster(folder: &Folder, data: &Path) {
    let path = data.join("postmaster.pid");
    let recorded = fs::read_to_string(&path).ok().and_then(|file| file.lines().next()?.parse().ok());
    if recorded.is_some() && recorded == child::last_pid(&folder.dir, "postgres").map(|pid| pid.as_raw()) {
        let _ = fs::remove_file(path);
    }
}

async fn ensure_database(url: &str) -> sqlx::Result<()> {
    let options = url.parse::<PgConnectOptions>()?.database("postgres");
    let mut connection = PgConnection::connect_with(&options).await?;
    if connection.fetch_optional("SELECT FROM pg_database WHERE datname = 'plaza'").await?.is_none() {
        connection.execute("CREATE DATABASE plaza").await?;
    }
    connection.close().await
}
