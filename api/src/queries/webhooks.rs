//! Reading webhooks and their deliveries.

use axum::Json;
use axum::extract::State;
use plaza_domain::Invalid;
use plaza_domain::time::Time;
use plaza_messaging::webhooks::{self, Webhooks};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::reader::calls;
use super::request::{List, PageQuery, Parameters, given, page};
use super::{Queries, QueryRoutes, QueryState};
use crate::access::Admin;
use crate::path::Id;
use crate::problem::{ApiResult, Problem};
use crate::webhook::Webhook;

pub fn routes() -> QueryRoutes {
    QueryRoutes::new().route(routes!(list_webhooks)).route(routes!(get_webhook)).route(routes!(list_deliveries))
}

calls! {
    list_webhooks() -> List<Webhook>;
    get_webhook(id: Uuid) -> Webhook;
    list_deliveries(webhook: Uuid) -> List<Delivery>;
}

#[derive(Serialize, ToSchema)]
pub struct Delivery {
    pub id: Uuid,
    /// Of its event.
    pub position: i64,
    pub event_type: String,
    /// `pending`, `delivered` or `failed`.
    pub status: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_attempt_at: Option<Time>,
    /// The last 20, newest first.
    pub attempts: Vec<Attempt>,
}

#[derive(Serialize, ToSchema)]
pub struct Attempt {
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub duration_ms: u64,
    /// Of the answer, if there was one.
    pub status: Option<u16>,
    /// Why there was none, or the start of one that was no success.
    pub error: Option<String>,
}

impl From<webhooks::Delivery> for Delivery {
    fn from(webhooks::Delivery { id, position, event_type, status, due_at, attempts }: webhooks::Delivery) -> Self {
        let attempt = |webhooks::Attempt { at, ms, status, error }| Attempt { at, duration_ms: ms, status, error };
        Self {
            id,
            position,
            event_type,
            status,
            next_attempt_at: due_at,
            attempts: attempts.into_iter().map(attempt).collect(),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DeliveriesQuery {
    /// `pending`, `delivered` or `failed`.
    status: Option<String>,
    #[param(value_type = Option<u32>, default = 20, minimum = 1, maximum = 100)]
    limit: Option<String>,
    cursor: Option<String>,
}

impl QueryState {
    fn webhooks(&self) -> Webhooks {
        Webhooks { pool: self.stores.pool.clone(), clock: self.clock.utc() }
    }
}

/// List the webhooks.
#[utoipa::path(get, path = "/v1/admin/webhooks", tag = "Webhooks", security(("bearer" = ["admin"])), params(PageQuery),
    responses((status = 200, description = "A page of them, oldest first.", body = List<Webhook>)))]
pub(super) async fn list_webhooks(
    State(app): State<Queries>,
    _: Admin,
    Parameters(query): Parameters<PageQuery>,
) -> ApiResult<Json<List<Webhook>>> {
    let page = query.page()?;
    let found = app.webhooks().list(page.after.unwrap_or(0), page.rows()).await?;
    Ok(Json(page.page(found, |webhook| webhook.number).into()))
}

/// One webhook.
#[utoipa::path(get, path = "/v1/admin/webhooks/{id}", tag = "Webhooks", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path)), responses((status = 200, description = "The webhook.", body = Webhook)))]
pub(super) async fn get_webhook(State(app): State<Queries>, _: Admin, Id(id): Id<Uuid>) -> ApiResult<Json<Webhook>> {
    Ok(Json(app.webhooks().get(id).await?.ok_or_else(|| Problem::not_found("webhook"))?.into()))
}

/// List a webhook's deliveries of the last 30 days, newest first.
#[utoipa::path(get, path = "/v1/admin/webhooks/{id}/deliveries", tag = "Webhooks", security(("bearer" = ["admin"])),
    params(("id" = Uuid, Path), DeliveriesQuery), responses((status = 200, description = "A page of them.", body = List<Delivery>)))]
pub(super) async fn list_deliveries(
    State(app): State<Queries>,
    _: Admin,
    Id(id): Id<Uuid>,
    Parameters(query): Parameters<DeliveriesQuery>,
) -> ApiResult<Json<List<Delivery>>> {
    let status = given(&query.status).map(str::to_ascii_lowercase);
    let page = page(&query.limit, &query.cursor)?;
    if !matches!(status.as_deref(), None | Some("pending" | "delivered" | "failed")) {
        return Err(Invalid::new("status", "must be pending, delivered or failed").into());
    }
    app.webhooks().get(id).await?.ok_or_else(|| Problem::not_found("webhook"))?;
    let found = app.webhooks().deliveries(id, status.as_deref(), page.after.unwrap_or(i64::MAX), page.rows()).await?;
    Ok(Json(page.page(found, |delivery| delivery.position).into()))
}
