//! Several processes at once: a worker that dies, and a trace that crosses nodes.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use plaza::settings::Role;
use prost::Message;

use super::*;
use crate::stream::assert_stream_equals_log;
use crate::support::{TestApp, late_payment};

#[tokio::test]
async fn another_worker_takes_over_the_relay_projections_and_reactors_of_one_that_is_frozen_or_killed() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let worker = async || Running::start(plaza(app.dir.path()).args(SERVE).arg("--role=workers")).await;
    let first = worker().await;
    let sale = app.flash_sale(5).await;
    let does_everything = async || {
        let order = late_payment(&app, &sale).await;
        app.settle().await;
        assert_eq!(app.admin.order(&order).await["refunded_amount"], 500);
        assert_stream_equals_log(&app).await;
    };
    does_everything().await;
    let second = worker().await;

    first.signal(Signal::SIGSTOP);
    does_everything().await;
    first.signal(Signal::SIGCONT);
    second.end(Signal::SIGKILL);
    does_everything().await;

    assert_eq!(app.count("OrderRefundConfirmed").await, 3);
    app.cli_json(&["verify"]).await;
}

/// Takes OTLP over HTTP, and gives its address.
async fn collector(spans: Arc<Mutex<Vec<Span>>>) -> String {
    let take = async move |body: axum::body::Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
        spans.lock().unwrap().extend(resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans));
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", axum::routing::post(take))).into_future(),
    );
    url
}

#[tokio::test]
async fn a_trace_goes_from_a_request_on_one_node_to_the_projections_on_another() {
    let app = TestApp::with(&[Role::Commands], &[]).await;
    let spans = Arc::<Mutex<Vec<Span>>>::default();
    let url = collector(spans.clone()).await;
    let sale = app.flash_sale(2).await;
    let node = async |role| {
        let mut command = plaza(app.dir.path());
        Running::start(command.args(SERVE).args(["--role", role, "--otlp-url", &url, "--trace-sample=0"])).await
    };
    let commands = node("commands").await;
    let workers = node("workers").await;
    app.settle().await;
    let trace = "0af7651916cd43dd8448eb211c80319c";

    app.user().await.via(&commands.client.url).buy(&sale).await;
    app.admin.via(&commands.client.url).with("traceparent", format!("00-{trace}-00000000000000ab-01")).buy(&sale).await;

    app.settle().await;
    assert_stream_equals_log(&app).await;
    tokio::task::spawn_blocking(|| [commands, workers].map(|node| node.end(Signal::SIGTERM))).await.unwrap();
    let mut spans = spans.lock().unwrap().clone();
    spans.sort_by(|left, right| left.name.cmp(&right.name));
    assert_eq!(
        Vec::from_iter(spans.iter().map(|span| &span.name)),
        [
            "POST /v1/vouchers/{id}/orders",
            "commit",
            "project leaderboards",
            "project notifications",
            "project orders",
            "project scores",
            "project settlement",
            "project voucher_pages",
            "project vouchers",
            "publish"
        ]
    );
    assert!(spans.iter().all(|span| span.trace_id == u128::from_str_radix(trace, 16).unwrap().to_be_bytes()));
    assert!(
        spans[0].parent_span_id == 0xab_u64.to_be_bytes()
            && spans[1..].iter().all(|it| it.parent_span_id == spans[0].span_id)
    );
    let stream = app.jetstream().await.get_stream("PLAZA_EVENTS").await.unwrap();
    let last: Value =
        serde_json::from_slice(&stream.get_raw_message(app.head().await as u64).await.unwrap().payload).unwrap();
    assert!(last["traceparent"].as_str().unwrap().contains(trace));
}
