//! Publishing, deleting and liking posts.

use axum::extract::State;
use plaza_commands::phone_rule::Activity;
use plaza_domain::PostId;
use plaza_domain::post::{Draft, PostText};
use plaza_limiter::Limit;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::Empty;
use crate::path::Id;
use crate::problem::ApiResult;

const POST: Limit = Limit::new("post", 600, 600);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(publish_post))
        .limit(POST)
        .route(routes!(publish_comment))
        .limit(POST)
        .route(routes!(delete_post))
        .route(routes!(like_post, unlike_post))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"body": "The broth is worth the queue."}))]
pub(super) struct NewPost {
    /// Plain text. It may be left out if there are pictures.
    #[schema(max_length = 10_000)]
    body: Option<String>,
    title: Option<String>,
    place_id: Option<Uuid>,
    /// With `place_id`, it makes the post a review.
    #[schema(value_type = Option<u8>, minimum = 1, maximum = 5)]
    rating: Option<f64>,
    /// From `POST /v1/images`.
    #[schema(max_items = 20)]
    image_ids: Option<Vec<Uuid>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct PublishedPost {
    id: Uuid,
    /// It waits for a moderator, and until then only I see it.
    held: bool,
}

/// Publish a post.
///
/// It cannot be edited. Of my reviews of one place, the latest counts for its rating. Refused with `phone_required`.
#[utoipa::path(post, path = "/v1/posts", tag = "Posts", security(("bearer" = [])), request_body = NewPost,
    responses((status = 201, description = "It is published or held.", body = PublishedPost)))]
pub(super) async fn publish_post(
    State(app): State<Commands>,
    command: Command<SignedIn, NewPost>,
) -> ApiResult<Answer<PublishedPost>> {
    let NewPost { body, title, place_id, rating, image_ids } = &command.body;
    let image_ids = image_ids.iter().flatten().map(|id| (*id).into()).collect();
    let draft = Draft::new(
        title.as_deref(),
        body.as_deref().unwrap_or_default(),
        place_id.map(Into::into),
        *rating,
        image_ids,
    )?;
    let activity = if draft.rating.is_some() { Activity::Reviews } else { Activity::Posts };
    app.use_cases.resources().phone_rule.admit(command.who.0, activity)?;
    let published = app.use_cases.posts().publish(command.context(), command.who.0.id, draft).await?;
    Ok(Answer::created(published.map(|(id, held)| PublishedPost { id: id.0, held })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"body": "Thank you for coming."}))]
pub(super) struct NewComment {
    /// Plain text.
    #[schema(max_length = 2000)]
    body: String,
}

/// Comment on a post.
///
/// A comment is a post with a `parent_id`. The routes that delete, report and hide a post do the same for it. Refused with
/// `phone_required`.
#[utoipa::path(post, path = "/v1/posts/{id}/comments", tag = "Posts", security(("bearer" = [])), params(("id" = Uuid, Path)),
    request_body = NewComment, responses((status = 201, description = "It is published or held.", body = PublishedPost)))]
pub(super) async fn publish_comment(
    State(app): State<Commands>,
    Id(post): Id<PostId>,
    command: Command<SignedIn, NewComment>,
) -> ApiResult<Answer<PublishedPost>> {
    let text = PostText::of_comment(&command.body.body)?;
    app.use_cases.resources().phone_rule.admit(command.who.0, Activity::Posts)?;
    let published = app.use_cases.posts().comment(command.context(), command.who.0.id, post, text).await?;
    Ok(Answer::created(published.map(|(id, held)| PublishedPost { id: id.0, held })))
}

/// Delete a post with its pictures, or a comment.
///
/// For its author or an admin. Doing so again changes nothing.
#[utoipa::path(delete, path = "/v1/posts/{id}", tag = "Posts", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is gone.")))]
pub(super) async fn delete_post(
    State(app): State<Commands>,
    Id(id): Id<PostId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.posts().delete(command.context(), command.who.0, id).await?))
}

/// Like a post.
///
/// Doing so again changes nothing.
#[utoipa::path(put, path = "/v1/posts/{id}/like", tag = "Posts", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "I like it.", body = Identified)))]
pub(super) async fn like_post(
    State(app): State<Commands>,
    Id(id): Id<PostId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(app.use_cases.posts().set_like(command.context(), command.who.0.id, id, true).await?))
}

/// Take my like back.
#[utoipa::path(delete, path = "/v1/posts/{id}/like", tag = "Posts", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It has no like of mine.")))]
pub(super) async fn unlike_post(
    State(app): State<Commands>,
    Id(id): Id<PostId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.posts().set_like(command.context(), command.who.0.id, id, false).await?))
}
