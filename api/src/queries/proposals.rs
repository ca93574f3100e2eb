//! Reading suggestions and claims.

use axum::Json;
use axum::extract::State;
use plaza_domain::data_view::Shown;
use plaza_domain::time::Time;
use plaza_projections::PageRequest;
use plaza_projections::places::ProposalView;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::people::Person;
use super::reader::calls;
use super::request::{List, PageQuery, Parameters, Seen};
use super::{Queries, QueryRoutes};
use crate::access::{Admin, SignedIn};
use crate::picture::Image;
use crate::problem::ApiResult;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_proposals)).route(routes!(list_my_proposals)).exported()
}

calls! {
    has_open_proposals() -> bool;
    list_proposals() -> List<Proposal>;
    list_my_proposals() -> List<Proposal>;
}

#[derive(Serialize, ToSchema)]
pub struct Proposal {
    pub id: Uuid,
    /// `new_place`, `correction`, `claim`, or `application` for a claim with a new place.
    pub r#type: &'static str,
    /// `open`, `approved`, `turned_down` or `withdrawn`.
    pub status: String,
    pub user: Person,
    /// A new place has one once it is approved.
    pub place_id: Option<Uuid>,
    pub place_name: String,
    pub place_address: Option<String>,
    /// The place has been closed or merged, so the proposal can only be turned down.
    pub place_is_closed: bool,
    /// Whether the place has an owner already. Only admins get it.
    pub has_owner: Option<bool>,
    pub changes: Vec<FieldChange>,
    /// Its author says that the place has closed.
    pub closed: bool,
    /// A remark, or a claim's evidence.
    pub note: Option<String>,
    pub images: Vec<Image>,
    /// What the admin has told its author.
    pub reason: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ProposedChange)]
pub struct FieldChange {
    /// A field of a place, where `point` stands for `lat` and `lon`. Another name is a field such as `other_names.en`.
    pub field: String,
    /// The place's value now. It is `null` if there is none, and so is `proposed` for a field to remove.
    pub present: Value,
    pub proposed: Value,
}

impl From<ProposalView> for Proposal {
    fn from(ProposalView { row, author, text, reason }: ProposalView) -> Self {
        let place = row.place.unwrap_or_default();
        let status = match &row.verdict {
            Some(verdict) if verdict.approved => "approved",
            Some(_) => "turned_down",
            None if row.is_open => "open",
            None => "withdrawn",
        };
        let changes = text.corrections.beside(&place).into_iter();
        let images = row.submitted.images.iter().filter(|_| status != "withdrawn");
        Self {
            id: row.id,
            r#type: row.submitted.kind.into(),
            status: status.to_owned(),
            user: author.into(),
            place_id: row.submitted.place_id.or(row.verdict.and_then(|verdict| verdict.place_id)).map(Uuid::from),
            place_name: text.corrections.name().filter(|_| place.name.is_empty()).unwrap_or(&place.name).to_owned(),
            place_address: place.address.clone(),
            place_is_closed: row.place_is_closed,
            has_owner: Some(row.has_owner),
            changes: changes.map(|(field, present, proposed)| FieldChange { field, present, proposed }).collect(),
            closed: text.closed,
            note: text.note,
            images: images.map(|picture| (*picture).into()).collect(),
            reason,
            created_at: row.created_at,
        }
    }
}

/// The queue of suggestions and claims. The one that has waited longest comes first.
///
/// Seeing a claim's evidence is recorded.
#[utoipa::path(get, path = "/v1/admin/proposals", tag = "Places", security(("bearer" = ["admin"])), params(PageQuery),
    responses((status = 200, description = "A page of it.", body = List<Proposal>)))]
pub(super) async fn list_proposals(
    State(app): State<Queries>,
    Admin(admin): Admin,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Proposal>>> {
    let found = app.read_models.proposals(seen, None, query.page()?).await?;
    let claims = found.items.iter().filter(|view| view.row.submitted.kind.is_for_ownership());
    app.data_views.record_once(admin, claims.map(|view| view.author.id).collect(), Shown::Evidence).await?;
    Ok(Json(found.into()))
}

/// List my suggestions and claims, newest first.
#[utoipa::path(get, path = "/v1/me/proposals", tag = "Places", security(("bearer" = [])), params(PageQuery),
    responses((status = 200, description = "A page of them.", body = List<Proposal>)))]
pub(super) async fn list_my_proposals(
    State(app): State<Queries>,
    SignedIn(me): SignedIn,
    Seen(seen): Seen,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Proposal>>> {
    let own: List<Proposal> = app.read_models.proposals(seen, Some(me.id), query.page()?).await?.into();
    Ok(Json(own.map(|proposal| Proposal { has_owner: None, ..proposal })))
}

/// Tells an admin's overview whether the queue needs attention, without showing any evidence. It is not a route.
async fn has_open_proposals(State(app): State<Queries>, _: Admin, Seen(seen): Seen) -> ApiResult<Json<bool>> {
    Ok(Json(!app.read_models.proposals(seen, None, PageRequest { limit: 1, after: None }).await?.items.is_empty()))
}
