//! Streaming the guide's answer while it is being written.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use plaza_assistant::live::{Frame, Listener, Listening, MAX_LISTENERS_PER_USER, Place};
use plaza_domain::ChatId;
use serde_json::json;

use super::message::Message;
use crate::access::SignedIn;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};
use crate::queries::Queries;
use crate::queries::events::{Events, Source, last_event_id, serve};
use crate::queries::request::Seen;

/// Get the newest turn of a chat as it happens, as server-sent events.
///
/// `status` has a `state`: `thinking`; `tool`, with its `name`; or `restarted`, after which the text begins again.
/// `delta` has more `text`. `done` has the whole answer as the list of messages gives it, and ends the stream, as does
/// `error`. A turn that is over is sent in the same way, and in a chat without any the stream waits for the first.
/// With `Last-Event-ID`, on any node, it goes on from there. Refused with `too_many_streams`.
#[utoipa::path(get, path = "/v1/chats/{id}/stream", tag = "Guide", security(("bearer" = [])),
    params(("id" = Uuid, Path), ("Last-Event-ID" = Option<String>, Header)),
    responses((status = 200, description = "The stream.", content_type = "text/event-stream", body = String),
              (status = 204, description = "`Last-Event-ID` is that of the newest turn's `done`.")))]
pub(in crate::queries) async fn stream_turn(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<ChatId>,
    headers: HeaderMap,
) -> ApiResult<Response> {
    let after = last_event_id(&headers, |id| id.parse().ok())?;
    let (key, _) = app.own_chat(seen, me, id).await?;
    match Listener::start(app.guide.tools.read_models.chats(), &app.guide.bus, &app.stores.log, key, id, after).await? {
        Listening::To(listener) => serve(app, &headers, Some(listener)),
        Listening::NothingNew => Ok(StatusCode::NO_CONTENT.into_response()),
        Listening::TooMany => Err(Problem::too_many_streams(MAX_LISTENERS_PER_USER)),
    }
}

impl Source for Option<Box<Listener>> {
    async fn next(&mut self) -> Option<Events> {
        let Ok(frames) =
            self.as_mut()?.next().await.inspect_err(|error| tracing::warn!(%error, "a chat's stream ends"))
        else {
            *self = None;
            return Some(vec![error("unavailable", "the chat cannot be read now; connect again with Last-Event-ID")]);
        };
        if frames.iter().any(|(_, frame)| matches!(frame, Frame::Done(_) | Frame::Gone)) {
            *self = None;
        }
        Some(frames.into_iter().map(event).collect())
    }
}

fn event((place, frame): (Option<Place>, Frame)) -> Result<Event, axum::Error> {
    let named = |name| place.iter().fold(Event::default().event(name), |event, place| event.id(place.to_string()));
    match frame {
        Frame::Thinking => named("status").json_data(json!({"state": "thinking"})),
        Frame::Tool(name) => named("status").json_data(json!({"state": "tool", "name": name})),
        Frame::Restarted => named("status").json_data(json!({"state": "restarted"})),
        Frame::Delta(text) => named("delta").json_data(json!({ "text": text })),
        Frame::Done(turn) => named("done").json_data(Message::answer(&turn)),
        Frame::Gone => error("not_found", "there is no such chat or turn"),
    }
}

fn error(code: &str, detail: &str) -> Result<Event, axum::Error> {
    Event::default().event("error").json_data(json!({"code": code, "detail": detail}))
}
