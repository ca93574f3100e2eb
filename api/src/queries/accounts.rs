//! Reading accounts. They are read where they are written, so these need no position.

use axum::Json;
use axum::extract::State;
use plaza_domain::UserId;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::Queries;
use crate::access::SignedIn;
use crate::path::Id;
use crate::problem::ApiResult;
use crate::user::Me;

/// A user, as others see them.
#[derive(Serialize, ToSchema)]
pub(super) struct User {
    id: Uuid,
    name: Option<String>,
}

/// Who I am.
#[utoipa::path(get, path = "/v1/me", tag = "Accounts", security(("bearer" = [])),
    responses((status = 200, description = "My account.", body = Me)))]
pub(super) async fn get_me(State(app): State<Queries>, SignedIn(caller): SignedIn) -> ApiResult<Json<Me>> {
    Ok(Json(app.accounts.get(caller.id).await?.into()))
}

/// Another user.
#[utoipa::path(get, path = "/v1/users/{id}", tag = "Accounts", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The user.", body = User)))]
pub(super) async fn get_user(State(app): State<Queries>, _: SignedIn, Id(id): Id<UserId>) -> ApiResult<Json<User>> {
    Ok(Json(User { id: id.0, name: app.accounts.get(id).await?.name }))
}
