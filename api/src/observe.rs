//! Gives each request an id, a span and a log line, and records the request in the metrics.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::task::{Context, Poll};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::response::Response;
use axum::routing::Route;
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use metrics::{Counter, Histogram};
use plaza_eventsourcing::TraceParent;
use plaza_eventsourcing::trace::Span;
use tower_layer::{LayerFn, layer_fn};
use tower_service::Service;
use uuid::Uuid;

use crate::problem::{Cause, Code};

pub(crate) const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
/// Successes and refusals share one budget of this size, and failures have another. Without a budget, logging would
/// slow the node down under heavy load.
const LINES_PER_SECOND: u64 = 200;

/// A request's id and trace context. The request's events store the id as their correlation id, and the trace context
/// too.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RequestId(pub Uuid, pub Option<TraceParent>);

type Series = (Method, StatusCode, Histogram);

#[derive(Default)]
struct Observer {
    is_traced: bool,
    answers: LineBudget,
    failures: LineBudget,
    /// The histograms, cached by route. Getting a histogram from the recorder costs more than recording a value.
    durations: RwLock<HashMap<Box<str>, Vec<Series>>>,
    /// The counters, cached by the refusal's code for the same reason.
    refusals: RwLock<Vec<(&'static str, Counter)>>,
}

/// Returns the layer that observes every request. A middleware made by `from_fn` would clone and box each route several
/// times for each request.
pub(crate) fn layer(is_traced: bool) -> LayerFn<impl Fn(Route) -> Observed + Clone> {
    let observer = Arc::new(Observer { is_traced, ..Observer::default() });
    layer_fn(move |route| Observed { observer: observer.clone(), route })
}

#[derive(Clone)]
pub(crate) struct Observed {
    observer: Arc<Observer>,
    route: Route,
}

impl Service<Request> for Observed {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    /// A route is always ready.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        Box::pin(observe(self.observer.clone(), request, &mut self.route).map(Ok))
    }
}

fn observe(observer: Arc<Observer>, mut request: Request, next: &mut Route) -> impl Future<Output = Response> + use<> {
    let started = Instant::now();
    // The caller's own request id is accepted only if it is a UUID. The id is stored in events, which must hold no free
    // text.
    let sent = request.headers().get(REQUEST_ID).and_then(|id| Uuid::try_parse_ascii(id.as_bytes()).ok());
    let id = sent.unwrap_or_else(Uuid::now_v7);
    let method = request.method().clone();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("none", MatchedPath::as_str);
    let is_probe = ["/healthz", "/readyz", "/metrics"].contains(&route);
    let traceparent = request.headers().get("traceparent").and_then(|sent| sent.to_str().ok());
    let mut span = (observer.is_traced && !is_probe).then(|| Span::request(traceparent, format!("{method} {route}")));
    request.extensions_mut().insert(RequestId(id, span.as_ref().and_then(Span::id)));

    let answering = next.call(request);
    async move {
        let Ok(mut response) = answering.await;
        let route = matched.as_ref().map_or("none", MatchedPath::as_str);
        let mut buffer = Uuid::encode_buffer();
        let request_id: &str = id.hyphenated().encode_lower(&mut buffer);
        response.headers_mut().extend(HeaderValue::from_str(request_id).map(|id| (REQUEST_ID, id)));
        let status = response.status();
        let secs = started.elapsed().as_secs_f64();
        observer.record(route, &method, status, secs);
        let code = response.extensions().get::<Code>().map(|code| code.0);
        code.into_iter().for_each(|code| observer.count_refusal(code));
        if let Some(span) = &mut span {
            span.set("http.request.method", || method.to_string());
            span.set("http.route", || route.to_owned());
            span.set("http.response.status_code", || i64::from(status.as_u16()));
            span.set("plaza.request_id", || request_id.to_owned());
            code.filter(|_| status.is_server_error()).into_iter().for_each(|code| span.fail(&code));
        }

        let status = status.as_u16();
        let ms = (secs * 1e6).round() / 1e3;
        match response.extensions().get::<Cause>() {
            Some(Cause(error)) if observer.failures.take() => {
                tracing::error!(request_id, %method, route, status, ms, error, "request");
            }
            None if is_probe => {}
            None if observer.answers.take() => tracing::info!(request_id, %method, route, status, ms, "request"),
            _ => {}
        }
        response
    }
}

/// Logs the cause of a failed query that a page or an export made inside the process. The answer of the page or export
/// does not carry that cause.
pub(crate) async fn log_cause(route: MatchedPath, response: Response) -> Response {
    log_inner_failure(route.as_str(), response.status(), response.extensions().get());
    response
}

/// Logs the cause of a failure inside another request, such as a page or an export.
pub(crate) fn log_inner_failure(route: &str, status: axum::http::StatusCode, cause: Option<&Cause>) {
    static LINES: LineBudget = LineBudget(AtomicU64::new(0));
    if let Some(Cause(error)) = cause.filter(|_| LINES.take()) {
        tracing::error!(route, status = status.as_u16(), error, "inner request");
    }
}

impl Observer {
    fn count_refusal(&self, code: &'static str) {
        let known = self.refusals.read().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, counter)) = known.iter().find(|known| known.0 == code) {
            return counter.increment(1);
        }
        drop(known);
        let counter = metrics::counter!("plaza_refusals_total", "code" => code);
        counter.increment(1);
        self.refusals.write().unwrap_or_else(PoisonError::into_inner).push((code, counter));
    }

    fn record(&self, route: &str, method: &Method, status: StatusCode, secs: f64) {
        // A caller can invent HTTP methods, and each method would create a new metric series.
        let unrouted = route == "none" || status == StatusCode::METHOD_NOT_ALLOWED;
        let method = if unrouted { &Method::TRACE } else { method };
        let durations = self.durations.read().unwrap_or_else(PoisonError::into_inner);
        let mut series = durations.get(route).into_iter().flatten();
        if let Some((.., histogram)) = series.find(|series| series.0 == method && series.1 == status) {
            return histogram.record(secs);
        }
        drop(durations);
        let label = if unrouted { "other" } else { method.as_str() };
        let labels = [("route", route), ("method", label), ("status", status.as_str())];
        let histogram =
            metrics::histogram!("plaza_http_request_seconds", &labels.map(|(name, value)| (name, value.to_owned())));
        histogram.record(secs);
        let mut durations = self.durations.write().unwrap_or_else(PoisonError::into_inner);
        durations.entry(route.into()).or_default().push((method.clone(), status, histogram));
    }
}

/// Counts log lines per second. The upper 32 bits hold the current second, and the lower 32 bits hold how many lines
/// were requested in that second.
#[derive(Default)]
struct LineBudget(AtomicU64);

impl LineBudget {
    fn take(&self) -> bool {
        let second = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()) << 32;
        let before = self.0.fetch_add(1, Ordering::Relaxed);
        if before >> 32 << 32 != second {
            self.0.store(second + 1, Ordering::Relaxed);
            return true;
        }
        before - second < LINES_PER_SECOND
    }
}
