//! The support desk. Each query records whose personal data it shows, before it answers.

use axum::Json;
use axum::extract::State;
use plaza_domain::data_view::Shown;
use plaza_domain::time::Time;
use plaza_domain::{Caller, Role, UserId};
use plaza_identity::{PeopleQuery, Phone, User, masked};
use plaza_projections::oversight::{DataViewRow, TimelineEntry};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::moderation::Report;
use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen, given, page};
use super::staff::StaffMember;
use super::{Queries, QueryRoutes};
use crate::access::{Admin, SignedIn, Support};
use crate::parameters::{self, optional_flag, text};
use crate::path::Id;
use crate::problem::ApiResult;
use crate::user::Me;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(find_users))
        .route(routes!(get_account))
        .route(routes!(list_reports_of))
        .route(routes!(get_timeline))
        .route(routes!(list_data_views))
        .route(routes!(list_my_data_views))
        .exported()
}

calls! {
    find_users() -> List<FoundUser>;
    get_account(id: Uuid) -> Account;
    list_reports_of(id: Uuid) -> List<Report>;
    get_timeline(id: Uuid) -> List<Happening>;
    list_data_views() -> List<DataView>;
}

#[derive(Serialize, ToSchema)]
pub struct FoundUser {
    pub id: Uuid,
    pub name: Option<String>,
    pub username: Option<String>,
    /// Only its last digits, unless it is what was searched for.
    pub phone: Option<String>,
    /// Only its first letter and its domain, unless it is what was searched for.
    pub email: Option<String>,
    /// `user`, `admin`, `finance`, `support` or `moderator`.
    pub role: &'static str,
    pub suspended: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

/// Someone's account, as they see it themselves. Its `role` stays as it is during a suspension.
#[derive(Serialize, ToSchema)]
pub struct Account {
    #[serde(flatten)]
    pub user: Me,
    /// Their first 100 roles at places.
    pub places: Vec<StaffMember>,
}

#[derive(Serialize, ToSchema)]
pub struct Happening {
    pub position: i64,
    /// The event's type, such as `OrderPaid`.
    pub r#type: String,
    pub order_id: Option<Uuid>,
    /// Such as `user:ID`, `operator` or `reactor:expiry`.
    pub actor: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

impl From<TimelineEntry> for Happening {
    fn from(TimelineEntry { position, recorded_at, event_type, order_id, actor }: TimelineEntry) -> Self {
        Self { position, r#type: event_type, order_id, actor, at: recorded_at }
    }
}

#[derive(Serialize, ToSchema)]
pub struct DataView {
    pub user_id: Uuid,
    /// Only admins get it.
    pub viewer_id: Option<Uuid>,
    /// `search`, `account`, `orders`, `reports` or `timeline`.
    pub shown: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

impl From<DataViewRow> for DataView {
    fn from(DataViewRow { user_id, viewer_id, shown, created_at, .. }: DataViewRow) -> Self {
        Self { user_id, viewer_id: Some(viewer_id), shown, at: created_at }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct UsersQuery {
    /// An id, a phone number or its last four or more digits, or part of an email address, a username or a name.
    q: Option<String>,
    /// `user`, `admin`, `finance`, `support`, `moderator`, or `any` for all the site's staff.
    role: Option<String>,
    #[param(value_type = Option<bool>)]
    suspended: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DataViewsQuery {
    /// Whose data was shown.
    #[param(format = Uuid)]
    user_id: Option<String>,
    /// Who looked.
    #[param(format = Uuid)]
    viewer_id: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// Returns an account, once it is on record that the viewer is shown something of it.
async fn look_at(app: &Queries, viewer: Caller, id: UserId, shown: Shown) -> ApiResult<User> {
    let user = app.accounts.get(id).await?;
    app.data_views.record(viewer, vec![id], shown).await?;
    Ok(user)
}

/// Find people. Exact matches come first, and then the newest.
///
/// The call is recorded.
#[utoipa::path(get, path = "/v1/admin/users", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["support"])),
    params(UsersQuery), responses((status = 200, description = "A page of them.", body = List<FoundUser>)))]
pub(super) async fn find_users(
    State(app): State<Queries>,
    Support(viewer): Support,
    Parameters(query): Parameters<UsersQuery>,
) -> ApiResult<Json<List<FoundUser>>> {
    let text = text("q", &query.q)?;
    let phone = Phone::parse(text.clone().unwrap_or_default(), app.phone_region).await.ok();
    let roles = given(&query.role).map(|typed| match typed.eq_ignore_ascii_case("any") {
        true => Ok(Role::OF_SITE_STAFF.to_vec()),
        false => Role::parse(typed).map(|role| vec![role]),
    });
    let page = page(&query.limit, &query.cursor)?;
    let typed = [phone.as_ref().map(|phone| phone.as_str().to_owned()), text.as_deref().map(str::to_lowercase)];
    let search = PeopleQuery {
        text,
        phone,
        roles: roles.transpose()?,
        is_suspended: optional_flag("suspended", &query.suspended)?,
    };
    let found = page
        .page(app.accounts.search(search, page.after, page.rows()).await?, |(is_exact, user)| (*is_exact, user.id.0));
    app.data_views.record(viewer, found.items.iter().map(|(_, user)| user.id).collect(), Shown::Search).await?;
    let shown = |contact: &Option<String>| {
        if typed.contains(contact) { contact.clone() } else { contact.as_deref().map(masked) }
    };
    Ok(Json(List::of(&found, |(_, user)| FoundUser {
        id: user.id.0,
        name: user.name.clone(),
        username: user.username.clone(),
        phone: shown(&user.phone),
        email: shown(&user.email),
        role: user.role.into(),
        suspended: user.suspended,
        created_at: user.created_at,
    })))
}

/// Someone's account.
///
/// The call is recorded.
#[utoipa::path(get, path = "/v1/admin/users/{id}", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "The account.", body = Account)))]
pub(super) async fn get_account(
    State(app): State<Queries>,
    Support(viewer): Support,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
) -> ApiResult<Json<Account>> {
    let user = look_at(&app, viewer, id, Shown::Account).await?;
    let first = plaza_projections::PageRequest { limit: 100, after: None };
    let places: List<StaffMember> =
        app.read_models.places().managed_by(seen, Caller::new(id, Role::User), first).await?.into();
    Ok(Json(Account { user: Me { role: user.role.into(), ..user.into() }, places: places.items }))
}

/// List the reports that someone has made, and those about them or their posts, newest first.
///
/// The call is recorded.
#[utoipa::path(get, path = "/v1/admin/users/{id}/reports", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Report>)))]
pub(super) async fn list_reports_of(
    State(app): State<Queries>,
    Support(viewer): Support,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Report>>> {
    let page = query.page()?;
    look_at(&app, viewer, id, Shown::Reports).await?;
    Ok(Json(app.read_models.posts().reports_concerning(seen, id, page).await?.into()))
}

/// List what has happened to someone's account and orders, newest first.
///
/// The call is recorded.
#[utoipa::path(get, path = "/v1/admin/users/{id}/timeline", tag = "Support",
    security(("bearer" = ["admin"]), ("bearer" = ["support"])),
    params(("id" = Uuid, Path), PageQuery),
    responses((status = 200, description = "A page of it.", body = List<Happening>)))]
pub(super) async fn get_timeline(
    State(app): State<Queries>,
    Support(viewer): Support,
    Seen(seen): Seen,
    Id(id): Id<UserId>,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Happening>>> {
    let page = query.page()?;
    look_at(&app, viewer, id, Shown::Timeline).await?;
    Ok(Json(app.read_models.timeline(seen, id, page).await?.into()))
}

/// List who has looked at whose personal data, newest first.
#[utoipa::path(get, path = "/v1/admin/data-views", tag = "Support", security(("bearer" = ["admin"])),
    params(DataViewsQuery), responses((status = 200, description = "A page of them.", body = List<DataView>)))]
pub(super) async fn list_data_views(
    State(app): State<Queries>,
    _: Admin,
    Parameters(query): Parameters<DataViewsQuery>,
) -> ApiResult<Json<List<DataView>>> {
    let user = parameters::id("user_id", &query.user_id)?;
    let viewer = parameters::id("viewer_id", &query.viewer_id)?;
    // Looking is a query, so the caller cannot know the position of its record.
    let seen = Some(app.stores.log.head().await?.position);
    Ok(Json(
        app.read_models.oversight().data_views(seen, user, viewer, page(&query.limit, &query.cursor)?).await?.into(),
    ))
}

/// List when the site's staff have looked at my personal data, newest first.
#[utoipa::path(get, path = "/v1/me/data-views", tag = "Accounts", security(("bearer" = [])),
    params(PageQuery), responses((status = 200, description = "A page of them.", body = List<DataView>)))]
pub(super) async fn list_my_data_views(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<DataView>>> {
    let views: List<DataView> =
        app.read_models.oversight().data_views(seen, Some(me.id), None, query.page()?).await?.into();
    Ok(Json(views.map(|view| DataView { viewer_id: None, ..view })))
}
