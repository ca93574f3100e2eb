//! Health, readiness and metrics, which every role serves.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use plaza_infra::Timed;
use plaza_infra::log::Log;

use crate::problem::{ApiResult, Problem};

#[derive(Clone)]
pub struct Operations {
    /// False while the node starts and once it stops.
    pub ready: Arc<AtomicBool>,
    pub log: Log,
    pub metrics: PrometheusHandle,
}

impl Operations {
    pub(crate) fn router(self) -> Router {
        let stateful = Router::new().route("/readyz", get(readiness)).route("/metrics", get(metrics));
        stateful.with_state(Arc::new(self)).route("/healthz", get(async || "ok\n"))
    }
}

/// Only Postgres is asked. Without Redis or NATS a node still sells, and should stay behind its load balancer.
async fn readiness(State(node): State<Arc<Operations>>) -> ApiResult<&'static str> {
    if !node.ready.load(Ordering::Relaxed) {
        return Err(Problem::unavailable("not_ready", "this node is starting or stopping"));
    }
    let head = node.log.head().within(Duration::from_secs(2)).await;
    head.map(|_| "ready\n").map_err(|_| Problem::unavailable("not_ready", "Postgres is not answering"))
}

async fn metrics(State(node): State<Arc<Operations>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], node.metrics.render())
}
