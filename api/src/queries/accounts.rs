//! Reading the caller's account. The query reads the tables that the commands write, so it does not have to wait for a
//! read model.

use axum::Json;
use axum::extract::State;
use utoipa_axum::routes;

use super::reader::calls;
use super::{Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::problem::ApiResult;
use crate::user::Me;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(get_me))
}

calls! {
    get_me() -> Me;
}

/// Who I am.
#[utoipa::path(get, path = "/v1/me", tag = "Accounts", security(("bearer" = [])),
    responses((status = 200, description = "My account.", body = Me)))]
pub(super) async fn get_me(State(app): State<Queries>, SignedIn(caller): SignedIn) -> ApiResult<Json<Me>> {
    Ok(Json(app.accounts.get(caller.id).await?.into()))
}
