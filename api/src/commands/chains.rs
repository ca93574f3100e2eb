//! Making and changing chains.

use axum::extract::State;
use plaza_domain::chain::ChainCommand;
use plaza_domain::{ChainId, PlaceId};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::{Empty, ids};
use crate::path::{Id, Ids};
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(create_chain))
        .route(routes!(rename_chain, dissolve_chain))
        .route(routes!(add_branch, remove_branch))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewChain {
    name: String,
    /// I must own all of them. The first is the chain's head, whose owners manage the chain.
    #[schema(min_items = 1, max_items = 2000)]
    place_ids: Vec<Uuid>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChainChange {
    name: String,
}

/// Join places into a chain, so that a voucher can be valid at several of them.
///
/// Refused with `in_chain` or `has_own_account`.
#[utoipa::path(post, path = "/v1/chains", tag = "Places", security(("bearer" = ["owner"])), request_body = NewChain,
    responses((status = 201, description = "The new chain.", body = Identified)))]
pub(super) async fn create_chain(
    State(app): State<Commands>,
    command: Command<SignedIn, NewChain>,
) -> ApiResult<Answer<Identified>> {
    let context = command.context();
    let NewChain { name, place_ids } = command.body;
    Ok(Answer::created(app.use_cases.create_chain(context, command.who.0, name, ids(Some(place_ids))).await?))
}

/// Rename a chain.
#[utoipa::path(patch, path = "/v1/chains/{id}", tag = "Places", security(("bearer" = ["owner"])), params(("id" = Uuid, Path)),
    request_body = ChainChange, responses((status = 200, description = "Changed.", body = Identified)))]
pub(super) async fn rename_chain(
    State(app): State<Commands>,
    Id(id): Id<ChainId>,
    command: Command<SignedIn, ChainChange>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(
        app.use_cases
            .change_chain(command.context(), command.who.0, id, ChainCommand::Rename(command.body.name))
            .await?,
    ))
}

/// Dissolve a chain.
///
/// Each voucher is then valid only at the place that sells it.
#[utoipa::path(delete, path = "/v1/chains/{id}", tag = "Places", security(("bearer" = ["owner"])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(super) async fn dissolve_chain(
    State(app): State<Commands>,
    Id(id): Id<ChainId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(
        app.use_cases.change_chain(command.context(), command.who.0, id, ChainCommand::Dissolve).await?,
    ))
}

/// Add a place to a chain.
///
/// For someone who owns both the place and the chain's head. Refused with `in_chain`, `has_own_account` or
/// `too_many_branches`.
#[utoipa::path(put, path = "/v1/chains/{id}/places/{place_id}", tag = "Places", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("place_id" = Uuid, Path)), responses((status = 200, description = "It is a branch.", body = Identified)))]
pub(super) async fn add_branch(
    State(app): State<Commands>,
    Ids(id, place): Ids<ChainId, PlaceId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.change_chain(command.context(), command.who.0, id, ChainCommand::Add(place)).await?))
}

/// Take a place out of a chain.
///
/// For an owner of the place or of the chain's head. Refused with `chain_head`.
#[utoipa::path(delete, path = "/v1/chains/{id}/places/{place_id}", tag = "Places", security(("bearer" = ["owner"])),
    params(("id" = Uuid, Path), ("place_id" = Uuid, Path)), responses((status = 204, description = "It is no branch.")))]
pub(super) async fn remove_branch(
    State(app): State<Commands>,
    Ids(id, place): Ids<ChainId, PlaceId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(
        app.use_cases.change_chain(command.context(), command.who.0, id, ChainCommand::Remove(place)).await?,
    ))
}
