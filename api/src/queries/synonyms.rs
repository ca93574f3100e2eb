//! Listing the operator's synonyms for search.

use axum::Json;
use axum::extract::State;
use plaza_projections::search::SynonymGroup;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::Admin;
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_synonyms))
}

calls! {
    list_synonyms() -> List<Synonyms>;
}

#[derive(Serialize, ToSchema)]
pub struct Synonyms {
    pub id: uuid::Uuid,
    pub words: Vec<String>,
}

impl From<SynonymGroup> for Synonyms {
    fn from(view: SynonymGroup) -> Self {
        Self { id: view.id, words: view.words }
    }
}

/// List the site's own groups of synonyms, newest first.
#[utoipa::path(get, path = "/v1/admin/synonyms", tag = "Search", security(("bearer" = ["admin"])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Synonyms>)))]
pub(super) async fn list_synonyms(
    State(app): State<Queries>,
    _: Admin,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Synonyms>>> {
    Ok(Json(app.read_models.synonyms().list(seen, query.page()?).await?.into()))
}
