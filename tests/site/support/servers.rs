use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use metrics::LocalRecorderGuard;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use plaza_domain::NAMESPACE;
use plaza_eventsourcing::postgres::{Database, Pool};
use plaza_local::{Stack, Urls};
use sqlx::PgPool;
use tempfile::TempDir;

use super::stacks::Lent;

/// A test's Postgres, Redis and NATS. They start with Plaza's schema and no data.
pub struct Servers {
    pub database: PgPool,
    pub stack: Lent,
    pub dir: TempDir,
    /// The URL of a Redis that nodes and commands use in place of the stack's.
    pub other_redis: Option<String>,
    metrics: PrometheusHandle,
    _recording: LocalRecorderGuard<'static>,
}

/// Returns a temporary folder that the servers' user can enter when the tests run as root.
pub fn open_tempdir() -> TempDir {
    open_tempdir_in(&std::env::temp_dir())
}

pub(super) fn open_tempdir_in(parent: &Path) -> TempDir {
    let dir = tempfile::Builder::new().prefix("plaza-test-").tempdir_in(parent).unwrap();
    std::fs::set_permissions(dir.path(), PermissionsExt::from_mode(0o755)).unwrap();
    dir
}

pub(super) async fn redis_command<T: redis::FromRedisValue>(stack: &Stack, command: &[&str]) -> redis::RedisResult<T> {
    let mut connection = redis::Client::open(stack.urls.redis.as_str())?.get_multiplexed_async_connection().await?;
    redis::cmd(command[0]).arg(&command[1..]).query_async(&mut connection).await
}

pub(super) async fn jetstream(stack: &Stack) -> anyhow::Result<async_nats::jetstream::Context> {
    let url = url::Url::parse(&stack.urls.nats)?;
    let options =
        async_nats::ConnectOptions::with_user_and_password(url.username().into(), url.password().unwrap().into());
    Ok(async_nats::jetstream::new(options.connect(url.as_str()).await?))
}

impl Servers {
    pub async fn start() -> Self {
        let dir = open_tempdir();
        let stack = Lent::take(dir.path()).await;
        // All of a test's tasks run on the test's own thread, so a thread-local recorder gets the metrics of this
        // test's nodes and of no other test's.
        let recorder = Box::leak(Box::new(PrometheusBuilder::new().build_recorder()));
        let (metrics, _recording) = (recorder.handle(), metrics::set_default_local_recorder(recorder));
        let database = PgPool::connect(&stack.urls.database).await.unwrap();
        Self { database, stack, dir, other_redis: std::env::var("PLAZA_TEST_REDIS_URL").ok(), metrics, _recording }
    }

    pub fn urls(&self) -> Urls {
        let urls = self.stack.urls.clone();
        Urls { redis: self.other_redis.clone().unwrap_or(urls.redis), ..urls }
    }

    pub fn postgres(&self) -> Database {
        Database::new(&self.stack.urls.database, &NAMESPACE).unwrap()
    }

    pub fn pool(&self) -> Pool {
        self.postgres().pool(2)
    }

    pub fn metric(&self, series: &str) -> f64 {
        let rendered = self.metrics.render();
        rendered.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok()).unwrap_or(0.0)
    }

    pub async fn number(&self, select: &str) -> i64 {
        sqlx::query_scalar(select).fetch_one(&self.database).await.unwrap()
    }

    pub async fn sql(&self, statements: &str) {
        sqlx::raw_sql(statements).execute(&self.database).await.unwrap();
    }

    /// Returns all rows of a query as one string, sorted, with one row on each line.
    pub async fn rows(&self, select: &str) -> String {
        let select =
            format!("SELECT coalesce(string_agg(found::text, E'\\n' ORDER BY found::text), '') FROM ({select}) found");
        sqlx::query_scalar(&select).fetch_one(&self.database).await.unwrap()
    }

    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).to_str().unwrap().to_owned()
    }

    pub async fn head(&self) -> i64 {
        self.number("SELECT coalesce(max(position), 0) FROM events").await
    }

    pub async fn count(&self, event_type: &str) -> i64 {
        self.number(&format!("SELECT count(*) FROM events WHERE event_type = '{event_type}'")).await
    }

    pub async fn redis<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        redis_command(&self.stack, command).await.unwrap()
    }

    pub async fn jetstream(&self) -> async_nats::jetstream::Context {
        jetstream(&self.stack).await.unwrap()
    }

    /// Runs the `plaza` binary against these servers.
    pub async fn cli(&self, arguments: &[&str]) -> std::process::Output {
        let mut command = crate::process::plaza(self.dir.path());
        command.args(arguments).envs(self.other_redis.iter().map(|url| ("PLAZA_REDIS_URL", url)));
        tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap()
    }

    /// Runs a CLI command that must succeed, and returns its JSON output.
    pub async fn cli_json(&self, arguments: &[&str]) -> serde_json::Value {
        let output = self.cli(&[arguments, &["--json"]].concat()).await;
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs a CLI command that must fail, and returns its standard error.
    pub async fn cli_error(&self, arguments: &[&str]) -> String {
        let output = self.cli(arguments).await;
        assert_eq!(output.status.code(), Some(1), "{arguments:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}
