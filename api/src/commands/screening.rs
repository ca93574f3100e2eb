//! Keeping the word list, and judging held texts.

use axum::extract::State;
use plaza_domain::Invalid;
use plaza_domain::word_list::{SetWords, WordList};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::Moderator;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(set_words)).route(routes!(judge_hold))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"words": ["赌博", "casino"], "action": "refuse"}))]
pub(super) struct ListedWords {
    #[schema(max_items = 10_000)]
    words: Vec<String>,
    /// `refuse`, `hold`, or `allow` to take the words off the list.
    action: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Judgement {
    approved: bool,
    /// The held text's `version`, as the queue gave it.
    version: u32,
}

/// Put words on the word list, or take them off.
///
/// It applies to texts from now on. Refused with `too_many_words`.
#[utoipa::path(post, path = "/v1/admin/words", tag = "Moderation",
    security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    request_body = ListedWords, responses((status = 204, description = "The list has them, with that action.")))]
pub(super) async fn set_words(
    State(app): State<Commands>,
    command: Command<Moderator, ListedWords>,
) -> ApiResult<Answer<()>> {
    let action = Some(command.body.action.trim()).filter(|typed| !typed.eq_ignore_ascii_case("allow")).map(str::parse);
    let action = action.transpose().map_err(|_| Invalid::new("action", "must be refuse, hold or allow"))?;
    let set = SetWords { words: WordList::tidied(&command.body.words)?, action };
    Ok(Answer::no_content(app.use_cases.screening().set_words(command.context(), set).await?))
}

/// Publish a held text, or turn it down.
///
/// Its author is told. Refused with `text_replaced`.
#[utoipa::path(put, path = "/v1/admin/holds/{id}", tag = "Moderation",
    security(("bearer" = ["admin"]), ("bearer" = ["moderator"])),
    params(("id" = Uuid, Path)), request_body = Judgement,
    responses((status = 200, description = "It has left the queue.", body = Identified)))]
pub(super) async fn judge_hold(
    State(app): State<Commands>,
    Id(id): Id<Uuid>,
    command: Command<Moderator, Judgement>,
) -> ApiResult<Answer<Identified>> {
    let Judgement { approved, version } = command.body;
    Ok(Answer::ok(app.use_cases.moderation().judge(command.context(), id, version, approved).await?))
}
