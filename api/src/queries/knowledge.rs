//! Reading the documents in the guide's knowledge base.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_projections::passages::DocumentView;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::Admin;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_documents)).route(routes!(get_document)).route(routes!(list_help))
}

calls! {
    list_documents() -> List<Document>;
    list_help() -> List<HelpPage>;
    get_document(id: Uuid) -> Document;
}

#[derive(Serialize, ToSchema)]
pub struct Document {
    pub id: Uuid,
    pub title: String,
    pub body: String,
    /// A built-in help page has the start of 1970.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<DocumentView> for Document {
    fn from(DocumentView { id, title, body, created_at, .. }: DocumentView) -> Self {
        Self { id, title, body, created_at }
    }
}

/// List the documents that admins have given the guide, newest first.
#[utoipa::path(get, path = "/v1/knowledge", tag = "Guide", security(("bearer" = ["admin"])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Document>)))]
pub(super) async fn list_documents(
    State(app): State<Queries>,
    _: Admin,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Document>>> {
    Ok(Json(app.read_models.passages().documents(seen, query.page()?).await?.into()))
}

/// One document. Anyone may read it, because the guide cites it to anyone.
#[utoipa::path(get, path = "/v1/knowledge/{id}", tag = "Guide", security(()), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The document.", body = Document)))]
pub(super) async fn get_document(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<Uuid>,
) -> ApiResult<Json<Document>> {
    let document = app.read_models.passages().document(seen, id).await?;
    Ok(Json(document.ok_or_else(|| Problem::not_found("document"))?.into()))
}

#[derive(Serialize, ToSchema)]
pub struct HelpPage {
    pub id: Uuid,
    /// `en` or `zh`.
    pub language: &'static str,
    pub title: &'static str,
    pub body: &'static str,
}

/// List the built-in help pages, which the guide also answers from.
///
/// An admin hides one with `DELETE /v1/knowledge/{id}`.
#[utoipa::path(get, path = "/v1/help", tag = "Guide", security(()),
    responses((status = 200, description = "All of them, in one page.", body = List<HelpPage>)))]
pub(super) async fn list_help(State(app): State<Queries>, Seen(seen): Seen) -> ApiResult<Json<List<HelpPage>>> {
    let pages = app.read_models.passages().help_pages(seen).await?.into_iter();
    let items = pages.map(|it| HelpPage { id: it.id.0, language: it.language.into(), title: it.title, body: it.body });
    Ok(Json(List { items: items.collect(), next: None }))
}
