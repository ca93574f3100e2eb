//! Talking to the guide.

use axum::extract::State;
use axum::http::StatusCode;
use plaza_domain::chat::{Question, title};
use plaza_domain::{ChatId, Point, PreferenceId};
use plaza_limiter::Limit;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::parameters::crs;
use crate::path::Id;
use crate::problem::ApiResult;
use crate::version::IfMatch;

const CHAT: Limit = Limit::new("chat", 600, 600);
const MESSAGE: Limit = Limit::new("message", 60, 60);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(start_chat))
        .limit(CHAT)
        .route(routes!(rename_chat, delete_chat))
        .route(routes!(send_message))
        .limit(MESSAGE)
        .route(routes!(stop_chat))
        .route(routes!(forget_preference))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewChat {
    /// Without one, the start of its first message stands for it.
    title: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChatChange {
    /// `null` goes back to the start of its first message.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required = true)]
    title: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"text": "Where can I eat noodles?"}))]
pub(super) struct NewMessage {
    #[schema(max_length = 8000)]
    text: String,
    /// Where I am, for what is near, routes and the weather.
    lat: Option<f64>,
    lon: Option<f64>,
    /// `wgs84`, `gcj02` or `bd09`.
    crs: Option<String>,
}

/// Begin a chat with the guide.
#[utoipa::path(post, path = "/v1/chats", tag = "Guide", security(("bearer" = [])), request_body = NewChat,
    responses((status = 201, description = "It is there, and empty.", body = Identified)))]
pub(super) async fn start_chat(
    State(app): State<Commands>,
    command: Command<SignedIn, NewChat>,
) -> ApiResult<Answer<Identified>> {
    let title = title(command.body.title.as_deref())?;
    Ok(Answer::created(app.use_cases.chats().start(command.context(), command.who.0.id, title).await?))
}

/// Rename a chat of mine.
#[utoipa::path(patch, path = "/v1/chats/{id}", tag = "Guide", security(("bearer" = [])), params(("id" = Uuid, Path), ("If-Match" = Option<String>, Header, description = "Its `version`. If it has changed since, the answer is 412.")),
    request_body = ChatChange, responses((status = 200, description = "It has that title.", body = Identified)))]
pub(super) async fn rename_chat(
    State(app): State<Commands>,
    Id(id): Id<ChatId>,
    IfMatch(only_if): IfMatch,
    command: Command<SignedIn, ChatChange>,
) -> ApiResult<Answer<Identified>> {
    let title = title(command.body.title.as_deref())?;
    Ok(Answer::ok(app.use_cases.chats().rename(command.context(), command.who.0.id, id, only_if, title).await?))
}

/// Delete a chat of mine.
///
/// The preferences that I stated in it stay until I delete them. Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/chats/{id}", tag = "Guide", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(super) async fn delete_chat(
    State(app): State<Commands>,
    Id(id): Id<ChatId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.chats().delete(command.context(), command.who.0.id, id).await?))
}

/// Send the guide a message.
///
/// The answer comes on the chat's stream, and then stands in its messages. Those that are sent meanwhile are answered in
/// order. Refused with `too_many_waiting`.
#[utoipa::path(post, path = "/v1/chats/{id}/messages", tag = "Guide", security(("bearer" = [])), params(("id" = Uuid, Path)),
    request_body = NewMessage, responses((status = 202, description = "It will be answered.", body = Identified)))]
pub(super) async fn send_message(
    State(app): State<Commands>,
    Id(id): Id<ChatId>,
    command: Command<SignedIn, NewMessage>,
) -> ApiResult<Answer<Identified>> {
    let body = &command.body;
    let crs = crs(&command.body.crs)?;
    let question = Question::new(&body.text, Point::optional(body.lat, body.lon)?.map(|point| crs.read(point)))?;
    Ok(Answer::new(
        StatusCode::ACCEPTED,
        app.use_cases.chats().send(command.context(), command.who.0.id, id, question).await?,
    ))
}

/// Stop the guide from answering.
///
/// It ends every turn of this chat that has no answer yet. If there is none, nothing changes.
#[utoipa::path(post, path = "/v1/chats/{id}/stop", tag = "Guide", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "No turn is running.", body = Identified)))]
pub(super) async fn stop_chat(
    State(app): State<Commands>,
    Id(id): Id<ChatId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.chats().stop(command.context(), command.who.0.id, id).await?))
}

/// Have the guide forget a preference of mine.
#[utoipa::path(delete, path = "/v1/me/preferences/{id}", tag = "Guide", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is forgotten.")))]
pub(super) async fn forget_preference(
    State(app): State<Commands>,
    Id(id): Id<PreferenceId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.chats().forget(command.context(), command.who.0.id, id).await?))
}
