//! Reading other people, and who follows whom.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use plaza_domain::{Caller, UserId};
use plaza_projections::follows::{Profile, Relationship};
use plaza_projections::people;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::path::Id;
use crate::picture::avatar_url;
use crate::problem::{ApiResult, Problem};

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

calls! {
    get_user(id: Uuid) -> User;
    list_followers(user: Uuid) -> List<Person>;
    list_following(user: Uuid) -> List<Person>;
    list_common_follows(user: Uuid) -> List<Person>;
    list_my_blocks() -> List<Person>;
}

#[derive(Serialize, ToSchema)]
pub struct Person {
    pub id: Uuid,
    pub name: Option<String>,
    /// A path on this site.
    pub avatar_url: Option<String>,
    /// They are one of the site's own staff. It is left out for anyone else.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub site_staff: bool,
}

impl From<&people::Person> for Person {
    fn from(person: &people::Person) -> Self {
        Self {
            id: person.id.0,
            name: person.name.clone(),
            avatar_url: avatar_url(person.id, person.avatar_id),
            site_staff: person.is_site_staff,
        }
    }
}

/// A user, as others see them.
#[derive(Serialize, ToSchema)]
pub struct User {
    #[serde(flatten)]
    pub person: Person,
    pub followers: i64,
    pub following: i64,
    pub followed_by_me: bool,
    pub follows_me: bool,
    /// If so, only they and admins see this.
    pub suspended: bool,
}

impl From<Arc<people::Person>> for Person {
    fn from(person: Arc<people::Person>) -> Self {
        Self::from(&*person)
    }
}

async fn profile(app: &Queries, seen: Option<i64>, me: Caller, id: UserId) -> ApiResult<Profile> {
    app.read_models.follows().profile_for(seen, me, id).await?.ok_or_else(|| Problem::not_found("user"))
}

/// Lists the people with whom a user has a relationship, if the caller may see that user.
async fn related(
    app: &Queries,
    seen: Option<i64>,
    me: Caller,
    (relationship, id): (Relationship, UserId),
    query: PageQuery,
) -> ApiResult<Json<List<Person>>> {
    let page = query.page()?;
    profile(app, seen, me, id).await?;
    let follows = app.read_models.follows();
    let read = |page| async move {
        follows.people_for(seen, Some(me.id), me.id == id, follows.ids(seen, relationship, id, page).await?).await
    };
    Ok(Json(page.filled(read).await?.into()))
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
        profile(&app, seen, me, id).await?;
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
    related(&app, seen, me, (Relationship::Followers, id), query).await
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
    related(&app, seen, me, (Relationship::Following, id), query).await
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
    profile(&app, seen, me, id).await?;
    let follows = app.read_models.follows();
    let read = |page| async move {
        follows.people_for(seen, Some(me.id), me.id == id, follows.in_common(seen, me.id, id, page).await?).await
    };
    Ok(Json(page.filled(read).await?.into()))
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
    Ok(Json(app.read_models.follows().blocked_by(seen, me.id, query.page()?).await?.into()))
}
