//! A pool of stacks for the tests. A stack is one Postgres, one Redis and one NATS server.
//!
//! Starting and migrating the servers takes longer than most tests do, so a finished test's stack is emptied and reused
//! by the next test. No two tests use the same stack at once, so a test may stop, freeze or reconfigure its servers.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use futures_util::TryStreamExt;
use plaza_local::{Programs, Stack};
use serde_json::Value;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, Executor, PgConnection};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::open_tempdir;
use super::servers::{jetstream, redis_command};

/// The files and folders by which Plaza finds a stack.
const STACK_FILES: [&str; 4] = ["stack.json", "data", "logs", "run"];

static IDLE: Mutex<Vec<Running>> = Mutex::new(Vec::new());
static TEMPLATE: OnceCell<Template> = OnceCell::const_new();
static FOLDER: LazyLock<Folder> = LazyLock::new(Folder::new);

/// The folder that holds all stacks. A static is never dropped, so a shell process does the cleanup: it waits for this
/// process to end, stops the idle servers, and removes the folder.
struct Folder {
    dir: TempDir,
    _cleaner: Child,
}

impl Folder {
    fn new() -> Self {
        let dir = open_tempdir();
        // A running server holds a lock on its pid file. The id in any other file may belong to another process by now.
        let clean = r#"
            cat
            for file in "$0"/*/run/{postgres,redis,nats}.pid; do
                flock --nonblock "$file" true || kill -INT "$(<"$file")"
            done
            sleep 2
            rm -rf "$0""#;
        let mut shell = Command::new("bash");
        shell.args(["-c", clean]).arg(dir.path()).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { _cleaner: shell.spawn().unwrap(), dir }
    }

    fn new_dir(&self) -> TempDir {
        super::servers::open_tempdir_in(self.dir.path())
    }
}

/// The data files that every new stack starts from. They include a migrated database named `migrated`.
struct Template {
    archive: Vec<u8>,
    state: String,
}

impl Template {
    async fn make(programs: &Programs) -> Self {
        let dir = FOLDER.new_dir();
        let stack = Stack::start(dir.path(), programs).await.unwrap();
        plaza::schema::migrate(&stack.urls.database).await.unwrap();
        let mut connection = connect(&stack, "postgres").await.unwrap();
        connection.execute("ALTER DATABASE plaza RENAME TO migrated").await.unwrap();
        drop(stack);
        let mut state: Value = serde_json::from_slice(&std::fs::read(dir.path().join("stack.json")).unwrap()).unwrap();
        for server in ["postgres", "redis", "nats"] {
            state[server]["port"] = 0.into();
        }
        let packed = Command::new("tar").args(["-cf", "-", "data"]).current_dir(&dir).output().unwrap();
        assert!(packed.status.success(), "{}", String::from_utf8_lossy(&packed.stderr));
        Self { archive: packed.stdout, state: state.to_string() }
    }
}

struct Running {
    stack: Stack,
    dir: TempDir,
    /// The servers' settings when they started.
    settings: Settings,
}

#[derive(Default, PartialEq)]
struct Settings {
    postgres: String,
    redis: BTreeMap<String, String>,
}

impl Running {
    async fn start() -> Self {
        let programs = Programs::new(std::env::var_os("PLAZA_SERVERS_PATH").as_deref());
        let template = TEMPLATE.get_or_init(|| Template::make(&programs)).await;
        let dir = FOLDER.new_dir();
        let mut tar = Command::new("tar").args(["-xpf", "-"]).current_dir(&dir).stdin(Stdio::piped()).spawn().unwrap();
        tar.stdin.take().unwrap().write_all(&template.archive).unwrap();
        assert!(tar.wait().unwrap().success());
        std::fs::write(dir.path().join("stack.json"), &template.state).unwrap();
        let stack = Stack::start(dir.path(), &programs).await.unwrap();
        let mut running = Self { stack, dir, settings: Settings::default() };
        running.settings = running.present_settings().await.unwrap();
        running.empty().await.unwrap();
        running
    }

    async fn present_settings(&self) -> anyhow::Result<Settings> {
        Ok(Settings {
            postgres: std::fs::read_to_string(self.dir.path().join("data/postgres/postgresql.auto.conf"))?,
            redis: redis_command(&self.stack, &["CONFIG", "GET", "*"]).await?,
        })
    }

    /// Deletes all data except the schema, and gives the site a new id and secret. Fails if a server is down, or if its
    /// settings have changed since it started.
    async fn empty(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.present_settings().await? == self.settings, "a test has changed a setting");
        let mut connection = connect(&self.stack, "postgres").await?;
        let select =
            "SELECT datname FROM pg_database WHERE NOT datistemplate AND datname NOT IN ('postgres', 'migrated')";
        for name in sqlx::query_scalar::<_, String>(select).fetch_all(&mut connection).await? {
            connection.execute(format!("DROP DATABASE {name} WITH (FORCE)").as_str()).await?;
        }
        connection.execute("CREATE DATABASE plaza TEMPLATE migrated").await?;
        connection.close().await?;
        let mut connection = connect(&self.stack, "plaza").await?;
        connection
            .execute("UPDATE site SET id = gen_random_uuid(), secret = sha256(uuid_send(gen_random_uuid()))")
            .await?;
        connection.close().await?;

        redis_command::<()>(&self.stack, &["FLUSHALL"]).await?;
        redis_command::<()>(&self.stack, &["SCRIPT", "FLUSH"]).await?;
        let streams = jetstream(&self.stack).await?;
        for name in streams.stream_names().try_collect::<Vec<_>>().await? {
            streams.delete_stream(name).await?;
        }
        Ok(())
    }
}

async fn connect(stack: &Stack, database: &str) -> sqlx::Result<PgConnection> {
    stack.urls.database.parse::<PgConnectOptions>()?.database(database).connect().await
}

/// A stack that belongs to one test until that test has ended.
pub struct Lent(Option<Running>);

impl Lent {
    /// Returns an empty stack, which Plaza finds under `dir`.
    pub async fn take(dir: &Path) -> Self {
        let idle = IDLE.lock().unwrap().pop();
        let running = match idle {
            Some(used)
                if tokio::time::timeout(Duration::from_secs(10), used.empty()).await.is_ok_and(|it| it.is_ok()) =>
            {
                used
            }
            _ => Running::start().await,
        };
        for name in STACK_FILES {
            std::os::unix::fs::symlink(running.dir.path().join(name), dir.join(name)).unwrap();
        }
        Self(Some(running))
    }
}

impl Deref for Lent {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.0.as_ref().unwrap().stack
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        struct HandOn(Option<Running>);

        impl Drop for HandOn {
            fn drop(&mut self) {
                IDLE.lock().unwrap().extend(self.0.take());
            }
        }

        // The test's nodes keep using the stack until the test's runtime shuts down. So a task that never ends holds
        // the stack, and returns it to the pool when the runtime drops all tasks. A failed test's stack is stopped
        // instead.
        if !std::thread::panicking() {
            let hand_on = HandOn(self.0.take());
            tokio::spawn(async move {
                let _hand_on = hand_on;
                std::future::pending::<()>().await;
            });
        }
    }
}
