//! Listing a place's API keys.

use axum::Json;
use axum::extract::State;
use plaza_domain::PlaceId;
use plaza_domain::staff::StaffRole;
use plaza_domain::time::Time;
use plaza_projections::places::ApiKeyView;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_keys))
}

#[derive(Serialize, ToSchema)]
pub(super) struct ApiKey {
    id: Uuid,
    name: String,
    scopes: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    created_at: Time,
}

impl From<ApiKeyView> for ApiKey {
    fn from(ApiKeyView { id, name, scopes, created_at, .. }: ApiKeyView) -> Self {
        Self { id, name, scopes, created_at }
    }
}

/// List a place's API keys.
#[utoipa::path(get, path = "/v1/places/{id}/keys", tag = "API keys", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), PageQuery), responses((status = 200, description = "A page of those that work.", body = List<ApiKey>)))]
pub(super) async fn list_keys(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(place): Id<PlaceId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<ApiKey>>> {
    let places = app.read_models.places();
    StaffRole::Owner.admit(places.role_of(caller, place).await?)?;
    Ok(Json(places.api_keys(seen, place, query.page()?).await?.into()))
}
