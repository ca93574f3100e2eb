//! Reading posts and feeds.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_domain::{Invalid, PostId};
use plaza_projections::follows::Relationship;
use plaza_projections::posts::{PostFilter, PostView};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::people::Person;
use super::reader::calls;
use super::request::{List, PageQuery, Seen, page};
use super::{Queries, QueryRoutes};
use crate::access::{SignedIn, Viewer};
use crate::parameters::{self, Parameters, optional_flag};
use crate::path::Id;
use crate::picture::Image;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_posts))
        .route(routes!(get_post))
        .route(routes!(list_comments))
        .route(routes!(list_likers))
        .route(routes!(get_feed))
        .route(routes!(list_my_posts))
        .exported()
        .route(routes!(list_my_likes))
        .exported()
}

calls! {
    list_posts() -> List<Post>;
    get_post(id: Uuid) -> Post;
    list_comments(post: Uuid) -> List<Post>;
    list_likers(post: Uuid) -> List<Person>;
    get_feed() -> List<Post>;
    list_my_posts() -> List<Post>;
}

#[derive(Serialize, ToSchema)]
pub struct Post {
    pub id: Uuid,
    pub author: Person,
    pub title: Option<String>,
    /// Plain text.
    pub body: String,
    pub images: Vec<Image>,
    pub place_id: Option<Uuid>,
    /// From 1 to 5, for a review.
    pub rating: Option<i16>,
    /// It is a review, and its author has redeemed a voucher at that place.
    pub verified: bool,
    /// For a comment, the post that it is about.
    pub parent_id: Option<Uuid>,
    /// Its author worked at the post's place when they wrote it.
    pub from_place: bool,
    pub comments: i64,
    pub likes: i64,
    /// By me.
    pub liked: bool,
    /// If so, only its author and admins see it.
    pub hidden: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<PostView> for Post {
    fn from(view: PostView) -> Self {
        let hidden = view.is_hidden();
        let PostView { row, author, text, liked, verified } = view;
        Self {
            id: row.id.0,
            author: (&*author).into(),
            title: text.title,
            body: text.body,
            images: row.images.iter().flatten().map(|image| (*image).into()).collect(),
            place_id: row.place_id,
            rating: row.rating,
            verified,
            parent_id: row.parent_id,
            from_place: row.from_place,
            comments: row.comments,
            likes: row.likes,
            liked,
            hidden,
            created_at: row.created_at,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Like {
    post_id: Uuid,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PostsQuery {
    /// `new` (the default), or `hot`, for which twice the likes count as much as being 12 hours younger.
    sort: Option<String>,
    #[param(format = Uuid)]
    place_id: Option<String>,
    #[param(format = Uuid)]
    author_id: Option<String>,
    /// Only those that have a rating, or with `false` only those that have none.
    #[param(value_type = Option<bool>)]
    reviews: Option<String>,
    /// Only the verified reviews, or with `false` only the other posts.
    #[param(value_type = Option<bool>)]
    verified: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

impl PostsQuery {
    fn filter(&self) -> Result<PostFilter, Invalid> {
        let by_heat = parameters::is_second("sort", &self.sort, ["new", "hot"])?;
        let place = parameters::id("place_id", &self.place_id)?;
        let author = parameters::id("author_id", &self.author_id)?;
        Ok(PostFilter {
            place,
            author,
            is_review: optional_flag("reviews", &self.reviews)?,
            is_verified: optional_flag("verified", &self.verified)?,
            by_heat,
        })
    }
}

/// List posts.
#[utoipa::path(get, path = "/v1/posts", tag = "Posts", security((), ("bearer" = [])), params(PostsQuery),
    responses((status = 200, description = "A page of them.", body = List<Post>)))]
pub(super) async fn list_posts(
    State(app): State<Queries>,
    viewer: Viewer,
    Seen(seen): Seen,
    Parameters(query): Parameters<PostsQuery>,
) -> ApiResult<Json<List<Post>>> {
    let filter = query.filter()?;
    let page = page(&query.limit, &query.cursor)?;
    Ok(Json(app.read_models.posts().list(seen, viewer.0, filter, page).await?.into()))
}

/// One post or comment.
#[utoipa::path(get, path = "/v1/posts/{id}", tag = "Posts", security((), ("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The post.", body = Post)))]
pub(super) async fn get_post(
    State(app): State<Queries>,
    Viewer(viewer): Viewer,
    Seen(seen): Seen,
    Id(id): Id<PostId>,
) -> ApiResult<Json<Post>> {
    Ok(Json(app.read_models.posts().get(seen, viewer, id).await?.ok_or_else(|| Problem::not_found("post"))?.into()))
}

/// List a post's comments, oldest first.
#[utoipa::path(get, path = "/v1/posts/{id}/comments", tag = "Posts", security((), ("bearer" = [])), params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Post>)))]
pub(super) async fn list_comments(
    State(app): State<Queries>,
    Viewer(viewer): Viewer,
    Seen(seen): Seen,
    Id(id): Id<PostId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Post>>> {
    let comments = app.read_models.posts().comments(seen, viewer, id, query.page()?).await?;
    Ok(Json(comments.ok_or_else(|| Problem::not_found("post"))?.into()))
}

/// List who likes a post, the first first.
#[utoipa::path(get, path = "/v1/posts/{id}/likers", tag = "Posts", security((), ("bearer" = [])),
    params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Person>)))]
pub(super) async fn list_likers(
    State(app): State<Queries>,
    viewer: Viewer,
    Seen(seen): Seen,
    Id(id): Id<PostId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Person>>> {
    let models = &app.read_models;
    let page = query.page()?;
    models.posts().get(seen, viewer.0, id).await?.ok_or_else(|| Problem::not_found("post"))?;
    let follows = models.follows();
    let viewer = viewer.id();
    let read =
        |page| async move { follows.people_for(seen, viewer, false, follows.likers(seen, id, page).await?).await };
    Ok(Json(page.filled(read).await?.into()))
}

/// My feed: my posts and those of everyone I follow now, newest first.
#[utoipa::path(get, path = "/v1/me/feed", tag = "Posts", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of it.", body = List<Post>)))]
pub(super) async fn get_feed(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Post>>> {
    Ok(Json(app.read_models.posts().feed(seen, me.id, query.page()?).await?.into()))
}

/// List my posts and comments, newest first, with those that are hidden.
#[utoipa::path(get, path = "/v1/me/posts", tag = "Posts", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Post>)))]
pub(super) async fn list_my_posts(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Post>>> {
    Ok(Json(app.read_models.posts().own(seen, me.id, query.page()?).await?.into()))
}

/// List my likes, the latest first. A post may be gone by now.
#[utoipa::path(get, path = "/v1/me/likes", tag = "Posts", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Like>)))]
pub(super) async fn list_my_likes(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Like>>> {
    let liked = app.read_models.follows().ids(seen, Relationship::Likes, me.id, query.page()?).await?;
    Ok(Json(List::of(&liked, |id| Like { post_id: *id })))
}
