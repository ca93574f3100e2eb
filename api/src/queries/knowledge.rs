//! The guide's documents.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_projections::passages::DocumentView;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::Queries;
use super::request::{List, PageQuery, Parameters, Seen};
use crate::access::Admin;
use crate::problem::ApiResult;
use crate::routes::QueryRoutes;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_documents))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Document {
    id: Uuid,
    title: String,
    body: String,
    #[schema(value_type = String, format = DateTime)]
    created_at: Time,
}

impl From<DocumentView> for Document {
    fn from(DocumentView { id, title, body, created_at, .. }: DocumentView) -> Self {
        Self { id, title, body, created_at }
    }
}

/// List the guide's documents, newest first.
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
