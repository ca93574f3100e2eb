//! Reading the caller's chats, and the preferences that the guide has noted. Not even an admin can read another user's
//! chats.

mod message;
pub(super) mod stream;

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_domain::{Caller, ChatId};
use plaza_identity::Key;
use plaza_projections::PageRequest;
use plaza_projections::chats::{ChatView, PreferenceView, Turns};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

pub use self::message::{GuideAnswer, Message, Source, Speaker, ToolCall};
use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen, page};
use super::{Queries, QueryRoutes, QueryState};
use crate::access::SignedIn;
use crate::parameters::is_second;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_chats))
        .exported()
        .route(routes!(get_chat))
        .route(routes!(list_messages))
        .route(routes!(stream::stream_turn))
        .route(routes!(list_my_messages))
        .exported()
        .route(routes!(list_preferences))
        .exported()
}

calls! {
    list_chats() -> List<Chat>;
    get_chat(id: Uuid) -> Chat;
    list_messages(chat: Uuid) -> List<Message>;
    list_preferences() -> List<Preference>;
}

#[derive(Serialize, ToSchema)]
pub struct Chat {
    pub id: Uuid,
    /// The one that I gave it, or else the start of its first message.
    pub title: Option<String>,
    /// What the model is told of its older turns.
    pub summary: Option<String>,
    /// Changes with every edit. Send it as `If-Match`, so that an edit cannot undo one that you have not seen.
    pub version: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// When I last sent a message.
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Time,
}

impl From<ChatView> for Chat {
    fn from(view: ChatView) -> Self {
        let version = view.edit_version();
        let ChatView { row, title, summary } = view;
        Self { id: row.id, title, summary, version, created_at: row.created_at, updated_at: row.updated_at }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Preference {
    pub id: Uuid,
    /// In my own words.
    pub text: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<PreferenceView> for Preference {
    fn from(PreferenceView { id, text, created_at, .. }: PreferenceView) -> Self {
        Self { id, text, created_at }
    }
}

impl QueryState {
    async fn key(&self, me: Caller) -> ApiResult<Key> {
        self.read_models.chats().key(me.id).await?.ok_or_else(|| Problem::not_found("user"))
    }

    async fn own_chat(&self, seen: Option<i64>, me: Caller, id: ChatId) -> ApiResult<(Key, ChatView)> {
        let key = self.key(me).await?;
        let chat = self.read_models.chats().get(seen, &key, id).await?;
        Ok((key, chat.ok_or_else(|| Problem::not_found("chat"))?))
    }

    /// Returns a page of the messages of one chat, or of all the user's chats. A page may end between a question and
    /// its answer, so the cursor holds the last turn's position and whether that turn's answer was included.
    async fn messages(
        &self,
        seen: Option<i64>,
        key: &Key,
        chat: Option<ChatId>,
        newest_first: bool,
        page: PageRequest<(i64, bool)>,
    ) -> ApiResult<List<Message>> {
        let from = match newest_first {
            true => Turns::Through(page.after.map_or(i64::MAX, |(position, _)| position)),
            false => Turns::From(page.after.map_or(0, |(position, _)| position)),
        };
        let turns = self.read_models.chats().turns(seen, key, chat, from, page.rows() + 1).await?;
        let each = turns.iter().flat_map(|turn| {
            let mut messages = [(false, Some(Message::question(turn))), (true, Message::answer(turn))];
            if newest_first {
                messages.reverse();
            }
            messages.into_iter().filter_map(|(is_answer, message)| Some(((turn.row.position, is_answer), message?)))
        });
        let follows =
            |cursor| page.after.is_none_or(|after| if newest_first { cursor < after } else { cursor > after });
        let found = page.page(each.filter(|(cursor, _)| follows(*cursor)).collect(), |(cursor, _)| *cursor);
        Ok(plaza_projections::Page {
            items: found.items.into_iter().map(|(_, message)| message).collect(),
            next: found.next,
        }
        .into())
    }
}

/// List my chats, the one with the latest message first.
#[utoipa::path(get, path = "/v1/chats", tag = "Guide", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Chat>)))]
pub(super) async fn list_chats(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Chat>>> {
    Ok(Json(app.read_models.chats().list(seen, &app.key(me).await?, query.page()?).await?.into()))
}

/// Get a chat of mine.
#[utoipa::path(get, path = "/v1/chats/{id}", tag = "Guide", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The chat.", body = Chat)))]
pub(super) async fn get_chat(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<ChatId>,
) -> ApiResult<Json<Chat>> {
    Ok(Json(app.own_chat(seen, me, id).await?.1.into()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct MessagesQuery {
    /// Which come first: the `oldest` (the default) or the `newest`.
    sort: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List a chat's messages, oldest first unless `sort` says otherwise, each answer after its question.
#[utoipa::path(get, path = "/v1/chats/{id}/messages", tag = "Guide", security(("bearer" = [])),
    params(("id" = Uuid, Path), MessagesQuery), responses((status = 200, description = "A page of them.", body = List<Message>)))]
pub(super) async fn list_messages(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<ChatId>,
    Parameters(query): Parameters<MessagesQuery>,
) -> ApiResult<Json<List<Message>>> {
    let (key, _) = app.own_chat(seen, me, id).await?;
    let newest_first = is_second("sort", &query.sort, ["oldest", "newest"])?;
    Ok(Json(app.messages(seen, &key, Some(id), newest_first, page(&query.limit, &query.cursor)?).await?))
}

/// List the messages of all my chats, oldest first.
#[utoipa::path(get, path = "/v1/me/messages", tag = "Guide", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Message>)))]
pub(super) async fn list_my_messages(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Message>>> {
    Ok(Json(app.messages(seen, &app.key(me).await?, None, false, query.page()?).await?))
}

/// List the preferences that the guide has noted from my messages, newest first.
#[utoipa::path(get, path = "/v1/me/preferences", tag = "Guide", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Preference>)))]
pub(super) async fn list_preferences(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Preference>>> {
    Ok(Json(app.read_models.chats().preferences(seen, &app.key(me).await?, query.page()?).await?.into()))
}
