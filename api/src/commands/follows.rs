//! Following and blocking.

use axum::extract::State;
use plaza_commands::CommandResult;
use plaza_domain::UserId;
use plaza_domain::follow::{FollowAction, FollowCommand};
use plaza_limiter::Limit;
use utoipa_axum::routes;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

const FOLLOW: Limit = Limit::new("follow", 1000, 3600);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(follow_user, unfollow_user))
        .limit(FOLLOW)
        .route(routes!(block_user, unblock_user))
}

async fn act(
    app: Commands,
    command: Command<SignedIn, Empty>,
    action: FollowAction,
    other_id: UserId,
) -> CommandResult<UserId> {
    app.use_cases.follows().act(command.context(), FollowCommand { user_id: command.who.0.id, other_id, action }).await
}

/// Follow a user.
///
/// Doing so again changes nothing. Refused with `own_account`, or with `blocked` if I have blocked them.
#[utoipa::path(put, path = "/v1/users/{id}/follow", tag = "People", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "I follow them.", body = Identified)))]
pub(super) async fn follow_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(act(app, command, FollowAction::Follow, id).await?))
}

/// Stop following a user.
#[utoipa::path(delete, path = "/v1/users/{id}/follow", tag = "People", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "I do not follow them.")))]
pub(super) async fn unfollow_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(act(app, command, FollowAction::Unfollow, id).await?))
}

/// Block a user.
///
/// It ends our follows both ways, and hides each of us from the other. Refused with `own_account`.
#[utoipa::path(put, path = "/v1/users/{id}/block", tag = "People", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "I have blocked them.", body = Identified)))]
pub(super) async fn block_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(act(app, command, FollowAction::Block, id).await?))
}

/// Take a block back.
///
/// The follows that it ended stay ended.
#[utoipa::path(delete, path = "/v1/users/{id}/block", tag = "People", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "I do not block them.")))]
pub(super) async fn unblock_user(
    State(app): State<Commands>,
    Id(id): Id<UserId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(act(app, command, FollowAction::Unblock, id).await?))
}
