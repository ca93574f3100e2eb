//! Reading challenges.

use axum::Json;
use axum::extract::State;
use plaza_domain::ChallengeId;
use plaza_domain::time::Time;
use plaza_projections::challenges::ChallengeView;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, Parameters, Seen, page};
use super::{Queries, QueryRoutes};
use crate::parameters::choice;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_challenges)).route(routes!(get_challenge))
}

calls! {
    list_challenges() -> List<Challenge>;
    get_challenge(id: Uuid) -> Challenge;
}

#[derive(Serialize, ToSchema)]
pub struct Challenge {
    pub id: Uuid,
    pub place_id: Uuid,
    /// `null` if the place has closed.
    pub place_name: Option<String>,
    pub title: String,
    pub description: Option<String>,
    /// `upcoming`, `running`, `ended` or `cancelled`.
    pub status: &'static str,
    pub points: u32,
    pub slots: i64,
    /// How many have a slot.
    pub joined: i64,
    pub waiting: i64,
    /// How many hold its points.
    pub completed: i64,
    #[schema(value_type = String, format = DateTime)]
    pub starts_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub ends_at: Time,
    /// Whether one can join it, or its waiting list, now.
    pub signup_open: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub signup_opens_at: Option<Time>,
    /// `null` means at `ends_at`.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub signup_closes_at: Option<Time>,
    /// Changes with every edit. Send it as `If-Match`, so that an edit cannot undo one that you have not seen.
    pub version: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl Challenge {
    pub fn new(view: &ChallengeView, now: Time) -> Self {
        let challenge = &view.challenge;
        let terms = &view.challenge.terms;
        Self {
            id: view.id.0,
            place_id: challenge.place_id.0,
            place_name: challenge.venue.as_ref().map(|venue| venue.name.clone()),
            title: terms.title.clone(),
            description: terms.description.clone(),
            status: challenge.status_at(now).into(),
            points: terms.points,
            slots: view.slots,
            joined: view.joined,
            waiting: view.waiting,
            completed: view.completed,
            starts_at: terms.starts_at,
            ends_at: terms.ends_at,
            signup_open: challenge.is_open_to_join(now),
            signup_opens_at: terms.signup_opens_at,
            signup_closes_at: terms.signup_closes_at,
            version: terms.edit_version(view.slots),
            created_at: view.created_at,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ChallengesQuery {
    /// `upcoming`, `running`, `ended` or `cancelled`.
    status: Option<String>,
    #[param(value_type = Option<Uuid>)]
    place_id: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

/// List challenges.
///
/// Those that are `upcoming` or `running` come in the order of their start, and any other list newest first.
#[utoipa::path(get, path = "/v1/challenges", tag = "Challenges", security(()), params(ChallengesQuery),
    responses((status = 200, description = "A page of challenges.", body = List<Challenge>)))]
pub(super) async fn list_challenges(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Parameters(query): Parameters<ChallengesQuery>,
) -> ApiResult<Json<List<Challenge>>> {
    let status = choice("status", &query.status, "upcoming, running, ended or cancelled")?;
    let now = app.clock.now();
    let place = crate::parameters::id("place_id", &query.place_id)?;
    let found =
        app.read_models.challenges().list(seen, (status, now), place, page(&query.limit, &query.cursor)?).await?;
    Ok(Json(List::of(&found, |view| Challenge::new(view, now))))
}

/// One challenge, with how many have joined it.
#[utoipa::path(get, path = "/v1/challenges/{id}", tag = "Challenges", security(()), params(("id" = Uuid, Path)),
    responses((status = 200, description = "The challenge.", body = Challenge)))]
pub(super) async fn get_challenge(
    State(app): State<Queries>,
    Seen(seen): Seen,
    Id(id): Id<ChallengeId>,
) -> ApiResult<Json<Challenge>> {
    let view = app.read_models.challenges().get(seen, id).await?.ok_or_else(|| Problem::not_found("challenge"))?;
    let mut view = ChallengeView::clone(&view);
    // The challenge holds a copy of its place's details, which a worker updates shortly after the place changes.
    // Reading the place directly shows the change at once.
    if let Ok(place) = app.read_models.places().get(seen, view.challenge.place_id).await {
        view.challenge.venue = place.map(|place| (&place.details).into());
    }
    Ok(Json(Challenge::new(&view, app.clock.now())))
}
