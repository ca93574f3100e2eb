//! Adding and removing synonyms for search.

use axum::extract::State;
use plaza_domain::SynonymsId;
use plaza_domain::synonyms::Synonyms;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::Admin;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(add_synonyms)).route(routes!(remove_synonyms))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"words": ["士多", "convenience"]}))]
pub(super) struct NewSynonyms {
    /// Words or phrases. If one of them names a known category, they all find that category.
    #[schema(min_items = 2, max_items = 20)]
    words: Vec<String>,
}

/// Declare that some words mean the same in a search.
#[utoipa::path(post, path = "/v1/admin/synonyms", tag = "Search", security(("bearer" = ["admin"])), request_body = NewSynonyms,
    responses((status = 201, description = "The next search uses them.", body = Identified)))]
pub(super) async fn add_synonyms(
    State(app): State<Commands>,
    command: Command<Admin, NewSynonyms>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::created(app.use_cases.synonyms().add(command.context(), Synonyms::words(&command.body.words)?).await?))
}

/// Remove a group of synonyms.
///
/// Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/admin/synonyms/{id}", tag = "Search", security(("bearer" = ["admin"])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(super) async fn remove_synonyms(
    State(app): State<Commands>,
    Id(id): Id<SynonymsId>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.synonyms().remove(command.context(), id).await?))
}
