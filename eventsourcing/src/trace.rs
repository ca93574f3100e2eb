//! OpenTelemetry spans. A sampled command stores the id of its span in its events, so the trace follows the events.
//!
//! Spans go to OpenTelemetry's global tracer provider. Without one, nothing is recorded.

use std::collections::HashMap;

use opentelemetry::global::{self, BoxedSpan};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span as _, SpanContext, SpanKind, Status, TraceContextExt, TraceFlags, Tracer};
use opentelemetry::{Context, KeyValue, Value};
use opentelemetry_sdk::propagation::TraceContextPropagator;

use crate::TraceParent;

/// Reads a W3C `traceparent`.
pub fn parse(traceparent: &str) -> Option<TraceParent> {
    let context = extract(traceparent);
    let span = context.span();
    span.span_context().is_valid().then(|| ids(span.span_context()))
}

fn extract(traceparent: &str) -> Context {
    let headers = HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]);
    TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)
}

fn ids(context: &SpanContext) -> TraceParent {
    TraceParent {
        trace_id: u128::from_be_bytes(context.trace_id().to_bytes()),
        span_id: u64::from_be_bytes(context.span_id().to_bytes()),
    }
}

/// A span that ends when it is dropped. One that is not sampled does nothing.
pub struct Span(Option<BoxedSpan>);

impl Span {
    /// Starts the span of a request. It continues the caller's trace, or begins a new one.
    pub fn request(traceparent: Option<&str>, name: String) -> Self {
        Self::start(SpanKind::Server, &traceparent.map_or_else(Context::new, extract), name)
    }

    /// Starts a span inside another. Without a parent it costs nothing, and `name` is not called.
    pub fn child(parent: Option<TraceParent>, name: impl FnOnce() -> String) -> Self {
        let Some(TraceParent { trace_id, span_id }) = parent else { return Self(None) };
        let parent = SpanContext::new(trace_id.into(), span_id.into(), TraceFlags::SAMPLED, true, Default::default());
        Self::start(SpanKind::Internal, &Context::new().with_remote_span_context(parent), name())
    }

    /// Starts one span in each trace that a batch of events belongs to.
    pub(crate) fn children(parents: impl Iterator<Item = Option<TraceParent>>, name: impl Fn() -> String) -> Vec<Self> {
        let mut parents: Vec<_> = parents.flatten().collect();
        parents.dedup();
        parents.into_iter().map(|parent| Self::child(Some(parent), &name)).collect()
    }

    fn start(kind: SpanKind, parent: &Context, name: String) -> Self {
        let tracer = global::tracer(env!("CARGO_PKG_NAME"));
        let span = tracer.span_builder(name).with_kind(kind).start_with_context(&tracer, parent);
        Self(span.is_recording().then_some(span))
    }

    /// Returns the ids of this span, if it is sampled.
    pub fn id(&self) -> Option<TraceParent> {
        self.0.as_ref().map(|span| ids(span.span_context()))
    }

    /// Sets an attribute. `value` is called only if the span is sampled.
    pub fn set<V: Into<Value>>(&mut self, key: &'static str, value: impl FnOnce() -> V) {
        if let Some(span) = &mut self.0 {
            span.set_attribute(KeyValue::new(key, value()));
        }
    }

    /// Marks the span as failed.
    pub fn fail(&mut self, error: &impl ToString) {
        if let Some(span) = &mut self.0 {
            span.set_status(Status::error(error.to_string()));
        }
    }
}
