//! The three servers, set up as `plaza up` does, and a clean slate on them for each contender.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use plaza_domain::NAMESPACE;
use plaza_eventsourcing::postgres::Database;
use plaza_local::{Programs, Stack, Urls};
use serde::Deserialize;
use sqlx::{Connection, Executor, PgConnection};
use tempfile::TempDir;

use crate::process::Process;

/// Holds the accounts, and is copied for each measurement.
const TEMPLATE: &str = "crowd";
const WORKING: &str = "bench";

pub struct Rig {
    pub stack: Stack,
    binary: PathBuf,
    dir: TempDir,
}

pub struct Crowd {
    pub admin_token: String,
    /// What a buyer sends to Plaza.
    pub tokens: Arc<[String]>,
    /// What a buyer sends to a baseline, which has no sign-in.
    pub ids: Arc<[String]>,
}

#[derive(Deserialize)]
struct Account {
    id: String,
    token: String,
}

impl Crowd {
    /// Migrates the database, and opens the accounts through the command line.
    pub fn open(plaza: impl Fn() -> Command, buyers: usize) -> Result<Self> {
        let run = |arguments: &[&str]| {
            let output = plaza().args(arguments).arg("--json").output()?;
            ensure!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
            Ok(output.stdout)
        };
        run(&["migrate"])?;
        let admin: Account = serde_json::from_slice(&run(&["users", "create", "--role", "admin"])?)?;
        let lines = run(&["users", "create", "--count", &buyers.to_string()])?;
        let mut accounts: Vec<Account> =
            serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>()?;
        // Real buyers do not come in the order of their ids, which would flatter every index on them.
        accounts.sort_by(|left, right| left.token.cmp(&right.token));
        let (ids, tokens): (Vec<_>, Vec<_>) = accounts.into_iter().map(|account| (account.id, account.token)).unzip();
        Ok(Self { admin_token: admin.token, tokens: tokens.into(), ids: ids.into() })
    }
}

/// On any of a list of servers.
pub async fn jetstream(urls: &str) -> Result<async_nats::jetstream::Context> {
    let servers = urls.split(',').map(str::parse).collect::<Result<Vec<async_nats::ServerAddr>, _>>()?;
    let [user, password] =
        [servers[0].username(), servers[0].password()].map(|part| part.unwrap_or_default().to_owned());
    Ok(async_nats::jetstream::new(
        async_nats::ConnectOptions::with_user_and_password(user, password).connect(servers).await?,
    ))
}

impl Rig {
    pub async fn start(binary: PathBuf) -> Result<Self> {
        ensure!(binary.exists(), "{} is missing; bench/run builds it", binary.display());
        // Open to the servers' user, so that under root too all their data is in it and goes with it.
        let dir =
            tempfile::Builder::new().prefix("plaza-bench-").permissions(Permissions::from_mode(0o755)).tempdir()?;
        let programs = Programs::new(std::env::var_os("PLAZA_SERVERS_PATH").as_deref());
        Ok(Self { stack: Stack::start(dir.path(), &programs).await?, binary, dir })
    }

    /// Leaves the servers' data and the logs behind when the rig ends, so that a failure can be examined.
    pub fn keep_folder(&mut self) {
        self.dir.disable_cleanup(true);
        eprintln!("The servers' data and the logs are kept in {}", self.dir.path().display());
    }

    /// With servers of its own.
    pub async fn another(&self) -> Result<Self> {
        Self::start(self.binary.clone()).await
    }

    pub async fn crowd(&self, buyers: usize) -> Result<Crowd> {
        eprintln!("Opening {buyers} accounts");
        self.recreate(TEMPLATE, "template0").await?;
        let crowd = Crowd::open(|| self.command(self.binary.clone(), TEMPLATE), buyers)?;
        let mut template = PgConnection::connect(&self.database_url(TEMPLATE)).await?;
        template.execute("VACUUM (FREEZE, ANALYZE)").await?;
        template.close().await?;
        Ok(crowd)
    }

    /// A fresh copy of the crowd's database, and an empty Redis and NATS.
    pub async fn reset(&self) -> Result<PgConnection> {
        self.recreate(WORKING, TEMPLATE).await?;
        redis::cmd("FLUSHALL").exec_async(&mut self.redis().await?).await?;
        let _ = std::fs::remove_dir_all(self.path(".plaza/search"));
        // There is none before the first worker has run.
        for stream in ["PLAZA_EVENTS", "PLAZA_CLICKS"] {
            let _ = self.jetstream().await?.delete_stream(stream).await;
        }
        let mut database = PgConnection::connect(&self.database_url(WORKING)).await?;
        database.execute("CHECKPOINT").await?;
        Ok(database)
    }

    pub async fn redis(&self) -> Result<redis::aio::MultiplexedConnection> {
        Ok(redis::Client::open(self.stack.urls.redis.as_str())?.get_multiplexed_async_connection().await?)
    }

    pub async fn jetstream(&self) -> Result<async_nats::jetstream::Context> {
        jetstream(&self.stack.urls.nats).await
    }

    pub fn urls(&self) -> Urls {
        Urls { database: self.database_url(WORKING), ..self.stack.urls.clone() }
    }

    pub async fn site(&self) -> Result<plaza_eventsourcing::Site> {
        Ok(plaza_eventsourcing::Site::load(&Database::new(&self.database_url(WORKING), &NAMESPACE)?.pool(1)).await?)
    }

    /// In the stack's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(self.binary.clone(), WORKING);
        command.args(arguments);
        command
    }

    pub async fn plaza(&self, roles: &str) -> Result<Process> {
        self.plaza_with(roles, &[]).await
    }

    /// For a measurement in which a few clients read as much as a whole city would.
    pub async fn plaza_for_readers(&self, roles: &str) -> Result<Process> {
        self.plaza_with(roles, &["--rate-limits=list=1000000/1s,search=1000000/1s".to_owned()]).await
    }

    pub async fn plaza_with(&self, roles: &str, flags: &[String]) -> Result<Process> {
        let mut serve = self.cli(&["serve", "--role", roles, "--trusted-proxies=127.0.0.1"]);
        serve.env("PLAZA_PAYMENTS", "sandbox").env("PLAZA_SMS", "log").args(flags);
        self.start_process(serve).await
    }

    pub async fn baseline(&self, arguments: &[&str]) -> Result<Process> {
        let mut command = self.command(std::env::current_exe()?, WORKING);
        command.arg("baseline").args(arguments);
        self.start_process(command).await
    }

    async fn start_process(&self, command: Command) -> Result<Process> {
        let log = self.dir.path().join("server.log");
        let started = Process::start(command, std::fs::File::create(&log)?).await;
        started.with_context(|| std::fs::read_to_string(&log).unwrap_or_default())
    }

    /// With the default settings, whatever the caller's environment or folder holds.
    fn command(&self, program: PathBuf, database: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.dir.path()).env("PLAZA_DATABASE_URL", self.database_url(database));
        command.env("PLAZA_REDIS_URL", &self.stack.urls.redis).env("PLAZA_NATS_URL", &self.stack.urls.nats);
        command
    }

    fn database_url(&self, name: &str) -> String {
        let server = self.stack.urls.database.rsplit_once('/').map_or("", |(server, _)| server);
        format!("{server}/{name}")
    }

    async fn recreate(&self, name: &str, template: &str) -> Result<()> {
        let mut server = PgConnection::connect(&self.stack.urls.database).await?;
        server.execute(format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)").as_str()).await?;
        server.execute(format!("CREATE DATABASE {name} TEMPLATE {template}").as_str()).await?;
        Ok(server.close().await?)
    }
}
