//! Reading the reports that users have made about posts and other users.

use axum::Json;
use axum::extract::State;
use plaza_domain::time::Time;
use plaza_projections::posts::{self, ReportView};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::people::Person;
use super::posts::Post;
use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::{Moderator, SignedIn};
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_cases))
        .route(routes!(list_hidden_posts))
        .route(routes!(list_my_reports))
        .exported()
}

calls! {
    list_cases() -> List<Case>;
    list_hidden_posts() -> List<Post>;
}

#[derive(Serialize, ToSchema)]
pub struct Report {
    /// `post` or `user`.
    pub r#type: &'static str,
    /// Of that post or user.
    pub id: Uuid,
    pub reporter_id: Uuid,
    pub reason: String,
    pub note: Option<String>,
    /// `dismissed`, `hidden`, `suspended` or `deleted`, and `null` while it is open.
    pub outcome: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

fn kind(is_post: bool) -> &'static str {
    if is_post { "post" } else { "user" }
}

impl From<ReportView> for Report {
    fn from(view: ReportView) -> Self {
        let r#type = kind(view.is_of_post());
        let ReportView { subject_id, reporter_id, reason, note, outcome, created_at, .. } = view;
        Self { r#type, id: subject_id, reporter_id, reason, note, outcome, created_at }
    }
}

/// A post or a person with open reports.
#[derive(Serialize, ToSchema)]
pub struct Case {
    /// `post` or `user`.
    pub r#type: &'static str,
    pub id: Uuid,
    /// The person, or the post's author.
    pub user: Person,
    /// `null` for a person, and for a post that its author has deleted.
    pub post: Option<Post>,
    /// Of the people who have an open report.
    pub count: i64,
    /// The first ten.
    pub reports: Vec<Report>,
}

impl From<posts::Case> for Case {
    fn from(posts::Case { id, user, post, count, reports }: posts::Case) -> Self {
        let reports = reports.into_iter().map(Into::into).collect();
        Self { r#type: kind(id != user.id.0), id, user: (&*user).into(), post: post.map(Into::into), count, reports }
    }
}

/// The queue of reported posts and people. The one that has waited longest comes first.
#[utoipa::path(get, path = "/v1/admin/reports", tag = "Moderation", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])), params(PageQuery),
    responses((status = 200, description = "A page of it.", body = List<Case>)))]
pub(super) async fn list_cases(
    State(app): State<Queries>,
    _: Moderator,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Case>>> {
    Ok(Json(app.read_models.posts().cases(seen, query.page()?).await?.into()))
}

/// List the posts that an admin has hidden or whose author is suspended, newest first.
#[utoipa::path(get, path = "/v1/admin/posts/hidden", tag = "Moderation", security(("bearer" = ["admin"]), ("bearer" = ["moderator"])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Post>)))]
pub(super) async fn list_hidden_posts(
    State(app): State<Queries>,
    _: Moderator,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Post>>> {
    Ok(Json(app.read_models.posts().hidden(seen, query.page()?).await?.into()))
}

/// List the reports that I have made, newest first.
#[utoipa::path(get, path = "/v1/me/reports", tag = "Moderation", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Report>)))]
pub(super) async fn list_my_reports(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Report>>> {
    Ok(Json(app.read_models.posts().reports_by(seen, me.id, query.page()?).await?.into()))
}
