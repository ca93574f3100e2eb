//! Creating, changing and cancelling challenges.

use axum::extract::State;
use plaza_commands::challenges;
use plaza_domain::api_key::Scope;
use plaza_domain::challenge::{ChallengeEdit, ChallengeTerms};
use plaza_domain::{ChallengeId, Invalid, time};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::SignedIn;
use crate::body::{Empty, nullable};
use crate::limits::MANAGE;
use crate::path::Id;
use crate::problem::ApiResult;
use crate::version::IfMatch;

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(create_challenge))
        .limit(MANAGE)
        .scope(Scope::Challenges)
        .route(routes!(change_challenge, cancel_challenge))
        .limit(MANAGE)
        .scope(Scope::Challenges)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({
    "place_id": Uuid::nil(), "title": "5 km by the river", "slots": 100, "points": 50,
    "starts_at": "2027-03-01T08:00:00+08:00", "ends_at": "2027-03-01T10:00:00+08:00",
}))]
pub(super) struct NewChallenge {
    place_id: Uuid,
    title: String,
    description: Option<String>,
    slots: u32,
    /// For each who completes it.
    #[schema(maximum = 1_000_000)]
    points: u32,
    #[schema(format = DateTime)]
    starts_at: String,
    #[schema(format = DateTime)]
    ends_at: String,
    /// Without it, sign-up is open at once.
    #[schema(format = DateTime)]
    signup_opens_at: Option<String>,
    /// Without it, sign-up is open until `ends_at`.
    #[schema(format = DateTime)]
    signup_closes_at: Option<String>,
}

/// An absent field stays as it is. `null` removes the description, or a bound of sign-up.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"slots": 120}))]
pub(super) struct ChallengeChange {
    #[serde(default, deserialize_with = "nullable")]
    title: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    description: Option<Option<String>>,
    /// All of them, with those that are taken.
    #[serde(default, deserialize_with = "nullable")]
    slots: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    points: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    starts_at: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    ends_at: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    signup_opens_at: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(format = DateTime)]
    signup_closes_at: Option<Option<String>>,
}

impl TryFrom<NewChallenge> for challenges::NewChallenge {
    type Error = Invalid;

    fn try_from(new: NewChallenge) -> Result<Self, Invalid> {
        let terms = ChallengeTerms {
            title: new.title,
            description: new.description,
            points: new.points,
            starts_at: time::parse("starts_at", &new.starts_at)?,
            ends_at: time::parse("ends_at", &new.ends_at)?,
            signup_opens_at: time::optional("signup_opens_at", new.signup_opens_at)?,
            signup_closes_at: time::optional("signup_closes_at", new.signup_closes_at)?,
        };
        Ok(Self { place_id: new.place_id.into(), terms, slots: new.slots })
    }
}

impl TryFrom<ChallengeChange> for (ChallengeEdit, Option<u32>) {
    type Error = Invalid;

    fn try_from(change: ChallengeChange) -> Result<Self, Invalid> {
        let edit = ChallengeEdit {
            title: change.title,
            description: change.description,
            points: change.points,
            starts_at: time::optional("starts_at", change.starts_at)?,
            ends_at: time::optional("ends_at", change.ends_at)?,
            signup_opens_at: time::change("signup_opens_at", change.signup_opens_at)?,
            signup_closes_at: time::change("signup_closes_at", change.signup_closes_at)?,
        };
        Ok((edit, change.slots))
    }
}

/// Announce a challenge.
#[utoipa::path(post, path = "/v1/challenges", tag = "Challenges", security(("bearer" = ["staff"])),
    request_body = NewChallenge, responses((status = 201, description = "The new challenge.", body = Identified)))]
pub(super) async fn create_challenge(
    State(app): State<Commands>,
    command: Command<SignedIn, NewChallenge>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::created(
        app.use_cases.challenges().create(command.context(), command.who.0, command.body.try_into()?).await?,
    ))
}

/// Change a challenge.
///
/// New slots go to the waiting list at once. Points that were awarded stay as they were. Refused with
/// `slots_below_taken` or `cancelled`.
#[utoipa::path(patch, path = "/v1/challenges/{id}", tag = "Challenges", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path), ("If-Match" = Option<String>, Header, description = "Its `version`. If it has changed since, the answer is 412.")),
    request_body = ChallengeChange,
    responses((status = 200, description = "Changed.", body = Identified)))]
pub(super) async fn change_challenge(
    State(app): State<Commands>,
    Id(id): Id<ChallengeId>,
    IfMatch(only_if): IfMatch,
    command: Command<SignedIn, ChallengeChange>,
) -> ApiResult<Answer<Identified>> {
    Ok(Answer::ok(
        app.use_cases
            .challenges()
            .change(command.context(), command.who.0, id, only_if, command.body.try_into()?)
            .await?,
    ))
}

/// Cancel a challenge.
///
/// Its points are taken back, also after it has ended. This cannot be undone.
#[utoipa::path(delete, path = "/v1/challenges/{id}", tag = "Challenges", security(("bearer" = ["staff"])),
    params(("id" = Uuid, Path)), responses((status = 204, description = "It is cancelled.")))]
pub(super) async fn cancel_challenge(
    State(app): State<Commands>,
    Id(id): Id<ChallengeId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.challenges().cancel(command.context(), command.who.0, id).await?))
}
