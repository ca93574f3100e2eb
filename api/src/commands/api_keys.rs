//! Making and revoking API keys.

use axum::extract::State;
use plaza_domain::api_key::Scope;
use plaza_domain::{ApiKeyId, PlaceId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::{Id, Ids};
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(create_key)).route(routes!(revoke_key))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "Till 1", "scopes": ["redemptions"]}))]
pub(super) struct NewKey {
    name: String,
    /// Of `books`, `challenges`, `orders`, `redemptions`, `refunds` and `vouchers`.
    scopes: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CreatedKey {
    id: Uuid,
    /// To send as `Authorization: Bearer`. It is not shown again.
    token: String,
}

/// Make an API key for a place's own systems.
#[utoipa::path(post, path = "/v1/places/{id}/keys", tag = "API keys", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path)), request_body = NewKey, responses((status = 201, description = "The key.", body = CreatedKey)))]
pub(super) async fn create_key(
    State(app): State<Commands>,
    Id(place): Id<PlaceId>,
    command: Command<SignedIn, NewKey>,
) -> ApiResult<Answer<CreatedKey>> {
    let context = command.context();
    let scopes = Scope::parse_all(&command.body.scopes)?;
    let created = app.use_cases.api_keys().create(context, command.who.0, place, command.body.name, scopes).await?;
    Ok(Answer::created(created.map(|(id, token)| CreatedKey { id: id.0, token })))
}

/// Revoke an API key, from its next request on.
#[utoipa::path(delete, path = "/v1/places/{id}/keys/{key_id}", tag = "API keys", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("key_id" = Uuid, Path)), responses((status = 204, description = "It no longer works.")))]
pub(super) async fn revoke_key(
    State(app): State<Commands>,
    Ids(place, key): Ids<PlaceId, ApiKeyId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    let revoked = app.use_cases.api_keys().revoke(command.context(), command.who.0, place, key).await?;
    app.revocations.record().await;
    Ok(Answer::no_content(revoked))
}
