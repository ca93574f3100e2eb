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
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_documents))
}

calls! {
    list_documents() -> List<Document>;
}

#[derive(Serialize, ToSchema)]
pub struct Document {
    pub id: Uuid,
    pub title: String,
    pub body: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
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
