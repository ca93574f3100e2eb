//! Reading other people, and who follows whom.

use axum::Json;
use axum::extract::State;
use plaza_domain::{Caller, Role, UserId};
use plaza_projections::follows::{Profile, Relationship};
use plaza_projections::{Page, people};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryState};
use crate::access::SignedIn;
use crate::path::Id;
use crate::picture::avatar_url;
use crate::problem::{ApiResult, Problem};
use crate::routes::QueryRoutes;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(get_user))
        .route(routes!(list_followers))
        .exported()
        .route(routes!(list_following))
        .exported()
        .route(routes!(list_common_follows))
        .route(routes!(list_my_blocks))
        .exported()
}

#[derive(Serialize, ToSchema)]
pub(super) struct Person {
    id: Uuid,
    name: Option<String>,
    /// A path on this site.
    avatar_url: Option<String>,
}

impl From<&people::Person> for Person {
    fn from(person: &people::Person) -> Self {
        Self { id: person.id.0, name: person.name.clone(), avatar_url: avatar_url(person.id, person.avatar_id) }
    }
}

/// A user, as others see them.
#[derive(Serialize, ToSchema)]
pub(super) struct User {
    #[serde(flatten)]
    person: Person,
    followers: i64,
    following: i64,
    followed_by_me: bool,
    follows_me: bool,
    /// If so, only they and admins see this.
    suspended: bool,
}

impl QueryState {
    pub(super) async fn profile(&self, seen: Option<i64>, me: Caller, id: UserId) -> ApiResult<Profile> {
        let is_shown = |it: &Profile| me.role == Role::Admin || me.id == id || !(it.is_blocked || it.person.suspended);
        self.read_models
            .follows()
            .profile(seen, me.id, id)
            .await?
            .filter(is_shown)
            .ok_or_else(|| Problem::not_found("user"))
    }

    /// The page is shorter by those whom the viewer may not see. In their own lists, one who is suspended is an id alone.
    pub(super) async fn people(
        &self,
        seen: Option<i64>,
        viewer: Option<UserId>,
        is_own: bool,
        ids: Page<Uuid>,
    ) -> ApiResult<Json<List<Person>>> {
        let mut items = self.read_models.follows().people(seen, viewer, &ids.items).await?;
        items.retain(|person| is_own || !person.suspended);
        Ok(Json(List::of(&Page { items, next: ids.next }, |person| match person.suspended {
            true => Person { id: person.id.0, name: None, avatar_url: None },
            false => (&**person).into(),
        })))
    }
}

/// A user. One who has blocked me, or whom I have blocked, is not found.
#[utoipa::path(get, path = "/v1/users/{id}", tag = "People", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The user.", body = User)))]
pub(super) async fn get_user(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
) -> ApiResult<Json<User>> {
    let Profile { person, followers, following, is_followed: followed_by_me, follows_me, .. } =
        app.profile(seen, me, id).await?;
    Ok(Json(User {
        person: (&*person).into(),
        followers,
        following,
        followed_by_me,
        follows_me,
        suspended: person.suspended,
    }))
}

/// List a user's followers, the latest first.
#[utoipa::path(get, path = "/v1/users/{id}/followers", tag = "People", security(("bearer" = [])),
    params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Person>)))]
pub(super) async fn list_followers(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Person>>> {
    let page = query.page()?;
    let _ = app.profile(seen, me, id).await?;
    app.people(
        seen,
        Some(me.id),
        me.id == id,
        app.read_models.follows().ids(seen, Relationship::Followers, id, page).await?,
    )
    .await
}

/// List whom a user follows, the latest first.
#[utoipa::path(get, path = "/v1/users/{id}/following", tag = "People", security(("bearer" = [])),
    params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Person>)))]
pub(super) async fn list_following(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Person>>> {
    let page = query.page()?;
    let _ = app.profile(seen, me, id).await?;
    app.people(
        seen,
        Some(me.id),
        me.id == id,
        app.read_models.follows().ids(seen, Relationship::Following, id, page).await?,
    )
    .await
}

/// List those whom both this user and I follow.
#[utoipa::path(get, path = "/v1/users/{id}/common-follows", tag = "People", security(("bearer" = [])),
    params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Person>)))]
pub(super) async fn list_common_follows(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Person>>> {
    let page = query.page()?;
    let _ = app.profile(seen, me, id).await?;
    app.people(seen, Some(me.id), me.id == id, app.read_models.follows().in_common(seen, me.id, id, page).await?).await
}

/// List those whom I have blocked, the latest first.
#[utoipa::path(get, path = "/v1/me/blocks", tag = "People", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Person>)))]
pub(super) async fn list_my_blocks(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Person>>> {
    app.people(seen, None, true, app.read_models.follows().ids(seen, Relationship::Blocks, me.id, query.page()?).await?)
        .await
}
