//! Logs and metrics.

use std::io::IsTerminal;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

use crate::settings::{LogFormat, Settings};

const QUEUED_LINES: usize = 10_000;
const SECONDS: [f64; 13] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];
const COUNTS: [f64; 6] = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0];

/// Logs go to standard error, which leaves standard output to a command's result. They go through a queue that drops
/// lines when it is full, so that a reader who stalls cannot stop the site. Dropping the result flushes it.
pub fn start_logging(settings: &Settings) -> Result<WorkerGuard> {
    let filter = EnvFilter::try_new(format!("async_nats=error,sqlx=error,{}", settings.log)).context("PLAZA_LOG")?;
    let (queue, flush) = NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(std::io::stderr());
    let on_terminal = std::io::stderr().is_terminal();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(queue).with_target(false);
    match settings.log_format.unwrap_or(if on_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => logs.with_ansi(on_terminal).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(flush)
}

/// The process's one recorder.
pub fn metrics() -> Result<PrometheusHandle> {
    static HANDLE: LazyLock<Result<PrometheusHandle, String>> =
        LazyLock::new(|| install().map_err(|error| error.to_string()));
    HANDLE.clone().map_err(anyhow::Error::msg)
}

fn install() -> Result<PrometheusHandle> {
    let builder = PrometheusBuilder::new().set_buckets(&COUNTS)?;
    let handle = builder.set_buckets_for_metric(Matcher::Suffix("_seconds".into()), &SECONDS)?.install_recorder()?;
    let upkeep = handle.clone();
    // Samples pile up until they are folded into their buckets.
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_secs(2));
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}
