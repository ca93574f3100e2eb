//! Listing the districts that have a boundary.

use axum::Json;
use axum::extract::State;
use plaza_projections::places::DistrictView;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::Admin;
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_districts))
}

calls! {
    list_districts() -> List<District>;
}

#[derive(Serialize, ToSchema)]
pub struct District {
    pub name: String,
    /// How many points its boundary has.
    pub points: i64,
}

impl From<DistrictView> for District {
    fn from(view: DistrictView) -> Self {
        Self { name: view.name, points: view.vertices }
    }
}

/// List the districts whose boundaries were imported, by name.
#[utoipa::path(get, path = "/v1/admin/districts", tag = "Places", security(("bearer" = ["admin"])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<District>)))]
pub(super) async fn list_districts(
    State(app): State<Queries>,
    _: Admin,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<District>>> {
    Ok(Json(app.read_models.places().districts(seen, query.page()?).await?.into()))
}
