//! Health, readiness and metrics, which every role serves.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use plaza_eventsourcing::Timed;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::postgres::{Pool, WriteHealth};
use plaza_identity::api_keys::hash;

use crate::access::{bearer_token, unauthorized};
use crate::problem::{ApiResult, Problem};

/// A proxy adds one of these headers, so a request with such a header may come from anywhere.
const FORWARDED: [&str; 4] = ["forwarded", "x-forwarded-for", "x-forwarded-proto", "x-real-ip"];

#[derive(Clone)]
pub struct Operations {
    /// False while the node is starting or stopping.
    pub ready: Arc<AtomicBool>,
    pub log: Log,
    pub pool: Pool,
    pub write_health: WriteHealth,
    pub metrics: PrometheusHandle,
    pub metrics_access: MetricsAccess,
}

/// Who may read `/metrics`.
#[derive(Clone)]
pub enum MetricsAccess {
    /// Callers who send this token.
    Token(String),
    /// Anyone who connects directly, on a site that only this machine reaches.
    Local,
    /// Nobody, on a public site that has no token.
    Closed,
}

impl MetricsAccess {
    fn admit(&self, headers: &HeaderMap) -> ApiResult<()> {
        let sent = headers.get(header::AUTHORIZATION).and_then(|value| bearer_token(value.as_bytes()));
        match self {
            // The hashes are compared, so that the time of the comparison reveals nothing about the token.
            Self::Token(token) if sent.map(hash) == Some(hash(token.as_bytes())) => Ok(()),
            Self::Token(_) => Err(unauthorized("send PLAZA_METRICS_TOKEN as \"Authorization: Bearer TOKEN\"")),
            Self::Local if !FORWARDED.iter().any(|name| headers.contains_key(*name)) => Ok(()),
            _ => Err(unauthorized("the metrics of a public site need a token; set PLAZA_METRICS_TOKEN, and send it")),
        }
    }
}

impl Operations {
    pub(crate) fn router(self) -> Router {
        let stateful = Router::new().route("/readyz", get(readiness)).route("/metrics", get(metrics));
        stateful.with_state(Arc::new(self)).route("/healthz", get(async || "ok\n"))
    }
}

/// Of the servers, only Postgres is checked. A node can still sell without Redis or NATS, so its load balancer should
/// keep sending it requests.
async fn readiness(State(node): State<Arc<Operations>>) -> ApiResult<&'static str> {
    if !node.ready.load(Ordering::Relaxed) {
        return Err(Problem::unavailable("not_ready", "this node is starting or stopping"));
    }
    if let Some(cause) = node.write_health.problem(&node.pool).await {
        return Err(Problem::unavailable("not_ready", cause));
    }
    let head = node.log.head().within(Duration::from_secs(2)).await;
    head.map(|_| "ready\n").map_err(|_| Problem::unavailable("not_ready", "Postgres is not answering"))
}

async fn metrics(State(node): State<Arc<Operations>>, headers: HeaderMap) -> ApiResult<impl IntoResponse> {
    node.metrics_access.admit(&headers)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], node.metrics.render()))
}
