//! Logs, metrics and traces.

use std::io::IsTerminal;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

use crate::settings::{LogFormat, Settings};

const QUEUED_LINES: usize = 10_000;
const SECONDS: [f64; 13] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];
const COUNTS: [f64; 6] = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0];
const EXPORT_WITHIN: Duration = Duration::from_secs(5);

static TRACES: OnceLock<SdkTracerProvider> = OnceLock::new();

/// Logs go to standard error, which leaves standard output to a command's result. They pass through a queue that drops
/// lines when it is full, so that a stalled reader cannot stop the site. Dropping the returned guard flushes the queue.
pub fn start_logging(settings: &Settings) -> Result<WorkerGuard> {
    let filter =
        EnvFilter::try_new(format!("async_nats=error,opentelemetry=warn,sqlx=error,tantivy=error,{}", settings.log))
            .context("PLAZA_LOG")?;
    let (queue, flush) = NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(std::io::stderr());
    let on_terminal = std::io::stderr().is_terminal();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(queue).with_target(false);
    match settings.log_format.unwrap_or(if on_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => logs.with_ansi(on_terminal).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    Ok(flush)
}

/// Starts exporting traces. A separate thread sends the spans, from a queue that drops spans when it is full.
pub fn start_tracing(otlp_url: Option<&str>, sample: f64) -> Result<()> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let exporter = SpanExporter::builder().with_http().with_timeout(EXPORT_WITHIN);
    let exporter = match otlp_url {
        Some(url) => exporter.with_endpoint(format!("{}/v1/traces", url.trim_end_matches("/v1/traces"))),
        None if is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") => exporter,
        None => return Ok(()),
    };
    let resource = Resource::builder();
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter.build().context("PLAZA_OTLP_URL")?)
        .with_sampler(Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(sample))))
        .with_resource(
            if is_set("OTEL_SERVICE_NAME") { resource } else { resource.with_service_name("plaza") }.build(),
        );
    opentelemetry::global::set_tracer_provider(TRACES.get_or_init(|| provider.build()).clone());
    Ok(())
}

pub fn is_tracing() -> bool {
    TRACES.get().is_some()
}

/// Sends the spans that are still queued.
pub fn stop_tracing() {
    let _ = TRACES.get().map(|provider| provider.shutdown_with_timeout(EXPORT_WITHIN));
}

/// Returns the handle of the metrics recorder, which is installed once for the whole process.
pub fn metrics() -> Result<PrometheusHandle> {
    static HANDLE: LazyLock<Result<PrometheusHandle, String>> =
        LazyLock::new(|| install().map_err(|error| error.to_string()));
    HANDLE.clone().map_err(anyhow::Error::msg)
}

fn install() -> Result<PrometheusHandle> {
    let builder = PrometheusBuilder::new().set_buckets(&COUNTS)?;
    let handle = builder.set_buckets_for_metric(Matcher::Suffix("_seconds".into()), &SECONDS)?.install_recorder()?;
    let upkeep = handle.clone();
    // Histogram samples accumulate in memory until the upkeep adds them to their buckets.
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_secs(2));
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}
