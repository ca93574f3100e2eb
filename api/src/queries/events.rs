//! What all streams of server-sent events have in common.

use std::time::Duration;

use axum::http::HeaderMap;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use super::Queries;
use crate::problem::{ApiResult, Problem};

/// Common proxies close a response that has been silent for 60 s, so heartbeats must come much more often.
const HEARTBEAT_EVERY: Duration = Duration::from_secs(15);

pub(super) type Events = Vec<Result<Event, axum::Error>>;

pub(super) trait Source: Send + 'static {
    /// Waits for the next events. Returning `None` ends the stream. The future must be cancel safe, because it is
    /// dropped whenever a heartbeat is due.
    fn next(&mut self) -> impl Future<Output = Option<Events>> + Send;
}

pub(super) fn last_event_id<T>(headers: &HeaderMap, read: impl Fn(&str) -> Option<T>) -> ApiResult<Option<T>> {
    let sent = headers.get("last-event-id").filter(|value| !value.is_empty());
    let unreadable = || Problem::unreadable("Last-Event-ID must be the id of one of this stream's events");
    sent.map(|value| value.to_str().ok().and_then(read).ok_or_else(unreadable)).transpose()
}

/// Sends the source's events, with heartbeats in between. The stream ends when the source ends, the caller signs out,
/// or the node stops.
pub(super) fn serve(app: Queries, headers: &HeaderMap, source: impl Source) -> ApiResult<Response> {
    let stopping = app.stopping.clone().cancelled_owned();
    let token = app.gate.token(headers)?.to_vec();
    let batches = stream::unfold((app, token, source), |(app, token, mut source)| async move {
        let heartbeat = |_| Some(vec![Ok(Event::default().comment("still here"))]);
        let events = tokio::time::timeout(HEARTBEAT_EVERY, source.next()).await.unwrap_or_else(heartbeat)?;
        let is_signed_out = matches!(app.gate.sessions.caller(&token).await, Ok(None));
        (!is_signed_out).then_some((events, (app, token, source)))
    });
    // nginx would otherwise hold the events back in its buffer.
    Ok(([("x-accel-buffering", "no")], Sse::new(batches.flat_map(stream::iter).take_until(stopping))).into_response())
}
