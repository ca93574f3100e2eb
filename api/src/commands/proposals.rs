//! Suggesting places and corrections, asking to own a place, and deciding on each.

use axum::extract::State;
use plaza_commands::places::PlaceEdit;
use plaza_commands::proposals::NewProposal;
use plaza_domain::place::PlaceChange;
use plaza_domain::proposal::{MAX_NOTE_CHARS, ProposalKind};
use plaza_domain::text::optional_prose;
use plaza_domain::{Invalid, ProposalId};
use plaza_limiter::Limit;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::answer::{Answer, Identified};
use super::places::PlaceFields;
use super::request::Command;
use super::{CommandRoutes, Commands};
use crate::access::{Admin, SignedIn};
use crate::body::{Empty, ids};
use crate::path::Id;
use crate::problem::ApiResult;

const PROPOSE: Limit = Limit::new("propose", 30, 3600);

pub fn routes() -> CommandRoutes {
    CommandRoutes::new()
        .route(routes!(suggest_place))
        .limit(PROPOSE)
        .route(routes!(claim))
        .limit(PROPOSE)
        .route(routes!(withdraw_proposal))
        .route(routes!(judge_proposal))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"place": {"name": "老街面馆", "category": "restaurant"}}))]
pub(super) struct NewSuggestion {
    /// The place to correct. Without it, `place` is a new one.
    place_id: Option<Uuid>,
    /// As for an edit, without `rating` and pictures.
    place: Option<PlaceFields>,
    /// The place has closed for good.
    closed: Option<bool>,
    /// For the admins alone.
    #[schema(max_length = 5000)]
    note: Option<String>,
}

/// Either `place_id` or `place`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"place_id": Uuid::nil(), "evidence": "Call me on the shop's phone."}))]
pub(super) struct NewClaim {
    place_id: Option<Uuid>,
    /// A place that the site lacks, without `rating` and pictures.
    place: Option<PlaceFields>,
    /// How an admin can tell that the place is mine. Only admins see it.
    #[schema(max_length = 5000)]
    evidence: String,
    /// Pictures such as one of a business licence, from `POST /v1/images`. Only admins see them.
    #[schema(max_items = 5)]
    image_ids: Option<Vec<Uuid>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    approved: bool,
    /// For the proposal's author.
    #[schema(max_length = 5000)]
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Decided {
    id: Uuid,
    /// The place that it is about, or that was made for it.
    place_id: Option<Uuid>,
}

fn proposed(fields: Option<PlaceFields>, is_new: bool) -> Result<PlaceChange, Invalid> {
    let Some(fields) = fields else {
        return if is_new {
            Err(Invalid::new("place", "is required, or else place_id"))
        } else {
            Ok(PlaceChange::default())
        };
    };
    if is_new {
        fields.require_new()?;
    }
    match fields.try_into()? {
        PlaceEdit { change, cover_id: None, image_ids: None } if change.rating.is_none() => Ok(change),
        _ => Err(Invalid::new("place", "cannot have rating, cover_id or image_ids")),
    }
}

/// Suggest a new place, or a correction to one.
///
/// An admin decides, and I am told.
#[utoipa::path(post, path = "/v1/suggestions", tag = "Places", security(("bearer" = [])), request_body = NewSuggestion,
    responses((status = 201, description = "It is in the queue.", body = Identified)))]
pub(super) async fn suggest_place(
    State(app): State<Commands>,
    command: Command<SignedIn, NewSuggestion>,
) -> ApiResult<Answer<Identified>> {
    let context = command.context();
    let NewSuggestion { place_id, place, closed, note } = command.body;
    let closed = closed.unwrap_or(false);
    if closed && place_id.is_none() {
        return Err(Invalid::new("place_id", "is needed when closed is given").into());
    }
    let new = NewProposal {
        kind: if place_id.is_some() { ProposalKind::Correction } else { ProposalKind::NewPlace },
        place_id: place_id.map(Into::into),
        change: proposed(place, place_id.is_none())?,
        closed,
        note: optional_prose("note", note.as_deref(), MAX_NOTE_CHARS)?,
        image_ids: Vec::new(),
    };
    Ok(Answer::created(app.use_cases.proposals().submit(context, command.who.0.id, new).await?))
}

/// Claim a place as its merchant, or apply with a new one.
///
/// If an admin approves, I become its owner.
#[utoipa::path(post, path = "/v1/claims", tag = "Places", security(("bearer" = [])), request_body = NewClaim,
    responses((status = 201, description = "It is in the queue.", body = Identified)))]
pub(super) async fn claim(
    State(app): State<Commands>,
    command: Command<SignedIn, NewClaim>,
) -> ApiResult<Answer<Identified>> {
    let context = command.context();
    let NewClaim { place_id, place, evidence, image_ids } = command.body;
    if place_id.is_some() && place.is_some() {
        return Err(Invalid::new("place", "cannot go with place_id").into());
    }
    let evidence = optional_prose("evidence", Some(&evidence), MAX_NOTE_CHARS)?;
    let new = NewProposal {
        kind: if place_id.is_some() { ProposalKind::Claim } else { ProposalKind::Application },
        place_id: place_id.map(Into::into),
        change: proposed(place, place_id.is_none())?,
        closed: false,
        note: Some(evidence.ok_or_else(|| Invalid::new("evidence", "must not be empty"))?),
        image_ids: ids(image_ids),
    };
    Ok(Answer::created(app.use_cases.proposals().submit(context, command.who.0.id, new).await?))
}

/// Take back my suggestion or claim.
///
/// Its pictures are deleted. Once an admin has decided, this changes nothing.
#[utoipa::path(delete, path = "/v1/proposals/{id}", tag = "Places", security(("bearer" = [])), params(("id" = Uuid, Path)),
    responses((status = 204, description = "It is not in the queue.")))]
pub(super) async fn withdraw_proposal(
    State(app): State<Commands>,
    Id(id): Id<ProposalId>,
    command: Command<SignedIn, Empty>,
) -> ApiResult<Answer<()>> {
    Ok(Answer::no_content(app.use_cases.proposals().withdraw(command.context(), command.who.0.id, id).await?))
}

/// Approve a suggestion or a claim, or turn it down.
///
/// An approval makes, corrects or closes the place. For a claim, it makes the author an owner. Refused with
/// `already_judged`.
#[utoipa::path(put, path = "/v1/admin/proposals/{id}", tag = "Places", security(("bearer" = ["admin"])), params(("id" = Uuid, Path)),
    request_body = Decision, responses((status = 200, description = "Its author is told.", body = Decided)))]
pub(super) async fn judge_proposal(
    State(app): State<Commands>,
    Id(id): Id<ProposalId>,
    command: Command<Admin, Decision>,
) -> ApiResult<Answer<Decided>> {
    let reason = optional_prose("reason", command.body.reason.as_deref(), MAX_NOTE_CHARS)?;
    let judged = app.use_cases.proposals().judge(command.context(), id, command.body.approved, reason).await?;
    Ok(Answer::ok(judged.map(|place_id| Decided { id: id.0, place_id: place_id.map(Uuid::from) })))
}
