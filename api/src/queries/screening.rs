//! Reading the word list, and the texts that wait for a moderator.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_projections::oversight::{HoldView, ListedWord};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::people::Person;
use super::posts::Post;
use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen, page};
use super::{Queries, QueryRoutes};
use crate::access::{Moderator, SignedIn};
use crate::parameters::text;
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_words)).route(routes!(list_holds)).route(routes!(list_my_holds)).exported()
}

calls! {
    list_words() -> List<Word>;
    list_holds() -> List<HeldText>;
    list_my_holds() -> List<HeldText>;
}

#[derive(Serialize, ToSchema)]
pub struct Word {
    pub word: String,
    /// `refuse` or `hold`.
    pub action: String,
}

impl From<ListedWord> for Word {
    fn from(ListedWord { word, action }: ListedWord) -> Self {
        Self { word, action }
    }
}

#[derive(Serialize, ToSchema)]
pub struct HeldText {
    /// Of the post, of the link, or of the person whose name it is.
    pub id: Uuid,
    /// `post`, `link` or `name`.
    pub r#type: &'static str,
    /// Rises when its author replaces it.
    pub version: i64,
    /// `word_list`, `service`, or `no_answer` if the screening service did not answer. Only moderators get it.
    pub cause: Option<&'static str>,
    pub user: Person,
    /// The name, or the link's title, code and address.
    pub text: Option<String>,
    pub post: Option<Post>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<HoldView> for HeldText {
    fn from(HoldView { row, author, text, post }: HoldView) -> Self {
        Self {
            id: row.id,
            r#type: row.held.subject.into(),
            version: row.version,
            cause: Some(row.held.cause.into()),
            user: author.into(),
            text,
            post: post.map(Into::into),
            created_at: row.created_at,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct WordsQuery {
    /// Only the words that contain this.
    q: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List the listed words.
#[utoipa::path(get, path = "/v1/admin/words", tag = "Moderation",
    security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(WordsQuery), responses((status = 200, description = "A page of them.", body = List<Word>)))]
pub(super) async fn list_words(
    State(app): State<Queries>,
    _: Moderator,
    Seen(seen): Seen,
    Parameters(query): Parameters<WordsQuery>,
) -> ApiResult<Json<List<Word>>> {
    let containing = text("q", &query.q)?.unwrap_or_default();
    Ok(Json(app.read_models.oversight().words(seen, &containing, page(&query.limit, &query.cursor)?).await?.into()))
}

/// The queue of held texts. The one that has waited longest comes first.
#[utoipa::path(get, path = "/v1/admin/holds", tag = "Moderation",
    security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(PageQuery), responses((status = 200, description = "A page of it.", body = List<HeldText>)))]
pub(super) async fn list_holds(
    State(app): State<Queries>,
    _: Moderator,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<HeldText>>> {
    Ok(Json(app.read_models.oversight().holds(seen, None, query.page()?).await?.into()))
}

/// List my texts that wait for a moderator, oldest first.
#[utoipa::path(get, path = "/v1/me/holds", tag = "Moderation", security(("bearer" = [])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<HeldText>)))]
pub(super) async fn list_my_holds(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<HeldText>>> {
    let own: List<HeldText> = app.read_models.oversight().holds(seen, Some(me.id), query.page()?).await?.into();
    Ok(Json(own.map(|held| HeldText { cause: None, ..held })))
}
