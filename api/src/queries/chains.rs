//! Reading chains.

use axum::Json;
use axum::extract::State;
use plaza_domain::ChainId;
use plaza_projections::places::ChainView;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::places::{Place, PointsQuery};
use super::reader::calls;
use super::request::{List, Parameters, Seen, page};
use super::{Queries, QueryRoutes};
use crate::parameters::crs;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_chain)).route(routes!(list_branches))
}

calls! {
    get_chain(id: Uuid) -> Chain;
    list_branches(chain: Uuid) -> List<Place>;
}

#[derive(Serialize, ToSchema)]
pub struct Chain {
    pub id: Uuid,
    pub name: String,
    /// The place whose owners manage the chain.
    pub head_id: Uuid,
}

/// One chain.
#[utoipa::path(get, path = "/v1/chains/{id}", tag = "Places", security(()), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The chain.", body = Chain)))]
pub(super) async fn get_chain(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<ChainId>,
) -> ApiResult<Json<Chain>> {
    let ChainView { id, name, head_id } =
        app.read_models.places().chain(seen, id).await?.ok_or_else(|| Problem::not_found("chain"))?;
    Ok(Json(Chain { id, name, head_id }))
}

/// List a chain's open places, oldest first.
#[utoipa::path(get, path = "/v1/chains/{id}/places", tag = "Places", security(()), params(("id" = Uuid, Path), PointsQuery),
    responses((status = 200, description = "A page of places.", body = List<Place>)))]
pub(super) async fn list_branches(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<ChainId>,
    Parameters(query): Parameters<PointsQuery>,
) -> ApiResult<Json<List<Place>>> {
    let places = app.read_models.places();
    let crs = crs(&query.crs)?;
    let page = page(&query.limit, &query.cursor)?;
    places.chain(seen, id).await?.ok_or_else(|| Problem::not_found("chain"))?;
    let found = places.branches(seen, id, page).await?;
    Ok(Json(List::of(&found, |place| Place::new(place, crs, app.clock.site_time()))))
}
