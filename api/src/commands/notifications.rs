//! Marking notifications as read.

use axum::extract::State;
use plaza_domain::NotificationId;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::Answer;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new().route(routes!(read_notification)).route(routes!(read_notifications))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({}))]
pub(super) struct ReadThrough {
    /// The newest notification that I have seen. Any that came after it stays unread.
    through: Option<Uuid>,
}

/// Mark one of my notifications as read.
#[utoipa::path(put, path = "/v1/me/notifications/{id}/read", tag = "Notifications", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It is read.")))]
pub(super) async fn read_notification(
    State(app): State<Commands>,
    Id(id): Id<NotificationId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.notifications().read_one(command.context(), command.who.0.id, id).await?))
}

/// Mark all of my notifications as read.
#[utoipa::path(put, path = "/v1/me/notifications/read", tag = "Notifications", security(("bearer" = [])),
    request_body = ReadThrough, responses((status = 204, description = "They are read.")))]
pub(super) async fn read_notifications(
    State(app): State<Commands>,
    command: Command<SignedIn, ReadThrough>,
) -> ApiResult<Answer<()>> {
    let through = command.body.through.map(Into::into);
    Ok(Answer::no_content(app.use_cases.notifications().read_all(command.context(), command.who.0.id, through).await?))
}
