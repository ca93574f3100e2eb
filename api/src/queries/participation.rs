//! Reading a challenge's participants, and the caller's own challenges and points.

use axum::Json;
use axum::extract::State;
use plaza_domain::ChallengeId;
use plaza_domain::api_key::Scope;
use plaza_domain::staff::StaffRole;
use plaza_domain::time::Time;
use plaza_projections::challenges::{ParticipantView, PointsEntry};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::challenges::Challenge;
use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen, page};
use super::{Queries, QueryRoutes};
use crate::access::SignedIn;
use crate::parameters::choice;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new()
        .route(routes!(list_participants))
        .scope(Scope::Challenges)
        .route(routes!(get_participation))
        .route(routes!(list_my_challenges))
        .exported()
        .route(routes!(list_my_points))
        .exported()
}

calls! {
    list_participants(challenge: Uuid) -> List<Participant>;
    get_participation(challenge: Uuid) -> Participation;
    list_my_challenges() -> List<MyChallenge>;
    list_my_points() -> MyPoints;
}

#[derive(Serialize, ToSchema)]
pub struct Participation {
    /// `joined` or `waiting`.
    pub status: String,
    pub completed: bool,
    /// 1 for the first who waits. Only in my own, and only while I wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_number: Option<i64>,
    #[schema(value_type = String, format = DateTime)]
    pub signed_up_at: Time,
}

impl From<&ParticipantView> for Participation {
    fn from(view: &ParticipantView) -> Self {
        let ParticipantView { has_completed: completed, waiting_number, signed_up_at, .. } = *view;
        Self { status: view.status.clone(), completed, waiting_number, signed_up_at }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Participant {
    pub user_id: Uuid,
    pub name: Option<String>,
    #[serde(flatten)]
    pub participation: Participation,
}

#[derive(Serialize, ToSchema)]
pub struct MyChallenge {
    #[serde(flatten)]
    pub challenge: Challenge,
    pub participation: Participation,
}

#[derive(Serialize, ToSchema)]
pub struct PointsOrigin {
    /// Negative when they were taken back.
    pub points: i64,
    /// `completed`, `corrected` or `cancelled`.
    pub reason: String,
    pub challenge_id: Uuid,
    pub title: String,
    pub place_id: Uuid,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
}

impl From<PointsEntry> for PointsOrigin {
    fn from(PointsEntry { points, reason, challenge_id, title, place_id, at, .. }: PointsEntry) -> Self {
        Self { points, reason, challenge_id, title, place_id, at }
    }
}

#[derive(Serialize, ToSchema)]
pub struct MyPoints {
    #[serde(flatten)]
    #[schema(inline)]
    pub page: List<PointsOrigin>,
    /// The sum of all pages.
    pub total: i64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ParticipantsQuery {
    /// `joined` or `waiting`.
    status: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List who has joined a challenge or waits for it, in the order in which they signed up.
#[utoipa::path(get, path = "/v1/challenges/{id}/participants", tag = "Challenges", security(("bearer" = [])),
    params(("id" = Uuid, Path), ParticipantsQuery),
    responses((status = 200, description = "A page of them.", body = List<Participant>)))]
pub(super) async fn list_participants(
    State(app): State<Queries>,
    SignedIn(caller): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<ChallengeId>,
    Parameters(query): Parameters<ParticipantsQuery>,
) -> ApiResult<Json<List<Participant>>> {
    let challenges = app.read_models.challenges();
    let status = choice("status", &query.status, "joined or waiting")?;
    let place = challenges.get(None, id).await?.ok_or_else(|| Problem::not_found("challenge"))?.challenge.place_id;
    if caller.key_of.is_some() {
        StaffRole::Staff.admit(app.read_models.places().role_of(caller, place).await?)?;
    }
    let found = challenges.participants(seen, id, status, page(&query.limit, &query.cursor)?).await?;
    let names = app.accounts.names(found.items.iter().map(|view| view.user_id)).await?;
    Ok(Json(List::of(&found, |view| Participant {
        user_id: view.user_id,
        name: names.get(&view.user_id).cloned(),
        participation: view.into(),
    })))
}

/// Whether I have a slot in a challenge, or where I stand on its waiting list.
///
/// Not found if I have neither.
#[utoipa::path(get, path = "/v1/challenges/{id}/participation", tag = "Challenges", security(("bearer" = [])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "My part in it.", body = Participation)))]
pub(super) async fn get_participation(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Id(id): Id<ChallengeId>,
) -> ApiResult<Json<Participation>> {
    let found = app.read_models.challenges().participant(seen, id, me.id).await?;
    Ok(Json((&found.ok_or_else(|| Problem::not_found("participation"))?).into()))
}

/// List the challenges that I have joined or wait for, the last first.
#[utoipa::path(get, path = "/v1/me/challenges", tag = "Challenges", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<MyChallenge>)))]
pub(super) async fn list_my_challenges(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<MyChallenge>>> {
    let found = app.read_models.challenges().of_user(seen, me.id, query.page()?).await?;
    let now = app.clock.now();
    Ok(Json(List::of(&found, |mine| MyChallenge {
        challenge: Challenge::new(&mine.challenge, now),
        participation: (&mine.participant).into(),
    })))
}

/// My points, and where each came from, newest first.
#[utoipa::path(get, path = "/v1/me/points", tag = "Challenges", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "My total, and a page of its entries.", body = MyPoints)))]
pub(super) async fn list_my_points(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<MyPoints>> {
    let (total, entries) = app.read_models.challenges().points(seen, me.id, query.page()?).await?;
    Ok(Json(MyPoints { page: entries.into(), total }))
}
