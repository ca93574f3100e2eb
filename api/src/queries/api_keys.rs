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

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_keys))
}

calls! {
    list_keys(place: Uuid) -> List<ApiKey>;
}

#[derive(Serialize, ToSchema)]
pub struct ApiKey {
    pub id: Uuid,
    pub name: String,
    pub scopes: Vec<String>,
    /// The user who made it.
    pub created_by: Option<Uuid>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<ApiKeyView> for ApiKey {
    fn from(ApiKeyView { id, name, scopes, created_by, created_at, .. }: ApiKeyView) -> Self {
        Self { id, name, scopes, created_by, created_at }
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
