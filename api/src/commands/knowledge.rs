//! Adding and removing the guide's knowledge documents.

use axum::extract::State;
use plaza_domain::KnowledgeId;
use plaza_domain::knowledge::Document;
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
    CommandRoutes::new().route(routes!(add_document)).route(routes!(remove_document))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"title": "Refunds", "body": "An unused voucher can be refunded until it expires."}))]
pub(super) struct NewDocument {
    title: String,
    /// Plain text or Markdown.
    #[schema(max_length = 200_000)]
    body: String,
}

/// Give the guide a document to answer from.
///
/// Anyone can then have parts of it quoted to them.
#[utoipa::path(post, path = "/v1/knowledge", tag = "Guide", security(("bearer" = ["admin"])), request_body = NewDocument,
    responses((status = 201, description = "The next turn can find it.", body = Identified)))]
pub(super) async fn add_document(
    State(app): State<Commands>,
    command: Command<Admin, NewDocument>,
) -> ApiResult<Answer<Identified>> {
    let document = Document::new(&command.body.title, &command.body.body)?;
    Ok(Answer::created(app.use_cases.knowledge().add(command.context(), document).await?))
}

/// Take a document away from the guide.
///
/// Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/knowledge/{id}", tag = "Guide", security(("bearer" = ["admin"])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(super) async fn remove_document(
    State(app): State<Commands>,
    Id(id): Id<KnowledgeId>,
    command: Command<Admin, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.knowledge().remove(command.context(), id).await?))
}
